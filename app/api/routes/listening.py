from typing import Annotated

from fastapi import Query
from fastapi.responses import Response, StreamingResponse

from app.api.access import READ, Caller, Reader, Stethos
from app.api.downloads import download
from app.api.fields import LARGEST_ID, Id
from app.api.routing import new_router
from app.archive import listening
from app.db import lookup
from app.db.tables.plant import Clip
from models.sound import display
from models.sound.streams import MAX_CHANNELS

router = new_router("Clips")

Beside = Annotated[int | None, Query(ge=0, le=LARGEST_ID, description="A clip that it is compared with by ear")]
Channel = Annotated[
    int | None,
    Query(ge=1, le=MAX_CHANNELS, description="By default the one that gave its latest score, or an array's beam"),
]
Azimuth = Annotated[float | None, Query(ge=-360, le=360, description="Aims an array's beam here, for this once")]


def _headers(heard: listening.Listening) -> dict[str, str]:
    return {"X-Speech-Silenced": f"{round(heard.silenced, 2):g}", "Cache-Control": "no-store"}


@router.get("/clips/{id}/audio", dependencies=READ, response_class=StreamingResponse)
def get_clip_audio(service: Stethos, db: Reader, caller: Caller, id: Id) -> StreamingResponse:
    """The file as it was uploaded. If that may hold speech, all but an admin get the judged channel without it."""
    heard = listening.download(service, caller, lookup.by_id(db, Clip, id))
    return download(heard.file, heard.name, _headers(heard))


@router.get("/clips/{id}/playable", dependencies=READ, response_class=Response)
def get_playable(
    service: Stethos,
    db: Reader,
    caller: Caller,
    id: Id,
    beside: Beside = None,
    channel: Channel = None,
    azimuth: Azimuth = None,
) -> Response:
    """The judged channel as a WAV file, at one gain for all the section's clips. Only an admin hears speech."""
    other = None if beside is None else lookup.by_id(db, Clip, beside)
    heard = listening.play(service, caller, lookup.by_id(db, Clip, id), other, channel, azimuth)
    return Response(heard.file.read(), headers=_headers(heard), media_type="audio/wav")


@router.get("/clips/{id}/spectrogram", dependencies=READ)
def get_spectrogram(
    service: Stethos, db: Reader, caller: Caller, id: Id, channel: Channel = None
) -> display.Spectrogram:
    """Only an admin sees speech."""
    return listening.spectrogram(service, caller, lookup.by_id(db, Clip, id), channel)
