"""`stethos backup`, `restore` and `verify`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.serve import open_stores
from gateway.terminal import complain, progress_bar, say
from models.errors import Refusal

if TYPE_CHECKING:
    from models.progress import Progress

Folder = Annotated[Path, typer.Argument(metavar="DIR")]
AllowDamage = Annotated[bool, typer.Option("--allow-damage", help="Restore the rest if files are missing or damaged.")]
RepairFrom = Annotated[
    str | None, typer.Option(metavar="DIR|URL", help="A backup or other storage, from which bad files are replaced.")
]


def backup(folder: Folder) -> None:
    """Copy the database, audio and models into a new folder, and verify them. The service may be running."""
    from app.admin.backup import back_up

    source = open_stores()
    with _copying(f"No backup was made in {folder}") as progress:
        faults = back_up(source, folder.absolute(), progress)
    if faults:
        complain("\n".join(faults))
        raise Refusal(
            f"The backup in {folder} lacks these files, and holds the rest. For a complete one, put them back with "
            "`stethos verify --repair-from`, or delete their clips and models."
        )
    say(f"The backup is in {folder}. It holds the notifications' secrets, and not the admin key.")


def restore(folder: Folder, allow_damage: AllowDamage = False) -> None:
    """Verify a backup, and fill an empty installation from it, on any kind of database and storage."""
    from app.admin import backup
    from app.learning import refits

    target = open_stores(migrate=True)
    try:
        with _copying("Nothing was restored") as progress:
            faults = backup.restore(folder, target, progress, allow_damage)
    except backup.Damaged as damage:
        raise Refusal(
            f"{damage}\nNothing was restored. Use another backup, or add --allow-damage to do without these files."
        ) from None
    if faults:
        complain("\n".join(faults))
    say("The backup is restored, without these files." if faults else "The backup is restored.")
    refits.upgrade(target)  # it may be an earlier release's
    target.db.engine.dispose()


def verify(repair_from: RepairFrom = None) -> None:
    """Check all stored audio and models by their digests. The service may be running."""
    from app.admin import files
    from app.infra.storage import storage

    service, spare = open_stores(), None
    if repair_from:
        if "://" not in repair_from:
            if not (folder := Path(repair_from, "storage")).is_dir():
                raise Refusal(f"{repair_from} holds no stored files. Name a folder that `stethos backup` wrote.")
            repair_from = folder.absolute().as_uri()
        spare = storage(service.settings.model_copy(update={"storage_url": repair_from}))
    with _copying("The check broke off") as progress:
        repaired, faults = files.verify(service, spare, progress)
    if spare:
        say(f"Files repaired: {repaired:,}")
    if faults:
        complain("\n".join(faults))
        raise Refusal("Name a backup that has these files with --repair-from, or delete their clips and models.")
    say("All audio and models are whole.")


@contextmanager
def _copying(otherwise: str) -> Iterator["Progress"]:
    from app.db import OUTAGES
    from app.errors import Unavailable
    from models.progress import Progress

    try:
        with progress_bar() as show:
            yield Progress(lambda done, stage, loss: show(done, stage))
    except Unavailable as outage:
        raise Refusal(f"{otherwise}. {outage}") from None
    except (*OUTAGES, OSError) as error:
        cause = getattr(error, "orig", error)
        raise Refusal(f"{otherwise} ({cause}). Check the free space, the permissions and the database.") from None
