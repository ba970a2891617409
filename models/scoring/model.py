"""A model, and its verdict on a clip. The service and `evaluate` both judge with this."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from models.baseline.quality import QualityLimits, SignalQuality
from models.baseline.speeds import SAME_SPEED, log_speed
from models.scoring.artifacts import Artifacts
from models.scoring.channel_score import ChannelScore
from models.scoring.explanation import Explanation
from models.scoring.manifest import ChannelEntry, Manifest, SectionEntry
from models.sound.audio import Audio, decode_channels
from models.sound.features import RATE, Features, fills
from models.types import Status
from models.views.spectral import Spectral

_PIECE = 30  # seconds

_spectral = cache(Spectral)


@dataclass(frozen=True)
class Verdict:
    status: Status
    score: float | None = None
    threshold: float | None = None
    domain: str | None = None
    reason: str | None = None
    explanation: Explanation | None = None
    channel: int | None = None  # that scored highest; None for a mono clip
    pieces: list[float] | None = None  # of a clip of a minute or more: each half minute's score, as a clip of its own

    def plain(self) -> dict[str, Any]:
        """As JSON can hold it."""
        return vars(self) | {"explanation": self.explanation and self.explanation.model_dump()}


class Model:
    def __init__(self, manifest: Manifest, artifacts: Artifacts) -> None:
        self.manifest, self.artifacts = manifest, artifacts
        self.recipe = manifest.stored_recipe()

    def judge(self, section: str, audio: Audio, rpm: float | None = None, file: BinaryIO | None = None) -> Verdict:
        """Score a clip against a section's normal sound, unless there is a reason not to.

        `audio` is its first channel, which tells whether it can be judged. The section's others are read from `file`.
        """
        entry = self.manifest.sections[section]
        if reason := _unlike(entry, audio):
            return Verdict("unusable", reason=reason)
        sound = _spectral(entry.rate).listen(audio)
        quality = SignalQuality.of(sound, _spectral(entry.rate))
        objection = _objection(entry.usual, quality)
        if objection and not entry.usual.overloaded(quality):
            return objection
        verdict = self._score(section, sound, rpm, file)
        if objection:  # the overload may be the machine's doing, so the score is kept
            return replace(verdict, status=objection.status, reason=objection.reason)
        if verdict.status == "anomalous" and (why := entry.usual.faded(quality)):
            return Verdict("off", reason=why)
        return verdict

    def objection(self, section: str, audio: Audio) -> Verdict | None:
        """Why a score would say nothing about the machine."""
        entry = self.manifest.sections[section]
        if reason := _unlike(entry, audio):
            return Verdict("unusable", reason=reason)
        spectral = _spectral(entry.rate)
        return _objection(entry.usual, SignalQuality.of(spectral.listen(audio), spectral))

    def score(self, section: str, audio: Audio, rpm: float | None = None, file: BinaryIO | None = None) -> Verdict:
        """The score of the clip's worst window, in its worst channel. It is finite for any audio."""
        return self._score(section, _spectral(self.manifest.sections[section].rate).listen(audio), rpm, file)

    def _score(self, section: str, sound: Features, rpm: float | None, file: BinaryIO | None) -> Verdict:
        entry, audio = self.manifest.sections[section], sound.audio
        file = file if entry.channels and audio.channels > 1 else None
        channels, rate = 1 + len(entry.channels) * bool(file), entry.false_alarm_rate
        count = round(sound.seconds / _PIECE) if sound.seconds >= 2 * _PIECE - 1 else 0
        remarks = list(_remarks(entry, audio, rpm))

        worst = self._hear(section, entry, sound, rpm, channels)
        pieces = worst.pieces(count) if count else None
        for channel, other in _other_channels(entry, file, remarks) if file else ():
            heard = self._hear(section, channel, other, rpm, channels)
            pieces = None if pieces is None else np.maximum(pieces, heard.pieces(count))
            worst = max(worst, heard, key=lambda hearing: hearing.score - hearing.threshold(rate))
        if worst.narrow:
            high = _spectral(entry.rate).mel.high
            remarks.append(f"Judged below {high:,.0f} Hz only. Record at {entry.rate:,} Hz for the whole band.")
        threshold = worst.threshold(rate)
        return Verdict(
            "anomalous" if worst.score > threshold else "normal",
            worst.score,
            threshold,
            list(entry.domains)[worst.domain],
            " ".join(remarks) or None,
            worst.explanation(threshold),
            worst.audio.channel if audio.channels > 1 else None,
            None if pieces is None else pieces.tolist(),
        )

    def _hear(
        self, section: str, channel: ChannelEntry, sound: Features, rpm: float | None, channels: int
    ) -> ChannelScore:
        """At the longest length that the clip fills."""
        entry = self.manifest.sections[section]
        spectral = _spectral(entry.rate)
        extractor = self.artifacts.extractor(self.manifest.extractor) if self.manifest.extractor else None
        views = self.recipe.views(spectral, extractor, section)
        lengths = [length for length in channel.fits if fills(sound.seconds, length)]
        longest, *shorter = sorted(lengths or [min(channel.fits)], reverse=True)
        fit = self.artifacts.fit(channel.fits[longest])
        heard = ChannelScore(spectral, views, fit, longest, sound, log_speed(rpm), channels)
        # The suspects may be rare but healthy sounds, and nearly every long clip then holds one for a moment.
        if (
            channel.unscreened
            and longest == max(channel.fits)
            and heard.is_brief(heard.threshold(entry.false_alarm_rate))
        ):
            fit = self.artifacts.fit(channel.unscreened)
            heard = ChannelScore(spectral, views, fit, longest, sound, log_speed(rpm), channels)
        # A domain whose normal clips are all short is known only to the shorter fits.
        unknown = ~fit.domains.known
        for length in shorter if unknown.any() and heard.score > heard.threshold(entry.false_alarm_rate) else ():
            fit = self.artifacts.fit(channel.fits[length])
            if (new := unknown & fit.domains.known).any():
                again = ChannelScore(spectral, views, fit, length, sound, log_speed(rpm), channels)
                if again.sounds_like(new):
                    return again
                unknown &= ~new
        return heard


def _unlike(entry: SectionEntry, audio: Audio) -> str | None:
    """What sets a file apart from the section's normal ones before anything is heard."""
    if audio.defect:
        return audio.defect
    if audio.rate < min(entry.rate, RATE):
        reason = f"The sample rate is {audio.rate:,} Hz, which loses bandwidth that this section's normal clips have."
        return f"{reason} Record at {entry.rate:,} Hz."
    if audio.channels == 1 and (entry.channel or 1) > 1 and 0 not in entry.usual.channels:
        return f"The clip is mono, and the section listens to channel {entry.channel}. Check the recorder."
    return None


def _objection(usual: QualityLimits, quality: SignalQuality) -> Verdict | None:
    if fault := usual.recorder_fault(quality):
        return Verdict("unusable", reason=fault)
    if why := usual.stopped(quality):
        return Verdict("off", reason=why)
    return None


def _other_channels(entry: SectionEntry, file: BinaryIO, remarks: list[str]) -> Iterator[tuple[ChannelEntry, Features]]:
    """Those that can be judged. One dead microphone must not deafen the rest, so it only gets a remark."""
    spectral = _spectral(entry.rate)
    for channel, audio in zip(entry.channels.values(), decode_channels(file, list(entry.channels)), strict=True):
        sound = spectral.listen(audio)
        quality = SignalQuality.of(sound, spectral)
        if _objection(channel.usual, quality) and not channel.usual.overloaded(quality):
            remarks.append(f"Channel {audio.channel} is silent or badly recorded, and was not judged. Check it.")
        else:
            yield channel, sound


def _remarks(entry: SectionEntry, audio: Audio, rpm: float | None) -> Iterator[str]:
    if rpm and entry.speeds:
        low, high = entry.speeds
        if not log_speed(low) - SAME_SPEED <= log_speed(rpm) <= log_speed(high) + SAME_SPEED:
            learned = f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"
            yield (
                f"The speed of {rpm:,.0f} rpm is outside those learned ({learned} rpm), so the score is less sure. "
                "Add normal clips at this speed."
            )
    if entry.channels and audio.channels == 1:
        yield "The clip is mono, so it was judged as the first of the section's channels."
