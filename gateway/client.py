"""The HTTP API as the command line uses it."""

import ssl
import time
from collections.abc import Callable, Iterator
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
from gateway.types import LOOPBACK, MICROPHONE

_DEFAULT_URL = "http://127.0.0.1:8000"
_BUSY_SECONDS = 60


class Rejected(Refusal):
    """The server's refusal of one request."""

    def __init__(self, status: int, detail: str, facts: dict[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.status, self.facts = status, facts or {}  # the whole problem document

    @property
    def is_file_specific(self) -> bool:
        """If so, other files can go on."""
        return self.status in (400, 409, 413, 415, 422, 500)


class Failed(Unavailable):
    """A server error (5xx) for one request."""


class Outage(Unavailable):
    """The server says that it cannot take any upload at the moment."""


class Busy(Outage):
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


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _until_taken(send: Callable[[], Any]) -> Any:
    """An upload, which is sent again for a while if the server is busy."""
    timeout = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            return send()
        except Failed as failure:
            raise Rejected(500, str(failure)) from None
        except Busy:
            if time.monotonic() > timeout:
                raise
            time.sleep(0.5)


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url = str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/").removesuffix("/api/v1")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(300, connect=10),
            verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # the system's store has the plant's own CA
            trust_env=httpx.URL(url).host not in LOOPBACK,  # a proxy cannot reach this machine's loopback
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
        is_here = url == local or parsed.host in LOOPBACK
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
        if response.is_success and ("json" in response.headers.get("content-type", "") or not response.content):
            return response.json() if response.content else None
        raise self._refusal(response)

    def download(self, path: str, **params: Any) -> bytes:
        if (response := self._exchange("GET", path, params=params)).is_success:
            return response.content
        raise self._refusal(response)

    def _refusal(self, response: httpx.Response) -> Refusal:
        kind, status = response.headers.get("content-type", ""), response.status_code
        problem = response.json() if "json" in kind else {}
        detail = problem.get("detail") or f"{self.url} answered {status}, and not as Stethos does. Check STETHOS_URL."
        if status == 429:
            return Busy(detail)
        if status == 500:
            return Failed(detail)
        if status == 503 and "problem+json" in kind:  # a proxy's is a page
            return Outage(detail)
        if response.is_server_error or status == 408:
            return Unavailable(detail)
        return Rejected(status, detail, problem)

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
        def send() -> Any:
            with opened(file) as content:
                query = _given({"name": readable(file.name), **params})
                return self.request("POST", path, content=content, headers=headers, params=query)

        return _until_taken(send)

    def upload_batch(self, path: str, files: list[Path], key: str, **params: Any) -> list[Any]:
        parts = []
        for file in files:
            with opened(file) as content:
                parts.append(("file", (readable(file.name), content.read())))
        options = {"files": parts, "headers": {"Idempotency-Key": key}, "params": _given(params)}
        return _until_taken(lambda: self.request("POST", path, **options))["items"]

    def sensor_kind(self, machine: str, section: str) -> str | None:
        """None if there is no such section."""
        try:
            return self.get(f"{section_path(machine, section)}/sensor").get("kind", MICROPHONE)
        except Rejected as rejection:
            if rejection.status != 404:
                raise
        return None

    def ensure_section(self, machine: str, machine_type: str, section: str, **settings: Any) -> None:
        for path, body in (
            ("/machines", {"name": machine, "type": machine_type}),
            (f"/machines/{quote(machine, safe='')}/sections", {"name": section, **_given(settings)}),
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
