import csv
from datetime import UTC, datetime, timedelta
from unittest import mock

from app.db import lookup
from app.monitoring import history
from tests.support import wav


def test_an_export_gives_each_score_once_though_equal_times_span_its_pages(server):
    section, start = server.section(), datetime(2025, 1, 1, tzinfo=UTC)
    minutes = [2, 1, 1, 0, 1, 1, 3]
    times = [(start + timedelta(minutes=minute)).isoformat() for minute in minutes]
    ids = [section.score(wav(take), recorded_at=time)["id"] for take, time in enumerate(times)]
    in_order = [id for _, id in sorted(zip(minutes, ids, strict=True))]

    with server.service() as service, service.db.read() as db, mock.patch.object(history, "_PAGE", 2):
        span = history.Span.of(db, lookup.section(db, section.machine, "00"), None, None)
        assert [row.id for page in history.rows(service, span) for row in page] == in_order
    rows = csv.DictReader(server.http.get(f"{section.path}/history.csv").text.splitlines())
    assert [int(row["id"]) for row in rows] == in_order
