"""What a year of 40 sections leaves in SQLite, before and after pruning.

One section is fitted to simulated sound. Each refit publishes 40 copies of its entry, as large as real ones.
"""

import sqlite3
from contextlib import closing
from datetime import timedelta
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, select, update

from app.admin.pruning import prune
from app.db import lookup
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.admin import LeaseRow
from app.db.tables.notify import Delivery
from app.db.tables.plant import Section
from app.intake import uploads
from app.intake.scores import ScoreRequest
from app.learning import trainings, versions
from app.notify import events, recipients
from app.plant import machines
from app.service import Service
from benchmarks.service import distinct, embedded, recording, simulated
from models.recipes import Choice
from models.scoring.manifest import Manifest
from models.training.pipeline import train
from models.training.refit import Job

SECTIONS, DAYS, REFITS_A_DAY, EVENTS_A_DAY, RECIPIENTS = 40, 365, 2, 10, 2
SCORES = 400  # which give the size of one


def plant(service: Service, clips: list[bytes]) -> Manifest:
    for number in range(SECTIONS):
        machines.add(service, f"P-{number}", "pump")
        machines.add_section(service, f"P-{number}", "inlet", {})
    for number in range(RECIPIENTS):  # nothing is sent
        recipients.add(service, {"name": str(number), "url": "http://127.0.0.1/"}, "")
    fitted = train(Job("pump", [recording(c, "1.1", "pump") for c in clips], service.artifacts), Choice("spectral"))
    with service.db.write() as db:
        keys = [section.key for section in db.scalars(select(Section))]
        manifest = fitted.model_copy(update={"sections": dict.fromkeys(keys, fitted.sections["1.1"])})
        versions.publish(db, lookup.machine_type(db, "pump"), manifest)
    return manifest


def refit(service: Service, manifest: Manifest, number: int) -> None:
    manifest.sections["2.1"] = manifest.sections["2.1"].model_copy(update={"clips": f"{number:064x}"})
    with service.db.write() as db:
        trainings.finish(trainings.queue_refit(db, pump := lookup.machine_type(db, "pump")), "succeeded")
        versions.publish(db, pump, manifest, versions.serving(db, pump))
    with service.broker.celery.connection_for_write() as connection:
        connection.default_channel.basic_get("refits", no_ack=True)


def tell(service: Service, days_ago: int) -> None:
    with service.db.write() as db:
        section = lookup.section(db, "P-0", "inlet")
        for _ in range(EVENTS_A_DAY):
            events.about_section(db, section, "silent", "started")
        delivered = {"state": "delivered", "due_at": now() - timedelta(days=days_ago)}
        db.execute(update(Delivery).filter_by(state="pending").values(delivered))


def size(file: Path, table: str) -> tuple[int, int]:
    """Its rows, and its bytes with its indexes."""
    pages = "SELECT sum(pgsize) FROM dbstat WHERE name IN (SELECT name FROM sqlite_master WHERE tbl_name = ?)"
    with closing(sqlite3.connect(file)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0], db.execute(pages, [table]).fetchone()[0]


def report(folder: Path, when: str) -> None:
    print(when)
    for table in ("models", "trainings", "deliveries", "kombu_message"):
        rows, length = size(folder / ("broker.db" if table == "kombu_message" else "stethos.db"), table)
        print(f"  {table}: {rows:,} rows, {length / 1e6:.2f} MB")


def main() -> None:
    with TemporaryDirectory() as name:
        migrate((service := embedded(folder := Path(name))).db)
        manifest = plant(service, simulated(40, 2.0))
        for day in range(DAYS):
            for number in range(REFITS_A_DAY):
                refit(service, manifest, day * REFITS_A_DAY + number)
            tell(service, DAYS - day)
        report(folder, "Never pruned:")
        service.db.change(delete(LeaseRow))
        prune(service)
        service.broker.prune()
        report(folder, "Pruned:")

        before = sum(size(folder / "stethos.db", table)[1] for table in ("scores", "clips"))
        for clip in islice(distinct(simulated(20, 2.0, 100)), SCORES):
            uploads.submit(service, "P-0", "inlet", uploads.Upload(BytesIO(clip)), ScoreRequest()).result()
        each = (sum(size(folder / "stethos.db", table)[1] for table in ("scores", "clips")) - before) / SCORES
        year = each * SECTIONS * DAYS * 1_440 / 1e9
        print(f"A score and its clip's row: {each:.0f} bytes, or {year:.0f} GB a year at one a minute")


if __name__ == "__main__":
    main()
