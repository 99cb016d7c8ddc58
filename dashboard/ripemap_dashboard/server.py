"""Serve the dashboard from a thread, for as long as a `with` block lasts."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from ripemap_dashboard.app import make_app
from ripemap_dashboard.guard import LOOPBACK_NAMES


@contextmanager
def serving(
    atlas: Address,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    basemap: str | None = None,
) -> Iterator[str]:
    """Serve an atlas, and yield the link to open.

    Beyond loopback there is always a token, and the link holds it.
    """
    if host not in LOOPBACK_NAMES:
        token = token or secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise RipemapError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Without this, each small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stop = threading.Event()
    app = make_app(atlas, token, basemap, stop.is_set)
    server = uvicorn.Server(
        # The guard reads a proxy's headers. Uvicorn would, but only from a proxy on this machine.
        uvicorn.Config(
            app, log_level="error", lifespan="off", timeout_graceful_shutdown=2, proxy_headers=False
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    name = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    link = f"http://{name}:{listener.getsockname()[1]}/"
    thread.start()
    try:
        yield f"{link}?token={token}" if token else link
    finally:
        stop.set()
        server.should_exit = True
        thread.join()
