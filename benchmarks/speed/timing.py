"""Timing, and the table's rows."""

import time
from collections.abc import Callable
from statistics import median


def row(path: str, ours: str, against: str = "", ratio: float | None = None) -> None:
    print(f"| {path} | {ours} | {against} | {f'{ratio:.2f}x' if ratio else ''} |", flush=True)


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median."""
    return in_turns(action, rounds=1, times=times)[0]


def in_turns(*actions: Callable[[], object], rounds: int = 20, times: int = 20) -> list[float]:
    """Each action's median seconds. They take turns, so that all meet the same load on the host."""
    durations: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, own in zip(actions, durations, strict=True):
            for _ in range(times):
                start = time.perf_counter()
                action()
                own.append(time.perf_counter() - start)
    return [median(own) for own in durations]
