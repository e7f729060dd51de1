"""Keeps other web sites, open in the same browser, away from the project."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
