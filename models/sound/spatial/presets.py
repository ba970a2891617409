"""Boards that people buy. docs/arrays.md says where the positions come from."""

from typing import NamedTuple

Position = tuple[float, float] | tuple[float, float, float]  # metres


class Preset(NamedTuple):
    title: str
    positions: tuple[Position | None, ...]  # None for a processed or playback channel
    firmware: str


def _metres(*millimetres: tuple[float, float] | None) -> tuple[Position | None, ...]:
    return tuple(place and (place[0] / 1_000, place[1] / 1_000) for place in millimetres)


PRESETS = {
    "respeaker-usb": Preset(
        "ReSpeaker USB Mic Array, or Mic Array v2.0",
        _metres(None, (-32, 0), (0, -32), (32, 0), (0, 32), None),
        "Install the 6-channel firmware, and record all 6 channels at 16,000 Hz.",
    ),
    "respeaker-xvf3800": Preset(
        "reSpeaker XVF3800",
        _metres(None, None, (33, -33), (33, 33), (-33, 33), (-33, -33)),
        "Install the 6-channel USB firmware, with the raw microphones on channels 3 to 6, and record all 6.",
    ),
    "minidsp-uma-8": Preset(
        "miniDSP UMA-8",
        _metres((0, 0), (0, 43), (37, 21), (37, -21), (0, -43), (-37, -21), (-37, 21), None),
        "Install the raw firmware, not the DSP one, and record all 8 channels.",
    ),
    "minidsp-uma-16": Preset(
        "miniDSP UMA-16",
        _metres(
            *((x, y) for y in (-63, -21, 21, 63) for x in (21, 63)),
            *((x, y) for y in (63, 21, -21, -63) for x in (-63, -21)),
        ),
        "Its channels are raw as it comes. Record all 16.",
    ),
}
