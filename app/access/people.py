"""Named people. The provider says who they are and which groups they are in, each time that they sign in."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.access import audit, keys
from app.access.messages import AuditEvent
from app.access.provider import Account
from app.db import lookup
from app.db.base import now
from app.db.tables.access import Key, Person
from app.errors import Conflict, Forbidden
from app.service import Service


def admit(service: Service, account: Account) -> str:
    """The secret of a sign-in link. Somebody who is refused is recorded too, so that an admin can see why."""
    with service.db.write() as db:
        person = _record(db, account)
        if person.role and not person.blocked:
            return keys.link_for(db, person)
    raise Forbidden("This person may not sign in.", cause="blocked" if person.blocked else "no-role")


def _record(db: Session, account: Account) -> Person:
    who = {"issuer": account.issuer, "subject": account.subject}
    person = db.scalar(select(Person).filter_by(**who)) or Person(**who)
    before = person.role
    person.name, person.email, person.groups, person.role = account.name, account.email, account.groups, account.role
    person.seen_at = now()
    db.add(person)
    db.flush()
    if person.role != before and (role := person.role or before):
        _end_sessions(db, person)  # they hold the earlier role
        text = f"Has the role {role}, by their groups." if person.role else f"Lost the role {role}, by their groups."
        event = AuditEvent(text, changes={"role": [before, person.role]})
        audit.note(db, keys.Identity(person.name, role, person_id=person.id), "sign_in", event)
    return person


def block(service: Service, caller: keys.Identity, person_id: int, blocked: bool) -> Person:
    """At once, where a change at the provider would wait for their next sign-in."""
    if blocked and person_id == caller.person_id:
        raise Conflict("You cannot block yourself. Ask another admin.")
    with service.db.write() as db:
        person = lookup.by_id(db, Person, person_id)
        person.blocked = blocked
        if blocked:
            _end_sessions(db, person)
    return person


def _end_sessions(db: Session, person: Person) -> None:
    db.execute(delete(Key).filter_by(person_id=person.id))
