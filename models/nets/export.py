"""ONNX export, and the proof that it computes what PyTorch does."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from models.errors import Refusal
from models.sound.features import Features
from models.sound.recordings import Recording
from models.types import Device
from models.views.network_input import NetworkInput, SampleInput
from models.views.runtime import Session

TOLERANCE = 1e-3  # of the output's largest value


def exported(
    network: nn.Module,
    intake: NetworkInput | SampleInput,
    samples: list[Recording],
    device: Device,
    reference: Callable[..., torch.Tensor] | None = None,
) -> tuple[bytes, float]:
    """The ONNX file, and its largest error on real clips at two lengths, against the network or a reference."""
    sounds = [Features(recording.audio()) for recording in samples]
    inputs = [
        intake(features.windows(min(seconds, features.audio.seconds))[0]) for features in sounds for seconds in (5, 1)
    ]
    onnx = _to_onnx(network, inputs[0], any_length=isinstance(intake, NetworkInput) and not intake.frames)
    session = Session(onnx, device)
    error = 0.0
    for arrays in inputs:
        with torch.inference_mode():
            expected = (reference or network)(*map(torch.from_numpy, arrays)).numpy()
        error = float(np.maximum(error, np.abs(session(arrays) - expected).max() / (np.abs(expected).max() + 1e-12)))
    if not error <= TOLERANCE:
        raise Refusal(
            f"The exported network differs from the trained one (by {error:.2g}), so it was not published. "
            + ("Choose another encoder." if reference else "Train with another seed or a lower learning rate.")
        )
    return onnx, error


def _to_onnx(network: nn.Module, inputs: list[np.ndarray], any_length: bool) -> bytes:
    example = tuple(torch.zeros(2, *x.shape[1:]) for x in inputs)
    shapes = torch.export.ShapesCollection()
    for tensor in example:
        shapes[tensor] = dict.fromkeys([0, 1] if any_length else [0], torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, example, dynamo=True, dynamic_shapes=shapes.dynamic_shapes(network, example), verbose=False
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the machine that trained
    onnx: bytes = model.SerializeToString()
    return onnx
