"""How well a section hears its machine against the hall."""

from collections.abc import Iterator

import numpy as np

from models.scoring.manifest import SectionEntry
from models.scoring.sound_field import STANDS_OUT, SoundField
from models.sound.transforms import decibels, power

_POOR = 3.0  # dB, for one microphone
_FLOOR = 0.01  # a machine that adds nothing to the hall reads -20 dB


def machine_to_hall(entry: SectionEntry) -> float | None:
    """In dB. A stop is the hall alone, so what the running machine adds to that is its own sound."""
    if entry.sound_field:
        return entry.sound_field.contrast
    if entry.sensor.handheld or entry.sensor.is_vibration:  # the one has no level, and the other hears no hall
        return None
    gains = [c.limits.quietest - np.mean(c.limits.off_levels) for c in entry.channels if c.limits.off_levels]
    return round(float(decibels(np.maximum(power(np.array(max(gains))) - 1, _FLOOR))), 1) if gains else None


def on_level(entry: SectionEntry) -> Iterator[str]:
    if entry.machine_to_hall is None or entry.machine_to_hall >= (STANDS_OUT if entry.sound_field else _POOR):
        return
    remedy = (
        "Check the aim, or move the array nearer"
        if entry.sound_field
        else "Move the microphone nearer, or use an array"
    )
    yield f"The machine is only {entry.machine_to_hall:+.0f} dB against the hall, so faint faults may pass. {remedy}."


def on_positions(field: SoundField, swapped: tuple[int, int] | None) -> Iterator[str]:
    if not field.fits_positions:
        remedy = (
            f"They would if channels {swapped[0]} and {swapped[1]} were exchanged."
            if swapped
            else "Check their order and their size in metres, and that the channels are raw and out of the wind."
        )
        yield f"The array's positions do not fit the sound. {remedy}"
