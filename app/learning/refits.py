"""Fitting a machine type to its clips as they are now: in a worker, and when an upgrade outdates its model."""

import logging

from sqlalchemy import select, true

from app.archive import clips
from app.db.tables.learning import Model
from app.db.tables.plant import MachineType
from app.errors import Unavailable
from app.infra.storage import BlobStore
from app.learning import rates, versions
from app.learning.versions import Fitted
from app.service import Service
from models.errors import Refusal
from models.progress import Progress
from models.scoring.manifest import Manifest
from models.training.refit import Job, refit

log = logging.getLogger(__name__)


def job(
    service: Service, machine_type: MachineType, progress: Progress, all_types: bool = False, training_id: int = 0
) -> tuple[Job, dict[str, str]]:
    """And the name that each section key has in it."""
    types = true() if all_types else MachineType.id == machine_type.id
    with service.db.read() as db:
        names = versions.section_names(db, machine_type)
        recordings = clips.recordings(service, db, clips.for_learning() & types)
    checkpoints = BlobStore(service.storage, f"checkpoints/{training_id}")
    return Job(machine_type.name, recordings, service.artifacts, progress, checkpoints), names


def refitted(service: Service, work: Job, names: dict[str, str], earlier: Fitted) -> Fitted:
    """With the earlier extractor. A section's earlier entry serves it whatever its name or its baseline is by now."""
    by_id = {key.partition(".")[0]: name for key, name in names.items()}
    today = {key: name for key in earlier.names if (name := by_id.get(key.partition(".")[0]))}
    fitted = Fitted(refit(work, earlier.under(today).manifest), names)
    rates.apply(service, fitted)
    return fitted


def outdated(service: Service) -> list[tuple[Model, Fitted]]:
    """The serving models that listen otherwise than this release does."""
    with service.db.read() as db:
        serving = db.scalars(select(Model).where(Model.id.in_(select(MachineType.model_id))))
        return [(model, fitted) for model in serving if (fitted := Fitted.of(model)).manifest.outdated]


def require_current(service: Service) -> None:
    if outdated(service):
        raise Refusal("The models are not ready for this release. Run `stethos migrate` first.")


def upgrade(service: Service) -> None:
    """Refit each outdated serving model from its stored clips, keeping its network."""
    for model, earlier in outdated(service):
        log.info("Refitting %r for this release.", model.type.name)
        work, names = job(service, model.type, Progress())
        try:
            fitted = refitted(service, work, names, earlier)
        except Unavailable:
            raise
        except Refusal as cause:  # one type must not keep the others from being watched
            log.error("%r is not watched until it is trained again. %s", model.type.name, cause)
            fitted = Fitted(_without_fits(earlier.manifest, str(cause)), {})
        with service.db.write() as db:
            base = db.get_one(Model, model.id)
            if base.serving:
                versions.publish(db, base.type, fitted, base)


def _without_fits(manifest: Manifest, cause: str) -> Manifest:
    skipped = dict.fromkeys(manifest.sections | manifest.outdated, f"no fit since the upgrade ({cause.rstrip('.')})")
    return manifest.model_copy(update={"sections": {}, "outdated": {}, "skipped": skipped})
