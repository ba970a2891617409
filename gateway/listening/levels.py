"""`listen --check`: which sound cards there are, and whether a source is loud enough and not too loud."""

import math
from contextlib import closing

from gateway.listening import cards, sources
from gateway.listening.pcm import Block, SourceError
from gateway.listening.plan import Section, Source
from gateway.terminal import complain, say

_SECONDS = 3.0
_WARM_UP = 0.25  # seconds at the start that are not measured
_LOW = -60.0  # dBFS: below it, the quiet bands of 16-bit sound are below its quantisation noise
_FULL_SCALE = 0.98  # where a camera's µ-law ends
_CLIPPED = 3  # samples at full scale


def check(planned: dict[Source, list[Section]] | None) -> bool:
    """Whether every section's level is good. With none, the default card is measured, if there is one."""
    try:
        inputs = cards.inputs()
    except SourceError as error:
        complain(str(error))
        inputs = []
    say("Sound cards:" if inputs else "No free sound card was found.")
    for card in inputs:
        say(
            f"{card['index']:4}  {card['name']} ({card['max_input_channels']} in, {card['default_samplerate']:,.0f} Hz)"
        )
    if planned is None:
        planned = {Source(cards.DEFAULT): [Section()]} if inputs else {}
    verdicts = [_checked(source, sections) for source, sections in planned.items()]
    return all(verdicts)


def _checked(source: Source, sections: list[Section]) -> bool:
    names = [
        str(s) if s.machine else "The default card" if source.source == cards.DEFAULT else "The source"
        for s in sections
    ]
    try:
        sound, verdicts = _sampled(source, sections), []
        for name, section in zip(names, sections, strict=True):
            say(f"{name}, at {sound.pcm.rate:,} Hz:")
            channels = [section.channel] if section.channel else range(1, sound.pcm.channels + 1)
            judged = [_judged(sound, channel) for channel in channels]
            for channel, (_, text) in zip(channels, judged, strict=True):
                say(f"  channel {channel}: {text}")
            found = {verdict for verdict, _ in judged}
            verdicts.append("good" in found and "clips" not in found)  # the server skips a dead channel
    except SourceError as error:
        complain(f"{', '.join(names)}: {error}")
        return False
    return all(verdicts)


def _sampled(source: Source, sections: list[Section]) -> Block:
    received: list[Block] = []
    with closing(sources.blocks(source, sections)) as blocks:
        for block in blocks:
            if not isinstance(block, Block):
                raise SourceError("This is a vibration record, which only the server reads.")
            received = [*received, block] if received and received[0].pcm == block.pcm else [block]
            if sum(block.frames for block in received) >= _SECONDS * block.pcm.rate:
                break
    if received:
        whole = Block(received[0].pcm, b"".join(block.data for block in received))
        if data := whole.part(round(_WARM_UP * whole.pcm.rate), whole.frames):
            return Block(whole.pcm, data)
    raise SourceError("There is too little sound to measure.")


def _judged(sound: Block, channel: int) -> tuple[str, str]:
    samples, full = sound.samples(channel), sound.pcm.full_scale
    low, high, mean = min(samples), max(samples), sum(samples) / len(samples)
    if low == high:
        return "low", "silent. Check the microphone and its cable, and that the input is not muted."
    level = 10 * math.log10(sum((sample - mean) ** 2 for sample in samples) / len(samples) / full**2)
    text = f"level {level:.0f} dBFS, peak {20 * math.log10(max(high, -low) / full):.0f} dBFS."
    if max(high, -low) <= full and sum(abs(sample) >= _FULL_SCALE * full for sample in samples) >= _CLIPPED:
        return "clips", f"{text} It clips. Lower the gain, or move the microphone away."
    if level < _LOW:
        return "low", f"{text} Too low. Raise the gain, or move the microphone closer."
    return "good", f"{text} Good."
