"""The one training loop."""

import math
import time

import safetensors.torch
import torch

from models.errors import Refusal
from models.nets.cuda_graph import Graphed
from models.nets.loading import Draws, loaded
from models.nets.plan import Stage, TrainingPlan, tensors
from models.progress import Progress
from models.recipes import NetworkRecipe
from models.scoring.artifacts import BlobStore

CHECKPOINT_SECONDS = 30.0
_WARM_UP = 0.1
_REPORT_EVERY = 5  # steps; reading the loss waits for the GPU


def run(
    plan: TrainingPlan,
    recipe: NetworkRecipe,
    identity: str,
    device: torch.device,
    checkpoints: BlobStore,
    progress: Progress,
) -> None:
    """Train in place. Each step draws from its own seed, so a resumed run ends as an unbroken one does."""
    total, done = sum(stage.steps for stage in plan.stages), 0
    for number, stage in enumerate(plan.stages):
        name = f"{identity}-{number}"
        trainer = _Trainer(stage, recipe, device)
        trainer.train(number, name, checkpoints, progress.share(done / total, (done + stage.steps) / total))
        done += stage.steps
    plan.network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def reported_steps(steps: int) -> list[int]:
    """Those of a stage after which the loss is read."""
    return sorted({*range(0, steps, _REPORT_EVERY), steps - 1})


class _Trainer:
    def __init__(self, stage: Stage, recipe: NetworkRecipe, device: torch.device) -> None:
        self.stage, self.recipe, self.device = stage, recipe, device
        self.gpu = device.type == "cuda"
        layout = torch.channels_last if self.gpu else torch.contiguous_format  # what tensor cores read
        self.objective = stage.objective.to(device, memory_format=layout)  # type: ignore[call-overload]
        self.objective.train().requires_grad_(True)
        for module in stage.frozen:
            module.eval().requires_grad_(False)
        self.optimiser = torch.optim.AdamW(
            [p for p in self.objective.parameters() if p.requires_grad],
            torch.zeros((), device=device),  # a tensor, so that a captured step follows the schedule
            weight_decay=stage.weight_decay,
            fused=True,
            capturable=self.gpu,
        )
        bfloat = not self.gpu or torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if bfloat else torch.float16
        self.scaler = torch.amp.GradScaler(device.type, enabled=not bfloat)

    def train(self, number: int, name: str, checkpoints: BlobStore, progress: Progress) -> None:
        steps = range(self._restore(checkpoints, name), self.stage.steps)
        loader = loaded(Draws(self.stage.batches, (self.recipe.seed, number), self.stage.steps), steps, self.gpu)
        update = Graphed(self._update) if self.gpu else self._update
        saved, reported = time.monotonic(), set(reported_steps(self.stage.steps))
        for step, batch in zip(steps, loader, strict=True):
            torch.manual_seed(self.recipe.seed * 2**24 + step)
            rate = self.recipe.learning_rate * self.stage.rate_factor * self._schedule((step + 0.5) / self.stage.steps)
            self.optimiser.param_groups[0]["lr"].fill_(rate)
            loss = update(*tensors(batch, self.device))
            if step in reported:
                if not math.isfinite(value := loss.item()):
                    raise Refusal(f"The loss stopped being finite by step {step + 1}. Lower the learning rate.")
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    checkpoints[name] = self._snapshot(step + 1)
                    saved = time.monotonic()
                progress((step + 1) / self.stage.steps, f"training on the {'GPU' if self.gpu else 'CPU'}", value)

    def _update(self, *batch: torch.Tensor) -> torch.Tensor:
        self.optimiser.zero_grad()
        with torch.autocast(self.device.type, self.half, enabled=self.gpu, cache_enabled=False):
            loss: torch.Tensor = self.objective(*batch)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.detach()

    def _schedule(self, done: float) -> float:
        if self.stage.schedule == "constant":
            return 1.0
        return done / _WARM_UP if done < _WARM_UP else math.cos(math.pi / 2 * (done - _WARM_UP) / (1 - _WARM_UP)) ** 2

    def _snapshot(self, step: int) -> bytes:
        saved = {f"weights/{name}": value for name, value in self.objective.state_dict().items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            saved |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
        saved |= {f"scaler/{name}": torch.tensor(value) for name, value in self.scaler.state_dict().items()}
        saved["step"] = torch.tensor(step)
        return safetensors.torch.save({name: value.contiguous().clone() for name, value in saved.items()})

    def _restore(self, checkpoints: BlobStore, name: str) -> int:
        """The step to go on from."""
        try:
            saved = safetensors.torch.load(checkpoints[name])
        except KeyError:
            return 0
        step = int(saved.pop("step"))
        weights, state, scaler = {}, self.optimiser.state_dict(), self.scaler.state_dict()
        parameters = self.optimiser.param_groups[0]["params"]
        for path, value in saved.items():
            match path.split("/"):
                case ["weights", key]:
                    weights[key] = value
                case ["scaler", key]:
                    scaler[key] = value.item()
                case [_, index, key]:  # the fused optimiser wants its moments laid out as their weights are
                    moment = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
                    state["state"].setdefault(int(index), {})[key] = moment
        self.objective.load_state_dict(weights)
        self.optimiser.load_state_dict(state)
        self.scaler.load_state_dict(scaler)
        return step
