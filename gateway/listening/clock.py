"""The time of a clip. A small computer has no clock battery, so its time of day may be wrong until well after boot."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# A monotonic clock that includes suspend.
_MONOTONIC = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))
_STEP = 2.0  # seconds by which the time of day must jump to have been set
_MAX_SKEW = 10.0  # seconds by which it may differ from the server's, whose answers are coarse and may be late
_SYNC_INTERVAL = 600.0  # seconds between comparisons with the server's clock


def uptime() -> float:
    return time.monotonic() if _MONOTONIC is None else time.clock_gettime(_MONOTONIC)


class Clock:
    """Turns uptime into the time of day: this computer's, or the server's where the two disagree."""

    def __init__(self) -> None:
        # Uptimes compare only within one boot; where the system does not name it, within one run.
        self.boot = _BOOT_ID.read_text()[:8] if _BOOT_ID.exists() else secrets.token_hex(4)
        self.skew = 0.0  # seconds that the server is ahead
        self._boot_time = time.time() - uptime()
        self._synced: float | None = None

    def reading(self) -> tuple[float, bool]:
        """The Unix time at an uptime of 0, and whether the server has confirmed it since the clock was last set."""
        # Less than a step is ignored: a busy computer may pause between reading its two clocks.
        if abs((boot_time := time.time() - uptime()) - self._boot_time) > _STEP:
            self._boot_time, self.skew, self._synced = boot_time, 0.0, None
        return self._boot_time + self.skew, self._synced is not None

    def is_due(self) -> bool:
        self.reading()
        return self._synced is None or uptime() - self._synced > _SYNC_INTERVAL

    def sync(self, servers_time: Callable[[], float | None]) -> None:
        # A server that has just been woken may give the time at which it fell asleep, so it is asked twice.
        if skew := self._measured_skew(servers_time):
            time.sleep(1)
            skew = self._measured_skew(servers_time)
        self.reading()
        if not skew or abs(skew - self.skew) > _STEP:  # or the answers' coarseness would make clips' times jitter
            self.skew = skew
        self._synced = uptime()

    def _measured_skew(self, servers_time: Callable[[], float | None]) -> float:
        asked, theirs = uptime(), servers_time()
        if theirs is None:
            return 0.0
        skew = theirs + 0.5 - time.time()
        return skew if abs(skew) > _MAX_SKEW + uptime() - asked else 0.0
