"""National Instruments' TDMS, through npTDMS."""

from typing import Any, BinaryIO

import numpy as np

from models.errors import Refusal
from models.sound.records.record import Column, Record, check_size


def read(file: BinaryIO) -> Record:
    from nptdms import TdmsFile

    file.seek(0)
    tdms = TdmsFile.open(file)
    if tdms.file_status.incomplete_final_segment:
        raise Refusal("The file is cut off: it is shorter than its header says. Send it once it is complete.")
    channels = [channel for group in tdms.groups() for channel in group.channels()]
    check_size(sum(map(len, channels)))
    return Record([_column(channel) for channel in channels])


def _column(channel: Any) -> Column:
    facts, name = channel.properties, " ".join(channel.name.split())
    values = channel[:]
    if values.dtype.kind == "M":
        return Column(name, (values - values[:1]) / np.timedelta64(1, "s"), "s")
    if values.dtype.kind not in "fiu":
        return Column(name, np.empty(0))
    unit = facts.get("unit_string") or facts.get("NI_UnitDescription") or None
    # For a scaling that it does not know, npTDMS gives the raw numbers and only logs a warning.
    if facts.get("NI_Scaling_Status") == "unscaled" and np.array_equal(values, _raw(channel)):
        unit = "counts"
    axis = f"{facts.get('wf_xname', '')} {facts.get('wf_xunit_string', '')}".lower()
    flaw = f"{name!r} is a spectrum, and no waveform" if "freq" in axis or "hz" in axis else None
    step = facts.get("wf_increment")
    # LabVIEW writes a step of 1 for numbers that came with no time.
    return Column(name, values.astype(float), unit and str(unit), 1 / step if step and step != 1 else None, flaw)


def _raw(channel: Any) -> np.ndarray:
    raw = channel.read_data(scaled=False)
    return next(iter(raw.values())) if isinstance(raw, dict) else raw
