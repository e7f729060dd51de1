"""`review serve`: the review page and its routes, on loopback."""

import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from pydantic import Json as FromJson
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aqa_pipeline.annotation.review.answers import ADJUDICATOR, Refused
from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike, value_sha256
from aqa_pipeline.base.report import Report
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server import media, views
from aqa_pipeline.pipeline.server.session import ChangedMeanwhile, Missing, Reply, Session
from aqa_pipeline.pipeline.server.timeline import Change, change_clip_list, timeline_view
from aqa_pipeline.pipeline.server.views import Json
from aqa_pipeline.pipeline.stages.review import review_sheets

_USUAL_PORT = 8765
# Her name is shown before a routine, and her score once the judges are done.
_SECONDS_BEFORE, _SECONDS_AFTER = 20, 90
_MOST_CHANGES = 100  # past this, the page loads its list again
# Any port, since a tunnel from another machine may end on a different one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_MOST_BODY_BYTES = 1024 * 1024
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def review_serve(
    manifest: PathLike = MANIFEST_NAME,
    *,
    port: int | None = None,
    timeline: bool = False,
    on_ready: Callable[[Report], object] = lambda report: print(report.summary, flush=True),
) -> Report:
    """Serve the page until interrupted. `on_ready` gets a report whose summary gives the address.

    With `timeline`, the page opens at the clip lists, and no stage runs until somebody goes on to the review.
    """
    project = Project.open(manifest)
    with _listen(port) as listener:
        project.create_output()
        earlier = [] if timeline else [review_sheets(manifest)]
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{'#timeline' if timeline else ''}"
        with closing(Session(project.manifest_path)) as session, suppress(KeyboardInterrupt):
            app = review_app(session, outdated=timeline)
            config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=3)
            on_ready(Report(f"review serve: open {address} in a browser; Ctrl+C stops it", earlier=earlier))
            uvicorn.Server(config).run([listener])
    next_step = project.command("run" if timeline else "review merge")
    return Report("review serve: stopped; everything was saved as it was entered", next_step=next_step)


def review_app(session: Session, *, outdated: bool = False) -> Starlette:
    """If it is `outdated`, the stages before the review run when somebody first opens that."""
    api = _Api(session, outdated)
    reads = [api.project, api.queue, api.items, api.changes, api.roster, api.check, api.timeline]
    pictures = [api.clip, api.piece, api.frames, api.still, api.evidence, api.book]
    writes = [api.answers, api.undo, api.clips, api.update]
    routes = [
        *(_route("api", handle, "GET") for handle in reads),
        *(_route("media", handle, "GET") for handle in pictures),
        *(_route("api", handle, "POST") for handle in writes),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(_OwnPageOnly)])


class _Reply(BaseModel):
    id: str
    fingerprint: str
    cells: dict[str, str]
    seconds: float = Field(0, ge=0, allow_inf_nan=False)


class _About(BaseModel):
    """What a request is about; each route reads the fields that it needs."""

    who: str = ""
    id: str = ""
    ids: FromJson[list[str]] = []
    since: str = ""
    token: str = ""
    replies: list[_Reply] = []
    words: str = ""
    score: str = ""
    rule: str = ""
    numbers: FromJson[dict[str, str]] = {}
    part: Literal["clip", "before", "after"] = "clip"
    extent: media.Extent = "headed"
    video: str = ""  # its path as in the manifest
    number: int = Field(0, ge=0, le=10**7)
    seconds: float = Field(0, ge=0, le=10**7)
    changes: list[Change] = []


class _Api:
    """Each public method is the route of its name."""

    def __init__(self, session: Session, outdated: bool) -> None:
        self._session, self._outdated = session, outdated
        self._previews = media.Previews()

    def project(self, about: _About) -> Json:
        project = self._session.project
        return {
            "name": project.manifest.name,
            "key": value_sha256(str(project.manifest_path.resolve()))[:16],
            "annotators": project.manifest.review.annotators,
            "apparatus": project.manifest.apparatus,
            "videos": [video.path for video in project.manifest.videos],
            "rules": views.rules_view(),
            "outdated": self._outdated,
        }

    def queue(self, about: _About) -> Json:
        revision, _ = self._session.changed(about.who, "")
        rows = [views.row_view(entry) for entry in self._session.entries(about.who)]
        agreement = vars(self._session.agreement()) if about.who == ADJUDICATOR else None
        return self._news(about.who, revision) | {"rows": rows, "agreement": agreement}

    def items(self, about: _About) -> list[Json]:
        """Those of the questions that are still hers."""
        found = []
        for item_id in about.ids:
            with suppress(Missing):
                found.append(views.item_view(self._session, self._session.entry(about.who, item_id)))
        return found

    def changes(self, about: _About) -> Json:
        return self._changes(about, [])

    def answers(self, about: _About) -> Json:
        replies = [Reply(reply.id, reply.fingerprint, reply.cells, reply.seconds) for reply in about.replies]
        self._session.save(about.who, replies, about.token)
        return self._changes(about, [reply.id for reply in about.replies])

    def undo(self, about: _About) -> Json:
        undone = self._session.undo(about.who, about.token)
        return self._changes(about, undone) | {"undone": undone}

    def roster(self, about: _About) -> list[Json]:
        question = self._session.match(about.id)
        found = question.roster.search(about.words, question.clip)
        return [views.score_view(question, score) for score in found]

    def check(self, about: _About) -> Json:
        return views.sum_view(scoring.rule_named(about.rule), about.numbers)

    def timeline(self, about: _About) -> Json:
        return timeline_view(self._session.project, self._video(about.video))

    def clips(self, about: _About) -> Json:
        change_clip_list(self._session.project, self._video(about.video), about.changes)
        self._outdated = True
        return self.timeline(about)

    def update(self, about: _About) -> Json:
        report = review_sheets(self._session.project.manifest_path)
        self._outdated = False
        return {"failures": [f"{reject.clip_id}: {reject.reason}".removeprefix(": ") for reject in report.failures]}

    def clip(self, about: _About) -> Path:
        clip = self._session.clip(about.id)
        start, end = {
            "clip": (clip.start, clip.end),
            "before": (max(0, clip.start - _SECONDS_BEFORE), clip.start + 1),
            "after": (max(0, clip.end - 1), clip.end + _SECONDS_AFTER),
        }[about.part]
        return self._previews.clip(self._session.project, self._video(clip.video).path, start, end)

    def piece(self, about: _About) -> Path:
        return self._previews.piece(self._session.project, self._video(about.video).path, about.number)

    def frames(self, about: _About) -> bytes:
        return media.frame_times(self._session.project, self._video(about.video).path)

    def still(self, about: _About) -> Path:
        return self._previews.still(self._session.project, self._video(about.video).path, about.seconds)

    def evidence(self, about: _About) -> Path:
        return media.evidence(self._session.project, views.evidence_names(self._session.match(about.id)), about.number)

    def book(self, about: _About) -> Path:
        scores = self._session.match(about.id).roster.by_id
        if about.score not in scores:
            raise Missing("There is no such score.")
        return self._previews.book(self._session.project, scores[about.score], scores.values(), about.extent)

    def _changes(self, about: _About, saved: list[str]) -> Json:
        """The questions just `saved`, and others that have changed. Unless that is `complete`, the page loads all."""
        revision, changed = self._session.changed(about.who, about.since)
        few = changed if changed is not None and len(changed) <= _MOST_CHANGES else None
        ids = list(dict.fromkeys([*saved, *(few or ())]))
        items = self.items(about.model_copy(update={"ids": ids}))
        return self._news(about.who, revision) | {
            "items": items,
            "complete": few is not None and len(items) == len(ids),
        }

    def _news(self, who: str, revision: str) -> Json:
        return {"revision": revision, "last": self._session.last_answered(who), "notices": self._session.notices(who)}

    def _video(self, path: str) -> Video:
        for video in self._session.project.manifest.videos:
            if video.path == path:
                return video
        raise Missing("The manifest has no such video.")


def _route(folder: str, handle: Callable[[_About], Any], method: str) -> Route:
    async def respond(request: Request) -> Response:
        try:
            if method == "POST":
                about = _About.model_validate_json(await request.body())
            else:
                about = _About.model_validate(dict(request.query_params))
            result = await run_in_threadpool(handle, about)
        except ValidationError as error:
            return JSONResponse({"error": describe_invalid(error)}, 400)
        except Refused as error:
            return JSONResponse({"error": str(error), "id": error.item_id, "fields": error.fields}, 422)
        except AqaError as error:
            return JSONResponse({"error": str(error)}, {Missing: 404, ChangedMeanwhile: 409}.get(type(error), 422))
        except OSError as error:
            remedy = "If a spreadsheet has that file open, close it and try again."
            return JSONResponse({"error": f"{error}. {remedy if isinstance(error, PermissionError) else ''}"}, 503)
        if isinstance(result, bytes):
            return Response(result, media_type="application/octet-stream")
        return FileResponse(result) if isinstance(result, Path) else JSONResponse(result)

    return Route(f"/{folder}/{handle.__name__}", respond, methods=[method])


class _OwnPageOnly:
    """Keeps other web sites, open in the same browser, away from the project."""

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


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise AqaError(f"Port {port} cannot be used ({error}). Choose another with --port.") from error
