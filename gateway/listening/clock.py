"""The time of a clip. A small computer has no clock battery, so its time of day may be wrong until well after boot."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# A clock that nobody sets and that runs on during sleep.
_STEADY = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))
_STEP = 2.0  # seconds by which the time of day must jump to have been set
_AGREED = 10.0  # seconds by which it may differ from the server's, whose answers are coarse and may be late
_TRUSTED = 600.0  # seconds for which a comparison holds


def uptime() -> float:
    return time.monotonic() if _STEADY is None else time.clock_gettime(_STEADY)


class Clock:
    """Turns uptime into the time of day: this computer's, or the server's where the two disagree."""

    def __init__(self) -> None:
        # Uptimes compare only within one boot; where the system does not name it, within one run.
        self.boot = _BOOT_ID.read_text()[:8] if _BOOT_ID.exists() else secrets.token_hex(4)
        self.skew = 0.0  # seconds that the server is ahead
        self._started = time.time() - uptime()
        self._compared: float | None = None

    def reading(self) -> tuple[float, bool]:
        """The Unix time at an uptime of 0, and whether the server has confirmed it since the clock was last set."""
        # Less than a step is ignored: a busy computer may pause between reading its two clocks.
        if abs((started := time.time() - uptime()) - self._started) > _STEP:
            self._started, self.skew, self._compared = started, 0.0, None
        return self._started + self.skew, self._compared is not None

    def is_due(self) -> bool:
        self.reading()
        return self._compared is None or uptime() - self._compared > _TRUSTED

    def compare(self, servers_time: Callable[[], float | None]) -> None:
        # A server that has just been woken may give the time at which it fell asleep, so it is asked twice.
        if skew := self._measured(servers_time):
            time.sleep(1)
            skew = self._measured(servers_time)
        self.reading()
        if not skew or abs(skew - self.skew) > _STEP:  # or the answers' coarseness would make clips' times jitter
            self.skew = skew
        self._compared = uptime()

    def _measured(self, servers_time: Callable[[], float | None]) -> float:
        asked, theirs = uptime(), servers_time()
        if theirs is None:
            return 0.0
        skew = theirs + 0.5 - time.time()
        return skew if abs(skew) > _AGREED + uptime() - asked else 0.0
