"""Sending events: in order for each hook, signed, and retried with back-off across restarts."""

import base64
import hmac
import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
import truststore
from sqlalchemy import func, select

from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.service import Service
from app.settings import Settings

MOST_ATTEMPTS = 36  # a little over a day

_TIMEOUT = 10.0  # seconds
_LONGEST_WAIT = 3_600


def due(service: Service, hook_id: int | None = None) -> Sequence[Delivery]:
    """The oldest pending event of each recipient, or of one, unless it is backing off."""
    firsts = select(func.min(Delivery.id)).filter_by(state="pending").group_by(Delivery.hook_id)
    firsts = firsts.filter_by(hook_id=hook_id) if hook_id else firsts
    with service.db.read() as db:
        return db.scalars(select(Delivery).where(Delivery.id.in_(firsts), Delivery.due_at <= now())).all()


def attempt(service: Service, delivery_id: int) -> None:
    """Send one, and record how that went. The caller holds its recipient's lease."""
    with service.db.write() as db:
        if not (delivery := db.get(Delivery, delivery_id)):
            return
        delivery.attempts += 1
    error = _send(delivery.hook, _linked(service.settings, delivery))
    with service.db.write() as db:
        if delivery := db.get(Delivery, delivery_id):
            hook = delivery.hook
            delivery.error = hook.error = error
            hook.failing_since = (hook.failing_since or now()) if error else None
            hook.delivered_at = hook.delivered_at if error else now()
            delivery.due_at = now() + timedelta(seconds=min(2**delivery.attempts, _LONGEST_WAIT) * bool(error))
            if not error or delivery.attempts >= MOST_ATTEMPTS:
                delivery.state = "failed" if error else "delivered"


def _linked(settings: Settings, delivery: Delivery) -> dict[str, Any]:
    """An event is stored with its page alone, since the dashboard's address may change before it is sent."""
    base = settings.public_url or delivery.hook.dashboard_url
    if not base and settings.url_file.exists():
        base = settings.url_file.read_text()
    return delivery.event | {"link": base.rstrip("/") + delivery.event.get("link", "/") if base else None}


def _send(hook: Hook, event: dict[str, Any]) -> str | None:
    """What went wrong. It never quotes the address, which may hold a secret."""
    truststore.inject_into_ssl()  # a plant's own CA is in the system's store, and Apprise takes no other hint
    try:
        if hook.kind == "apprise":
            from apprise import Apprise, NotifyFormat

            sent = Apprise([hook.url]).notify(
                _message(event), event.get("title", "Stethos"), body_format=NotifyFormat.TEXT
            )
            return None if sent else "The service did not take the message. Check the address and its credentials."
        body = json.dumps(event).encode()
        headers = _signed(hook, event["id"], body)
        with httpx.stream("POST", hook.url, content=body, headers=headers, timeout=_TIMEOUT) as response:
            return None if response.is_success else f"The receiver answered {response.status_code}."
    except Exception as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return "The receiver's certificate is not trusted. Add its authority to the system's store on the server."
        return f"The receiver cannot be reached ({type(error).__name__})."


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
