"""A model, and its verdict on a clip. The service and `evaluate` both judge with this."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from models.baseline.quality import SignalQuality
from models.baseline.speeds import SAME_SPEED, log_speed
from models.scoring.artifacts import Artifacts
from models.scoring.channel_score import ChannelScore
from models.scoring.manifest import ChannelEntry, Manifest, SectionEntry
from models.scoring.sound_field import STANDS_OUT
from models.scoring.verdict import Verdict, combined
from models.sound.audio import Audio
from models.sound.features import Features, fills
from models.sound.signal import Signal
from models.sound.spatial.beam import Beam

_PIECE = 30  # seconds


class Model:
    def __init__(self, manifest: Manifest, artifacts: Artifacts) -> None:
        self.manifest, self.artifacts = manifest, artifacts
        self.recipe = manifest.stored_recipe()

    def read(self, section: str, file: BinaryIO) -> Signal:
        """Through the sensor that the section was fitted with."""
        return self.manifest.sections[section].sensor.read(file)

    def judge(self, section: str, signal: Signal, rpm: float | None = None, turning: bool = False) -> Verdict:
        """Score each of a clip's channels against its normal sound, unless there is a reason not to.

        `turning` if the shaft was measured to turn, so that it is never off. A section's usual `rpm` does not say so.
        """
        entry = self.manifest.sections[section]
        if reason := _mismatch(entry, signal):
            return Verdict("unusable", reason=reason)
        verdict = self._judge_channels(section, signal, rpm, turning)
        if entry.sound_field and (beam := signal.beam):

            def judge_at(azimuth: float) -> tuple[Verdict, Beam | None]:
                aimed = entry.sensor.aimed(azimuth).listen(beam.recording)
                return self._judge_channels(section, aimed, rpm, turning), aimed.beam

            return entry.sound_field.checked(verdict, beam, judge_at)
        return verdict

    def _judge_channels(self, section: str, signal: Signal, rpm: float | None, turning: bool) -> Verdict:
        entry = self.manifest.sections[section]
        judged = [self._judge(section, *pair, signal, rpm, turning) for pair in _channels(entry, signal)]
        # In a loud hall a stop takes little from a far microphone, so one that has only lost sound contradicts no stop.
        stopped = any(verdict.status == "off" for verdict, _ in judged)
        verdict = combined([verdict for verdict, only_lost in judged if not (stopped and only_lost)])
        return verdict if verdict.score is None else verdict.remarked(*_remarks(entry, signal, rpm))

    def score(self, section: str, signal: Signal, rpm: float | None = None) -> Verdict:
        """The score of the clip's worst window, in its worst channel. It is finite for any audio."""
        entry = self.manifest.sections[section]
        features = ((channel, entry.spectral.features(audio)) for channel, audio in _channels(entry, signal))
        return combined([self._score(section, *pair, signal, rpm) for pair in features])

    def _judge(
        self, section: str, channel: ChannelEntry, audio: Audio, signal: Signal, rpm: float | None, turning: bool
    ) -> tuple[Verdict, bool]:
        """Also whether it was flagged though it has only lost sound."""
        spectral, limits = self.manifest.sections[section].spectral, channel.limits
        unscored = Verdict("unusable", reason=audio.defect, channel=_number(audio, signal))
        if not audio.defect:
            quality = SignalQuality.of(features := spectral.features(audio), spectral)
            fault = limits.recorder_fault(quality, turning)
            contrast = signal.beam.contrast if signal.beam else 0.0
            stop = None if fault or turning else limits.stopped(quality, contrast > STANDS_OUT)
            if not (fault or stop) or limits.overloaded(quality):  # an overload may be the machine's doing
                verdict = self._score(section, channel, features, signal, rpm)
                if fault:
                    return replace(verdict, status="unusable", reason=fault), False
                runs = turning or verdict.status == "normal" or contrast > STANDS_OUT / 2
                if runs or not (stop := limits.faded(quality)):
                    return verdict, verdict.status == "anomalous" and limits.only_lost(quality) > 0
            fault = fault or limits.drowned(quality)
            unscored = replace(unscored, status="unusable" if fault else "off", reason=fault or stop)
        if not signal.channel and signal.is_dead(audio.channel) and not signal.is_dead(signal.live[0]):
            reason = f"Channel {audio.channel} is dead or has moved. Check its sensor and cable."
            return replace(unscored, status="unusable", reason=reason), False
        return unscored, False

    def _score(
        self, section: str, channel: ChannelEntry, features: Features, signal: Signal, rpm: float | None
    ) -> Verdict:
        entry = self.manifest.sections[section]
        extractor = self.artifacts.extractor(self.manifest.extractor) if self.manifest.extractor else None
        views = self.recipe.views(entry.spectral, extractor, section)
        length = max((n for n in channel.fits if fills(features.seconds, n)), default=min(channel.fits))
        fit, channels = self.artifacts.fit(channel.fits[length]), min(len(entry.channels), signal.channels)
        scored = ChannelScore(entry.spectral, views, fit, length, features, log_speed(rpm), channels)
        threshold = scored.threshold(entry.false_alarm_rate)
        narrow = f"Judged below {entry.spectral.mel.high:,.0f} Hz only. Record at {entry.rate:,} Hz for the whole band."
        return Verdict(
            "anomalous" if scored.score > threshold else "normal",
            scored.score,
            threshold,
            channel.domains[scored.domain],
            narrow if scored.narrow else None,
            scored.explanation(threshold),
            _number(features.audio, signal),
            scored.pieces(round(features.seconds / _PIECE)).tolist() if features.seconds >= 2 * _PIECE - 1 else None,
        )


def _channels(entry: SectionEntry, signal: Signal) -> Iterator[tuple[ChannelEntry, Audio]]:
    channels = entry.channels[: 1 if signal.channels == 1 else None]
    return zip(channels, signal.each([channel.number or signal.live[0] for channel in channels]), strict=True)


def _number(audio: Audio, signal: Signal) -> int | None:
    return audio.channel if signal.channels > 1 else None


def _mismatch(entry: SectionEntry, signal: Signal) -> str | None:
    """What sets a file apart from the section's normal ones before anything is heard."""
    if signal.rate < entry.spectral.min_rate:
        reason = f"The sample rate is {signal.rate:,} Hz, which loses bandwidth that this section's normal clips have."
        return f"{reason} Record at {entry.rate:,} Hz."
    if signal.is_vibration and not fills(signal.stream.seconds, shortest := min(entry.channels[0].fits)):
        return (
            f"The record is too short ({signal.stream.seconds:.2f} s) for this baseline. Record {shortest:g} s or more."
        )
    if signal.channels == 1 and (signal.channel or 1) > 1 and entry.channels[0].number:
        return f"The clip is mono, and the section listens to channel {signal.channel}. Check the recorder."
    return None


def _remarks(entry: SectionEntry, signal: Signal, rpm: float | None) -> Iterator[str]:
    if rpm and entry.speeds:
        low, high = entry.speeds
        if not log_speed(low) - SAME_SPEED <= log_speed(rpm) <= log_speed(high) + SAME_SPEED:
            learned = f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"
            yield (
                f"The speed of {rpm:,.0f} rpm is outside those learned ({learned} rpm), so the score is less sure. "
                "Add normal clips at this speed."
            )
    if len(entry.channels) > signal.channels == 1:
        yield f"The clip is mono, so it was judged as channel {entry.channels[0].number}."
