"""Decide who may talk to the dashboard, by host name, origin and token."""

import secrets
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ripemap_dashboard.forwarded import public_host, public_scheme

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
TOKEN_COOKIE = "ripemap_token"


class Guard:
    """Refuses strangers, and passes on the other requests with their public address and no token.

    Without a token, only loopback names may be asked for, which defeats DNS rebinding.
    """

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

        answer = None
        if scope["type"] == "http":
            request = Request(scope)
            answer, scope = self._answer_instead(request), _public_scope(request)
        await (answer or self._app)(scope, receive, send_guarded)

    def _answer_instead(self, request: Request) -> Response | None:
        # Not the forwarded host, which a rebound page could set to `localhost`.
        host = request.headers.get("host", "")
        name = host.removesuffix(f":{host.rpartition(':')[2]}") if not host.endswith("]") else host
        if self._token is None and name.strip("[]").lower() not in LOOPBACK_NAMES:
            return _refusal(400, "Host: only localhost is served, unless RIPEMAP_TOKEN is set")
        origin = request.headers.get("origin", f"://{host}").partition("://")[2]
        own_hosts = host, public_host(request.headers)
        if request.method not in ("GET", "HEAD") and origin not in own_hosts:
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
            secure = public_scheme(request.headers) == "https"
            response.set_cookie(
                TOKEN_COOKIE, self._token, secure=secure, httponly=True, samesite="lax"
            )
            return response
        return None


def _public_scope(request: Request) -> Scope:
    """Return the request as the client sent it to any proxy, but without the token.

    Every link and redirect is made from this. Forwarded headers are taken from any sender,
    because they change only the answer that the same sender gets.
    """
    query = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
    headers = request.headers.mutablecopy()
    headers["host"] = public_host(request.headers)
    return {
        **request.scope,
        "scheme": public_scheme(request.headers) or request.scope["scheme"],
        "headers": headers.raw,
        "query_string": urlencode(query, safe=",:/").encode(),
    }


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse(
        {"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None
    )
