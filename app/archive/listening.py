"""Audio on its way to a person. Microphones hear people, so only an admin gets speech, and listening is logged."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePosixPath
from typing import BinaryIO

from sqlalchemy import select

from app.access import audit
from app.access.keys import Identity
from app.access.messages import AuditEvent, clip_title
from app.archive import clips, speech
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip
from app.errors import NotFound
from app.service import Service
from models.errors import NotAudio
from models.sound import display
from models.sound.audio import encode
from models.sound.records import formats
from models.sound.sensor import Sensor


@dataclass(frozen=True)
class Listening:
    file: BinaryIO
    name: str
    silenced: float = 0.0  # seconds


def play(
    service: Service, caller: Identity, clip: Clip, beside: Clip | None, channel: int | None, azimuth: float | None
) -> Listening:
    sensor, channel = _sensor(clip, channel, azimuth), channel or _scored_channel(service, clip)
    usual, other = (_loudness(service, one, channel, azimuth) for one in (_first_normal(service, clip), beside))
    with clips.heard(service, clip, channel, sensor) as audio:
        gain = display.common_gain(usual, [display.Loudness.of(audio), *([other] if other else [])])
        spans = [] if _hears_speech(service, caller) else speech.find(audio)
        listening = _as_wav(clip, display.playable(speech.silenced(audio, spans), gain), spans)
    _log(service, caller, "get_playable", "Listened to", clip, listening)
    return listening


def download(service: Service, caller: Identity, clip: Clip) -> Listening:
    listening = None if _hears_speech(service, caller) else _without_speech(service, clip)
    listening = listening or Listening(
        clips.open_audio(service, clip.id, clip.audio), clip.name or f"clip-{clip.id}.wav"
    )
    _log(service, caller, "get_clip_audio", "Downloaded", clip, listening)
    return listening


def spectrogram(service: Service, caller: Identity, clip: Clip, channel: int | None) -> display.Spectrogram:
    """It is fine enough to be turned back into sound."""
    sensor, channel = _sensor(clip, channel, None), channel or _scored_channel(service, clip)
    with clips.heard(service, clip, channel, sensor) as audio:
        spans = [] if _hears_speech(service, caller) else speech.find(audio)
        return display.spectrogram(speech.silenced(audio, spans) if spans else audio)


def _sensor(clip: Clip, channel: int | None, azimuth: float | None) -> Sensor:
    """An array is heard through its beam, unless one of its microphones or another aim is asked for."""
    sensor = clip.sensor
    if sensor.array and channel:
        return sensor.model_copy(update={"array": None})
    return sensor if azimuth is None else sensor.aimed(azimuth)


def _scored_channel(service: Service, clip: Clip) -> int | None:
    """The one that gave its latest score."""
    if clip.section.array:
        return None
    row = service.db.row(select(Score.channel).filter_by(clip_id=clip.id).order_by(Score.id.desc()).limit(1))
    return row and row.channel


def _hears_speech(service: Service, caller: Identity) -> bool:
    return caller.role == "admin" or not service.settings.silence_speech


def _without_speech(service: Service, clip: Clip) -> Listening | None:
    """None if the original holds none. A damaged file or a phone's may hold more than is decoded, such as a video.

    An array's original is never safe, since another beam may make a talker clear.
    """
    channel = _scored_channel(service, clip)
    with clips.decodable(service, clip) as file:
        if formats.is_record(file) and clip.sensor.is_vibration:
            return None
        audio = clip.sensor.audio(file, channel)
        spans = speech.find(audio)
        file.seek(0)
        if not (spans or audio.defect or clip.section.array) and file.read(4) in (b"RIFF", b"RF64", b"fLaC", b"FORM"):
            original = Sensor().read(file)
            if original.channels == 1 or not any(map(speech.find, original.each(range(1, original.channels + 1)))):
                return None
        return _as_wav(clip, encode(speech.silenced(audio, spans).samples, audio.rate), spans)


def _as_wav(clip: Clip, wav: bytes, spans: list[speech.Span]) -> Listening:
    return Listening(BytesIO(wav), f"{PurePosixPath(clip.name or f'clip-{clip.id}').stem}.wav", speech.seconds(spans))


def _first_normal(service: Service, clip: Clip) -> Clip | None:
    """It sets the level of all the section's clips."""
    normals = select(Clip).join(Clip.section).where(Clip.section_id == clip.section_id, Clip.label == "normal")
    with service.db.read() as db:
        return db.scalar(normals.where(clips.for_learning()).order_by(Clip.id).limit(1))


def _loudness(
    service: Service, clip: Clip | None, channel: int | None, azimuth: float | None
) -> display.Loudness | None:
    if clip:  # whose loss must not deny another
        with (
            suppress(NotFound, NotAudio),
            clips.heard(service, clip, channel, _sensor(clip, channel, azimuth)) as audio,
        ):
            return display.Loudness.of(audio)
    return None


def _log(service: Service, caller: Identity, action: str, verb: str, clip: Clip, listening: Listening) -> None:
    silenced = f", with {listening.silenced:.1f} s of speech silenced" * bool(listening.silenced)
    text = f"{verb} {clip_title(clip)} of {clip.section.title}{silenced}."
    with service.db.write() as db:
        audit.note(db, caller, action, AuditEvent(text, section=clip.section, clip_id=clip.id, routine=True))
