"""A training step as one CUDA graph. These networks' kernels are so short that launching them takes most of a step."""

from collections.abc import Callable

import torch
from torch import Tensor

_EAGER_STEPS = 3  # in which cuDNN and cuFFT make their plans, and the optimiser its state


class Graphed:
    """Called as the step is, always with the same shapes."""

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self._step, self._calls = step, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = self._step(*inputs)
            torch.cuda.synchronize()
            return loss
        if self._calls == _EAGER_STEPS + 1:
            self._inputs = [x.clone() for x in inputs]
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._loss = self._step(*self._inputs)
        for place, x in zip(self._inputs, inputs, strict=True):
            place.copy_(x)
        self._graph.replay()
        return self._loss
