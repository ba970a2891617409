"""What is retained at the MQTT broker: each section's state, and its description for Home Assistant."""

import json
from collections.abc import Iterator
from typing import Any, get_args
from urllib.parse import quote

from app.monitoring.state import State
from app.outputs.broker import Address
from app.outputs.reports import Report

# Home Assistant's kind of entity, and its settings. A sensor's value has at most 255 characters.
_ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    "state": (
        "sensor",
        {"value_template": "{{ value_json.state }}", "device_class": "enum", "options": get_args(State)},
    ),
    "score": ("sensor", {"value_template": "{{ value_json.score }}", "state_class": "measurement"}),
    "diagnosis": (
        "sensor",
        {"value_template": "{{ (value_json.summary or value_json.reason or 'No findings')[:255] }}"},
    ),
    "alarm": (
        "binary_sensor",
        {"value_template": "{{ 'ON' if value_json.state == 'alarm' else 'OFF' }}", "device_class": "problem"},
    ),
}


def level(name: str) -> str:
    """A name as one level of a topic. Percent-encoding keeps different names apart."""
    return "".join(
        quote(letter, safe="") if letter in "/+#%" or not letter.isprintable() else letter for letter in name
    )


def messages(address: Address, installation: str, reports: list[Report]) -> dict[str, str]:
    """By topic. `online` comes last, so that a reader who waits for it sees no stale state."""
    retained = {}
    for report in reports:
        topic = f"{address.prefix}/{level(report.machine)}/{level(report.section)}/state"
        retained[topic] = report.model_dump_json()
        retained.update(_discovery(address, f"stethos_{installation}_{report.id}", topic, report))
    return retained | {address.status_topic: "online"}


def _discovery(address: Address, device_id: str, topic: str, report: Report) -> Iterator[tuple[str, str]]:
    """The ids hold no name, so a renamed section keeps its history in Home Assistant."""
    device = {
        "identifiers": [device_id],
        "name": f"{report.machine} {report.section}",
        "manufacturer": "Stethos",
        "model": report.machine_type,
        **({"suggested_area": report.area} if report.area else {}),
    }
    for name, (component, settings) in _ENTITIES.items():
        entity = {"name": name.capitalize(), "unique_id": f"{device_id}_{name}", "device": device}
        topics = {"state_topic": topic, "availability_topic": address.status_topic}
        yield f"homeassistant/{component}/{device_id}/{name}/config", json.dumps(entity | topics | settings)
