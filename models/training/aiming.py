"""What the healthy clips of an array say of the sound around it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from models.errors import NotAudio, Unfittable
from models.scoring.sound_field import SoundField
from models.sound.recordings import Recording
from models.sound.spatial import directions
from models.sound.spatial.beam import Beam

SAMPLED = 32  # clips


def _heard(normals: list[Recording]) -> Iterator[tuple[Beam, np.ndarray]]:
    for recording in sorted(normals, key=lambda recording: recording.digest):
        with suppress(NotAudio), recording.open() as file:
            if beam := recording.read(file).beam:
                yield beam, directions.direction_map(beam.recording, beam.array)


def lasting_map(normals: list[Recording]) -> np.ndarray | None:
    """Where the sound that most of them hold comes from. None if none is the array's."""
    maps = [shares for _, shares in islice(_heard(normals), SAMPLED)]
    return directions.lasting(maps) if maps else None


def sound_field(normals: list[Recording]) -> tuple[SoundField, tuple[int, int] | None]:
    """And two channels that are swapped against their positions, if that is what keeps those from fitting."""
    beams, maps = [], []
    for beam, shares in islice(_heard(normals), SAMPLED):
        beams.append(replace(beam, recording=replace(beam.recording, blocks=[].__iter__)))  # lets its samples go
        maps.append(shares)
    if not beams:  # their stored embeddings have served until here
        raise Unfittable("no healthy clip whose audio can still be read, which an array needs")
    field = SoundField.of(beams, maps)
    return field, None if field.fits_positions else beams[0].swapped()
