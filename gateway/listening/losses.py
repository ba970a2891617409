"""Finds where a stream lost sound, from how far its timestamps are ahead of the samples that came.

Cameras' timestamps jitter by more than a lost packet lasts. But jitter comes back, and a loss stays.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

_WINDOW = 1.0  # seconds of sound within which jitter comes back
_ROUNDING = 0.003  # seconds: containers count in milliseconds
_JUMP = 0.5  # seconds; no timestamp jitters by this much, in either direction


class Timed(NamedTuple, Generic[Item]):
    item: Item
    time: float | None
    seconds: float


class _Placed(NamedTuple):
    position: float  # the seconds of sound before it
    lead: float  # of its timestamp over that


def marked(frames: Iterable[Timed[Item]]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether sound was lost just before it. Only one that is in doubt waits for those after it."""
    before: deque[_Placed] = deque()
    held: deque[tuple[Item, _Placed]] = deque()
    position = lead = 0.0

    def decided(to_the_end: bool) -> Iterator[tuple[Item, bool]]:
        while held:
            item, placed = held[0]
            jumped = bool(before) and abs(placed.lead - before[-1].lead) > _JUMP
            stays = bool(before) and min(p.lead for _, p in held) > before[0].lead + _ROUNDING
            if stays and not (jumped or to_the_end) and position - placed.position < _WINDOW:
                return
            held.popleft()
            if jumped:
                before.clear()
            # So the first of `before` has the highest lead of the window, and the last has the latest.
            while before and before[-1].lead <= placed.lead:
                before.pop()
            before.append(placed)
            while before[0].position < placed.position - _WINDOW:
                before.popleft()
            yield item, jumped or stays

    for item, time, seconds in frames:
        lead = lead if time is None else time - position
        held.append((item, _Placed(position, lead)))
        position += seconds
        yield from decided(False)
    yield from decided(True)
