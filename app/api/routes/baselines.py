from pydantic import Field

from app.api.access import OPERATE, Reader, Stethos
from app.api.fields import Name, RecordedAt
from app.api.routes import trainings
from app.api.routes.sections import SECTION, Learning, SectionOut, shown
from app.api.routing import new_router
from app.db import lookup
from app.learning.trainings import refit
from app.plant import baselines

router = new_router("Sections")


class NewBaseline(Learning):
    since: RecordedAt | None = Field(
        None, description="When the repair was done; now by default. Self-learning takes nothing older"
    )


@router.post(f"{SECTION}/baseline", dependencies=OPERATE)
def start_baseline(service: Stethos, machine: Name, section: Name, body: NewBaseline | None = None) -> SectionOut:
    """After a repair: the old normal clips stop counting and the section is `learning` again. Its history stays."""
    body = body or NewBaseline()
    return shown(service, baselines.start(service, machine, section, body.days, body.since))


@router.post(f"{SECTION}/baseline/undo", dependencies=OPERATE)
def undo_baseline(service: Stethos, machine: Name, section: Name) -> SectionOut:
    """Brings back the baseline from before the latest one."""
    return shown(service, baselines.undo(service, machine, section))


@router.post(f"{SECTION}/baseline/finish", dependencies=OPERATE)
def finish_baseline(service: Stethos, machine: Name, section: Name) -> SectionOut:
    """Ends self-learning early, or completes a baseline that was uploaded. The model then takes it up."""
    return shown(service, baselines.finish(service, machine, section))


@router.post(f"{SECTION}/refit", status_code=202, dependencies=OPERATE)
def refit_section(service: Stethos, db: Reader, machine: Name, section: Name) -> trainings.TrainingOut:
    """Refits the section's machine type."""
    return trainings.shown(db, refit(service, lookup.section(db, machine, section).machine.type.name))
