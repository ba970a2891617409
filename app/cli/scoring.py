"""`stethos score`: the gateway's, and with a downloaded model also without a server."""

from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway import remote
from models.errors import Refusal

if TYPE_CHECKING:
    from gateway.batches import Answer

Bundle = Annotated[Path | None, typer.Option(metavar="FILE", help="Score with this downloaded model, and no server.")]


def score(bundle: Bundle = None, **options: Any) -> None:
    if bundle:
        _score_offline(bundle, **options)
    else:
        remote.score(**options)


# Typer reads a command's options from its signature, and its help from its docstring.
_PARAMETERS = [*signature(remote.score).parameters.values(), signature(score).parameters["bundle"]]
score.__dict__["__signature__"], score.__doc__ = Signature(_PARAMETERS), remote.score.__doc__


def _score_offline(
    bundle: Path, machine: str, section: str, files: list[Path], as_json: bool, rpm: float | None, **options: Any
) -> None:
    if rpm == 0:
        raise Refusal("A machine that stands is not judged. Leave out --rpm 0.")
    from gateway.client import Rejected, opened
    from models.scoring import bundle as bundles
    from models.sound.transducer import FileOptions

    model = bundles.load(bundle, machine, section)
    file_options = {name: options[name] for name in FileOptions.model_fields}

    def scored(path: Path) -> "Answer":
        try:
            with opened(path) as file:
                return model.score(file, rpm, **file_options)
        except Refusal as refusal:
            return Rejected(422, str(refusal))

    remote.print_scores(files, map(scored, files), as_json)
