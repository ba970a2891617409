"""Train on folders and score their test clips, with no server."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from models.errors import Refusal, Unsuitable
from models.evaluation import dcase_files
from models.evaluation.dataset import Dataset
from models.evaluation.selection import Experiment, Outcome, Trial
from models.evaluation.validation import measure
from models.progress import Progress
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import Manifest
from models.scoring.model import Model
from models.training.pipeline import train
from models.training.preflight import census, check_trainable
from models.training.refit import Job
from models.types import Basis, Device


@dataclass(frozen=True)
class _Folder:
    """Blobs on disk: a large data set's artifacts would not fit in memory, and a stopped run can go on from them."""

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
    fallback: Choice | None = None  # for a type that one of the candidates does not suit
    division: Basis | None = None


@dataclass
class Evaluation:
    data: Dataset
    out: Path
    device: Device = "auto"
    warn: Callable[[str], None] = print
    choices: dict[str, Any] = field(default_factory=dict)  # what the validation clips decided, and why

    def __post_init__(self) -> None:
        self._blobs = _Folder(self.out / ".unfinished")
        self._artifacts = Artifacts(self._blobs, self.device)
        self._manifests: dict[str, Manifest] = {}  # by trial

    def run(self, plan: Plan, progress: Progress) -> dict[str, Manifest]:
        """Write the result files of every machine type that has test clips."""
        candidates = {machine: self._suitable(plan, machine) for machine in self.data.machines}
        for machine, suitable in candidates.items():
            if len(suitable) > 1:
                Experiment([machine], suitable, "official").check(self.data.validation)
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / "choices.json").unlink(missing_ok=True)  # an earlier run's would seem to explain these results
        if plan.division:
            types = [machine for machine, suitable in candidates.items() if suitable == plan.candidates]
            outcome = self._conduct(Experiment(types, plan.candidates, plan.division), progress.share(0, 0.5))
            self.choices["division"] = {"basis": plan.division, **outcome.result}
            candidates |= {winner.machine_type: [winner.choice] for winner in outcome.winners}
            progress = progress.share(0.5, 1)
        manifests = {}
        for machine, share in progress.each(self.data.machines):
            manifests[machine] = self._best(machine, candidates[machine], share.share(0, 0.9))
            self._write(Model(manifests[machine], self._artifacts), share.about(machine).share(0.9, 1))
        if self.choices:
            record = {"optimistic": self.data.optimistic, **self.choices}
            (self.out / "choices.json").write_text(json.dumps(record, indent=1), "utf-8")
        shutil.rmtree(self._blobs.path)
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
        return Job(machine, self.data.training, self._artifacts, progress.about(machine), self._blobs)

    def _conduct(self, experiment: Experiment, progress: Progress) -> Outcome:
        experiment.check(self.data.validation)
        rows = []
        for trial, share in progress.each(experiment.trials):
            manifest = self._trained(trial, share.share(0, 0.7))
            job = self._job(trial.machine_type, share.share(0.7, 1))
            measured = measure(job, manifest, experiment.types, self.data.validation, experiment.basis)
            rows.append({name: measurement["figure"] for name, measurement in measured.items()})
        return experiment.conclude(rows)

    def _trained(self, trial: Trial, progress: Progress) -> Manifest:
        if (name := repr(trial)) not in self._manifests:
            self._manifests[name] = train(self._job(trial.machine_type, progress), trial.choice)
        return self._manifests[name]

    def _best(self, machine: str, candidates: list[Choice], progress: Progress) -> Manifest:
        if len(candidates) == 1:
            return self._trained(Trial(machine, candidates[0]), progress)
        outcome = self._conduct(Experiment([machine], candidates, "official"), progress)
        rows = [asdict(c) | {"figure": f} for c, f in zip(candidates, outcome.result["figures"], strict=True)]
        self.choices.setdefault("selection", {})[machine] = {"candidates": rows, "chosen": outcome.result["chosen"]}
        return self._trained(outcome.winners[0], progress.share(1, 1))

    def _write(self, model: Model, progress: Progress) -> None:
        manifest = model.manifest
        for place, share in progress.each([place for place in self.data.tests if place[0] == manifest.machine_type]):
            section, entries, rows = "/".join(place), self.data.tests[place], []
            if section in manifest.skipped:
                raise Refusal(f"{section} cannot be scored: it has {manifest.skipped[section]}.")
            for done, entry in enumerate(entries):
                share(done / len(entries), "scoring")
                with entry.path.open("rb") as file:
                    verdict = model.judge(section, signal := model.read(section, file))
                    if verdict.status in ("off", "unusable"):
                        self.warn(
                            f"{entry.path} is scored, but the service would call it {verdict.status}. {verdict.reason}"
                        )
                        verdict = model.score(section, signal)
                assert verdict.score is not None
                rows.append((entry.path, verdict.score, verdict.status == "anomalous"))
            dcase_files.write(self.out, place, rows)
        (self.out / f"model_{manifest.machine_type}.json").write_text(manifest.model_dump_json(indent=1), "utf-8")
