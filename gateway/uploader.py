"""Uploads files for scoring, with retries. One that fails blocks no other."""

import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from gateway.client import Client, Outage, Rejected, section_path
from gateway.errors import Refusal, Unavailable
from gateway.settings import ClientSettings
from gateway.terminal import complain

Destination = tuple[str, ...]  # a machine and its section

_PERMANENT = (409, 415)  # sent before, or not audio
_MAX_FAILURES = 3


class PermanentError(Refusal):
    """Sending the file again would change nothing."""


@dataclass
class Backoff:
    """Waits that double, in seconds."""

    first: float = 0.5
    longest: float = 30.0
    wait: float = 0.0
    until: float = 0.0

    def longer(self) -> float:
        self.wait = min(self.longest, max(self.first, 2 * self.wait))
        self.until = time.monotonic() + self.wait
        return self.wait


class Uploader:
    def __init__(self, settings: ClientSettings) -> None:
        self.settings = settings
        self.client = Client.of(self.settings)
        self._outage = Backoff()
        self._backoffs: dict[Destination | str, Backoff] = {}
        self._failures: dict[str, int] = {}

    def is_due(self, destination: Destination, key: str) -> bool:
        return all(
            time.monotonic() >= self._backoffs[name].until for name in (destination, key) if name in self._backoffs
        )

    def forget(self, key: str) -> None:
        self._backoffs.pop(key, None)
        self._failures.pop(key, None)

    def put_off(self, path: Path, what: Destination | str, why: str) -> None:
        """One file by its key, or all of a section's."""
        backoff = self._backoffs.setdefault(what, Backoff(5, 6 * 3600 if isinstance(what, str) else 60))
        complain(f"{path}: {why} It is kept; trying again in {backoff.longer():g} s.")

    def send(
        self,
        path: Path,
        destination: Destination,
        key: str,
        identity: str,
        recorded_at: datetime,
        rpm: float | None,
        **params: Any,
    ) -> Any:
        """The score, or None if the file must wait. The server counts one `identity` once."""
        params |= {"recorded_at": recorded_at.isoformat(), "rpm": rpm}
        try:
            answer = self._upload(path, destination, key, identity, **params)
        except Rejected as rejection:
            if rejection.status in _PERMANENT:
                raise PermanentError(str(rejection)) from None
            # The clock, a limit, a key or a missing section may be put right later.
            self.put_off(path, key if rejection.is_file_specific else destination, str(rejection))
            return None
        self._backoffs.pop(destination, None)
        self.forget(key)
        self._outage.wait = 0
        return answer

    def _upload(self, path: Path, destination: Destination, key: str, identity: str, **params: Any) -> Any:
        failures = self._failures.pop(key, 0) + 1
        try:
            return self.client.upload(
                f"{section_path(*destination)}/scores", path, {"Idempotency-Key": identity}, **params
            )
        except Rejected as rejection:
            if rejection.status == 500 and not self.client.is_ready():
                raise Unavailable(str(rejection)) from None
            raise
        except Unavailable as failure:
            # Unless the server says that it has an outage, this file may be what a proxy or the server chokes on.
            if not isinstance(failure, Outage) and self.client.is_ready():
                self._failures[key] = failures
                if failures >= _MAX_FAILURES:
                    raise Rejected(500, str(failure)) from None
            raise

    def back_off(self, outage: Unavailable) -> float:
        """Log the outage, and give the seconds to wait."""
        complain(f"{outage} The files are safe; trying again in {self._outage.longer():g} s.")
        self.client.close()
        self.client = Client.of(self.settings)  # a server on this machine may come back at another port
        return self._outage.wait
