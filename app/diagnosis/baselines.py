"""Whether a section's healthy clips already hold a damaged bearing, which it would learn as normal."""

from functools import partial

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.plant import Clip, Section
from app.diagnosis import excerpts
from app.diagnosis.analysis import Analysis, Setup
from app.service import Service
from models.diagnosis.findings import Finding

_CLIPS = 16  # spread over the baseline
_FINDING_BYTES = 1_000


class Damage(BaseModel):
    clip_id: int
    finding: Finding


class BaselineCheck(BaseModel):
    clips: int = Field(description="How many healthy clips were analysed; none without a bearing and a speed")
    damaged: list[Damage] = Field(description="Those that show a clearly damaged part")


def check(service: Service, db: Session, section: Section) -> BaselineCheck:
    if not (setup := Setup.of(section)).bearings:
        return BaselineCheck(clips=0, damaged=[])
    query = select(Clip.id).filter_by(section_id=section.id, baseline=section.baseline, label="normal", defect=None)
    query = query.where(Clip.audio.is_not(None), *([] if setup.rpm else [Clip.rpm > 0])).order_by(Clip.id)
    ids = excerpts.spread(db.scalars(query).all(), _CLIPS)

    def parts(clip: Clip) -> list[Finding]:
        alone = excerpts.with_normals(service, db, [excerpts.Subject(clip)], setup.rpm, compare=False)
        return [finding for finding in Analysis(setup, alone).findings if finding.names_a_part][:1]

    damaged = [
        Damage(clip_id=clip.id, finding=finding)
        for clip in db.scalars(select(Clip).where(Clip.id.in_(ids)).order_by(Clip.id)).all()
        for key in [("damage", clip.digest, clip.sensor, clip.rpm, setup)]
        for finding in service.cache.get(key, partial(parts, clip), lambda _: _FINDING_BYTES)
    ]
    return BaselineCheck(clips=len(ids), damaged=damaged)
