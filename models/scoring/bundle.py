"""A model as one ZIP file: its manifest, and every artifact that it names."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError

from models.errors import Refusal
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import Manifest
from models.scoring.model import Model
from models.sound.transducer import FileOptions
from models.sound.vibration.indicators import measure
from models.validation import InvalidValues

_MANIFEST = "manifest.json"


def write(file: BinaryIO, manifest: Manifest, artifacts: Artifacts) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest.document(), indent=1))
        for digest in sorted(manifest.artifacts()):
            is_network = manifest.extractor and digest == manifest.extractor.part
            archive.writestr(f"{digest}.{'onnx' if is_network else 'safetensors'}", artifacts.get(digest))


@dataclass(frozen=True)
class BundledSection:
    model: Model
    name: str

    def score(self, file: BinaryIO, rpm: float | None = None, **options: Any) -> dict[str, Any]:
        """The verdict, with the names that the API gives it. It has no zone, since limits are no part of a model."""
        try:
            stated = FileOptions.model_validate(options).model_dump(exclude_none=True)
        except ValidationError as error:
            raise InvalidValues("", error.errors()) from None
        signal = self.model.manifest.sections[self.name].sensor.with_options(stated).read(file)
        verdict, measured = self.model.judge(self.name, signal, rpm, turning=bool(rpm)), measure(signal, rpm, None)
        return verdict.plain() | (measured.plain() if measured else {})


def load(path: Path, machine: str, section: str) -> BundledSection:
    """With only that section's artifacts in memory."""
    name = f"{machine}/{section}"
    try:
        with ZipFile(path) as archive:
            manifest = Manifest.load(json.loads(archive.read(_MANIFEST)))
            if name in manifest.outdated:
                raise Refusal("This bundle was made by a release with other features. Download the model again.")
            if name not in manifest.sections:
                raise Refusal(f"The bundle has no section {name}. It has {', '.join(manifest.sections)}.")
            manifest.sections, manifest.outdated = {name: manifest.sections[name]}, {}
            files = {Path(file).stem: file for file in archive.namelist()}
            blobs = {digest: archive.read(files[digest]) for digest in manifest.artifacts()}
    except (BadZipFile, KeyError, TypeError, ValueError):
        raise Refusal(f"{path} is not a whole model bundle. Download it again.") from None
    return BundledSection(Model(manifest, Artifacts(blobs)), name)
