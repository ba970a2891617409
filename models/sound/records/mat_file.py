"""MATLAB's files: version 5 through SciPy, and 7.3, which is HDF5, through h5py."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import scipy

from models.sound.records.record import FEWEST_VALUES, Column, Record, check_size

_RATE = re.compile(r"fs|sr|f_s|sampl\w*?_?(rate|freq\w*)", re.IGNORECASE)  # a plain `rate` may be the shaft's
_COMPRESSED = 15  # a variable's type
_MOST_COLUMNS = 64


def read(file: BinaryIO) -> Record:
    file.seek(0)
    is_hdf5 = scipy.io.matlab.matfile_version(file)[0] == 2
    columns, rate, unit = [], None, None
    for name, values in _hdf5(file) if is_hdf5 else _version_5(file):
        last = name.rpartition(".")[2]
        if values.dtype.kind == "U" and values.size == 1 and last.lower() in ("unit", "units"):
            unit = str(values.item())
        elif values.dtype.kind not in "fiuc" or values.ndim > 2:
            continue
        elif values.size == 1 and _RATE.fullmatch(last):
            rate = float(values.real.item())
        elif (length := max(values.shape, default=0)) >= FEWEST_VALUES and 0 < values.size <= _MOST_COLUMNS * length:
            columns += _columns(name, values)
    return Record(columns, rate, unit)


def _columns(name: str, values: np.ndarray) -> list[Column]:
    """Time runs along a matrix's longer side."""
    rows = np.atleast_2d(values)
    rows = rows.T if rows.shape[0] > rows.shape[1] else rows
    flaw = f"{name!r} has complex numbers, so it is a spectrum" if values.dtype.kind == "c" else None
    names = [name] if len(rows) == 1 else [f"{name}.{number + 1}" for number in range(len(rows))]
    return [Column.headed(own, row.real.astype(float), flaw) for own, row in zip(names, rows, strict=True)]


def _version_5(file: BinaryIO) -> Iterator[tuple[str, np.ndarray]]:
    """One variable at a time, since `loadmat` keeps only the last of several that have one name."""
    size = 0
    for name, own in scipy.io.matlab.varmats_from_mat(file):
        data = own.getvalue()
        tag = struct.Struct("<II" if data[126:128] == b"IM" else ">II")
        kind, length = tag.unpack_from(data, 128)
        size += tag.unpack(zlib.decompressobj().decompress(data[136:], 8))[1] if kind == _COMPRESSED else length
        check_size(size / 8)
        yield from _flattened(name, scipy.io.loadmat(own, simplify_cells=True).get(name))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim):
        for number, inner in enumerate(value, 1):
            yield from _flattened(f"{name}.{number}", inner)
    else:
        yield name, np.asarray(value)


def _hdf5(file: BinaryIO) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    with h5py.File(file, "r") as root:
        names: list[str] = []
        root.visit(names.append)  # it follows no link to another file
        size = 0
        for name in names:
            item = root[name]
            if name.startswith("#") or not isinstance(item, h5py.Dataset) or item.external or item.is_virtual:
                continue
            check_size(size := size + item.nbytes / 8)
            values = np.squeeze(item[()])
            if item.attrs.get("MATLAB_class") == b"char":
                values = np.array(values.astype("<u2").tobytes().decode("utf-16-le", "replace"))
            yield name.replace("/", "."), values
