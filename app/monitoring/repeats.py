"""A recorder that is stuck, distinguished from somebody who sends one file a few times."""

from typing import NamedTuple

from app.db.tables.plant import Section

_IN_A_ROW = 5
_LASTING = 15 * 60  # seconds, by the clips' times


class Repeats(NamedTuple):
    """The latest uploads, which all hold the same bytes."""

    digest: str
    uploads: int
    earliest: float
    latest: float


def add(section: Section, digest: str, time: float) -> bool:
    """Also says whether this audio has come so often that it says nothing more of the machine's health."""
    run = (
        Repeats(*section.repeats)
        if section.repeats and section.repeats[0] == digest
        else Repeats(digest, 0, time, time)
    )
    section.repeats = list(Repeats(digest, run.uploads + 1, min(run.earliest, time), max(run.latest, time)))
    return run.uploads + 1 >= _IN_A_ROW


def stuck_since(section: Section) -> float | None:
    run = Repeats(*section.repeats) if section.repeats else None
    return run.earliest if run and run.uploads >= _IN_A_ROW and run.latest - run.earliest >= _LASTING else None
