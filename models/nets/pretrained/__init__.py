"""Pretrained encoders. Each becomes one ONNX file from samples to tokens, so serving needs nothing else of it."""

from hashlib import sha256
from pathlib import Path

import numpy as np
import onnx

from models.errors import Refusal
from models.nets.export import exported
from models.progress import Progress
from models.recipes.encoder import Encoder
from models.scoring.artifacts import Artifacts
from models.sound.features import Features
from models.sound.recordings import Recording, by_section
from models.views.extractor import ExtractorEntry
from models.views.network_input import SampleInput
from models.views.runtime import Session


def imported(recipe: Encoder, normals: list[Recording], artifacts: Artifacts, progress: Progress) -> ExtractorEntry:
    """Export the encoder unless it is an ONNX file already, and try it on real clips."""
    samples = next(iter(by_section(normals).values()))[:2]
    progress(0, "loading the encoder")
    if recipe.model.lower().endswith(".onnx"):
        (network, intake), error = _from_file(recipe, samples[0], artifacts), 0.0
    else:
        try:
            from models.nets.pretrained.hub import Pretrained
        except ModuleNotFoundError as missing:
            raise Refusal(
                f"This encoder needs the package {missing.name!r} on the worker. Run `pip install '.[encoders]'`."
            ) from None
        encoder = Pretrained(recipe).eval()
        progress(0.3, "exporting to ONNX")
        intake = encoder.intake
        network, error = exported(encoder, intake, samples, artifacts.device, encoder.as_published)
    digest = artifacts.put(network)
    identity = sha256(repr((digest, intake)).encode()).hexdigest()
    return ExtractorEntry(
        part=digest, identity=identity, intake=intake, classes=[], trained_on=[], device="cpu", export_error=error
    )


def _from_file(recipe: Encoder, sample: Recording, artifacts: Artifacts) -> tuple[bytes, SampleInput]:
    if not (path := Path(recipe.model).expanduser()).is_file():
        raise Refusal(f"The worker has no file {recipe.model!r}. Give the ONNX file's whole path.")
    try:
        network: bytes = onnx.load(path).SerializeToString()  # with any weights that lie beside it
        session = Session(network, artifacts.device)
        match session.shapes:
            case [[_, length]]:
                intake = SampleInput(recipe.rate, length or round(recipe.seconds * recipe.rate))
            case _:
                raise Refusal(
                    f"{path.name} must have one input, of samples: (batch, samples). It takes {session.shapes}."
                )
        inputs = intake(Features(sample.audio()).windows(2 * intake.length / intake.rate)[0])
        tokens = session(inputs)
    except Refusal:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise Refusal(f"{path.name} does not run as an ONNX model: {str(error)[:200]}") from error
    if tokens.ndim < 2 or len(tokens) != len(inputs[0]) or tokens.dtype != np.float32 or not np.isfinite(tokens).all():
        raise Refusal(
            f"The first output of {path.name} must be finite float32: (batch, dims) or (batch, tokens, dims)."
        )
    return network, intake
