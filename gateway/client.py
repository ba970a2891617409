"""The HTTP API as the command line uses it."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx
import truststore

from gateway.errors import Refusal, Unavailable
from gateway.files.layouts import readable
from gateway.settings import Access, left_by_server

_DEFAULT_URL = "http://127.0.0.1:8000"
_BUSY_SECONDS = 60
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Rejected(Refusal):
    """The server's refusal of one request."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status

    @property
    def is_file_specific(self) -> bool:
        """If so, other files can go on."""
        return self.status in (400, 409, 413, 415, 422, 500)


class Failed(Unavailable):
    """A server error (5xx) for one request."""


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
        self.url = str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/").removesuffix("/api/v1")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(300, connect=10),
            verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # the system's store has the plant's own CA
            trust_env=httpx.URL(url).host not in _LOOPBACK,  # a proxy cannot reach this machine's loopback
        )

    @classmethod
    def of(cls, settings: Access) -> "Client":
        """The server that the settings name, or else the one on this machine."""
        local = left_by_server(settings.data_dir, "url") or _DEFAULT_URL
        url = settings.url or local
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https"):
            raise Refusal(f"STETHOS_URL is wrong. Write it like {_DEFAULT_URL}.")
        # This machine's own key is never sent to another one.
        is_here = url == local or parsed.host in _LOOPBACK
        key = settings.key or (left_by_server(settings.data_dir, "admin.key") if is_here else None)
        if not key:
            raise Refusal(f"There is no key for {parsed.netloc.decode()}. Set STETHOS_KEY, or run `stethos up` here.")
        return cls(url, key)

    def close(self) -> None:
        self._http.close()

    def _exchange(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except httpx.RequestError as error:
            remedy = "Start it with `stethos up`, or set STETHOS_URL"
            if "certificate" in str(error).lower():
                remedy = "Add the certificate of its authority to this computer's store, and check the clock"
            raise Unavailable(f"Cannot reach {self.url} ({error}). {remedy}.") from None

    def is_ready(self) -> bool:
        with suppress(Unavailable):
            return self._exchange("GET", f"{self.url}/readyz", timeout=10).is_success
        return False

    def time(self) -> float | None:
        """By the server's clock, in whole Unix seconds."""
        date = self._exchange("GET", f"{self.url}/healthz", timeout=10).headers.get("date")
        with suppress(ValueError):
            return parsedate_to_datetime(date).timestamp()
        return None

    def request(self, method: str, path: str, **options: Any) -> Any:
        response = self._exchange(method, path, **options)
        is_json = "json" in response.headers.get("content-type", "")
        if response.is_success and (is_json or not response.content):
            return response.json() if response.content else None
        detail = response.json().get("detail") if is_json else None
        detail = detail or f"{self.url} answered {response.status_code}, and not as Stethos does. Check STETHOS_URL."
        if response.status_code == 429:
            raise Busy(detail)
        if response.status_code == 500:
            raise Failed(detail)
        if response.is_server_error or response.status_code == 408:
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
        params = {name: value for name, value in {"name": readable(file.name), **params}.items() if value is not None}
        timeout = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                with opened(file) as content:
                    return self.request("POST", path, content=content, headers=headers, params=params)
            except Failed as failure:
                raise Rejected(500, str(failure)) from None
            except Busy:
                if time.monotonic() > timeout:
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
