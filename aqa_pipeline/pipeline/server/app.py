"""`review serve`: the page's routes, on loopback."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aqa_pipeline.annotation.review.outcome import ADJUDICATOR
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server import media, views
from aqa_pipeline.pipeline.server.session import ChangedMeanwhile, Desk, Missing
from aqa_pipeline.pipeline.server.timeline import Change, change_clip_list, timeline_view
from aqa_pipeline.pipeline.server.views import Json
from aqa_pipeline.pipeline.stages.review import review_sheets

# Any port, since a tunnel from another machine may end on a different one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_MOST_BODY_BYTES = 1024 * 1024
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class OwnPageOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = _objection(scope)
        app = JSONResponse({"error": objection}, 403) if objection else self._app
        await app(scope, receive, send_with_headers)


def _objection(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return "The page is served only as 127.0.0.1 or localhost."
    elsewhere = headers.get("sec-fetch-site") in {"cross-site", "same-site"} and scope["path"] != "/"
    if elsewhere or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other sites are not accepted."
    if scope.get("method") in {"GET", "HEAD"}:
        return None
    # No form can send JSON, and a script from elsewhere would have to ask first.
    if headers.get("content-type", "").partition(";")[0] != "application/json":
        return "Only JSON is accepted."
    length = headers.get("content-length", "")
    return None if length.isdecimal() and int(length) <= _MOST_BODY_BYTES else "The request is too long."


# The timeline plays a long video as pieces of this length, each converted when it is first needed.
_PIECE_SECONDS = 8
# Her name is shown before a routine, and her score once the judges are done.
_SECONDS_BEFORE, _SECONDS_AFTER = 20, 90


class _About(BaseModel):
    """What a request is about; each route reads the fields that it needs."""

    who: str = ""
    id: str = ""
    words: str = ""
    score: str = ""
    part: Literal["clip", "before", "after"] = "clip"
    video: str = ""  # its path as in the manifest
    number: int = Field(0, ge=0, le=10**7)
    fingerprint: str = ""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    undoing: bool = False
    changes: list[Change] = []


def review_app(manifest_path: Path) -> Starlette:
    desk = Desk(manifest_path)
    reads = {
        "/api/project": _project,
        "/api/queue": _queue,
        "/api/item": lambda desk, about: views.item_view(desk.entry(about.who, about.id), desk.sheet(about.who)),
        "/api/roster": lambda desk, about: views.search_roster(desk.match(about.id), about.words),
        "/api/timeline": _timeline,
        "/media/clip": _clip,
        "/media/evidence": lambda desk, about: media.evidence(
            desk.project, desk.match(about.id).alignment, about.number
        ),
        "/media/line": _line,
        "/media/piece": _piece,
        "/media/still": lambda desk, about: media.still(desk.project, _video(desk, about).path, about.number),
    }
    writes = {"/api/answer": _answer, "/api/clips": _change_clips, "/api/update": _update}
    routes = [_route(path, handle, desk, "GET") for path, handle in reads.items()]
    routes += [_route(path, handle, desk, "POST") for path, handle in writes.items()]
    files = Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return Starlette(routes=[*routes, files], middleware=[Middleware(OwnPageOnly)])


def _route(path: str, handle: Callable[[Desk, _About], Any], desk: Desk, method: str) -> Route:
    async def respond(request: Request) -> Response:
        try:
            if method == "POST":
                about = _About.model_validate_json(await request.body())
            else:
                about = _About.model_validate(dict(request.query_params))
            result = await run_in_threadpool(handle, desk, about)
        except ValidationError as error:
            return JSONResponse({"error": describe_invalid(error)}, 400)
        except AqaError as error:
            return JSONResponse({"error": str(error)}, {Missing: 404, ChangedMeanwhile: 409}.get(type(error), 422))
        except OSError as error:
            return JSONResponse(
                {"error": f"{error}. If a spreadsheet has that file open, close it and try again."}, 503
            )
        return FileResponse(result) if isinstance(result, Path) else JSONResponse(result)

    return Route(path, respond, methods=[method])


def _project(desk: Desk, about: _About) -> Json:
    manifest = desk.project.manifest
    return {
        "name": manifest.name,
        "annotators": manifest.review.annotators,
        "apparatus": manifest.apparatus,
        "videos": [video.path for video in manifest.videos],
    }


def _queue(desk: Desk, about: _About) -> Json:
    agreement = vars(desk.outcome().agreement) if about.who == ADJUDICATOR else None
    return {"items": views.queue_view(desk.sheet(about.who)), "agreement": agreement}


def _answer(desk: Desk, about: _About) -> Json:
    sheet = desk.save(about.who, about.id, about.fingerprint, about.before, about.after, check=not about.undoing)
    entry = sheet.entries[about.id]
    # One answer can refuse another, by taking its score.
    refused = [other.question.item_id for other in sheet.entries.values() if other.problem]
    return views.item_view(entry, sheet) | {"refused": refused}


def _update(desk: Desk, about: _About) -> Json:
    report = review_sheets(desk.project.manifest_path)
    failures = [f"{reject.clip_id}: {reject.reason}".removeprefix(": ") for reject in report.failures]
    return {"summary": report.summary, "failures": failures}


def _clip(desk: Desk, about: _About) -> Path:
    clip = desk.clip(about.id)
    start, end = {
        "clip": (clip.start, clip.end),
        "before": (max(0, clip.start - _SECONDS_BEFORE), clip.start + 1),
        "after": (clip.end - 1, clip.end + _SECONDS_AFTER),
    }[about.part]
    return media.preview(desk.project, _video(desk, _About(video=clip.video)).path, start, end)


def _line(desk: Desk, about: _About) -> Path:
    if score := desk.match(about.id).roster.by_id.get(about.score):
        return media.book_line(desk.project, score)
    raise Missing("There is no such score.")


def _piece(desk: Desk, about: _About) -> Path:
    start = about.number * _PIECE_SECONDS
    return media.preview(desk.project, _video(desk, about).path, start, start + _PIECE_SECONDS)


def _timeline(desk: Desk, about: _About) -> Json:
    return timeline_view(desk.project, _video(desk, about)) | {"piece_seconds": _PIECE_SECONDS}


def _change_clips(desk: Desk, about: _About) -> Json:
    change_clip_list(desk.project, _video(desk, about), about.changes)
    return _timeline(desk, about)


def _video(desk: Desk, about: _About) -> Video:
    for video in desk.project.manifest.videos:
        if video.path == about.video:
            return video
    raise Missing("The manifest has no such video.")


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
