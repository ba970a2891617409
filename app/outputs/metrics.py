"""Each section's state, for Prometheus."""

from collections import Counter
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge

from app.monitoring.state import State
from app.outputs.reports import Report
from models.sound.vibration.indicators import FIGURES
from models.sound.vibration.zones import ZONES


def of_sections(reports: list[Report], registry: CollectorRegistry) -> None:
    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"stethos_section_{name}", meaning, ["machine", "section", *labels], registry=registry)

    states = gauge("state", "1 for the state that the section is in, 0 for the others", "state")
    scores = gauge("score", "The latest clip's score, if it was judged")
    thresholds = gauge("threshold", "The score above which a clip is flagged")
    times = gauge("last_clip_timestamp_seconds", "When the latest clip was recorded")
    zones = gauge("zone", "The latest clip's ISO 20816-3 zone, from 1 for A to 4 for D")
    figures = {name: gauge(name, "Of the latest clip's vibration, in mm/s or g", "channel") for name in FIGURES}
    for report in reports:
        if report.zone:
            zones.labels(report.machine, report.section).set(ZONES.index(report.zone) + 1)
        for axis, (name, figure) in product(report.indicators or (), figures.items()):
            if axis.get(name) is not None:
                figure.labels(report.machine, report.section, axis["channel"]).set(axis[name])
        for state in get_args(State):
            states.labels(report.machine, report.section, state).set(state == report.state)
        time = report.recorded_at.timestamp() if report.recorded_at else None
        for metric, value in ((scores, report.score), (thresholds, report.threshold), (times, time)):
            if value is not None:
                metric.labels(report.machine, report.section).set(value)

    counts = Counter(report.state for report in reports)
    sections = Gauge("stethos_sections", "Sections by state", ["state"], registry=registry)
    for state in get_args(State):
        sections.labels(state).set(counts[state])
