"""The dashboard's files and the API docs. Both are served from here, so they work offline."""

from html import escape
from importlib.resources import files

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import Scope

from app.access.provider import Provider
from app.service import Service

_HEADERS = {
    "Content-Security-Policy": "default-src 'self' blob: data:; script-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would leave browsers with a mix of old and new files
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def _offer_single_sign_on(app: FastAPI, service: Service) -> str:
    """Gives the tag that tells the dashboard where people sign in, if they do."""
    if not (provider := Provider.of(service.settings)):
        return ""
    from app.api import single_sign_on  # Authlib is slow to import

    home = str(service.settings.public_url).rstrip("/")
    app.mount("/auth", single_sign_on.routes(service, provider, home))
    return f'<meta name="single-sign-on" content="{escape(home)}/auth/login" />'


def install(app: FastAPI) -> None:
    index = files("app").joinpath("static/index.html").read_text("utf-8")
    index = index.replace("</head>", f"{_offer_single_sign_on(app, app.state.service)}</head>")

    @app.get("/", include_in_schema=False)
    async def dashboard() -> HTMLResponse:
        return HTMLResponse(index, headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="Stethos API",
            swagger_js_url="/swagger/swagger-ui-bundle.js",
            swagger_css_url="/swagger/swagger-ui.css",
            swagger_favicon_url="/static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    app.mount("/static", _Files(packages=[("app", "static")]))
    app.mount("/swagger", _Files(packages=[("fastapi_swagger", "resources")]))
