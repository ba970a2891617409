"""`stethos backup` and `stethos restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.serve import open_service
from gateway.terminal import complain, progress_bar, say
from models.errors import Refusal

if TYPE_CHECKING:
    from app.service import Service

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def backup(folder: Folder) -> None:
    """Copy the database, audio and models into a new folder. The service may be running."""
    source = open_service()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # a failure then names this path, and not a setting
    _copy(source, _at(folder))
    say(f"The backup is in {folder}. It holds the notifications' secrets, and not the admin key.")


def restore(folder: Folder) -> None:
    """Fill an empty installation from a backup. It may use PostgreSQL and S3 where the original did not."""
    from app.db.migrate import migrate

    if not (folder / "stethos.db").is_file():
        raise Refusal(f"{folder} is not a backup. Name a folder that `stethos backup` wrote.")
    source = _at(folder)
    migrate(source.db)
    _copy(source, open_service(migrate=True))
    say("The backup is restored.")


def _at(folder: Path) -> "Service":
    from app.service import Service
    from app.settings import Settings

    return Service.open(Settings(data_dir=folder, database_url=None, storage_url=None, broker_url=None))


def _copy(source: "Service", target: "Service") -> None:
    from app.admin.backup import copy
    from models.progress import Progress

    with progress_bar() as show:
        missing = copy(source, target, Progress(lambda done, stage, loss: show(done, stage)))
    for service in (source, target):
        service.db.engine.dispose()
    if missing:
        complain(f"{len(missing)} files were missing or deleted meanwhile, such as {missing[0]}. The rest is copied.")
