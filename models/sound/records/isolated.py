"""A child process for readers that a damaged file can crash, as it can SciPy's for MAT. It ends with its parent."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import BinaryIO

from models.sound.records.record import Record

_TIMEOUT = 60  # seconds
_lock = threading.Lock()


@cache
def _child() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def read(reader: Callable[[BinaryIO], Record], file: BinaryIO) -> Record:
    file.seek(0)
    with _lock:
        if _child().poll() is not None:
            _child.cache_clear()
        child = _child()
        assert child.stdin
        assert child.stdout
        (watchdog := threading.Timer(_TIMEOUT, child.kill)).start()
        try:
            pickle.dump((reader, file.read()), child.stdin)
            child.stdin.flush()
            outcome: Record | Exception = pickle.load(child.stdout)
        except BaseException:
            child.kill()
            child.communicate()
            raise
        finally:
            watchdog.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _serve() -> None:
    while True:
        reader, data = pickle.load(sys.stdin.buffer)
        try:
            outcome = reader(BytesIO(data))
        except Exception as error:
            outcome = error
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
