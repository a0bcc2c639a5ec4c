"""The dashboard and the OpenAPI page: static files that hold no data, and read it from the public API."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

from rillrec.streams.service import Service
from rillrec.web.browsing import add_browsing
from rillrec.web.routing import Routes

STATIC = Path(__file__).parent / "static"
PAGES = {"/": "index.html", "/docs": "docs.html"}
HEADERS = {
    # Trusted Types makes the browser itself refuse to parse a string as HTML.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old and new modules
}


class _Assets(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def add_pages(app: FastAPI, routes: Routes, service: Service) -> None:
    add_browsing(routes, service)
    for path, name in PAGES.items():
        # A page is told whether to ask for the key, which saves it a refused request.
        html = (STATIC / name).read_text("utf-8").replace("{key}", "required" if service.settings.api_key else "none")
        app.add_route(path, lambda _, html=html: HTMLResponse(html, headers=HEADERS), methods=["GET"])  # type: ignore[misc]
    app.mount("/static", _Assets(directory=STATIC))
