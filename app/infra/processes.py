"""Child processes that never outlive their parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

_GRACE = 10.0  # seconds between asking a child to stop and killing it

log = logging.getLogger(__name__)


@contextmanager
def child(
    module: str, *arguments: str, env: Mapping[str, str] | None = None, quiet: bool = False
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module. `-P` keeps a user's own `app` or `models` folder off its path."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL if quiet else None,
        bufsize=0,
        env={**os.environ, **(env or {})},
        start_new_session=True,  # Ctrl-C reaches only the parent, which stops things in order
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
        process.kill()
        process.wait()


def tell(process: subprocess.Popen[bytes], line: str) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):  # its exit status says more
        process.stdin.write(f"{line}\n".encode())


def stop_with_parent() -> None:
    """Call in a child. Its input closes when the parent lets go, or dies in any way."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(_GRACE)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def supervised(commands: list[list[str]]) -> Iterator[None]:
    """Keep some modules running, and start again any that ends."""
    stop = threading.Event()

    def keep(command: list[str]) -> None:
        while not stop.is_set():
            with child(*command) as process:
                while process.poll() is None and not stop.wait(0.2):
                    pass
            if not stop.wait(2):
                log.warning("`%s` ended with status %s; starting it again.", " ".join(command), process.returncode)

    threads = [threading.Thread(target=keep, args=[command]) for command in commands]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
