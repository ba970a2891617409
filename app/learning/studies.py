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
from models.evaluation.selection import Experiment, checked_division
from models.nouns import Basis
from models.recipes import Choice
from models.sound.recordings import Recording


def divide(service: Service, types: list[str] | None, choice: Choice, basis: Basis, sections: list[str]) -> Study:
    """Without `types`, every type that has two sections to tell apart."""
    checked_division(basis, [choice])
    with service.db.read() as db:
        types = sorted(set(types or [name for name, counts in trainings.census(db).items() if len(counts) > 1]))
    if len(types) < 2:
        raise Refusal("A division needs two machine types with two sections each. Add some, or train with `fusion`.")
    study = Study(kind="division", machine_types=types, basis=basis, validation_sections=sections)
    return _start(service, study, [choice])


def select_best(service: Service, machine_type: str, candidates: list[Choice], sections: list[str]) -> Study:
    study = Study(kind="selection", machine_types=[machine_type], basis="official", validation_sections=sections)
    return _start(service, study, candidates)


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


def _start(service: Service, study: Study, candidates: list[Choice]) -> Study:
    with service.db.write() as db:
        trials = [
            trainings.queue_training(db, lookup.machine_type(db, trial.machine_type), trial.choice, trial=True)
            for trial in Experiment(study.machine_types, candidates, study.basis).trials
        ]
        return _begin(service, db, study, trials)


def _begin(service: Service, db: Session, study: Study, trials: list[Training]) -> Study:
    db.add(study)
    study.trainings = trials
    _experiment(study).check(validation(service, db, study))
    return study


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
                    _conclude(db, study)
            except Refusal as refusal:
                _end(study, "failed", str(refusal))


def _conclude(db: Session, study: Study) -> None:
    experiment = _experiment(study)
    outcome = experiment.conclude([training.figures or {} for training in study.trainings])
    study.result = outcome.result
    for winner in outcome.winners if study.kind != "comparison" else ():
        if winner in experiment.trials:
            model_id = study.trainings[experiment.trials.index(winner)].model_id
            trainings.queue_promotion(db, model_id or 0, study_id=study.id)
        else:
            trainings.queue_training(db, lookup.machine_type(db, winner.machine_type), winner.choice, study_id=study.id)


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
