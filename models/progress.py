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
