"""Train on folders and score their test clips, with no server."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from models.errors import Refusal, Unsuitable
from models.evaluation import dcase_files
from models.evaluation.dataset import Dataset, audio_of
from models.evaluation.selection import best, divide, with_positives
from models.evaluation.validation import measure
from models.nouns import Basis, Device
from models.progress import Progress
from models.recipes import Choice
from models.scoring.manifest import Manifest
from models.scoring.model import Model
from models.scoring.parts import Parts
from models.training.pipeline import Job, train
from models.training.preflight import census, check_trainable


@dataclass(frozen=True)
class _Folder:
    """A shelf on disk: a large data set's parts would not fit in memory, and a stopped run can go on from them."""

    path: Path

    def __getitem__(self, name: str) -> bytes:
        if not (self.path / name).exists():
            raise KeyError(name)
        return (self.path / name).read_bytes()

    def __setitem__(self, name: str, data: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / "partial").write_bytes(data)
        (self.path / "partial").replace(self.path / name)


@dataclass(frozen=True)
class Plan:
    candidates: list[Choice]  # of several, each machine type takes the best on the validation clips
    fallback: Choice | None = None  # for a type that no candidate suits
    division: Basis | None = None


@dataclass
class Evaluation:
    data: Dataset
    out: Path
    device: Device = "auto"
    warn: Callable[[str], None] = print
    choices: dict[str, Any] = field(default_factory=dict)  # what the validation clips decided, and why

    def __post_init__(self) -> None:
        self._shelf = _Folder(self.out / ".unfinished")
        self._parts = Parts(self._shelf, self.device)

    def run(self, plan: Plan, progress: Progress) -> dict[str, Manifest]:
        """Write the result files of every machine type that has test clips."""
        candidates = {machine: self._suitable(plan, machine) for machine in self.data.machines}
        self.out.mkdir(parents=True, exist_ok=True)
        if plan.division:
            types = [machine for machine, suitable in candidates.items() if suitable == plan.candidates]
            candidates |= self._divided(types, plan.candidates[0], plan.division, progress.share(0, 0.5))
            progress = progress.share(0.5, 1)
        manifests = {}
        for machine, share in progress.each(self.data.machines):
            manifests[machine] = self._best(machine, candidates[machine], share.about(machine).share(0, 0.9))
            self._write(Model(manifests[machine], self._parts), share.about(machine).share(0.9, 1))
        if self.choices:
            record = {"optimistic": self.data.optimistic, **self.choices}
            (self.out / "choices.json").write_text(json.dumps(record, indent=1), "utf-8")
        shutil.rmtree(self._shelf.path)
        return manifests

    def _suitable(self, plan: Plan, machine: str) -> list[Choice]:
        counts = census(self.data.training)
        try:
            for choice in plan.candidates:
                check_trainable(choice, machine, counts)
        except Unsuitable as cause:
            if not plan.fallback:
                raise Unsuitable(f"{cause} To use another recipe for such types only, give --fallback.") from None
            check_trainable(plan.fallback, machine, counts)
            self.warn(f"{machine} falls back to `{plan.fallback}`. {cause}")
            return [plan.fallback]
        return plan.candidates

    def _job(self, machine: str, progress: Progress) -> Job:
        return Job(machine, self.data.training, self._parts, progress, self._shelf)

    def _divided(self, types: list[str], choice: Choice, basis: Basis, progress: Progress) -> dict[str, list[Choice]]:
        self.data.check_validation(types, basis)
        matrix = {}
        for machine, share in progress.each(types):
            job = self._job(machine, share.about(machine).share(0, 0.5))
            manifest = train(job, choice)
            job = replace(job, progress=share.about(machine).share(0.5, 1))
            matrix[machine] = measure(job, manifest, types, self.data.validation, basis)
        positives = divide(matrix)
        self.choices["division"] = {"basis": basis, "matrix": matrix, "positives": positives}
        return {machine: [with_positives(choice, positives[machine])] for machine in types}

    def _best(self, machine: str, candidates: list[Choice], progress: Progress) -> Manifest:
        if len(candidates) == 1:
            return train(self._job(machine, progress), candidates[0])
        self.data.check_validation([machine], "official")
        manifests, figures = [], []
        for choice, share in progress.each(candidates):
            manifests.append(train(self._job(machine, share.share(0, 0.9)), choice))
            job = self._job(machine, share.share(0.9, 1))
            figures.append(measure(job, manifests[-1], [machine], self.data.validation, "official")[machine])
        rows = [asdict(choice) | {"figure": figure} for choice, figure in zip(candidates, figures, strict=True)]
        self.choices.setdefault("selection", {})[machine] = {"candidates": rows, "chosen": best(figures)}
        return manifests[best(figures)]

    def _write(self, model: Model, progress: Progress) -> None:
        manifest = model.manifest
        for place, share in progress.each([place for place in self.data.tests if place[0] == manifest.machine_type]):
            section, entries, rows = "/".join(place), self.data.tests[place], []
            if section in manifest.skipped:
                raise Refusal(f"{section} cannot be scored: it has {manifest.skipped[section]}.")
            for done, entry in enumerate(entries):
                share(done / len(entries), "scoring")
                audio = audio_of(entry.path)
                if objection := model.objection(section, audio):
                    self.warn(
                        f"{entry.path} is scored, but the service would call it {objection.status}. {objection.reason}"
                    )
                verdict = model.score(section, audio)
                assert verdict.score is not None
                rows.append((entry.path.name, verdict.score, verdict.status == "anomalous"))
            dcase_files.write(self.out, place, rows)
        (self.out / f"model_{manifest.machine_type}.json").write_text(manifest.model_dump_json(indent=1), "utf-8")
