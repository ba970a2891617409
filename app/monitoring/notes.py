"""An alarm's thread of notes. `Alarm.note` repeats the latest, for lists and for later alarms like it."""

from io import BytesIO
from typing import BinaryIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.tables.monitoring import Alarm
from app.db.tables.work import Note
from app.errors import NotFound
from models.errors import Refusal

_LONGEST_SIDE = 1_600  # pixels
_MOST_PIXELS = 50_000_000  # as decoded; a JPEG is decoded at a fraction of its size


def add(db: Session, alarm: Alarm, who: str, text: str | None, photo: bytes | None = None) -> Note | None:
    if not (text or photo):
        return None
    db.add(note := Note(alarm_id=alarm.id, by=who, text=text or "", photo=photo))
    _repeat_latest(db, alarm)
    db.refresh(note, ["has_photo"])
    return note


def find(db: Session, alarm_id: int, note_id: int) -> Note:
    if note := db.scalar(select(Note).filter_by(id=note_id, alarm_id=alarm_id)):
        return note
    raise NotFound(f"Alarm {alarm_id} has no note {note_id}. List its notes to find the right id.")


def remove(db: Session, alarm_id: int, note_id: int) -> None:
    db.delete(find(db, alarm_id, note_id))
    _repeat_latest(db, lookup.by_id(db, Alarm, alarm_id))


def _repeat_latest(db: Session, alarm: Alarm) -> None:
    texts = db.scalars(select(Note.text).filter_by(alarm_id=alarm.id).order_by(Note.id.desc())).all()
    alarm.note = next(filter(None, texts), "A photo" if texts else None)


def small_jpeg(file: BinaryIO) -> bytes:
    """Upright, and without the place and the other facts that a phone writes into a photo."""
    from PIL import Image, ImageOps

    file.seek(0)
    try:
        image = Image.open(file, formats=["JPEG", "PNG", "WEBP"])
        image.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
        if image.width * image.height > _MOST_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(image).convert("RGB")
    except Image.DecompressionBombError:
        raise Refusal(f"The photo has over {_MOST_PIXELS // 10**6} megapixels. Make it smaller.") from None
    except (OSError, ValueError, SyntaxError):
        raise Refusal("The file is not a whole photo. Send a JPEG, PNG or WebP file.") from None
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    upright.info.clear()
    upright.save(jpeg := BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()
