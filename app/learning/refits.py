"""Fitting a machine type to its clips as they are now: in a worker, and when an upgrade outdates its model."""

import logging

from sqlalchemy import select, true

from app.archive import clips
from app.db.tables.learning import Model
from app.db.tables.plant import MachineType
from app.errors import Unavailable
from app.infra.storage import BlobStore
from app.learning import aiming, keys, rates, versions
from app.service import Service
from models.errors import Refusal
from models.progress import Progress
from models.scoring.manifest import Manifest
from models.training.refit import Job, refit

log = logging.getLogger(__name__)


def job(
    service: Service, machine_type: MachineType, progress: Progress, all_types: bool = False, training_id: int = 0
) -> Job:
    aiming.find_machines(service, machine_type)
    types = true() if all_types else MachineType.id == machine_type.id
    with service.db.read() as db:
        names = keys.names(db)
        recordings = clips.recordings(service, db, clips.for_learning() & types)
    checkpoints = BlobStore(service.storage, f"checkpoints/{training_id}")
    return Job(machine_type.name, recordings, service.artifacts, progress, checkpoints, names)


def refitted(service: Service, work: Job, earlier: Manifest, may_be_empty: bool = False) -> Manifest:
    """With the earlier extractor, at each section's false-alarm rate."""
    manifest = refit(work, keys.rebased(earlier, work.names), may_be_empty)
    rates.apply(service, manifest)
    return manifest


def outdated(service: Service) -> list[tuple[Model, Manifest]]:
    """The serving models whose features differ from this release's."""
    with service.db.read() as db:
        serving = db.scalars(select(Model).where(Model.id.in_(select(MachineType.model_id))))
        return [(model, manifest) for model in serving if (manifest := Manifest.load(model.manifest)).outdated]


def require_current(service: Service) -> None:
    if outdated(service):
        raise Refusal("The models are not ready for this release. Run `stethos migrate` first.")


def upgrade(service: Service) -> None:
    """Refit each outdated serving model from its stored clips, keeping its network."""
    for model, earlier in outdated(service):
        log.info("Refitting %r for this release.", model.type.name)
        try:
            manifest = refitted(service, job(service, model.type, Progress()), earlier)
        except Unavailable:
            raise
        except Refusal as cause:  # one type must not keep the others from being watched
            log.error("%r is not watched until it is trained again. %s", model.type.name, cause)
            manifest = _without_fits(earlier, str(cause))
        with service.db.write() as db:
            base = db.get_one(Model, model.id)
            if base.serving:
                versions.publish(db, base.type, manifest, base)


def _without_fits(manifest: Manifest, cause: str) -> Manifest:
    skipped = dict.fromkeys(manifest.sections | manifest.outdated, f"no fit since the upgrade ({cause.rstrip('.')})")
    return manifest.model_copy(update={"sections": {}, "outdated": {}, "skipped": skipped})
