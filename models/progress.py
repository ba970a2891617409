import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """Reports how far a job is. Each step reports 0 to 1 of its own share."""

    listener: Callable[[float, str, float | None], None] = lambda done, stage, loss: None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, done: float, stage: str, loss: float | None = None) -> None:
        self.listener(self._whole(done), stage, loss)

    def share(self, start: float, end: float) -> "Progress":
        return replace(self, start=self._whole(start), end=self._whole(end))

    def _whole(self, done: float) -> float:
        return self.start + done * (self.end - self.start)

    def each(self, items: Sequence[Item]) -> Iterator[tuple[Item, "Progress"]]:
        """Every item with an equal share."""
        for index, item in enumerate(items):
            yield item, self.share(index / len(items), (index + 1) / len(items))

    def about(self, subject: str) -> "Progress":
        return replace(self, listener=lambda done, stage, loss: self.listener(done, f"{subject}: {stage}", loss))


class Forecast:
    """Divides a job by time, where the pace of its first part shows only as it runs, and the rest has an estimate."""

    def __init__(self, progress: Progress) -> None:
        self.rest_seconds = 0.0
        self._progress, self._start, self._reached = progress, time.monotonic(), 0.0

    @property
    def first(self) -> Progress:
        return Progress(self._report)

    @property
    def rest(self) -> Progress:
        return self._progress.share(self._reached, 1)

    def _report(self, done: float, stage: str, loss: float | None) -> None:
        elapsed = time.monotonic() - self._start + 1e-9
        self._reached = max(self._reached, done * elapsed / (elapsed + done * self.rest_seconds))
        self._progress(self._reached, stage, loss)
