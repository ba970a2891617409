from typing import Annotated

from fastapi import Query, Response
from pydantic import AfterValidator, Field
from sqlalchemy import select

from app.api import uploads
from app.api.access import ADMIN, OPERATE, READ, Caller, Reader, Stethos
from app.api.fields import Id, In, Out, Page, Paging, Text
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.monitoring import Alarm
from app.db.tables.work import Note
from app.errors import NotFound
from app.monitoring import notes
from app.service import Service

router = new_router("Alarms")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Write something")
    return text


class NoteIn(In):
    text: Annotated[Text, AfterValidator(_not_blank)]


class Caption(In):
    text: Text | None = None


class NoteOut(Out):
    by: str | None
    text: str
    has_photo: bool = Field(description="It is at `/alarms/{id}/notes/{note}/photo`")


def _add(service: Service, id: int, who: str, text: str | None, photo: bytes | None = None) -> NoteOut:
    with service.db.write() as db:
        return NoteOut.model_validate(notes.add(db, lookup.by_id(db, Alarm, id), who, text, photo))


@router.get("/alarms/{id}/notes", dependencies=READ)
def list_notes(db: Reader, id: Id, paging: Annotated[Paging, Query()]) -> Page[NoteOut]:
    """Oldest first."""
    return paging.page(db, select(Note).filter_by(alarm_id=lookup.by_id(db, Alarm, id).id), NoteOut.model_validate)


@router.post("/alarms/{id}/notes", status_code=201, dependencies=OPERATE)
def add_note(service: Stethos, caller: Caller, id: Id, body: NoteIn) -> NoteOut:
    return _add(service, id, caller.name, body.text)


@router.post("/alarms/{id}/photos", status_code=201, dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED)
def add_photo(
    service: Stethos, caller: Caller, id: Id, caption: Annotated[Caption, Query()], upload: uploads.OneUpload
) -> NoteOut:
    """Adds a note with a JPEG, PNG or WebP photo. A copy of at most 1,600 pixels a side is kept."""
    return _add(service, id, caller.name, caption.text, notes.small_jpeg(upload.file))


@router.get("/alarms/{id}/notes/{note}/photo", dependencies=READ, response_class=Response)
def get_photo(db: Reader, id: Id, note: Id) -> Response:
    if photo := notes.find(db, id, note).photo:
        return Response(photo, media_type="image/jpeg")
    raise NotFound(f"Note {note} has no photo. Look for one with `has_photo`.")


@router.delete("/alarms/{id}/notes/{note}", status_code=204, dependencies=ADMIN)
def delete_note(service: Stethos, id: Id, note: Id) -> None:
    with service.db.write() as db:
        notes.remove(db, id, note)
