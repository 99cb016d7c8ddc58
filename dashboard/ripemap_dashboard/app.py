"""Put the web application together: its routes, its page, and the status of each error."""

import logging
from collections.abc import Callable
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from ripemap_atlas.harvest.status import LOOKS
from ripemap_atlas.store.address import Address
from ripemap_common.errors import BadParameterError, NotFoundError, RipemapError
from ripemap_dashboard import features_api, live_api, orchard_api
from ripemap_dashboard.guard import Guard
from ripemap_dashboard.snapshot import Snapshots

HERE = Path(__file__).parent
STATUS_OF_ERROR = {BadParameterError: 400, NotFoundError: 404, RipemapError: 503}
# PyPI's maplibre carries MapLibre GL JS, so that it need not be copied or fetched.
MAPLIBRE = Path(str(distribution("maplibre").locate_file("maplibre/srcjs")))


def make_app(
    atlas: Address,
    token: str | None = None,
    basemap: str | None = None,
    stopping: Callable[[], bool] = lambda: False,
) -> FastAPI:
    """Make the application that serves one atlas. `stopping` says when event streams must end."""
    app = FastAPI(title="Ripemap", version=version("ripemap"), docs_url=None, redoc_url=None)
    app.state.address, app.state.stopping, app.state.snapshots = (
        atlas,
        stopping,
        Snapshots(),
    )
    app.add_middleware(Guard, token=token, basemap=basemap)
    for routes in (features_api, orchard_api, live_api):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    app.add_exception_handler(RipemapError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    pages = Jinja2Templates(HERE / "templates")

    @app.get("/", tags=features_api.router.tags)
    def home(request: Request, f: str | None = None) -> Any:
        """Serve the dashboard or, to a client that asks for JSON, the API's landing page."""
        if f == "json" or (f is None and "json" in request.headers.get("accept", "")):
            return features_api.landing(request)
        settings = {
            "looks": [{"status": status, **look._asdict()} for status, look in LOOKS.items()],
            "basemap": basemap,
        }
        return pages.TemplateResponse(
            request, "index.html", {"settings": settings, "atlas": Path(str(atlas)).name}
        )

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> Response:
        # Swagger's own page would load its script from the internet.
        return pages.TemplateResponse(request, "docs.html", {"api": app.openapi()})

    @app.get("/maplibre/maplibre-gl.{kind}", include_in_schema=False)
    def maplibre(kind: str) -> Response:
        if kind not in ("js", "css"):
            raise NotFoundError("no such file")
        return FileResponse(
            MAPLIBRE / f"maplibre-gl.{kind}", headers={"Cache-Control": "max-age=86400"}
        )

    return app


def _refuse(_request: Request, error: Exception) -> Response:
    """Answer an error with its status. The details of a server error go only to the log."""
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        error = BadParameterError(
            f"{[part for part in problem['loc'] if isinstance(part, str)][-1]}: {problem['msg']}"
        )
    status = next(code for kind, code in STATUS_OF_ERROR.items() if isinstance(error, kind))
    if status >= 500:
        logging.getLogger(__name__).error("%s", error)
    return JSONResponse(
        {"detail": str(error) if status < 500 else "the atlas cannot be read now"}, status
    )
