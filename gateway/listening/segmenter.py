"""Segments a source's audio into clips, by counting samples, so that none is lost or used twice."""

import av

from gateway.listening import clip_files
from gateway.listening.clock import uptime
from gateway.listening.pcm import Block, PcmFormat, Record
from gateway.listening.plan import MIN_SECONDS, Section
from gateway.listening.spool import RECORD, Spool

_PIECE = 1.0  # seconds that a clip must have if it is cut short: a microphone's can then be judged
_DRIFT = 0.01  # by which a source's clock may run fast


def segmenters(sections: list[Section], spool: Spool) -> list["Segmenter"]:
    """Sections that want the same clips share them, as the machines around one array do."""
    alike: dict[object, list[Section]] = {}
    for section in sections:
        alike.setdefault((section.seconds, section.every, section.channel), []).append(section)
    return [Segmenter(group, spool) for group in alike.values()]


class Segmenter:
    def __init__(self, sections: list[Section], spool: Spool) -> None:
        self.section, self.spool = sections[0], spool
        self.clips = 0
        self._destinations, self._name = [section.destination for section in sections], ", ".join(map(str, sections))
        self._pcm_format: PcmFormat | None = None
        self._bits = 0  # the most that were in use, in this format
        self._position = 0  # frames since the present clip began
        self._received = 0  # frames in all
        self._clip: clip_files.ClipFile | None = None
        self._began = self._arrived = self._earliest = float("-inf")  # uptimes

    def add(self, block: Block) -> None:
        block = block.only(self.section.channel) if self.section.channel else block
        changed = block.pcm != self._pcm_format or block.bits > self._bits
        if changed or (block.after_gap and self._clip):  # a splice would be scored as an impact
            self.finish()
        if changed:
            self._pcm_format, self._bits = block.pcm, block.bits
        self._received, done = self._received + block.frames, 0
        length, period = (round(seconds * block.pcm.rate) for seconds in (self.section.seconds, self.section.every))
        while done < block.frames:
            begins = self._position == 0
            step = min(block.frames - done, (length if self._position < length else period) - self._position)
            try:
                if begins:
                    self._timestamp(uptime() - (block.frames - done) / block.pcm.rate)
                    self._clip = clip_files.create(self.spool.part_file(self._destinations[0]), block.pcm, self._bits)
                if self._clip:
                    self._clip.write(block.part(done, done + step))
            except (OSError, av.FFmpegError) as error:
                self._lose(error)
            done, self._position = done + step, self._position + step
            if self._position == length:
                self._close(0)
            self._position %= period

    def add_record(self, record: Record) -> None:
        try:
            (part_file := self.spool.part_file(self._destinations[0])).write_bytes(record.data)
            self.spool.add(part_file, self._destinations, uptime(), RECORD)
            self.clips += 1
        except OSError as error:
            self._lose(error)

    def finish(self, is_complete: bool = False) -> None:
        """What there is of a clip is kept, if it can be judged. A complete input may be one short vibration record."""
        if self._pcm_format and self._position:
            self._earliest = self._began + self._position / self._pcm_format.rate
        self._close(MIN_SECONDS if is_complete and self._position == self._received else _PIECE)
        self._position, self._arrived = 0, float("-inf")

    def _timestamp(self, arrived: float) -> None:
        """By its arrival; but by the sample count where audio comes faster than real time, as a file's does."""
        live = arrived - self._arrived > self.section.every / 2
        self._began, self._arrived = max(arrived, self._earliest - live * _DRIFT * self.section.every), arrived
        self._earliest = self._began + self.section.every

    def _close(self, min_seconds: float) -> None:
        if self._clip and self._clip.seconds >= min_seconds:
            try:
                self._clip.close()
                self.spool.add(self._clip.path, self._destinations, self._began, self._clip.suffix)
                self._clip, self.clips = None, self.clips + 1
            except (OSError, av.FFmpegError) as error:
                self._lose(error)
        self._discard()

    def _lose(self, error: OSError | av.FFmpegError) -> None:
        self._discard()
        self.spool.lose(self._name, f"The clip cannot be written in {self.spool.root} ({error.strerror}).")

    def _discard(self) -> None:
        if self._clip:
            self._clip.discard()
        self._clip = None
