"""A thread records each source, and another sends what they spool."""

import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing

from gateway.errors import Unavailable
from gateway.listening import sources
from gateway.listening.clock import Clock
from gateway.listening.pcm import Block, Record, SourceError
from gateway.listening.plan import STDIN, Plan, Section, Source
from gateway.listening.segmenter import segmenters
from gateway.listening.spool import RECORD, Clip, Spool
from gateway.remote import described
from gateway.settings import ClientSettings, private_folder
from gateway.terminal import complain, say
from gateway.uploader import Backoff, Destination, PermanentError, Uploader

_GRACE_PERIOD = 2.0  # seconds in which the last clips may be sent, once it is told to stop
_LOG_EVERY = 60.0  # seconds between lines about lost sound
_BACKOFF_RESET = 30.0  # seconds for which a source must last before its backoff is reset


def run(plan: Plan) -> bool:
    """Until it is stopped, or its input has come to an end and all is sent. Whether all went well."""
    uploader = Uploader(settings := ClientSettings.load())
    destinations: list[Destination] = [section.destination for section in plan.sections]
    spool = Spool(private_folder(settings.data_dir, "spool"), destinations, plan.spool_mb * 1e6, Clock())
    if earlier := len(spool):
        say(f"Clips that wait from before: {earlier:,}.")
    dropped_before = spool.dropped
    recorders = [Recorder(source, sections, spool) for source, sections in plan.sources.items()]
    sender = Sender(spool, uploader, plan.sections, lambda: all(recorder.ended for recorder in recorders))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        recording, sending = [_in_thread(recorder.run) for recorder in recorders], _in_thread(sender.run)
        while not sending.done():
            time.sleep(0.2)  # on Windows, Ctrl-C interrupts only this kind of wait
            for task in filter(Future.done, (*recording, sending)):
                task.result()  # a gateway that half works would never be restarted
        sending.result()
        # An empty input is the way to send what an earlier run left.
        received = all(not recorder.failed or (earlier and not recorder.received) for recorder in recorders)
        return received and not len(spool) and spool.dropped == dropped_before
    except KeyboardInterrupt:
        for recorder in recorders:
            recorder.stop()
        sender.done.wait(_GRACE_PERIOD)
        return True
    finally:
        if len(spool) or spool.dropped:
            complain(f"Clips that wait in {spool.root} for the next run: {len(spool):,}. Dropped: {spool.dropped:,}.")


def _in_thread(task: Callable[[], None]) -> Future[None]:
    """In a daemon thread. An executor's would keep the program from ending while a source is stuck."""
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            task()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


class Recorder:
    def __init__(self, source: Source, sections: list[Section], spool: Spool) -> None:
        self.source, self.sections, self.spool = source, sections, spool
        self.name = ", ".join(map(str, sections))
        self.ended = self.received = False
        self.failed: SourceError | None = None
        self._segmenters = segmenters(sections, spool)
        self._losses, self._loss_logged = 0, -_LOG_EVERY
        self._lock = threading.Lock()

    def run(self) -> None:
        backoff = Backoff()
        while not self.ended:
            began, self.failed = time.monotonic(), None
            try:
                self._record()
            except SourceError as error:
                self.failed = error
            if self.ended:
                return
            if self.source.source == STDIN or not self.failed:
                if not (self.failed or any(segmenter.clips for segmenter in self._segmenters)):
                    self.failed = SourceError("The input holds too little unbroken sound for a clip.")
                complain(f"{self.name}: {self.failed or 'The input has ended.'}")
                self.ended = True
                self.spool.changed.set()
            else:
                backoff = Backoff() if self.received and time.monotonic() - began > _BACKOFF_RESET else backoff
                complain(f"{self.name}: {self.failed} Trying again in {backoff.longer():g} s.")
                time.sleep(backoff.wait)

    def stop(self) -> None:
        with self._lock:
            self._finish()
            self.ended = True
        self.spool.changed.set()

    def _record(self) -> None:
        self.received = is_complete = False
        try:
            with closing(sources.blocks(self.source, self.sections)) as blocks:
                for block in blocks:
                    with self._lock:
                        if self.ended:
                            return
                        self._add(block)
                    self._log(block)
                    self.received = True
            is_complete = True
        finally:
            with self._lock:
                self._finish(is_complete)

    def _add(self, block: Block | Record) -> None:
        for segmenter in self._segmenters:
            if isinstance(block, Record):
                segmenter.add_record(block)
            else:
                segmenter.add(block)

    def _log(self, block: Block | Record) -> None:
        if isinstance(block, Record):
            return
        if not self.received:
            channels = f", to {block.pcm.channels} channels" * (block.pcm.channels > 1)
            say(f"{self.name}: listening at {block.pcm.rate:,} Hz{channels}.")
        elif block.after_gap:
            self._losses += 1
            if time.monotonic() - self._loss_logged >= _LOG_EVERY:
                self._loss_logged = time.monotonic()
                complain(f"{self.name}: the source lost some sound ({self._losses:,} so far). A clip ends at a loss.")

    def _finish(self, is_complete: bool = False) -> None:
        for segmenter in self._segmenters:
            segmenter.finish(is_complete)


class Sender:
    def __init__(self, spool: Spool, uploader: Uploader, sections: list[Section], ended: Callable[[], bool]) -> None:
        self.spool, self.uploader, self.ended = spool, uploader, ended
        self._sections: dict[Destination, Section] = {section.destination: section for section in sections}
        self._refused: set[str] = set()
        self.done = threading.Event()

    def run(self) -> None:
        """Once recording has ended, it retries through an outage, but leaves what the server refuses."""
        while True:
            self.spool.changed.clear()
            last_round = self.ended()
            try:
                self._send_waiting()
            except Unavailable as outage:
                time.sleep(self.uploader.back_off(outage))
                continue
            if last_round:
                self.done.set()
                return
            self.spool.changed.wait(5)

    def _send_waiting(self) -> None:
        if not len(self.spool):
            return
        self._set_clock()
        waiting = self.spool.waiting()
        for key in self._refused - {clip.key for clip in waiting}:
            self._refused.remove(key)
            self.uploader.forget(key)
        for listed in waiting:
            if self.uploader.is_due(listed.destination, listed.key):
                self._set_clock()
                try:
                    if clip := self.spool.claim(listed):
                        self._send(clip)
                finally:
                    self.spool.claim(None)

    def _set_clock(self) -> None:
        clock = self.spool.clock
        if clock.is_due():
            before = clock.skew
            clock.sync(self.uploader.client.time)
            if clock.skew and clock.skew != before:
                way = "behind" if clock.skew > 0 else "ahead of"
                complain(
                    f"This computer's clock is {abs(clock.skew):,.0f} s {way} the server's, which dates the clips."
                )
        self.spool.confirm_times()

    def _send(self, clip: Clip) -> None:
        path = self.spool.path(clip)
        if not path.exists():
            self.spool.drop(clip, "Something else took it from the spool.")
            return
        section = self._sections[clip.destination]
        facts = {"rate": section.rate, "columns": section.columns} if clip.suffix == RECORD else {}
        try:
            answer = self.uploader.send(
                path, clip.destination, clip.key, clip.id, clip.recorded_at, section.rpm, **facts
            )
        except PermanentError as refusal:
            self.spool.drop(clip, str(refusal))
            return
        if answer:
            self.spool.remove(clip)
            say(f"{clip}: {described(answer)}")
        else:
            self._refused.add(clip.key)
