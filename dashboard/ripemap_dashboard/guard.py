"""Who may talk to the dashboard."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
TOKEN_COOKIE = "ripemap_token"


class Guard:
    """Without a token, only loopback names may be asked for, which defeats DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None, basemap: str | None) -> None:
        self._app, self._token = app, token
        tiles = "{0.scheme}://{0.netloc}".format(urlsplit(basemap)) if basemap else ""
        self._headers = {
            "Content-Security-Policy": f"default-src 'self'; img-src 'self' data: blob: {tiles}; "
            f"connect-src 'self' {tiles}; worker-src blob:; frame-ancestors 'none'; base-uri "
            "'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "strict-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        answer = self._answer_instead(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_guarded)

    def _answer_instead(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        name = host.removesuffix(f":{host.rpartition(':')[2]}") if not host.endswith("]") else host
        if self._token is None and name.strip("[]").lower() not in LOOPBACK_NAMES:
            return _refusal(400, "Host: only localhost is served")
        if (
            request.method not in ("GET", "HEAD")
            and request.headers.get("origin", f"://{host}").partition("://")[2] != host
        ):
            return _refusal(403, "Origin: another site may not write here")
        if self._token is None:
            return None
        linked = request.query_params.get("token")
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = (linked, bearer, request.cookies.get(TOKEN_COOKIE))
        if not any(
            secrets.compare_digest((each or "").encode(), self._token.encode()) for each in offered
        ):
            return _refusal(401, "token: open the link that `ripemap serve` printed")
        if (
            linked
            and request.scope["path"] == "/"
            and "text/html" in request.headers.get("accept", "")
        ):
            # Out of the address bar, and so out of the history and of screenshots.
            response = RedirectResponse("/")
            response.set_cookie(TOKEN_COOKIE, self._token, httponly=True, samesite="lax")
            return response
        return None


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse(
        {"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None
    )
