"""Lets a name in a path hold a slash, as the tag P-101A/B does. It is sent as %2F.

ASGI servers decode the whole path before it is routed, so %2F would part it like any slash.
"""

from urllib.parse import unquote

from starlette.convertors import StringConvertor, register_url_convertor
from starlette.types import ASGIApp, Receive, Scope, Send


class _Segment(StringConvertor):
    def convert(self, value: str) -> str:
        return unquote(value)


register_url_convertor("str", _Segment())  # the default of every parameter; it must be set before routes are made


class KeepEncodedSlashes:
    """Leaves slashes and percent signs within a segment encoded, until `_Segment` reads it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if b"%" in (raw := scope.get("raw_path") or b""):
            segments = (unquote(segment).replace("%", "%25").replace("/", "%2F") for segment in raw.split(b"/"))
            scope["path"] = "/".join(segments)
        await self._app(scope, receive, send)
