"""Segments a source's audio into one section's clips, by counting samples, so that none is lost or used twice."""

from contextlib import suppress
from pathlib import Path

import av

from gateway.listening.clock import uptime
from gateway.listening.pcm import Block, PcmFormat, SourceError
from gateway.listening.plan import Section
from gateway.listening.spool import Spool

_MIN_SECONDS = 1.0  # seconds that the server can judge
_FLAC_CHANNELS = 8
_DRIFT = 0.01  # by which a source's clock may run fast


class _Flac:
    """Written as the sound arrives, so that a long clip takes no more memory than a short one."""

    def __init__(self, path: Path, pcm: PcmFormat) -> None:
        self.path, self.pcm, self.frames = path, pcm, 0
        self._format, self._layout = f"s{8 * pcm.width}", av.AudioLayout(f"{pcm.channels}c")
        self._file = path.open("wb")
        self._container = av.open(self._file, "w", "flac")
        self._track = self._container.add_stream("flac", rate=pcm.rate, layout=self._layout, format=self._format)

    def write(self, data: bytes) -> None:
        frames = len(data) // (self.pcm.channels * self.pcm.width)
        frame = av.AudioFrame(self._format, self._layout, frames)
        memoryview(frame.planes[0])[: len(data)] = data
        frame.rate, frame.pts = self.pcm.rate, self.frames
        self._container.mux(self._track.encode(frame))
        self.frames += frames

    def close(self) -> None:
        with self._file, self._container:
            self._container.mux(self._track.encode(None))

    def discard(self) -> None:
        with suppress(OSError, av.FFmpegError), self._file:
            self._container.close()
        with suppress(OSError):
            self.path.unlink()


class Segmenter:
    def __init__(self, section: Section, spool: Spool) -> None:
        self.section, self.spool = section, spool
        self.clips = 0
        self._pcm_format: PcmFormat | None = None
        self._position = 0  # frames since the present clip began
        self._clip: _Flac | None = None
        self._began = self._arrived = self._earliest = float("-inf")  # uptimes

    def add(self, block: Block) -> None:
        block = block.only(self.section.channel) if self.section.channel else block
        if block.pcm.channels > _FLAC_CHANNELS:
            raise SourceError(
                f"The source has {block.pcm.channels} channels, and a clip holds eight. Choose a --channel."
            )
        if block.after_gap or block.pcm != self._pcm_format:  # a splice would be scored as an impact
            self.finish()
        self._pcm_format, done = block.pcm, 0
        length, period = (round(seconds * block.pcm.rate) for seconds in (self.section.seconds, self.section.every))
        while done < block.frames:
            begins = self._position == 0
            step = min(block.frames - done, (length if self._position < length else period) - self._position)
            try:
                if begins:
                    self._timestamp(uptime() - (block.frames - done) / block.pcm.rate)
                    self._clip = _Flac(self.spool.part_file(self.section.destination), block.pcm)
                if self._clip:
                    self._clip.write(block.part(done, done + step))
            except (OSError, av.FFmpegError) as error:
                self._lose(error)
            done, self._position = done + step, self._position + step
            if self._position == length:
                self._close()
            self._position %= period

    def finish(self) -> None:
        """The stream was interrupted. What there is of a clip is kept, if it can be judged."""
        if self._pcm_format and self._position:
            self._earliest = self._began + self._position / self._pcm_format.rate
        self._close()
        self._position, self._arrived = 0, float("-inf")

    def _timestamp(self, arrived: float) -> None:
        """By its arrival; but by the sample count where audio comes faster than real time, as a file's does."""
        live = arrived - self._arrived > self.section.every / 2
        self._began, self._arrived = max(arrived, self._earliest - live * _DRIFT * self.section.every), arrived
        self._earliest = self._began + self.section.every

    def _close(self) -> None:
        if self._clip and self._clip.frames >= _MIN_SECONDS * self._clip.pcm.rate:
            try:
                self._clip.close()
                self.spool.add(self._clip.path, self.section.destination, self._began)
                self._clip, self.clips = None, self.clips + 1
            except (OSError, av.FFmpegError) as error:
                self._lose(error)
        self._discard()

    def _lose(self, error: OSError | av.FFmpegError) -> None:
        self._discard()
        self.spool.lose(str(self.section), f"The clip cannot be written in {self.spool.root} ({error.strerror}).")

    def _discard(self) -> None:
        if self._clip:
            self._clip.discard()
        self._clip = None
