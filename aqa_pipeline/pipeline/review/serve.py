"""`review serve`: the review page, on loopback."""

import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.sheets import review_sheets
from aqa_pipeline.pipeline.review.web.app import review_app

_USUAL_PORT = 8765


def review_serve(
    manifest: PathLike = MANIFEST_NAME,
    *,
    port: int | None = None,
    timeline: bool = False,
    on_ready: Callable[[Report], object] = lambda report: print(report.summary, flush=True),
) -> Report:
    """Serve the page until interrupted. `on_ready` gets a report whose summary gives the address.

    With `timeline`, the page opens at the clip lists, and no stage runs first.
    """
    project = Project.open(manifest)
    with _listen(port) as listener:
        project.create_output()
        earlier = [] if timeline else [review_sheets(manifest)]
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{'#timeline' if timeline else ''}"
        config = uvicorn.Config(
            review_app(project.manifest_path), log_level="warning", lifespan="off", timeout_graceful_shutdown=3
        )
        with suppress(KeyboardInterrupt):
            on_ready(Report(f"review serve: open {address} in a browser; Ctrl+C stops it", earlier=earlier))
            uvicorn.Server(config).run([listener])
    next_step = project.command("run" if timeline else "review merge")
    return Report("review serve: stopped; everything was saved as it was entered", next_step=next_step)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise AqaError(f"Port {port} cannot be used ({error}). Choose another with --port.") from error
