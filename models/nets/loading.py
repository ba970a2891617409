"""Batches, made ahead of the steps that take them."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from models.nets.plan import Batch
from models.nets.waveforms import Crops

_AHEAD = 2  # batches
_MOST_WORKERS = 14


@dataclass(frozen=True)
class Draws(Dataset[Batch]):
    """Each step's batch. It has its own seed, so it is the same whoever makes it, and whenever."""

    batches: Callable[[Generator, float], Batch]
    seed: tuple[int, ...]
    steps: int

    def __getitem__(self, step: int) -> Batch:
        return self.batches(np.random.default_rng([*self.seed, step]), step / self.steps)


def loaded(draws: Draws, steps: range, gpu: bool) -> Iterator[Batch]:
    """A GPU outruns the batches that NumPy makes in full. More threads would only queue for the interpreter."""
    with threadpool_limits(1, "blas"):
        if gpu and not any(isinstance(part, Crops) for part in draws[0]):
            workers = min(_MOST_WORKERS, os.cpu_count() or 1)
            # Arrays and not tensors, which would pass through a container's small shared memory.
            yield from DataLoader(draws, None, sampler=steps, num_workers=workers, collate_fn=tuple)
            return
        with ThreadPoolExecutor(1) as pool:
            ahead: deque[Future[Batch]] = deque()
            for step in steps:
                ahead.append(pool.submit(draws.__getitem__, step))
                if len(ahead) > _AHEAD:
                    yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)
