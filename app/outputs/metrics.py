"""Each section's state, for Prometheus."""

from collections import Counter
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge

from app.monitoring.state import State
from app.outputs.reports import Report


def of_sections(reports: list[Report], registry: CollectorRegistry) -> None:
    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"stethos_section_{name}", meaning, ["machine", "section", *labels], registry=registry)

    states = gauge("state", "1 for the state that the section is in, 0 for the others", "state")
    scores = gauge("score", "The latest clip's score, if it was judged")
    thresholds = gauge("threshold", "The score above which a clip is flagged")
    times = gauge("last_clip_timestamp_seconds", "When the latest clip was recorded")
    for report in reports:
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
