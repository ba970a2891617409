"""A request every minute while Stethos works. Whoever gets them can raise the alarm when they stop."""

from datetime import timedelta

from sqlalchemy import select, update

from app.db.base import now
from app.db.tables.admin import Site
from app.notify import deliveries, recipients
from app.service import Service
from models.errors import Refusal

_INTERVAL = timedelta(minutes=1)


def configure(service: Service, url: str | None) -> None:
    if url is not None and not recipients.is_web_address(url):
        raise Refusal("The address cannot be used. Write https://HOST/PATH.")
    with service.db.write() as db:
        site = db.get_one(Site, 1)
        site.heartbeat_url, site.heartbeat_at, site.heartbeat_error = url, None, None


def send_heartbeat(service: Service) -> None:
    """Of several processes, the one that first moves its time on sends it."""
    url, last = service.db.row(select(Site.heartbeat_url, Site.heartbeat_at))
    if not url or (last and timedelta() <= now() - last < _INTERVAL) or service.health.faults():
        return
    its = update(Site).filter_by(heartbeat_url=url)
    if service.db.change(its.filter_by(heartbeat_at=last).values(heartbeat_at=now())):
        failure = deliveries.request("GET", url)
        service.db.change(its.values(heartbeat_error=failure and failure.text))
