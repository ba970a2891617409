"""Temporary files."""

from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

IN_MEMORY = 8 << 20  # bytes; larger ones go to disk


def spool() -> BinaryIO:
    return cast(BinaryIO, SpooledTemporaryFile(IN_MEMORY))
