"""The Universal File Format's data sets 58 and 58b, through pyuff."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from models.sound import units
from models.sound.records import timing
from models.sound.records.record import Column, Record, check_size

_FUNCTION = 58  # the data set
_GENERAL, _TIME_RESPONSE = 0, 1  # functions
_TIME = 17  # an axis
_DIRECTIONS = {1: "x", 2: "y", 3: "z"}


def read(file: BinaryIO) -> Record:
    import pyuff

    with tempfile.TemporaryDirectory() as folder:  # pyuff takes only a path
        file.seek(0)
        with (path := Path(folder, "record.uff")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
            check_size(copy.tell() / 4)
        uff = pyuff.UFF(str(path))
        return Record(
            [_column(uff.read_sets(int(index))) for index in np.flatnonzero(uff.get_set_types() == _FUNCTION)]
        )


def _column(function: dict[str, Any]) -> Column:
    entity, unit = (
        None if function[key] in ("NONE", "") else function[key] for key in ("rsp_ent_name", "ordinate_axis_units_lab")
    )
    name = f"{entity or function['rsp_node'] or ''} {_DIRECTIONS.get(abs(function['rsp_dir']), '')}".strip()
    values, count = np.real(function["data"])[: function["num_pts"]], function["num_pts"]
    kind = function["func_type"]
    if kind != _TIME_RESPONSE and (kind, function["abscissa_spec_data_type"]) != (_GENERAL, _TIME):
        return Column(name, values, unit, flaw=f"{name!r} is a spectrum or another function, and no waveform")
    if len(values) < count:
        return Column(name, values, unit, flaw=f"{name!r} has lost samples: it has {len(values):,} of {count:,}")
    clock = units.named(function["abscissa_axis_units_lab"])
    seconds = clock.size if clock and clock.quantity == "time" else 1
    step = function["abscissa_inc"] if function["abscissa_spacing"] else timing.period(function["x"][:count])
    return Column(name, values, unit, 1 / (step * seconds) if step else None)
