"""Sends files to be scored until they are taken, and lets none hold up the others."""

import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from gateway.client import Busy, Client, Rejected, section_path
from gateway.errors import Refusal, Unavailable
from gateway.settings import ClientSettings
from gateway.terminal import complain

Place = tuple[str, ...]  # a machine and its section

_HOPELESS = (409, 415)  # sent before, or not audio
_STRIKES = 3


class Hopeless(Refusal):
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
        self._postponed: dict[Place | str, Backoff] = {}
        self._strikes: dict[str, int] = {}

    def is_due(self, place: Place, key: str) -> bool:
        return all(time.monotonic() >= self._postponed[name].until for name in (place, key) if name in self._postponed)

    def forget(self, key: str) -> None:
        self._postponed.pop(key, None)
        self._strikes.pop(key, None)

    def send(self, path: Path, place: Place, key: str, identity: str, recorded_at: datetime, rpm: float | None) -> Any:
        """The score, or None if the file must wait. The server counts one `identity` once."""
        try:
            answer = self._upload(path, place, key, identity, recorded_at=recorded_at.isoformat(), rpm=rpm)
        except Rejected as rejection:
            if rejection.status in _HOPELESS:
                raise Hopeless(str(rejection)) from None
            # The clock, a limit, a key or a missing section may be put right later.
            name, backoff = (key, Backoff(5, 6 * 3600)) if rejection.is_the_files_fault else (place, Backoff(5, 60))
            wait = self._postponed.setdefault(name, backoff).longer()
            complain(f"{path}: {rejection} It is kept; trying again in {wait:g} s.")
            return None
        self._postponed.pop(place, None)
        self.forget(key)
        self._outage.wait = 0
        return answer

    def _upload(self, path: Path, place: Place, key: str, identity: str, **params: Any) -> Any:
        strikes = self._strikes.pop(key, 0) + 1
        try:
            return self.client.upload(f"{section_path(*place)}/scores", path, {"Idempotency-Key": identity}, **params)
        except Unavailable as failure:
            # What fails again and again while the server is well is no outage: it may be this file that it chokes on.
            if not isinstance(failure, Busy) and self.client.is_ready():
                self._strikes[key] = strikes
                if strikes >= _STRIKES:
                    raise Rejected(500, str(failure)) from None
            raise

    def sit_out(self, outage: Unavailable) -> float:
        """Say so, and give the seconds to wait."""
        complain(f"{outage} The files are safe; trying again in {self._outage.longer():g} s.")
        self.client.close()
        self.client = Client.of(self.settings)  # a server on this machine may come back at another port
        return self._outage.wait
