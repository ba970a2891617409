"""A model as one ZIP file: its manifest, and every artifact that it names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from models.errors import Refusal
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import Manifest
from models.scoring.model import Model

_MANIFEST = "manifest.json"


def write(file: BinaryIO, manifest: Manifest, artifacts: Artifacts) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest.document(), indent=1))
        for part in sorted(manifest.artifacts()):
            is_network = manifest.extractor and part == manifest.extractor.part
            archive.writestr(f"{part}.{'onnx' if is_network else 'safetensors'}", artifacts.get(part))


@dataclass(frozen=True)
class _ZipStore:
    archive: ZipFile

    def __getitem__(self, digest: str) -> bytes:
        return self.archive.read({Path(name).stem: name for name in self.archive.namelist()}[digest])

    def __setitem__(self, digest: str, data: bytes) -> None:
        raise TypeError("A bundle is only read")


@dataclass(frozen=True)
class BundledSection:
    model: Model
    name: str

    def score(self, file: BinaryIO, rpm: float | None = None) -> dict[str, Any]:
        """The verdict, with the names that the API gives it."""
        return self.model.judge(self.name, self.model.read(self.name, file), rpm).plain()


@contextmanager
def opened(path: Path, machine: str, section: str) -> Iterator[BundledSection]:
    name = f"{machine}/{section}"
    try:
        with ZipFile(path) as archive:
            manifest = _manifest(archive)
            if name in manifest.outdated:
                raise Refusal("This bundle was made by a release with other features. Download the model again.")
            if name not in manifest.sections:
                raise Refusal(f"The bundle has no section {name}. It has {', '.join(manifest.sections)}.")
            yield BundledSection(Model(manifest, Artifacts(_ZipStore(archive))), name)
    except BadZipFile as error:
        raise Refusal(f"{path} is not a whole model bundle ({error}). Download it again.") from None


def _manifest(archive: ZipFile) -> Manifest:
    try:
        return Manifest.load(json.loads(archive.read(_MANIFEST)))
    except (KeyError, TypeError, ValueError):
        raise BadZipFile("it has no valid manifest") from None
