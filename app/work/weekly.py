"""Last week's report, for the recipients who have chosen it."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from urllib.parse import urlencode

from app.db.base import now
from app.infra.leases import Lease
from app.notify import events, recipients
from app.service import Service
from app.work import report
from app.work.report import WEEK, Report
from gateway.plurals import plural

INTERVAL = 60.0  # seconds between looks at the calendar

_LEASE_TIME = timedelta(minutes=10)  # before another process tries
_LISTED = 10  # of each kind


def send_weekly_report(service: Service) -> None:
    """Once a week has ended, on Monday at 00:00 UTC. The lease is then kept until the next has."""
    if not (lease := Lease(service.db, "report/weekly", _LEASE_TIME)).acquire():
        return
    today = now().date()
    monday = datetime.combine(today - timedelta(days=today.weekday()), time(), UTC)
    link = f"{events.page('report')}?{urlencode({'since': (monday - WEEK).isoformat(), 'until': monday.isoformat()})}"
    with service.db.read() as db:
        hooks = recipients.subscribed(db, "report")
        reports = {hook.id: report.of(db, monday - WEEK, monday, partial(recipients.covers, hook)) for hook in hooks}
    with service.db.write() as db:
        for hook in recipients.subscribed(db, "report"):
            if week := reports.get(hook.id):
                title = f"Stethos: the week from {week.since:%Y-%m-%d}"
                figures = week.model_dump(mode="json", exclude={"alarms", "failures", "sections"})
                events.emit(db, "report.weekly", text(week), [hook], title=title, link=link, report=figures)
        replace(lease, duration=monday + WEEK - now()).grant(db)


def text(week: Report) -> str:
    counts = f"{week.confirmed} confirmed, {week.false} false and {week.open} still open"
    lines = [f"{plural(week.raised, 'alarm')} raised: {counts}. {plural(week.missed, 'failure')} missed."]
    if week.acknowledge_seconds is not None:
        lines.append(f"Median time to acknowledge: {_hours(week.acknowledge_seconds)}.")
    if week.watched is not None:
        lines.append(f"The {plural(len(week.sections), 'section')}: watched for {week.watched:.0%} of the week.")
    lists = {
        "Confirmed": [
            f"{a.machine} / {a.section}: {a.cause or 'no cause given'}, {_hours(a.warning_seconds)} of warning"
            for a in week.alarms
            if a.warning_seconds is not None
        ],
        "Still open": [f"{a.machine} / {a.section}, since {a.raised_at:%A}" for a in week.alarms if not a.resolved],
        "Missed": [f"{f.machine} on {f.failed_at:%A}: {f.cause or 'no cause given'}" for f in week.failures],
        "Least watched": [f"{s.machine} / {s.section}: {s.share:.0%}" for s in week.sections if s.share < 1],
    }
    for heading, entries in lists.items():
        if entries:
            more = [f"and {len(entries) - _LISTED:,} more"] * (len(entries) > _LISTED)
            lines += ["", f"{heading}:", *(f"- {entry}" for entry in entries[:_LISTED] + more)]
    return "\n".join(lines) + "\n"


def _hours(seconds: float) -> str:
    return plural(round(seconds / 3_600, 1), "hour") if seconds >= 3_600 else plural(round(seconds / 60), "minute")
