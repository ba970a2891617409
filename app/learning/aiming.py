"""Finding the machine for an array that nobody has aimed."""

from sqlalchemy import select

from app.archive import clips
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.service import Service
from models.sound.spatial.directions import sources
from models.sound.spatial.geometry import turn
from models.training.aiming import SAMPLED, lasting_map

_SAME = 5  # degrees; a new aim makes every embedding anew


def find_machines(service: Service, machine_type: MachineType) -> None:
    """Before a fit. Once a baseline has enough clips for it, its direction stays."""
    with service.db.read() as db:
        arrays = select(Section).join(Section.machine).where(Machine.type_id == machine_type.id)
        unaimed = [s for s in db.scalars(arrays) if s.array and s.array["azimuth"] is None]
        normals = {
            section: clips.recordings(
                service, db, clips.for_learning() & (Clip.label == "normal") & (Section.id == section.id)
            )
            for section in unaimed
            if (section.direction or {}).get("clips", 0) < SAMPLED
        }
    for section, recordings in normals.items():
        before, array = section.direction or {}, section.sensor.array
        if not array or before.get("clips") == len(recordings) or (shares := lasting_map(recordings)) is None:
            continue
        azimuths = sources(shares, array)
        if before and abs(turn(before["azimuths"][0], azimuths[0])) <= _SAME:
            azimuths[0] = before["azimuths"][0]
        with service.db.write() as db:
            if (row := db.get(Section, section.id)) and row.array == section.array:
                row.found_direction = {"azimuths": azimuths, "baseline": section.baseline, "clips": len(recordings)}
