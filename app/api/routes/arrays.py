"""Aiming a microphone array."""

from typing import BinaryIO

import numpy as np
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api import uploads
from app.api.access import OPERATE, READ, Reader, Stethos
from app.api.fields import Name
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.archive import clips
from app.db import lookup
from app.db.tables.plant import Clip, Section
from app.errors import Conflict
from app.service import Service
from models.errors import Refusal
from models.sound.spatial import directions
from models.sound.spatial.geometry import MicrophoneArray
from models.sound.spatial.presets import PRESETS, Position
from models.training.aiming import lasting_map

router = new_router("Arrays")


class PresetOut(BaseModel):
    name: str
    title: str
    positions: tuple[Position | None, ...]
    firmware: str = Field(description="How to get its raw channels")


class Presets(BaseModel):
    items: list[PresetOut]


class DirectionMap(BaseModel):
    shares: list[float] = Field(description=f"Of the direct sound, at every {directions.STEP} degrees from the x axis")
    sources: list[float] = Field(description="The likeliest azimuth, and then any that are about as likely")

    @classmethod
    def of(cls, shares: np.ndarray | None, array: MicrophoneArray) -> "DirectionMap":
        if shares is None or not shares.any():
            return cls(shares=[], sources=[])
        return cls(shares=shares.round(5).tolist(), sources=directions.sources(shares, array))


def _array(section: Section) -> MicrophoneArray:
    if not (array := section.sensor.array):
        raise Conflict(f"{section.title} has no array. Give it one first, with a preset or its positions.")
    return array


@router.get("/array-presets", dependencies=READ)
def list_array_presets() -> Presets:
    return Presets(items=[PresetOut(name=name, **preset._asdict()) for name, preset in PRESETS.items()])


@router.get(f"{SECTION}/directions", dependencies=READ)
def get_directions(service: Stethos, db: Reader, machine: Name, section: Name) -> DirectionMap:
    """Where the sound that its healthy clips share comes from. It is empty until there are some."""
    array = _array(found := lookup.section(db, machine, section))
    normals = clips.recordings(service, db, clips.for_learning() & (Clip.label == "normal") & (Section.id == found.id))
    key = "directions", array.positions, frozenset(recording.digest for recording in normals)
    return service.cache.get(
        key, lambda: DirectionMap.of(lasting_map(normals), array), lambda _: 100 * len(normals) + 3_000
    )


@router.post(f"{SECTION}/directions", dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED)
async def locate_sound(service: Stethos, machine: Name, section: Name, upload: uploads.OneUpload) -> DirectionMap:
    """Where one recording's sound comes from, such as a clap at the machine. Nothing is stored."""
    return await run_in_threadpool(_located, service, machine, section, upload.file)


def _located(service: Service, machine: str, name: str, file: BinaryIO) -> DirectionMap:
    with service.db.read() as db:
        array = _array(section := lookup.section(db, machine, name))
    with service.memory.decoding(file):
        signal = section.sensor.read(file)
        if not signal.beam:
            raise Refusal(str(signal.audio().defect))
        return DirectionMap.of(directions.direction_map(signal.beam.recording, array), array)
