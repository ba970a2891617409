"""What a network gives the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from models.nets.waveforms import Crops

Batch = tuple[np.ndarray | Crops, ...]


def tensors(batch: Batch, device: torch.device) -> list[Tensor]:
    return [(x.cut() if isinstance(x, Crops) else torch.from_numpy(x)).to(device, non_blocking=True) for x in batch]


class Supervised(nn.Module):
    """A loss on a network's output and the targets. The frontend is for batches that hold samples."""

    def __init__(self, network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], frontend: nn.Module | None = None):
        super().__init__()
        self.network, self.loss, self.frontend = network, loss, frontend or nn.Identity()

    def forward(self, targets: Tensor, inputs: Tensor) -> Tensor:
        return self.loss(self.network(self.frontend(inputs)), targets)


@dataclass(frozen=True)
class Stage:
    objective: nn.Module  # called with a batch's tensors, it returns the loss; its parameters are trained
    batches: Callable[[Generator, float], Batch]  # from rng and the share of the stage that is done
    steps: int
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    weight_decay: float = 0.01
    rate_factor: float = 1.0  # on the recipe's learning rate
    frozen: tuple[nn.Module, ...] = ()  # the parts of the objective that this stage leaves as they are


@dataclass(frozen=True)
class TrainingPlan:
    network: nn.Module  # what is exported: one (segments, frames, bins) tensor a frontend -> (segments, dims)
    stages: list[Stage]
    classes: list[str]
