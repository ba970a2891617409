"""Encoders in the format of `transformers`. Only that library's own classes are built: no repository's code runs."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # or it asks the hub to convert a repository's pickles

import transformers

from models.errors import Refusal
from models.nets.pretrained.inputs import INPUTS
from models.recipes.encoder import Encoder
from models.views.network_input import SampleInput

_TRAINING_ONLY = "masked_spec_embed"  # wav2vec 2.0's checkpoints may lack it


class Pretrained(nn.Module):
    """(segments, samples) -> (segments, tokens, dims)"""

    def __init__(self, recipe: Encoder) -> None:
        super().__init__()
        self.features, model = _loaded(recipe.model)
        if (kind := type(self.features).__name__) not in INPUTS:
            raise Refusal(
                f"{recipe.model!r} takes its input through {kind}, which Stethos cannot serve. Choose one like AST, "
                "Whisper or wav2vec 2.0, or export this one to an ONNX file that takes samples."
            )
        rate = self.features.sampling_rate
        self.intake = SampleInput(rate, round(50 * recipe.seconds) * rate // 50)  # whole tokens of 20 ms
        self.body = model.get_encoder() if model.config.is_encoder_decoder else model
        self.input = INPUTS[kind](self.features, self.body, self.intake.length)
        self.layer, layers = recipe.layer, self.body.config.num_hidden_layers
        if not -layers - 1 <= self.layer <= layers:
            raise Refusal(f"{recipe.model!r} has no layer {self.layer}. Choose from 0 to {layers}.")

    def forward(self, samples: Tensor) -> Tensor:
        return self._tokens(self.input(samples))

    def as_published(self, samples: Tensor) -> Tensor:
        """The same through the model's own feature extractor, which the export must agree with."""
        rate, length = self.intake.rate, self.intake.length
        features = self.features(list(samples.numpy()), sampling_rate=rate, max_length=length, return_tensors="pt")
        return self._tokens(features[self.features.model_input_names[0]])

    def _tokens(self, inputs: Tensor) -> Tensor:
        output = self.body(inputs, output_hidden_states=self.layer != -1)
        return output.last_hidden_state if self.layer == -1 else output.hidden_states[self.layer]


def _loaded(name: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = os.path.expanduser(name)
    try:
        features = transformers.AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            source,
            trust_remote_code=False,
            use_safetensors=True,
            attn_implementation="eager",  # a configuration could otherwise name a kernel to download
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:
        place = "folder" if Path(source).is_dir() else "name on the hub, or a folder on the worker,"
        raise Refusal(
            f"The encoder {name!r} cannot be loaded. Give a {place} that holds an audio model with safetensors weights "
            f"and no code of its own. The library said: {str(error).strip().splitlines()[0][:200]}"
        ) from error
    if missing := [key for key in report["missing_keys"] if _TRAINING_ONLY not in key and "decoder." not in key]:
        raise Refusal(f"The encoder {name!r} lacks some of its weights, such as {min(missing)}. Fetch it again.")
    return features, model
