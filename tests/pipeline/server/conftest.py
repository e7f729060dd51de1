import pytest

from benchmarks.browser import CHROMIUM, Server, chromium
from tests.pipeline.review.meet import Meet


@pytest.fixture
def meet(tmp_path):
    made = Meet(tmp_path)
    made.add_media()
    made.sheets()
    return made


@pytest.fixture
def server(meet):
    made = Server(meet.folder)
    made.start()
    yield made
    made.stop()


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as launched, launched.new_context(viewport={"width": 1366, "height": 625}) as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(browser, server):
    """A tab on a small laptop, which must raise no script error and ask for nothing but our server."""
    faults = []
    with browser.new_page() as tab:
        tab.on("pageerror", faults.append)
        tab.on("request", lambda sent: sent.url.startswith((server.address, "data:")) or faults.append(sent.url))
        tab.visit = lambda place: tab.goto(f"{server.address}/{place}")
        yield tab
    assert not faults


@pytest.fixture
def routing(page):
    """For a test that calls `page.route`. A tab that is already open lets requests slip past its first route."""
    page.route("**/never-asked-for", lambda route: route.abort())
