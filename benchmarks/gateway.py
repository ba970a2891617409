"""The gateway's memory and CPU time while it listens without gaps to one 48 kHz source. Linux only.

python -m benchmarks.gateway [--card] [--minutes 20], after .ci/gateway has installed it.
With --watch, it measures `watch` on a folder of 10,000 files.
"""

import argparse
import os
import threading
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from models.sound.simulator import Machine
from tests.gateway.rigs import INSTALLED, Camera, StandIn, running
from tests.support import descendants, saved, until

RATE = 48_000
FILES = 10_000


def usage(pid: int) -> tuple[float, float]:
    """Resident megabytes and CPU seconds, with its children's."""
    stats = [Path(f"/proc/{p}/stat").read_text().rpartition(")")[2].split() for p in (pid, *descendants(pid))]
    megabytes = sum(int(stat[21]) for stat in stats) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return megabytes, sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def card(home: Path, samples: np.ndarray) -> str:
    """ALSA's file plugin, on a pipe that is fed in real time."""
    os.mkfifo(home / "sound")
    (home / ".asoundrc").write_text(
        f'pcm.piped {{ type file; file "/dev/null"; infile "{home}/sound"; slave.pcm "null" }}'
    )

    def play() -> None:
        pipe, began = os.open(home / "sound", os.O_RDWR), time.monotonic()
        for tenth, block in enumerate(cycle(np.split(samples.astype("<i4") << 16, len(samples) * 10 // RATE))):
            time.sleep(max(0, began + tenth / 10 - time.monotonic()))
            os.write(pipe, block.tobytes())

    threading.Thread(target=play, daemon=True).start()
    return "piped"


def watch(folder: Path, server: StandIn) -> None:
    (drop := folder / "drop/P/00").mkdir(parents=True)
    for number in range(FILES):
        (drop / f"{number}.wav").write_bytes(saved(np.full(1_600, number, np.int16)))
    with running(folder, server.env, "watch", folder / "drop", program=INSTALLED) as gateway:
        until(lambda: len(server.taken) == FILES, 900)
        sending = usage(gateway.process.pid)[1]
        time.sleep(10)
        before = usage(gateway.process.pid)[1]
        time.sleep(30)
        megabytes, after = usage(gateway.process.pid)
        print(
            f"{1_000 * sending / FILES:.1f} ms a file, then {(after - before) / 30:.1%} of a core, {megabytes:.0f} MB"
        )
        gateway.path.write_text("")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--card", action="store_true", help="A simulated sound card, and not an RTSP stream of AAC.")
    parser.add_argument("--watch", action="store_true")
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(StandIn((folder := Path(stack.enter_context(TemporaryDirectory()))) / "data"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        if options.watch:
            watch(folder, server)
            return
        samples = (Machine("rotating", 1).record(0, 10, RATE) * 32_767).astype(np.int16)
        if options.card:
            source = [card(folder, samples), "--rate", str(RATE)]
        else:
            source = [stack.enter_context(Camera(folder, samples, RATE, "aac")).url]
        command = "listen", *source, "--machine", "P", "--section", "00", "--every", 0
        gateway = stack.enter_context(running(folder, server.env | {"HOME": str(folder)}, *command, program=INSTALLED))
        gateway.says("learning")
        step, before = options.minutes * 6, usage(gateway.process.pid)[1]
        for tenth in range(1, 11):
            time.sleep(step)
            megabytes, seconds = usage(gateway.process.pid)
            share, before = (seconds - before) / step, seconds
            print(
                f"{tenth * step / 60:5.1f} min {megabytes:6.1f} MB {share:6.1%} of a core, {len(server.taken)} clips",
                flush=True,
            )
        gateway.path.write_text("")


if __name__ == "__main__":
    main()
