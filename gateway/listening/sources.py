"""Sound cards, streams and standard input, as blocks of PCM audio."""

import errno
import ssl
import time
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from gateway.listening import cards, challenge, losses
from gateway.listening.pcm import Block, PcmFormat, Record, SourceError
from gateway.listening.pipe import Pipe
from gateway.listening.plan import OWN_RATE, PADDED, Section, Source

_PROTOCOLS = "crypto,http,httpproxy,https,rtp,rtsp,rtsps,tcp,tls,udp"  # a playlist gets no file of this computer
_BLOCK_SECONDS = 0.1
_UNBOUNDED = 2_000_000_000  # bytes; a live stream that has to state a length states more
_RECORD_MB = 100
_MISREAD = "pcm_f24le"  # the codec that FFmpeg takes a WAV file's 24 bits in 32 for


def blocks(source: Source, sections: list[Section]) -> Generator[Block | Record, None, None]:
    """Raises SourceError when a card or a stream fails, stalls or ends. Only standard input and files end properly."""
    if source.is_card:
        needed = max(section.channel or 1 for section in sections)
        yield from cards.blocks(source.source, source.rate, source.channels, needed, source.stall)
        return
    try:
        yield from _stream(source) if source.is_stream else _standard_input(source)
    except av.ExitError:
        raise SourceError(f"No sound came for {source.stall:.0f} s.") from None
    except av.FFmpegError as error:  # its full text holds the address
        raise SourceError(f"The source cannot be read ({error.strerror}). {_remedy(source, error)}".strip()) from None


def _remedy(source: Source, error: av.FFmpegError) -> str:
    if not source.is_stream:
        return "" if source.raw else "For samples without a header, give --raw and --rate."
    if isinstance(error, av.HTTPUnauthorizedError) and (digest := challenge.unknown_digest(source)):
        return f"The camera asks for a {digest} digest, which FFmpeg lacks. Set its digest algorithm to MD5 alone."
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
        source.demuxer,
        container_options=options | {"analyzeduration": "500000"},
        metadata_errors="replace",
        **more,
    )


def _stream(source: Source) -> Iterator[Block]:
    options = {
        "protocol_whitelist": _PROTOCOLS,
        "rtsp_flags": "prefer_tcp",  # over UDP, lost packets would be heard as clicks
        "allowed_media_types": "audio",
        "ignore_length": "1",  # an endless WAV stream has to state some length
        "tls_verify": str(int(not source.insecure)),
    }
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    with _open(source.source, source, options, timeout=source.stall) as container:
        is_file = container.duration and 0 < (container.size or 0) < _UNBOUNDED
        yield from _decoded(container, source.raw == PADDED, source.stall)
    if not is_file:
        raise SourceError("The stream ended.")


def _standard_input(source: Source) -> Iterator[Block | Record]:
    pipe = Pipe()
    if pipe.is_record and not source.raw:
        yield _record(pipe)
        return
    if source.rate and not source.raw:
        raise SourceError(OWN_RATE)
    if source.demuxer == "s24le" and pipe.is_padded:
        raise SourceError(f"These samples have four bytes each, and {source.raw} has three. Give --raw {PADDED}.")
    options = {"protocol_whitelist": "none", "ignore_length": str(int(pipe.header.unfinished))}
    with _open(pipe, source, options) as container:
        for block in _decoded(container, pipe.header.padded or source.raw == PADDED, None):
            yield block._replace(pcm=block.pcm._replace(calibration=pipe.calibration))
    if pipe.is_at_its_limit:
        raise SourceError(
            "The input ended at the size limit of a WAV file, as arecord's does after 2 GB. "
            "Give arecord `-t raw`, and this command --raw and --rate."
        )


def _record(pipe: Pipe) -> Record:
    data = bytearray()
    for more in iter(partial(pipe.read, 1 << 16), b""):
        data += more
        if len(data) > _RECORD_MB * 1e6:
            raise SourceError(f"A record is sent whole, and this one has over {_RECORD_MB} MB. Pipe one at a time.")
    return Record(bytes(data))


def _decoded(container: InputContainer, padded: bool, stall: float | None) -> Iterator[Block]:
    """Samples keep their bits and their scale. `padded` ones have 24 bits in 32."""
    if not container.streams.audio or not (codec := container.streams.audio[0].codec_context):
        raise SourceError("The source has no sound. On a camera, turn its audio on.")
    if codec.name == _MISREAD:
        padded, stated, codec = True, codec, av.AudioCodecContext.create("pcm_s32le", "r")
        codec.sample_rate, codec.layout = stated.sample_rate, stated.layout
    converted = _converted(losses.marked(_frames(container, codec, stall)), codec.codec.lossy)
    return _high_aligned(converted) if padded else converted


def _frames(
    container: InputContainer, codec: av.AudioCodecContext, stall: float | None
) -> Iterator[losses.Timed[av.AudioFrame | None]]:
    """None stands for a damaged packet."""
    track, last_audio = container.streams.audio[0], time.monotonic()
    for packet in container.demux():
        if stall and time.monotonic() - last_audio > stall:  # a camera's video may go on without it
            raise SourceError(f"No sound came for {stall:.0f} s.")
        try:
            frames = codec.decode(packet) if packet.stream is track else []
        except av.InvalidDataError:
            frames = []
            yield losses.Timed(None, None, 0.0)
        for frame in frames:
            yield losses.Timed(frame, frame.time, frame.samples / frame.rate)
            last_audio = time.monotonic()


def _converted(frames: Iterator[tuple[av.AudioFrame | None, bool]], lossy: bool) -> Iterator[Block]:
    resampler, shape, gap = None, None, False

    def resampled(frame: av.AudioFrame | None) -> Iterator[Block]:
        nonlocal gap
        done: list[av.AudioFrame] = resampler.resample(frame) if resampler else []
        for block in done:
            pcm = PcmFormat(block.rate, block.layout.nb_channels, block.format.bytes, block.format.name == "flt")
            yield Block(pcm, bytes(memoryview(block.planes[0])[: block.samples * pcm.channels * pcm.width]), gap)
            gap = False

    for frame, after_loss in frames:
        if frame is None:
            shape = None
            continue
        if after_loss or shape != (frame.rate, frame.layout.name, frame.format.name):
            yield from resampled(None)
            shape, gap = (frame.rate, frame.layout.name, frame.format.name), resampler is not None
            fine = "flt" if frame.format.name.startswith(("flt", "dbl")) else "s32"
            kind = "s16" if lossy or frame.format.bytes <= 2 else fine
            resampler = av.AudioResampler(kind, frame_size=round(_BLOCK_SECONDS * frame.rate))
        frame.pts = None
        yield from resampled(frame)
    yield from resampled(None)


def _high_aligned(padded: Iterator[Block]) -> Iterator[Block]:
    """WAV pads 24 bits at the low end, and arecord at the high one."""
    is_low = False
    for block in padded:
        if is_low := is_low or block.bits == 32:
            samples = bytearray(b"\0" + block.data[:-1])
            samples[::4] = bytes(len(samples) // 4)
            yield block._replace(data=bytes(samples))
        else:
            yield block
