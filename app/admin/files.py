"""The files that rows name, checked against the digests that the rows have for them."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Connection, select
from sqlalchemy.orm import Session

from app.db import Database
from app.db.tables.plant import Clip, Machine, Section
from app.infra.storage import Storage
from app.learning import versions
from app.service import Service
from gateway.files.layouts import digest
from models.progress import Progress

_BATCH, _THREADS = 200, 8  # files

Files = dict[str, str]  # by key: the digest, or what is wrong


def named(reader: Connection) -> Files:
    with Session(reader) as db:
        artifacts = {f"models/{digest}": digest for digest in versions.named_artifacts(db)}
    clips = reader.execute(select(Clip.audio, Clip.digest).where(Clip.audio.is_not(None)))
    return artifacts | {key: content for key, content in clips if key}


def still_named(database: Database, faults: Files) -> Files:
    """Without those that were deleted on purpose meanwhile."""
    if not faults:
        return {}
    with database.snapshot() as reader:
        return {key: faults[key] for key in faults.keys() & named(reader).keys()}


def copy(files: Files, source: Storage, target: Storage | None, progress: Progress) -> Files:
    """What is wrong with each one that was left out. Without a target, they are only checked."""

    def copy_one(key: str) -> str | None:
        try:
            file = source.open(key)
        except FileNotFoundError:
            return "missing"
        with file:
            if digest(file) != files[key]:
                return "damaged"
            if target:
                target.put(key, file)
        return None

    keys, faults = sorted(files, reverse=True), Files()  # models first: they are deleted soonest
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(keys), _BATCH):
            progress(start / len(keys), f"{'copying' if target else 'checking'} audio and models")
            some = keys[start : start + _BATCH]
            faults |= {key: fault for key, fault in zip(some, pool.map(copy_one, some), strict=True) if fault}
    return faults


def verify(service: Service, spare: Storage | None, progress: Progress) -> tuple[int, list[str]]:
    """Check every file, and replace bad ones from a spare. Returns how many were replaced, and the faults that stay."""
    with service.db.snapshot() as reader:
        files = named(reader)
    faults = still_named(service.db, copy(files, service.storage, None, progress.share(0, 0.5 if spare else 1)))
    wanted = {key: files[key] for key in faults}
    left = copy(wanted, spare, service.storage, progress.share(0.5, 1)) if spare else faults
    with service.db.snapshot() as reader:
        return len(faults) - len(left), described(reader, {key: faults[key] for key in left})


def described(reader: Connection, faults: Files) -> list[str]:
    clips = select(Clip.id, Machine.name, Section.name).join(Clip.section).join(Section.machine)

    def what(key: str) -> str:
        sharing = reader.execute(clips.where(Clip.audio == key).order_by(Clip.id))
        return ", ".join("clip {} of {}/{}".format(*clip) for clip in sharing) or "an artifact of a model"

    return [f"{key} is {fault} ({what(key)})" for key, fault in sorted(faults.items())]
