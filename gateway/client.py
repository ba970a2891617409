"""The HTTP API as the command line uses it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx

from app.errors import Unavailable
from app.settings import Settings
from gateway.layouts import readable
from models.errors import Refusal

_DEFAULT_URL = "http://127.0.0.1:8000"
_BUSY_SECONDS = 60
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Rejected(Refusal):
    """The server's refusal of one request."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Busy(Unavailable):
    """The server has too many uploads at the moment."""


def section_path(machine: str, section: str) -> str:
    return "/machines/{}/sections/{}".format(*(quote(readable(name), safe="") for name in (machine, section)))


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file that cannot be read is refused as the server would refuse it, and the others go on."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise Rejected(400, f"The file cannot be read ({error.strerror}). Check its path.") from None


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(300, connect=10),
            trust_env=httpx.URL(url).host not in _LOOPBACK,  # a proxy cannot reach this machine's loopback
        )

    @classmethod
    def of(cls, settings: Settings) -> "Client":
        """The server that the settings name, or else the one on this machine."""
        local = settings.url_file.read_text().strip() if settings.url_file.exists() else _DEFAULT_URL
        url = settings.url or local
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https"):
            raise Refusal(f"STETHOS_URL is wrong. Write it like {_DEFAULT_URL}.")
        key = settings.key or settings.admin_key
        # This machine's own key is never sent to another one.
        if not key and (url == local or parsed.host in _LOOPBACK) and settings.key_file.exists():
            key = settings.key_file.read_text().strip()
        if not key:
            raise Refusal(f"There is no key for {url}. Set STETHOS_KEY, or start a server here with `stethos up`.")
        return cls(url, key)

    def request(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise Unavailable(
                f"Cannot reach {self.url} ({error}). Start it with `stethos up`, or set STETHOS_URL."
            ) from None
        is_json = "json" in response.headers.get("content-type", "")
        if response.is_success and (is_json or not response.content):
            return response.json() if response.content else None
        detail = response.json().get("detail") if is_json else None
        detail = detail or f"{self.url} answered {response.status_code}, and not as Stethos does. Check STETHOS_URL."
        if response.status_code == 429:
            raise Busy(detail)
        if response.is_server_error:
            raise Unavailable(detail)
        raise Rejected(response.status_code, detail)

    def get(self, path: str, **params: Any) -> Any:
        return self.request("GET", path, params=params)

    def post(self, path: str, **body: Any) -> Any:
        return self.request("POST", path, json=body)

    def items(self, path: str, **params: Any) -> Iterator[Any]:
        page = self.get(path, **params)
        while page["items"]:
            yield from page["items"]
            page = self.get(path, **params, after=page["next"])

    def upload(self, path: str, file: Path, headers: dict[str, str] | None = None, **params: Any) -> Any:
        name = readable(file.name)
        patience = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                with opened(file) as content:
                    return self.request("POST", path, content=content, headers=headers, params={"name": name, **params})
            except Busy:
                if time.monotonic() > patience:
                    raise
                time.sleep(0.5)

    def ensure_section(self, machine: str, machine_type: str, section: str) -> None:
        for path, body in (
            ("/machines", {"name": machine, "type": machine_type}),
            (f"/machines/{quote(machine, safe='')}/sections", {"name": section}),
        ):
            try:
                self.post(path, **body)
            except Rejected as rejection:
                if rejection.status != 409:
                    raise

    def follow(self, training: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """A training as it goes, until it has succeeded."""
        while training["state"] in ("queued", "running"):
            yield training
            time.sleep(0.1)
            training = self.get(f"/admin/trainings/{training['id']}")
        if training["state"] != "succeeded":
            raise Refusal(f"Training {training['id']} {training['state']}. {training['error'] or ''}".strip())
        yield training

    def link(self) -> str:
        """An address that signs a browser in, once."""
        return f"{self.url}/#link={self.post('/links')['key']}"
