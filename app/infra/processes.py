"""Child processes that never outlive their parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing import parent_process

import psutil

_POLL_INTERVAL = 0.5  # seconds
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


def send_line(process: subprocess.Popen[bytes], line: str) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):  # its exit status says more
        process.stdin.write(f"{line}\n".encode())


def stop_with_parent() -> None:
    """Call in a child. Its pipe closes when the parent lets go, or dies in any way."""
    pipe = parent.sentinel if (parent := parent_process()) else 0  # uvicorn's children, or ours

    def wait() -> None:
        while os.read(pipe, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(_GRACE)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def killed_if_frozen(process: subprocess.Popen[bytes], seconds: float) -> Iterator[threading.Event]:
    """Frozen is using no CPU time for so long; a slow step without progress is not. The event says that it was."""
    stop, frozen = threading.Event(), threading.Event()

    def watchdog() -> None:
        with suppress(psutil.Error):
            target, used, idle = psutil.Process(process.pid), None, 0.0
            while idle < seconds:  # counted in polls, since this process may have been paused as well
                if stop.wait(_POLL_INTERVAL):
                    return
                before, used = used, target.cpu_times()
                idle = idle + _POLL_INTERVAL if used[:2] == (before and before[:2]) else 0
            log.warning("Process %d has been frozen for %.0f s, and is killed.", process.pid, seconds)
            frozen.set()
            for member in [target, *target.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()

    threading.Thread(target=watchdog, daemon=True).start()
    try:
        yield frozen
    finally:
        stop.set()


@contextmanager
def supervised(commands: list[list[str]], frozen_after: float) -> Iterator[None]:
    """Keep some modules running, and start again any that ends or freezes."""
    stop = threading.Event()

    def keep(command: list[str]) -> None:
        while not stop.is_set():
            with child(*command) as process, killed_if_frozen(process, frozen_after):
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
