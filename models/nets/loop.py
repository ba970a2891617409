"""The one training loop."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import safetensors.torch
import torch
from threadpoolctl import threadpool_limits

from models.errors import Refusal
from models.nets.plan import Batch, Stage, TrainingPlan
from models.progress import Progress
from models.recipes import NetworkRecipe
from models.scoring.parts import Shelf

CHECKPOINT_SECONDS = 30.0
_WARM_UP = 0.1
_REPORT_EVERY = 5  # steps; reading the loss waits for the GPU


def run(
    plan: TrainingPlan,
    recipe: NetworkRecipe,
    identity: str,
    device: torch.device,
    checkpoints: Shelf,
    progress: Progress,
) -> None:
    """Train in place. Each step draws from its own seed, so a resumed run ends as an unbroken one does."""
    total, done = sum(stage.steps for stage in plan.stages), 0
    for number, stage in enumerate(plan.stages):
        name = f"{identity}-{number}"
        trainer = _Trainer(stage, recipe, device)
        trainer.train(number, name, checkpoints, progress.share(done / total, (done + stage.steps) / total))
        done += stage.steps
    plan.network.cpu().eval()


def _prefetched(draw: Callable[[int], Batch], steps: range, threads: int) -> Iterator[Batch]:
    """Each step's batch, made ahead of time. NumPy lets go of the interpreter, so threads are enough."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Batch]] = deque()
        for step in steps:
            ahead.append(pool.submit(draw, step))
            if len(ahead) > threads + 1:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


class _Trainer:
    def __init__(self, stage: Stage, recipe: NetworkRecipe, device: torch.device) -> None:
        self.stage, self.recipe, self.device = stage, recipe, device
        self.objective = stage.objective.to(device).train().requires_grad_(True)
        for module in stage.frozen:
            module.eval().requires_grad_(False)
        self.optimiser = torch.optim.AdamW(
            [p for p in self.objective.parameters() if p.requires_grad], weight_decay=stage.weight_decay, fused=True
        )
        self.gpu = device.type == "cuda"
        bfloat = not self.gpu or torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if bfloat else torch.float16
        self.scaler = torch.amp.GradScaler(device.type, enabled=not bfloat)

    def train(self, number: int, name: str, checkpoints: Shelf, progress: Progress) -> None:
        steps = range(self._restore(checkpoints, name), self.stage.steps)

        def draw(step: int) -> Batch:
            return self.stage.batches(np.random.default_rng([self.recipe.seed, number, step]), step / self.stage.steps)

        loader = _prefetched(draw, steps, min(12, os.cpu_count() or 1) if self.gpu else 1)
        saved = time.monotonic()
        for step, batch in zip(steps, loader, strict=True):
            loss = self._step(step, batch)
            if step % _REPORT_EVERY == 0 or step == steps[-1]:
                if not math.isfinite(value := loss.item()):
                    raise Refusal(f"The loss stopped being finite by step {step + 1}. Lower learning_rate.")
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    checkpoints[name] = self._snapshot(step + 1)
                    saved = time.monotonic()
                progress((step + 1) / self.stage.steps, f"training on the {'GPU' if self.gpu else 'CPU'}", value)

    def _step(self, step: int, batch: Batch) -> torch.Tensor:
        torch.manual_seed(self.recipe.seed * 2**24 + step)
        self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate * self._pace((step + 0.5) / self.stage.steps)
        with torch.autocast(self.device.type, self.half, enabled=self.gpu):
            loss: torch.Tensor = self.objective(*(torch.from_numpy(x).to(self.device) for x in batch))
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.detach()

    def _pace(self, done: float) -> float:
        if self.stage.schedule == "constant":
            return 1.0
        return done / _WARM_UP if done < _WARM_UP else math.cos(math.pi / 2 * (done - _WARM_UP) / (1 - _WARM_UP)) ** 2

    def _snapshot(self, step: int) -> bytes:
        tensors = {f"weights/{name}": value for name, value in self.objective.state_dict().items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
        tensors["step"] = torch.tensor(step)
        return safetensors.torch.save({name: value.contiguous().clone() for name, value in tensors.items()})

    def _restore(self, checkpoints: Shelf, name: str) -> int:
        """The step to go on from."""
        try:
            tensors = safetensors.torch.load(checkpoints[name])
        except KeyError:
            return 0
        step = int(tensors.pop("step"))
        weights, state = {}, self.optimiser.state_dict()
        for path, value in tensors.items():
            match path.split("/"):
                case ["weights", key]:
                    weights[key] = value
                case [_, index, key]:
                    state["state"].setdefault(int(index), {})[key] = value
        self.objective.load_state_dict(weights)
        self.optimiser.load_state_dict(state)
        return step
