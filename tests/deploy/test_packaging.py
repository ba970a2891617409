"""What `pip install .` and the two images get."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SERVICE = [Requirement(line) for line in PROJECT["project"]["dependencies"]]
NOT_FOR_THE_API = {"onnx", "onnxruntime-gpu", "onnxscript", "timm", "torch", "torchaudio"}


def test_the_api_image_gets_everything_but_training():
    group = {(need.name, *need.extras) for need in map(Requirement, PROJECT["dependency-groups"]["api"])}
    assert group == {(need.name, *need.extras) for need in SERVICE if need.name not in NOT_FOR_THE_API}


def test_every_dependency_is_pinned_within_its_range():
    lines = (line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    pins = {canonicalize_name(name): version for name, version in lines}
    for need in SERVICE:
        assert pins[canonicalize_name(need.name)] in need.specifier


def test_the_images_get_every_package():
    admitted = (ROOT / ".dockerignore").read_text().split()
    for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        assert f"!{package}" in admitted
