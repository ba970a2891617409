"""Sending events: in order for each hook, signed, and retried with back-off across restarts."""

import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any

import httpx
from sqlalchemy import func, select

from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.service import Service

MOST_ATTEMPTS = 36  # a little over a day

_TIMEOUT = 10.0  # seconds
_CLAIM = timedelta(seconds=60)  # a sender that dies loses its claim after this
_LONGEST_WAIT = 3_600


def send_due(service: Service) -> None:
    with service.db.read() as db:
        firsts = select(func.min(Delivery.id)).filter_by(state="pending").group_by(Delivery.hook_id)
        hook_ids = db.scalars(select(Delivery.hook_id).where(Delivery.id.in_(firsts), Delivery.due_at <= now())).all()
    if hook_ids:
        with ThreadPoolExecutor(8) as pool:  # so that one slow receiver delays no other
            list(pool.map(partial(_drain, service), hook_ids))


def _drain(service: Service, hook_id: int) -> None:
    while True:
        with service.db.write() as db:
            delivery = db.scalar(
                select(Delivery).filter_by(hook_id=hook_id, state="pending").order_by(Delivery.id).limit(1)
            )
            if delivery is None or delivery.due_at > now():
                return
            delivery.due_at, delivery.attempts = now() + _CLAIM, delivery.attempts + 1
        error = _send(delivery.hook, delivery.event)
        with service.db.write() as db:
            if delivery := db.get(Delivery, delivery.id):
                delivery.error = error
                delivery.due_at = now() + timedelta(seconds=min(2**delivery.attempts, _LONGEST_WAIT) * bool(error))
                if not error or delivery.attempts >= MOST_ATTEMPTS:
                    delivery.state = "failed" if error else "delivered"


def _send(hook: Hook, event: dict[str, Any]) -> str | None:
    """What went wrong. It never quotes the address, which may hold a secret."""
    try:
        if hook.kind == "apprise":
            from apprise import Apprise, NotifyFormat

            sent = Apprise([hook.url]).notify(event["text"], "Stethos", body_format=NotifyFormat.TEXT)
            return None if sent else "The service did not take the message. Check the address and its credentials."
        body = json.dumps(event).encode()
        with httpx.stream(
            "POST", hook.url, content=body, headers=_signed(hook, event["id"], body), timeout=_TIMEOUT
        ) as response:
            return None if response.is_success else f"The receiver answered {response.status_code}."
    except Exception as error:
        return f"The receiver cannot be reached ({type(error).__name__})."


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
