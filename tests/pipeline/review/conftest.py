import shutil
import socket
from threading import Thread

import pytest
import uvicorn

from aqa_pipeline.pipeline.server.app import review_app
from tests.pipeline.review.meet import Meet

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def meet(tmp_path):
    made = Meet(tmp_path)
    made.sheets()
    return made


@pytest.fixture
def address(tmp_path):
    """Where the project in `tmp_path` is served."""
    server = uvicorn.Server(uvicorn.Config(review_app(tmp_path / "data_manifest.yaml"), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser, address):
    """A tab, which must raise no script error and ask for nothing but our server."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    faults = []
    with browser.new_context(base_url=address, viewport={"width": 1360, "height": 800}) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        yield tab
    assert not faults
