from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import AfterValidator, Field
from sqlalchemy import select

from app.api.access import ADMIN, Reader, Stethos
from app.api.fields import Id, In, Name, Out, Page, Paging, Text
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.notify import Delivery, Hook
from app.notify import events

router = new_router("Notifications")


class HookIn(In):
    name: Name
    url: Text = Field(
        description="An http(s) address gets signed JSON. Any other is an Apprise URL, for e-mail or chat"
    )


class HookOut(Out):
    name: str
    kind: Literal["webhook", "apprise"]
    url: Annotated[str, AfterValidator(lambda url: url.partition("://")[0] + "://…")] = Field(
        description="Only its scheme, since the rest may hold a secret"
    )


class NewHook(HookOut):
    secret: str = Field(description="Verifies a webhook's signatures. Shown this once")


class DeliveryOut(Out):
    hook_id: int
    event: dict[str, Any]
    state: Literal["pending", "delivered", "failed"]
    attempts: int
    due_at: datetime = Field(description="The next attempt, or the last")
    error: str | None


@router.post("/admin/hooks", status_code=201, dependencies=ADMIN)
def add_hook(service: Stethos, body: HookIn) -> NewHook:
    return NewHook.model_validate(events.add_hook(service, body.name, body.url.strip()))


@router.get("/admin/hooks", dependencies=ADMIN)
def list_hooks(db: Reader, paging: Annotated[Paging, Query()]) -> Page[HookOut]:
    return paging.page(db, select(Hook), HookOut.model_validate)


@router.get("/admin/hooks/{id}", dependencies=ADMIN)
def get_hook(db: Reader, id: Id) -> HookOut:
    return HookOut.model_validate(lookup.by_id(db, Hook, id))


@router.post("/admin/hooks/{id}/test", status_code=202, dependencies=ADMIN)
def test_hook(service: Stethos, id: Id) -> DeliveryOut:
    return DeliveryOut.model_validate(events.test_hook(service, id))


@router.delete("/admin/hooks/{id}", status_code=204, dependencies=ADMIN)
def delete_hook(service: Stethos, id: Id) -> None:
    events.remove_hook(service, id)


@router.get("/admin/deliveries", dependencies=ADMIN)
def list_deliveries(db: Reader, paging: Annotated[Paging, Query()]) -> Page[DeliveryOut]:
    return paging.page(db, select(Delivery), DeliveryOut.model_validate)
