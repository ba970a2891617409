"""Recipients: where each is reached, which events it subscribes to, and whether that works."""

import base64
import secrets
from typing import Any, Literal

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.db.tables.plant import Machine, Section
from app.errors import Conflict
from app.service import Service
from models.errors import Refusal

Kind = Literal["alarm", "warning", "sensor_fault", "silent", "unwatched", "unexpected_stop", "disk_low", "report"]

KINDS: dict[Kind, str] = {
    "alarm": "A machine sounds wrong",
    "warning": "A machine is beginning to sound wrong",
    "sensor_fault": "A microphone or recorder has a fault",
    "silent": "A recorder has stopped sending",
    "unwatched": "A section is no longer watched",
    "unexpected_stop": "A machine has stopped unexpectedly",
    "disk_low": "The disk is filling up",
    "report": "The weekly report is ready",
}
DEFAULT_KINDS: list[Kind] = [kind for kind in KINDS if kind not in ("warning", "report")]


def kinds(hook: Hook) -> list[Kind]:
    return (hook.choice or {}).get("kinds") or DEFAULT_KINDS


def _machine_ids(hook: Hook) -> list[int] | None:
    return (hook.choice or {}).get("machine_ids")


def machines(db: Session, hook: Hook) -> list[str] | None:
    """None for all."""
    ids = _machine_ids(hook)
    return None if ids is None else sorted(db.scalars(select(Machine.name).where(Machine.id.in_(ids))))


def subscribed(db: Session, kind: str, section: Section | None = None) -> list[Hook]:
    def wants(hook: Hook) -> bool:
        ids = _machine_ids(hook)
        return kind in kinds(hook) and (section is None or ids is None or section.machine_id in ids)

    return list(filter(wants, db.scalars(select(Hook))))


def add(service: Service, facts: dict[str, Any], dashboard_url: str) -> Hook:
    kind = _kind(facts["url"])
    with service.db.write() as db:
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
        _describe(db, hook := Hook(kind=kind, url=facts["url"], secret=secret, dashboard_url=dashboard_url), facts)
        db.add(hook)
    return hook


def change(service: Service, hook_id: int, facts: dict[str, Any]) -> Hook:
    kind = _kind(facts["url"]) if "url" in facts else None
    with service.db.write() as db:
        _describe(db, hook := lookup.by_id(db, Hook, hook_id), facts)
        if kind:
            hook.kind, hook.url = kind, facts["url"]
            wake(db, hook)
    return hook


def _describe(db: Session, hook: Hook, facts: dict[str, Any]) -> None:
    if (name := facts.get("name", hook.name)) != hook.name:
        if name.casefold() in map(str.casefold, db.scalars(select(Hook.name).where(Hook.id != hook.id))):
            raise Conflict(f"There is already a recipient named {name!r}. Change that one, or choose another name.")
        hook.name = name
    choice = dict(hook.choice or {})
    if "kinds" in facts:
        choice["kinds"] = facts["kinds"]
    if "machines" in facts:  # by id, so that a rename loses none
        choice["machine_ids"] = facts["machines"] and [lookup.machine(db, name).id for name in facts["machines"]]
    hook.choice = choice or None


def retry(service: Service, hook_id: int) -> Hook:
    with service.db.write() as db:
        wake(db, hook := lookup.by_id(db, Hook, hook_id))
    return hook


def wake(db: Session, hook: Hook) -> None:
    """End its back-off, and take up again what was given up on since it last worked."""
    its = select(Delivery).where(Delivery.hook_id == hook.id, Delivery.error.is_not(None))
    lost = Delivery.due_at > (hook.delivered_at or hook.failing_since or now())
    for delivery in db.scalars(its.where((Delivery.state == "pending") | lost)).all():
        if delivery.state == "failed":
            delivery.state, delivery.attempts = "pending", 0
        delivery.due_at = now()


def _kind(url: str) -> Literal["webhook", "apprise"]:
    is_web = url.lower().startswith(("http://", "https://"))
    if not (_is_web_address(url) if is_web else _apprise_service(url)):
        raise Refusal("The address cannot be used. Write https://HOST/PATH, or an Apprise URL such as mailtos://...")
    return "webhook" if is_web else "apprise"


def _is_web_address(url: str) -> bool:
    try:
        return bool(httpx.URL(url).host)
    except (httpx.InvalidURL, ValueError):
        return False


def _apprise_service(url: str) -> Any:
    from apprise import Apprise  # slow to load, and most plants never use it

    return Apprise.instantiate(url)


def shown_url(hook: Hook) -> str:
    """Enough to tell recipients apart. The rest may hold a secret, and so may the "host" of a chat service."""
    scheme = hook.url.partition("://")[0]
    if hook.kind == "webhook":
        return f"{scheme}://{httpx.URL(hook.url).netloc.decode()}/…"
    if (service := _apprise_service(hook.url)) is None:
        return f"{scheme}://…"
    if scheme.lower().startswith("mailto"):
        return f"{scheme}://{service.host}/… to {', '.join(address for _, address in service.targets)}"
    has_host = service.templates and all("{host}" in template for template in service.templates)
    return f"{scheme}://{service.host}/…" if has_host else f"{scheme}://… ({service.service_name})"
