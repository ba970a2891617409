from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import func, select

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import Id, In, Name, Out, Page, Paging, Text, unchanged
from app.api.routing import new_router
from app.archive.retention import site
from app.db import lookup
from app.db.tables.diagnosis import Severity
from app.db.tables.notify import Delivery, DeliveryState, Hook
from app.notify import events, heartbeat, recipients
from app.notify.recipients import Kind
from app.service import Service

router = new_router("Notifications")

Address = Annotated[Text, AfterValidator(str.strip)]
_ADDRESS = "An http(s) address gets signed JSON. Any other is an Apprise URL, for e-mail or chat"


class Choice(In):
    machines: Annotated[list[Name], Field(min_length=1)] | None = Field(None, description="It hears of these machines")
    areas: Annotated[list[Text], Field(min_length=1)] | None = Field(
        None, description="And of those in these areas. If both are null, it hears of all"
    )
    kinds: Annotated[list[Kind], Field(min_length=1)] | None = Field(
        None, description="Null for the usual ones, or for `alarm` alone beside `unacknowledged_minutes`"
    )
    least_severity: Severity | None = Field(None, description="It is told of an alarm once that is as severe")
    unacknowledged_minutes: float | None = Field(
        None, gt=0, le=43_200, description="It is told of an alarm once nobody has acknowledged that for so long"
    )
    headers: Annotated[dict[Text, Text], Field(max_length=20)] | None = Field(
        None, description="A webhook's own. Their values are never shown, and they go when its server changes"
    )


class HookIn(Choice):
    name: Name
    url: Address = Field(description=_ADDRESS)


class HookChanges(Choice):
    name: Name = unchanged("Unique among recipients")
    url: Address = unchanged(_ADDRESS)


class HookOut(Out):
    name: str
    kind: Literal["webhook", "apprise"]
    url: str = Field(description="Without the parts that may hold a secret")
    machines: list[str] | None = None
    areas: list[str] | None = None
    kinds: list[Kind] = Field([])
    least_severity: Severity | None = None
    unacknowledged_minutes: float | None = None
    header_names: list[str] = Field([])
    state: Literal["untried", "working", "failing"] = "untried"
    error: str | None
    failing_since: datetime | None
    delivered_at: datetime | None
    waiting: int = Field(0, description="Events that it has yet to get")
    retry_at: datetime | None = None


class NewHook(HookOut):
    secret: str = Field(description="Verifies a webhook's signatures. Shown this once")


class ChangedHook(HookOut):
    secret: str | None = Field(description="Shown once, when it has become a webhook")


class Heartbeat(In):
    url: Address | None = Field(description="It gets a GET every minute while Stethos is ready; null stops that")


class HeartbeatOut(BaseModel):
    url: str | None = Field(description="Without the parts that may hold a secret")
    sent_at: datetime | None = Field(description="The last attempt")
    error: str | None


class DeliveryOut(Out):
    hook_id: int
    event: dict[str, Any]
    state: DeliveryState = Field(description="`held` until its alarm is severe enough, or has gone unanswered")
    attempts: int
    due_at: datetime = Field(description="The next attempt, or the last")
    error: str | None


class KindOut(BaseModel):
    kind: Kind
    text: str
    default: bool


def _shown(service: Service, hook: Hook) -> HookOut:
    shown = HookOut.model_validate(hook)
    shown.url, shown.kinds = recipients.shown_url(hook), recipients.kinds(hook)
    for what in ("areas", "least_severity", "unacknowledged_minutes"):
        setattr(shown, what, recipients.chosen(hook, what))
    shown.header_names = list(hook.headers or {})
    shown.state = "failing" if hook.error else "working" if hook.delivered_at else "untried"
    waiting = select(func.count(), func.max(Delivery.due_at).filter(Delivery.error.is_not(None)))
    with service.db.read() as db:
        shown.machines = recipients.machines(db, hook)
        shown.waiting, shown.retry_at = db.execute(
            waiting.where(Delivery.hook_id == hook.id, Delivery.state == "pending")
        ).one()
    return shown


@router.get("/event-kinds", dependencies=READ)
def list_event_kinds() -> list[KindOut]:
    """What a recipient can choose from."""
    return [
        KindOut(kind=kind, text=text, default=kind in recipients.DEFAULT_KINDS)
        for kind, text in recipients.KINDS.items()
    ]


@router.post("/admin/hooks", status_code=201, dependencies=ADMIN)
def add_hook(request: Request, service: Stethos, body: HookIn) -> NewHook:
    hook = recipients.add(
        service, body.model_dump(exclude_unset=True), request.headers.get("origin") or str(request.base_url)
    )
    return NewHook(**dict(_shown(service, hook)), secret=hook.secret)


@router.get("/admin/hooks", dependencies=ADMIN)
def list_hooks(service: Stethos, db: Reader, paging: Annotated[Paging, Query()]) -> Page[HookOut]:
    return paging.page(db, select(Hook), lambda hook: _shown(service, hook))


@router.get("/admin/hooks/{id}", dependencies=ADMIN)
def get_hook(service: Stethos, db: Reader, id: Id) -> HookOut:
    return _shown(service, lookup.by_id(db, Hook, id))


@router.patch("/admin/hooks/{id}", dependencies=ADMIN)
def change_hook(service: Stethos, id: Id, body: HookChanges) -> ChangedHook:
    """Changes what is sent. Events that wait go to the new address at once."""
    hook, secret = recipients.change(service, id, body.model_dump(exclude_unset=True))
    return ChangedHook(**dict(_shown(service, hook)), secret=secret)


@router.post("/admin/hooks/{id}/test", status_code=202, dependencies=ADMIN)
def test_hook(service: Stethos, id: Id) -> DeliveryOut:
    return DeliveryOut.model_validate(events.test(service, id))


@router.post("/admin/hooks/{id}/retry", status_code=202, dependencies=ADMIN)
def retry_hook(service: Stethos, id: Id) -> HookOut:
    """After a repair: sends what waits now, and what was given up on since the recipient last worked."""
    return _shown(service, recipients.retry(service, id))


@router.delete("/admin/hooks/{id}", status_code=204, dependencies=ADMIN)
def delete_hook(service: Stethos, id: Id) -> None:
    lookup.remove(service.db, Hook, id)


@router.get("/admin/deliveries", dependencies=ADMIN)
def list_deliveries(db: Reader, paging: Annotated[Paging, Query()]) -> Page[DeliveryOut]:
    return paging.page(db, select(Delivery), DeliveryOut.model_validate)


@router.get("/admin/heartbeat", dependencies=ADMIN)
def get_heartbeat(db: Reader) -> HeartbeatOut:
    url = (row := site(db)).heartbeat_url
    return HeartbeatOut(url=url and f"{recipients.origin(url)}/…", sent_at=row.heartbeat_at, error=row.heartbeat_error)


@router.put("/admin/heartbeat", dependencies=ADMIN)
def set_heartbeat(service: Stethos, db: Reader, body: Heartbeat) -> HeartbeatOut:
    """For a monitor that raises the alarm when the requests stop."""
    heartbeat.configure(service, body.url)
    return get_heartbeat(db)
