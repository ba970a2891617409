"""Sound cards, streams and standard input, as blocks of PCM audio."""

import errno
import io
import os
import ssl
import time
from collections.abc import Generator, Iterator
from typing import Any

import av
from av.container import InputContainer

from gateway.files.riff import Header
from gateway.listening import cards
from gateway.listening.pcm import Block, PcmFormat, SourceError
from gateway.listening.plan import Section, Source

_PROTOCOLS = "crypto,http,httpproxy,https,rtp,rtsp,rtsps,tcp,tls,udp"  # a playlist gets no file of this computer
_BLOCK_SECONDS = 0.1
_GAP = 0.5  # seconds; cameras' timestamps jitter by less
_HEADER_BYTES = 4_096
_UNBOUNDED = 2_000_000_000  # bytes; a live stream that has to state a length states more


def blocks(source: Source, sections: list[Section]) -> Generator[Block, None, None]:
    """Raises SourceError when a card or a stream fails, stalls or ends. Only standard input and files end properly."""
    if source.is_card:
        needed = max(section.channel or 1 for section in sections)
        yield from cards.blocks(source.source, source.rate, source.channels, needed, source.stall)
        return
    try:
        with _stream(source) if source.is_stream else _standard_input(source) as container:
            is_live = source.is_stream and not (container.duration and 0 < (container.size or 0) < _UNBOUNDED)
            yield from _decoded(container, source.stall if source.is_stream else None)
    except av.ExitError:
        raise SourceError(f"No sound came for {source.stall:.0f} s.") from None
    except av.FFmpegError as error:  # its full text holds the address
        raise SourceError(f"The source cannot be read ({error.strerror}). {_remedy(source, error)}".strip()) from None
    if is_live:
        raise SourceError("The stream ended.")


def _remedy(source: Source, error: av.FFmpegError) -> str:
    if not source.is_stream:
        return "" if source.raw else "For samples without a header, give --raw and --rate."
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "Check the user and the password. In an address, write @ as %40 and # as %23."
    if isinstance(error, av.HTTPServerError):  # so FFmpeg reports a camera that offers only video
        return "Check that the camera's audio is turned on."
    if error.errno == errno.EIO and source.source.startswith(("https", "rtsps")) and not source.insecure:
        return "If the camera made its own certificate, add --insecure."
    return ""


def _open(file: Any, source: Source, options: dict[str, str], **more: Any) -> InputContainer:
    if source.raw:
        options |= {"sample_rate": str(source.rate), "ch_layout": f"{source.channels or 1}C"}
    # FFmpeg would otherwise hold back the first five seconds to probe them.
    return av.open(
        file,
        "r",
        source.raw,
        container_options=options | {"analyzeduration": "500000"},
        metadata_errors="replace",
        **more,
    )


def _stream(source: Source) -> InputContainer:
    options = {
        "protocol_whitelist": _PROTOCOLS,
        "rtsp_flags": "prefer_tcp",  # over UDP, lost packets would be heard as clicks
        "allowed_media_types": "audio",
        "ignore_length": "1",  # an endless WAV stream has to state some length
        "tls_verify": str(int(not source.insecure)),
    }
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    return _open(source.source, source, options, timeout=source.stall)


class _Pipe:
    """Standard input, unbuffered: a thread that waits in Python's own buffer would keep the program from ending."""

    def __init__(self) -> None:
        self.ahead = b""
        while len(self.ahead) < _HEADER_BYTES and (more := os.read(0, _HEADER_BYTES)):
            self.ahead += more

    def read(self, size: int) -> bytes:
        data, self.ahead = self.ahead[:size], self.ahead[size:]
        return data or os.read(0, size)


def _standard_input(source: Source) -> InputContainer:
    if not (pipe := _Pipe()).ahead:
        raise SourceError("Standard input is empty.")
    unbounded = Header.of(io.BytesIO(pipe.ahead)).unfinished  # or it would end after the 2 GB that arecord states
    return _open(pipe, source, {"protocol_whitelist": "none", "ignore_length": str(int(unbounded))})


def _decoded(container: InputContainer, stall: float | None) -> Iterator[Block]:
    if not container.streams.audio or not (codec := container.streams.audio[0].codec_context):
        raise SourceError("The source has no sound. On a camera, turn its audio on.")
    track, resampler, shape, due, gap = container.streams.audio[0], None, None, None, False
    last_audio = time.monotonic()

    def converted(frame: av.AudioFrame | None) -> Iterator[Block]:
        nonlocal gap
        resampled: list[av.AudioFrame] = resampler.resample(frame) if resampler else []
        for block in resampled:
            pcm = PcmFormat(block.rate, block.layout.nb_channels, block.format.bytes)
            yield Block(pcm, bytes(memoryview(block.planes[0])[: block.samples * pcm.channels * pcm.width]), gap)
            gap = False

    for packet in container.demux():
        if stall and time.monotonic() - last_audio > stall:  # a camera's video may go on without it
            raise SourceError(f"No sound came for {stall:.0f} s.")
        try:
            frames = packet.decode() if packet.stream is track else []
        except av.InvalidDataError:  # one damaged packet
            frames, shape = [], None
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            jumped = frame.time is not None and due is not None and abs(frame.time - due) > _GAP
            if jumped or shape != (frame.rate, frame.layout.name, frame.format.name):
                yield from converted(None)
                shape, gap = (frame.rate, frame.layout.name, frame.format.name), resampler is not None
                fine = frame.format.bytes > 2 and not codec.codec.lossy
                resampler = av.AudioResampler("s32" if fine else "s16", frame_size=round(_BLOCK_SECONDS * frame.rate))
            due = None if frame.time is None else frame.time + frame.samples / frame.rate
            frame.pts = None
            yield from converted(frame)
            last_audio = time.monotonic()
    yield from converted(None)
