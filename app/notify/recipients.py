"""Recipients: where each is reached, which events it subscribes to, and whether that works."""

import base64
import re
import secrets
from typing import Any, Literal

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.notify import Delivery, Hook
from app.db.tables.plant import Machine, Section
from app.errors import Conflict, NotFound
from app.service import Service
from models.errors import Refusal

Kind = Literal[
    "alarm", "warning", "sensor_fault", "silent", "unwatched", "unexpected_stop", "disk_low", "outage", "report"
]

KINDS: dict[Kind, str] = {
    "alarm": "A machine sounds wrong",
    "warning": "A machine is beginning to sound wrong",
    "sensor_fault": "A microphone or recorder has a fault",
    "silent": "A recorder has stopped sending",
    "unwatched": "A section is no longer watched",
    "unexpected_stop": "A machine has stopped unexpectedly",
    "disk_low": "The disk is filling up",
    "outage": "Stethos cannot take clips",
    "report": "The weekly report is ready",
}
DEFAULT_KINDS: list[Kind] = [kind for kind in KINDS if kind not in ("warning", "report")]

_TOKEN, _VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[!-~]([ -~]*[!-~])?")
_RESERVED = re.compile(r"host|connection|content-length|transfer-encoding|webhook-.*", re.IGNORECASE)


def chosen(hook: Hook, what: str) -> Any:
    return (hook.choice or {}).get(what)


def kinds(hook: Hook) -> list[Kind]:
    return chosen(hook, "kinds") or (["alarm"] if chosen(hook, "unacknowledged_minutes") else DEFAULT_KINDS)


def is_selective(hook: Hook) -> bool:
    """Whether an alarm must first be severe enough, or go unanswered."""
    return bool(chosen(hook, "least_severity") or chosen(hook, "unacknowledged_minutes"))


def machines(db: Session, hook: Hook) -> list[str] | None:
    """None if it chose none. Empty once those that it chose are deleted."""
    ids = chosen(hook, "machine_ids")
    return None if ids is None else sorted(db.scalars(select(Machine.name).where(Machine.id.in_(ids))))


def covers(hook: Hook, machine: Machine) -> bool:
    """Its machines and its areas, or the whole plant if it chose neither."""
    ids, areas = chosen(hook, "machine_ids"), chosen(hook, "areas")
    return (ids is None and areas is None) or machine.id in (ids or []) or machine.area in (areas or [])


def subscribed(db: Session, kind: str, section: Section | None = None) -> list[Hook]:
    hooks = db.scalars(select(Hook))
    return [hook for hook in hooks if kind in kinds(hook) and (section is None or covers(hook, section.machine))]


def add(service: Service, facts: dict[str, Any], dashboard_url: str) -> Hook:
    kind = _kind(facts["url"])
    with service.db.write() as db:
        _describe(db, hook := Hook(kind=kind, url=facts["url"], secret=_secret(), dashboard_url=dashboard_url), facts)
        db.add(hook)
    return hook


def change(service: Service, hook_id: int, facts: dict[str, Any]) -> tuple[Hook, str | None]:
    """Also gives its new secret, if it has become a webhook."""
    kind, secret = _kind(facts["url"]) if "url" in facts else None, None
    with service.db.write() as db:
        hook = lookup.by_id(db, Hook, hook_id)
        if kind:
            if kind == "webhook" and hook.kind != kind:
                hook.secret = secret = _secret()
            if hook.kind != kind or (kind == "webhook" and origin(hook.url) != origin(facts["url"])):
                hook.headers = None  # they were meant for another server
            hook.kind, hook.url = kind, facts["url"]
        _describe(db, hook, facts)
        if kind or "headers" in facts:
            wake(db, hook)
    return hook, secret


def _secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"


def _describe(db: Session, hook: Hook, facts: dict[str, Any]) -> None:
    if (name := facts.get("name", hook.name)) != hook.name:
        if name.casefold() in map(str.casefold, db.scalars(select(Hook.name).where(Hook.id != hook.id))):
            raise Conflict(f"There is already a recipient named {name!r}. Change that one, or choose another name.")
        hook.name = name
    if "headers" in facts:
        _check_headers(hook, facts["headers"] or {})
        hook.headers = facts["headers"] or None
    for area in sorted(set(facts.get("areas") or []) - set(chosen(hook, "areas") or [])):
        if not db.scalar(select(Machine.id).filter_by(area=area).limit(1)):
            raise NotFound(f"No machine is in area {area!r}. Check its spelling, or give a machine that area first.")
    plain = facts.keys() & {"kinds", "areas", "least_severity", "unacknowledged_minutes"}
    choice = (hook.choice or {}) | {what: facts[what] for what in plain}
    if "machines" in facts:  # by id, so that a rename loses none
        choice["machine_ids"] = facts["machines"] and [lookup.machine(db, name).id for name in facts["machines"]]
    hook.choice = {what: value for what, value in choice.items() if value is not None} or None


def _check_headers(hook: Hook, headers: dict[str, str]) -> None:
    """Its errors quote no value, nor a wrong name, which may be a pasted value."""
    if headers and hook.kind != "webhook":
        raise Refusal("Only a webhook takes headers. Leave them out, or give an http(s) address.")
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            raise Refusal("A header's name cannot be used. Write it with letters, digits and hyphens.")
        if _RESERVED.fullmatch(name):
            raise Refusal(f"Stethos sets the header {name} itself. Leave it out.")
        if not _VALUE.fullmatch(value):
            raise Refusal(f"The header {name} needs a value of one line, with no accents or outer spaces.")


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
    if not (is_web_address(url) if is_web else _apprise_service(url)):
        raise Refusal("The address cannot be used. Write https://HOST/PATH, or an Apprise URL such as mailtos://...")
    return "webhook" if is_web else "apprise"


def is_web_address(url: str) -> bool:
    try:
        return bool((parts := httpx.URL(url)).host) and parts.scheme in ("http", "https")
    except (httpx.InvalidURL, ValueError):
        return False


def _apprise_service(url: str) -> Any:
    from apprise import Apprise  # slow to load, and most plants never use it

    return Apprise.instantiate(url)


def origin(url: str) -> str:
    return f"{(parts := httpx.URL(url)).scheme}://{parts.netloc.decode()}"


def shown_url(hook: Hook) -> str:
    """Enough to tell recipients apart. The rest may hold a secret, and so may the "host" of a chat service."""
    scheme = hook.url.partition("://")[0]
    if hook.kind == "webhook":
        return f"{origin(hook.url)}/…"
    if (service := _apprise_service(hook.url)) is None:
        return f"{scheme}://…"
    if scheme.lower().startswith("mailto"):
        return f"{scheme}://{service.host}/… to {', '.join(address for _, address in service.targets)}"
    has_host = service.templates and all("{host}" in template for template in service.templates)
    return f"{scheme}://{service.host}/…" if has_host else f"{scheme}://… ({service.service_name})"
