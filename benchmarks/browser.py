"""The review page in Chromium, for its benchmark and its tests."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from playwright.sync_api import Browser, sync_playwright

from aqa_pipeline.pipeline.server.app import review_app
from aqa_pipeline.pipeline.server.session import Session

CHROMIUM = shutil.which("chromium")
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


class Server:
    """Serves a project without running its stages. After `stop` it starts again at the same address."""

    def __init__(self, folder: Path) -> None:
        self._manifest, self._port = folder / "data_manifest.yaml", 0

    def start(self) -> None:
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self._port}"
        self.session = Session(self._manifest)
        config = uvicorn.Config(review_app(self.session), log_level="warning", timeout_graceful_shutdown=3)
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._serve, args=(listener,))
        self._thread.start()

    def _serve(self, listener: socket.socket) -> None:
        with listener, closing(self.session):
            self._server.run([listener])

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
