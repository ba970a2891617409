"""Speeds that come by MQTT, at `<prefix>/<machine>/speed`: the body that the HTTP route takes, or a bare number."""

import logging
from collections import deque
from datetime import datetime
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError

from app.api.fields import Name
from app.api.routes.speeds import SpeedIn
from app.db.base import now
from app.service import Service
from models import validation
from models.errors import Refusal

TOPICS = "+/speed"
INTERVAL = 0.5  # seconds between writes

_WAITING = 20_000  # messages that outlast an outage of the database; the oldest go first
_AT_ONCE = 500  # so that uploads get their turns to write
_NAME = TypeAdapter[str](Name)

log = logging.getLogger(__name__)


class SpeedFeed:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting = deque[tuple[str, bytes, bool, datetime]](maxlen=_WAITING)
        self._refused: set[str] = set()  # topics, so that each fault is logged once

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        """On the connection's thread, which must not wait for the database."""
        if payload:
            self._waiting.append((topic, payload, retained, now()))

    def store_speeds(self) -> None:
        while self._waiting:
            with self._service.db.write() as db:
                for _ in range(min(len(self._waiting), _AT_ONCE)):
                    topic, payload, retained, arrived = self._waiting.popleft()
                    try:
                        machine = _NAME.validate_python(unquote(topic.partition("/")[0]))
                        speed = SpeedIn.model_validate_json(_as_object(payload))
                        if speed.time or not retained:  # a retained one without a time may be of any age
                            speed.record(db, machine, arrived)
                        self._refused.discard(topic)
                    except (Refusal, ValidationError) as error:
                        self._complain(topic, error)

    def _complain(self, topic: str, error: Refusal | ValidationError) -> None:
        if topic not in self._refused:
            self._refused.add(topic)
            why = validation.InvalidValues("", error.errors()) if isinstance(error, ValidationError) else error
            log.warning('MQTT: the message at %r is not used. %s A good one is {"rpm": 1480}.', topic, why)


def _as_object(payload: bytes) -> bytes:
    return payload if payload.lstrip().startswith(b"{") else b'{"rpm": %b}' % payload
