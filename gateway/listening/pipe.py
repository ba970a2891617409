"""Standard input, and what its first bytes say of it."""

import io
import os
import re
import sys
from contextlib import suppress

from gateway.files import riff
from gateway.listening.pcm import SourceError

_HEADER_BYTES = 4_096
_BUFFER = 1 << 20  # bytes: the most that Linux grants anyone
# TDMS, MAT, UTF-16 text, or lines of other text, with which a binary UFF file begins too.
_RECORD = re.compile(rb"TDSm|MATLAB |(?:\xff\xfe|\xfe\xff\0)(?:[\t-~]\0){2}|(?=[^\0-\x08\x0e-\x1f]{100}).*\n")


class Pipe:
    """Unbuffered: a thread that waits in Python's own buffer would keep the program from ending."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # while the disk is slow, a full pipe would make arecord skip sound unseen
                fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, _BUFFER)
        self._ahead = b""
        while len(self._ahead) < _HEADER_BYTES and (more := os.read(0, _HEADER_BYTES)):
            self._ahead += more
        if not self._ahead:
            raise SourceError("Standard input is empty.")
        self._start, self._count = self._ahead, 0
        self.header = riff.Header.of(io.BytesIO(self._start))
        self.calibration = riff.copied(io.BytesIO(self._start), riff.CALIBRATION)

    def read(self, size: int) -> bytes:
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        data = data or os.read(0, size)
        self._count += len(data)
        return data

    @property
    def is_record(self) -> bool:
        """Whether it is a vibration record, which only the server reads."""
        return bool(_RECORD.match(self._start))

    @property
    def is_padded(self) -> bool:
        """Whether every fourth byte only repeats the sign of the three before it."""
        signs = self._start[3::4]
        return len(set(signs)) == 2 and signs == bytes(255 * (top >> 7) for top in self._start[2::4])[: len(signs)]

    @property
    def is_at_its_limit(self) -> bool:
        """Whether its writer knew no length, and has stopped at the one that it stated in place of that."""
        limit = self.header.size if self.header.unfinished else 0
        return limit > _HEADER_BYTES and abs(self._count - self.header.start - limit) < _HEADER_BYTES
