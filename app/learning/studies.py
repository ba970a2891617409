"""Studies: divisions, selections and comparisons. Each is a set of trainings, which workers share."""

from sqlalchemy import select, true
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.base import now
from app.db.tables.learning import Model, Study, Training, TrainingState
from app.db.tables.plant import Machine, Section
from app.errors import Conflict
from app.learning import trainings
from app.service import Service
from models.errors import Refusal
from models.evaluation import selection
from models.nouns import Basis
from models.recipes import Choice
from models.sound.recordings import Recording


def divide(service: Service, types: list[str] | None, choice: Choice, basis: Basis, sections: list[str]) -> Study:
    """Without `types`, every type that has two sections to tell apart."""
    selection.checked_division(basis, [choice])
    with service.db.read() as db:
        types = sorted(set(types or [name for name, counts in trainings.census(db).items() if len(counts) > 1]))
    if len(types) < 2:
        raise Refusal("A division needs two machine types with two sections each. Add some, or train with `fusion`.")
    study = Study(kind="division", machine_types=types, basis=basis, validation_sections=sections)
    return _start(service, study, [(machine_type, choice) for machine_type in types])


def select_best(service: Service, machine_type: str, candidates: list[Choice], sections: list[str]) -> Study:
    study = Study(kind="selection", machine_types=[machine_type], basis="official", validation_sections=sections)
    return _start(service, study, [(machine_type, choice) for choice in candidates])


def compare(service: Service, model_id: int, sections: list[str]) -> Study:
    """Measure the serving model and a candidate, both fitted to today's normal clips. Neither is promoted."""
    with service.db.write() as db:
        machine_type = lookup.by_id(db, Model, model_id).type
        if machine_type.model_id in (None, model_id):
            raise Conflict(f"No other model of {machine_type.name!r} is serving. Choose a model that is not.")
        study = Study(
            kind="comparison", machine_types=[machine_type.name], basis="official", validation_sections=sections
        )
        trials = [trainings.queue_promotion(db, id, trial=True) for id in (machine_type.model_id or 0, model_id)]
        return _begin(service, db, study, trials)


def _start(service: Service, study: Study, choices: list[tuple[str, Choice]]) -> Study:
    with service.db.write() as db:
        trials = [trainings.queue_training(db, lookup.machine_type(db, name), c, trial=True) for name, c in choices]
        return _begin(service, db, study, trials)


def _begin(service: Service, db: Session, study: Study, trials: list[Training]) -> Study:
    selection.check_validation(study.machine_types, validation(service, db, study), study.basis)
    study.trainings = trials
    db.add(study)
    return study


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
    if broken := next((t for t in study.trainings if t.state in ("failed", "cancelled")), None):
        _end(study, broken.state, f"Training {broken.id} of {broken.type.name!r}: {broken.error or broken.state}")
    elif all(training.state == "succeeded" for training in study.trainings):
        if study.result is not None:
            _end(study, "succeeded")
        elif len(study.trainings) < max(2, len(study.machine_types)):
            _end(study, "failed", "One of its trainings was deleted. Start it again.")
        else:
            try:
                with db.begin_nested():
                    (_after_division if study.kind == "division" else _after_selection)(db, study)
            except Refusal as refusal:
                _end(study, "failed", str(refusal))


def _after_division(db: Session, study: Study) -> None:
    matrix = {training.type.name: training.figures or {} for training in study.trainings}
    positives = selection.divide(matrix)
    study.result = {"matrix": matrix, "positives": positives}
    for trial in list(study.trainings):
        if helpers := positives[trial.type.name]:
            choice = selection.with_positives(Choice(trial.recipe, trial.settings), helpers)
            trainings.queue_training(db, trial.type, choice, study_id=study.id)
        else:
            trainings.queue_promotion(db, trial.model_id or 0, study_id=study.id)


def _after_selection(db: Session, study: Study) -> None:
    figures = [(training.figures or {})[training.type.name] for training in study.trainings]
    study.result = {"figures": figures, "chosen": selection.best(figures)}
    if study.kind == "selection":
        trainings.queue_promotion(db, study.trainings[selection.best(figures)].model_id or 0, study_id=study.id)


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
        _end(study, "cancelled")
    return study


def remove(service: Service, study_id: int) -> None:
    """Forget a study and its trainings, and stop any that runs. Their models stay."""
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Study, study_id))
