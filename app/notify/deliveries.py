"""Sending events: signed, in order for each subject, and retried with back-off across restarts."""

import base64
import hmac
import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import httpx
import truststore
from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.service import Service
from app.settings import Settings

MOST_ATTEMPTS = 36  # a little over a day
DIAGNOSIS_TIMEOUT = timedelta(seconds=30)  # after which an alarm is sent without its diagnosis

_TIMEOUT = 10.0  # seconds
_LONGEST_WAIT = 3_600
_REFUSALS = (400, 409, 413, 415, 422)  # they speak of one event, and not of the receiver


class Failure(NamedTuple):
    text: str  # it never quotes the address, which may hold a secret
    refused: bool = False


def due(service: Service, hook_id: int | None = None) -> Sequence[Delivery]:
    """The next event of each recipient, or of one. One that is backing off holds up only those of its own subject."""
    firsts = select(func.min(Delivery.id)).filter_by(state="pending").group_by(Delivery.hook_id, Delivery.subject)
    firsts = (firsts.filter_by(hook_id=hook_id) if hook_id else firsts).correlate(None)
    ready = select(func.min(Delivery.id)).where(Delivery.id.in_(firsts), Delivery.due_at <= now())
    with service.db.read() as db:
        return db.scalars(
            select(Delivery).where(Delivery.id.in_(ready.group_by(Delivery.hook_id).correlate(None)))
        ).all()


def attempt(service: Service, delivery_id: int) -> None:
    """Send one, and record how that went. The caller holds its recipient's lease."""
    with service.db.write() as db:
        if not (delivery := db.get(Delivery, delivery_id)):
            return
        delivery.attempts += 1
    failure = send(service.settings, delivery.hook, delivery.event)
    with service.db.write() as db:
        if delivery := db.get(Delivery, delivery_id):
            _record(db, delivery, failure)


def _record(db: Session, delivery: Delivery, failure: Failure | None) -> None:
    hook, waiting = delivery.hook, (Delivery.hook_id == delivery.hook_id) & (Delivery.state == "pending")
    if failure:
        hook.failing_since = hook.failing_since or now()
        delivery.due_at = now() + timedelta(seconds=min(2**delivery.attempts, _LONGEST_WAIT))
        later = exists().where(waiting, Delivery.subject == delivery.subject, Delivery.id > delivery.id)
        if delivery.attempts >= MOST_ATTEMPTS or (failure.refused and db.scalar(select(later))):
            delivery.state = "failed"
    else:
        if delivery.error:  # the receiver is back, so the others need not sit out their waits
            db.execute(update(Delivery).where(waiting).values(due_at=now()))
        hook.failing_since, hook.delivered_at, delivery.due_at, delivery.state = None, now(), now(), "delivered"
    delivery.error = hook.error = failure.text if failure else None


def send(settings: Settings, hook: Hook, event: dict[str, Any]) -> Failure | None:
    """An event is stored with its page alone, since the dashboard's address may change before it is sent."""
    base = settings.public_url or hook.dashboard_url
    if not base and settings.url_file.exists():
        base = settings.url_file.read_text()
    event = event | {"link": base.rstrip("/") + event.get("link", "/") if base else None}
    if hook.kind == "apprise":
        return _notify(hook.url, event)
    headers = httpx.Headers(_signed(hook, event["id"], body := json.dumps(event).encode()))
    headers.update(hook.headers)
    return request("POST", hook.url, content=body, headers=headers)


def request(method: str, url: str, **options: Any) -> Failure | None:
    truststore.inject_into_ssl()  # a plant's own CA is in the system's store
    try:
        with httpx.stream(method, url, timeout=_TIMEOUT, **options) as response:
            status = response.status_code
            return None if response.is_success else Failure(f"The receiver answered {status}.", status in _REFUSALS)
    except Exception as error:
        return _unreachable(error)


def _notify(url: str, event: dict[str, Any]) -> Failure | None:
    truststore.inject_into_ssl()  # Apprise takes no other hint
    try:
        from apprise import Apprise, NotifyFormat

        sent = Apprise([url]).notify(_message(event), event.get("title", "Stethos"), body_format=NotifyFormat.TEXT)
    except Exception as error:
        return _unreachable(error)
    return None if sent else Failure("The service did not take the message. Check the address and its credentials.")


def _unreachable(error: Exception) -> Failure:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Failure(
            "The receiver's certificate is not trusted. Add its authority to the system's store on the server."
        )
    return Failure(f"The receiver cannot be reached ({type(error).__name__}).")


def _message(event: dict[str, Any]) -> str:
    """It may arrive hours late, so it says when."""
    time = datetime.fromisoformat(event["time"]).astimezone(UTC)
    return "\n".join(filter(None, [event["text"], f"{time:%Y-%m-%d %H:%M} UTC", event["link"]]))


def _signed(hook: Hook, event_id: str, body: bytes) -> dict[str, str]:
    """The headers of the Standard Webhooks specification."""
    stamp, key = str(int(time.time())), base64.b64decode(hook.secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{event_id}.{stamp}.".encode() + body, "sha256")).decode()
    return {
        "Content-Type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{signature}",
    }
