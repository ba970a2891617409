"""Sound cards, through PortAudio in a child process.

PortAudio lists the cards only once, and may hang on one that is pulled out. A new process sees a card that was plugged
in since, and can always be ended.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Generator
from typing import Any

from gateway.listening.pcm import Block, PcmFormat, SourceError

DEFAULT = "default"

_BLOCK_SECONDS = 0.1
_QUEUE_SIZE = 200  # blocks that may wait while the disk is slow
_MAX_HARDWARE_CHANNELS = 8  # a sound server offers dozens, all the same
_OPEN_TIMEOUT = 10.0  # seconds


def inputs() -> list[dict[str, Any]]:
    try:
        import sounddevice

        return [card for card in sounddevice.query_devices() if card["max_input_channels"]]
    except OSError:
        raise SourceError(
            "Sound cards need PortAudio. On Debian and Raspberry Pi OS: `apt install libportaudio2`."
        ) from None
    except Exception as error:  # the import starts PortAudio, so its error's class cannot be imported
        if type(error).__name__ != "PortAudioError":
            raise
        raise SourceError(f"PortAudio cannot start ({error}). Check the sound server, if there is one.") from None


def blocks(
    name: str, rate: int | None, channels: int | None, needed: int, stall: float
) -> Generator[Block, None, None]:
    """The card stays open, since many pop when they are opened. It must have at least the `needed` channels."""
    command = [sys.executable, "-P", "-m", "gateway.listening.cards"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump((name, rate, channels, needed, stall), child.stdin)
            child.stdin.close()
            while isinstance(message := pickle.load(child.stdout), Block):
                yield message
            raise SourceError(message)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise SourceError("The sound card's driver broke down.") from None
        finally:
            child.kill()


def _found(name: str) -> dict[str, Any]:
    cards = inputs()
    import sounddevice

    number = str(sounddevice.default.device[0]) if name == DEFAULT else name
    exact = [card for card in cards if name == card["name"] or number == str(card["index"])]
    alike = [card for card in cards if name.lower() in card["name"].lower() and not name.isdigit()]
    # Windows lists each card once for every way of reaching it.
    found = exact[:1] or [card for card in alike if card["hostapi"] == alike[0]["hostapi"]]
    if len(found) != 1:
        # The name is not repeated: it may be a mistyped address, with its password.
        problem = "Several sound cards have that name" if found else "No free sound card has that name or number"
        raise SourceError(
            f"{problem}. There are: {', '.join(repr(card['name']) for card in found or cards) or 'none'}."
        )
    return found[0]


def _record(out: "queue.Queue[Block | str]", name: str, rate: int | None, channels: int | None, needed: int) -> None:
    try:
        card = _found(name)
    except SourceError as error:
        out.put(str(error))
        return
    import sounddevice

    offered = card["max_input_channels"]
    channels = channels or max(needed, offered if offered <= _MAX_HARDWARE_CHANNELS else 1)
    pcm, gap = PcmFormat(rate or round(card["default_samplerate"]), channels, 4), False

    def arrived(data: Any, frames: int, time: Any, status: Any) -> None:
        nonlocal gap
        try:
            out.put_nowait(Block(pcm, bytes(data), gap or status.input_overflow))
            gap = False
        except queue.Full:
            gap = True

    try:
        size = round(_BLOCK_SECONDS * pcm.rate)
        with sounddevice.RawInputStream(pcm.rate, size, card["index"], channels, "int32", "high", callback=arrived):
            threading.Event().wait()
    except sounddevice.PortAudioError as error:
        out.put(f"{card['name']!r} cannot record {channels}-channel sound at {pcm.rate:,} Hz ({error.args[0]}).")


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops first, and finishes its clip
    *card, stall = pickle.load(sys.stdin.buffer)
    out: queue.Queue[Block | str] = queue.Queue(_QUEUE_SIZE)
    threading.Thread(target=_record, args=(out, *card), daemon=True).start()
    timeout = stall + _OPEN_TIMEOUT
    while True:
        try:
            message, timeout = out.get(timeout=timeout), stall
        except queue.Empty:
            message = f"No sound came for {timeout:.0f} s."
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        if isinstance(message, str):
            return


if __name__ == "__main__":
    try:
        _serve()
    finally:
        os._exit(0)  # closing a lost card may hang
