"""Events, queued in the transaction that causes them, so that none is lost and none is sent twice."""

import base64
import secrets
import uuid
from typing import Any, Literal

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.db.tables.plant import Section
from app.service import Service
from models.errors import Refusal

_WORDS = {
    "alarm.started": "sounds wrong",
    "alarm.ended": "is no longer in alarm",
    "sensor_fault.started": "has a microphone or recorder fault",
    "sensor_fault.ended": "is recorded well again",
    "silent.started": "has stopped sending clips",
    "silent.ended": "is sending clips again",
    "unexpected_stop.started": "has stopped unexpectedly",
    "unexpected_stop.ended": "is no longer stopped unexpectedly",
}


def about_section(db: Session, section: Section, trouble: str, change: Literal["started", "ended"]) -> None:
    topic, _, alarm_id = trouble.partition(":")
    kind = f"{topic}.{change}"
    text = f"{section.machine.name} / {section.name} {_WORDS[kind]}."
    emit(
        db, kind, text, machine=section.machine.name, section=section.name, alarm_id=int(alarm_id) if alarm_id else None
    )


def emit(db: Session, kind: str, text: str, hooks: list[Hook] | None = None, **facts: Any) -> list[Delivery]:
    event = {"id": str(uuid.uuid4()), "type": kind, "time": now().isoformat(), "text": text, **facts}
    deliveries = [Delivery(hook=hook, event=event, due_at=now()) for hook in hooks or db.scalars(select(Hook))]
    db.add_all(deliveries)
    return deliveries


def add_hook(service: Service, name: str, url: str) -> Hook:
    kind = "webhook" if url.lower().startswith(("http://", "https://")) else "apprise"
    if not (_is_web_address(url) if kind == "webhook" else _is_apprise_address(url)):
        raise Refusal("The address cannot be used. Write https://HOST/PATH, or an Apprise URL such as mailtos://...")
    with service.db.write() as db:
        db.add(
            hook := Hook(
                name=name, kind=kind, url=url, secret=f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
            )
        )
    return hook


def _is_web_address(url: str) -> bool:
    try:
        return bool(httpx.URL(url).host)
    except (httpx.InvalidURL, ValueError):
        return False


def _is_apprise_address(url: str) -> bool:
    from apprise import Apprise  # slow to load, and most plants never use it

    return bool(Apprise().add([url]))


def test_hook(service: Service, hook_id: int) -> Delivery:
    with service.db.write() as db:
        return emit(db, "test", "A test from Stethos.", [lookup.by_id(db, Hook, hook_id)])[0]


def remove_hook(service: Service, hook_id: int) -> None:
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Hook, hook_id))
