"""The second part of `make check-gpu`: the worker of `stethos up` trains and exports, and the API serves."""

import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from benchmarks.service import serving, teach, trained
from gateway.client import section_path
from models.sound.audio import encode
from models.sound.simulator import KINDS, Fault, Machine

_CLIPS = 40  # a section; enough for the default's network
_SECONDS = 2.0
_RECIPES: dict[str, dict[str, Any]] = {"fusion": {}, "outlier-exposure": {"backbone": "transformer", "joined": True}}
_TINY = {"min_steps": 2, "max_steps": 2, "batch_size": 4}


def main(tiny: Annotated[bool, typer.Option("--tiny", help="A few steps, on any device.")] = False) -> None:
    print("\n| Through the worker | Trained on | Clips to a served model | A faulty clip |" + "\n|" + "---|" * 4)
    with TemporaryDirectory() as folder, serving(Path(folder)) as (client, _):
        for kind, number in product(KINDS[:2], range(2)):
            clips = [encode(Machine(kind, number).record(take, _SECONDS)) for take in range(_CLIPS)]
            teach(client, f"{kind}-{number}", clips, kind)
        faulty = encode(Machine(KINDS[0], 0).record(_CLIPS, _SECONDS, fault=Fault("bearing", 2)))
        for recipe, settings in _RECIPES.items():
            start = time.monotonic()
            model_id = trained(client, KINDS[0], recipe, **settings | (_TINY if tiny else {}))
            seconds = time.monotonic() - start
            device = client.get(f"/models/{model_id}")["manifest"]["extractor"]["device"]
            answer = client.request("POST", f"{section_path(f'{KINDS[0]}-0', '00')}/scores", content=faulty)
            print(f"| `{recipe}` | {device} | {seconds:.0f} s | {answer['status']} |", flush=True)
            if (answer["status"], answer["model_id"]) != ("anomalous", model_id) or not (tiny or device == "cuda"):
                raise SystemExit(f"`{recipe}` failed: it must train on the GPU, serve, and flag the faulty clip.")


if __name__ == "__main__":
    typer.run(main)
