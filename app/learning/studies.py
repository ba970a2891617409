"""Studies: divisions, selections and comparisons. Each is a set of trainings, which workers share."""

from typing import Any

from sqlalchemy import select, true
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.base import now
from app.db.tables.learning import Model, Study, Training, TrainingState
from app.db.tables.plant import Machine, MachineType, Section
from app.errors import Conflict, NotFound
from app.learning import trainings
from app.service import Service
from models.errors import Refusal
from models.evaluation.selection import Experiment, checked_division
from models.recipes import Choice
from models.sound.recordings import Recording
from models.types import Basis

_DELETED = "One of its trainings was deleted. Start it again."


def divide(
    service: Service, types: list[str] | None, choice: Choice, basis: Basis, sections: list[str], serve: bool
) -> Study:
    """Without `types`, every type that has two sections to tell apart."""
    checked_division(basis, [choice])
    with service.db.read() as db:
        types = sorted(set(types or [name for name, counts in trainings.census(db).items() if len(counts) > 1]))
    if len(types) < 2:
        raise Refusal("A division needs two machine types with two sections each. Add some, or train as usual.")
    study = Study(kind="division", machine_types=types, basis=basis, validation_sections=sections, serve=serve)
    return start(service, study, [choice])


def compare(service: Service, model_id: int, sections: list[str]) -> Study:
    """Measure the serving model and a candidate, both fitted to today's normal clips. Neither is promoted."""
    with service.db.write() as db:
        machine_type = lookup.by_id(db, Model, model_id).type
        if machine_type.model_id in (None, model_id):
            raise Conflict(
                f"No other version of {machine_type.name!r} is serving, so there is none to compare it with."
            )
        study = Study(
            kind="comparison", machine_types=[machine_type.name], basis="official", validation_sections=sections
        )
        trials = [trainings.queue_promotion(db, id, trial=True) for id in (machine_type.model_id or 0, model_id)]
        return _begin(service, db, study, trials)


def start(service: Service, study: Study, candidates: list[Choice]) -> Study:
    with service.db.write() as db:
        trials = [
            trainings.queue_training(db, lookup.machine_type(db, trial.machine_type), trial.choice, trial=True)
            for trial in Experiment(study.machine_types, candidates, study.basis).trials
        ]
        return _begin(service, db, study, trials)


def _begin(service: Service, db: Session, study: Study, trials: list[Training]) -> Study:
    _check_sections(db, study)
    db.add(study)
    study.trainings = trials
    _experiment(study).check(validation(service, db, study))
    return study


def _check_sections(db: Session, study: Study) -> None:
    query = select(Section).join(Section.machine).join(Machine.type).where(MachineType.name.in_(study.machine_types))
    known = {name for section in db.scalars(query) for name in (section.name, section.path)}
    if unknown := [name for name in study.validation_sections if name not in known]:
        types = " or ".join(map(repr, study.machine_types))
        raise Refusal(f"No machine of type {types} has a section {unknown[0]!r}. Choose sections that exist.")


def _experiment(study: Study) -> Experiment:
    first = study.trainings[0].type_id
    candidates = [Choice(t.recipe, t.settings) for t in study.trainings if t.trial and t.type_id == first]
    return Experiment(study.machine_types, candidates, study.basis)


def validation(service: Service, db: Session, study: Study) -> list[Recording]:
    names = study.validation_sections
    named = Section.name.in_(names) | (Machine.name + "/" + Section.name).in_(names) if names else true()
    return clips.recordings(service, db, clips.for_validation() & named)


def advance(service: Service) -> None:
    """Take each study's next step if its trainings are done. Any worker may call this, at any time."""
    with service.db.read() as db:
        running = db.scalars(select(Study.id).filter_by(state="running")).all()
    for study_id in running:
        with service.db.write() as db:
            study = db.get(Study, study_id)
            if study and study.state == "running":
                _advance(db, study)


def _advance(db: Session, study: Study) -> None:
    """First the trials, then any winner that was not among them, and only then, if asked for, the promotions."""
    if broken := next((t for t in study.trainings if t.state in ("failed", "cancelled")), None):
        _end(study, broken.state, f"Training {broken.id} of {broken.type.name!r}: {broken.error or broken.state}")
    elif all(training.state == "succeeded" for training in study.trainings):
        try:
            with db.begin_nested():
                if study.result is None:
                    _conclude(db, study)
                if not _promoting(study) and all(training.finished_at for training in study.trainings):
                    _report(db, study)
        except (Refusal, NotFound) as cause:
            _end(study, "failed", str(cause))
        else:
            if all(training.finished_at for training in study.trainings):
                _end(study, "succeeded")


def _promoting(study: Study) -> bool:
    return not all(training.trial for training in study.trainings)


def _conclude(db: Session, study: Study) -> None:
    if len(study.trainings) < max(2, len(study.machine_types)):
        raise Refusal(_DELETED)
    experiment = _experiment(study)
    rows = [{name: row["figure"] for name, row in (t.figures or {}).items()} for t in study.trainings]
    outcome = experiment.conclude(rows)
    study.result = outcome.result
    for winner in outcome.winners:
        if winner not in experiment.trials:
            machine_type = lookup.machine_type(db, winner.machine_type)
            study.trainings.append(trainings.queue_training(db, machine_type, winner.choice, trial=True))


def _report(db: Session, study: Study) -> None:
    assert study.result
    if positives := study.result.get("positives"):
        shown = chosen = [t for t in study.trainings if t.settings.get("positives", []) == positives.get(t.type.name)]
        if len(chosen) < len(positives):
            raise Refusal(_DELETED)
    else:
        shown, chosen = list(study.trainings), [study.trainings[study.result["chosen"]]]
    study.result = study.result | {"entries": [_entry(db, study, training, training in chosen) for training in shown]}
    for training in chosen if study.serve else ():
        study.trainings.append(trainings.queue_promotion(db, training.model_id or 0))


def _entry(db: Session, study: Study, training: Training, chosen: bool) -> dict[str, Any]:
    """A comparison measures refits, and reports them as the models that were asked for."""
    model = lookup.by_id(db, Model, training.from_model_id or training.model_id or 0)
    assert training.figures
    measurement: dict[str, Any] = training.figures[training.type.name]
    return measurement | {
        "machine_type": training.type.name,
        "model_id": model.id,
        "version": model.number,
        "recipe": training.recipe,
        "settings": training.settings,
        "was_serving": study.kind == "comparison" and training is study.trainings[0],
        "chosen": chosen,
    }


def _end(study: Study, state: TrainingState, error: str | None = None) -> None:
    study.state, study.error, study.finished_at = state, error, now()
    for training in study.trainings:
        if not training.finished_at:
            trainings.finish(training, "cancelled")


def cancel(service: Service, study_id: int) -> Study:
    with service.db.write() as db:
        study = lookup.by_id(db, Study, study_id)
        if study.finished_at:
            raise Conflict(f"Study {study_id} has already ended ({study.state}). There is nothing to cancel.")
        if _promoting(study):
            raise Conflict(f"Study {study_id} is putting its models into service. Roll back any that you do not want.")
        _end(study, "cancelled")
    return study
