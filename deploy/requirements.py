"""Print an image's requirements: `api` leaves out what only training needs, and runs ONNX on the CPU."""

import re
import sys
import tomllib
from pathlib import Path

TRAINING_ONLY = {"onnx", "onnxscript", "timm", "torch", "torchaudio"}

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    if sys.argv[1] == "worker":
        print(requirement)
    elif re.split(r"[^\w-]", requirement)[0] not in TRAINING_ONLY:
        print(requirement.replace("onnxruntime-gpu", "onnxruntime"))
