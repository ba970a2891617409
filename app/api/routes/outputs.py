from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from pydantic import BaseModel, Field

from app.api import metering
from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import In, Text
from app.api.routes.status import get_status
from app.api.routing import new_router
from app.outputs import metrics, mqtt, reports

router = new_router("States out")
scraping = APIRouter(tags=["States out"])


class MqttIn(In):
    url: Text | None = Field(description="`mqtt://HOST:PORT`, or `mqtts://` for TLS; null switches MQTT off")
    username: Text | None = None
    password: Text | None = Field(None, description="If left out, it stays while the broker and the user name do")


class MqttOut(BaseModel):
    url: str | None = Field(None, description="Without the credentials")
    username: str | None = None
    state: Literal["off", "connecting", "connected", "failing"] = "off"
    error: str | None = None
    from_environment: bool = Field(False, description="STETHOS_MQTT_URL sets it, so it cannot be changed here")


@router.get("/admin/mqtt", dependencies=ADMIN)
def get_mqtt(service: Stethos, db: Reader) -> MqttOut:
    if not (address := mqtt.address(service, row := mqtt.link(db))):
        return MqttOut()
    return MqttOut(
        url=address.url,
        username=address.username,
        state="connected" if mqtt.is_connected(db, row) else "failing" if row.error else "connecting",
        error=row.error,
        from_environment=bool(service.settings.mqtt_url),
    )


@router.put("/admin/mqtt", dependencies=ADMIN)
def set_mqtt(service: Stethos, db: Reader, body: MqttIn) -> MqttOut:
    """Each section's state is then retained at `stethos/<machine>/<section>/state`."""
    credentials = body.model_dump(exclude={"url"}, exclude_unset=True)
    if not credentials.get("username"):  # the address may hold one
        credentials.pop("username", None)
    mqtt.configure(service, body.url, credentials)
    return get_mqtt(service, db)


@scraping.get("/metrics", dependencies=READ, response_class=Response)
def get_metrics(request: Request, service: Stethos, db: Reader) -> Response:
    """For Prometheus, with a viewer key."""
    status, registry = get_status(request, service, db), CollectorRegistry()
    metrics.of_sections(reports.of_all(service, db), registry)
    publishes = mqtt.is_connected(db, link) if mqtt.address(service, link := mqtt.link(db)) else None
    for name, meaning, value in (
        ("workers", "Live workers", len(status.workers)),
        ("queued_trainings", "Trainings that wait", status.queued),
        ("open_alarms", "Alarms that nobody has resolved", status.open_alarms),
        ("undelivered_notifications", "Notifications that wait", status.undelivered),
        ("failing_recipients", "Recipients whose last notification failed", status.failing_recipients),
        ("outage", "1 while no clips can be taken", bool(status.outage or service.health.faults())),
        ("mqtt_connected", "1 while the MQTT broker takes the states", publishes),
        ("audio_bytes", "Stored audio", status.storage.audio_bytes),
        ("free_bytes", "Free space for audio", status.storage.free_bytes),
    ):
        if value is not None:
            Gauge(f"stethos_{name}", meaning, registry=registry).set(value)
    return Response(generate_latest(metering.requests()) + generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
