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
        self.features, model = _loaded(recipe.model, recipe.layers)
        if (kind := type(self.features).__name__) not in INPUTS:
            raise Refusal(
                f"{recipe.model!r} takes its input through {kind}, which Stethos cannot serve. Choose one like AST, "
                "Whisper or wav2vec 2.0, or export this one to an ONNX file that takes samples."
            )
        rate = self.features.sampling_rate
        self.intake = SampleInput(rate, round(50 * recipe.seconds) * rate // 50)  # whole tokens of 20 ms
        self.body = model.get_encoder() if model.config.is_encoder_decoder else model
        self.input = INPUTS[kind](self.features, self.body, self.intake.length)

    def forward(self, samples: Tensor) -> Tensor:
        return self.body(self.input(samples)).last_hidden_state

    def as_published(self, samples: Tensor) -> Tensor:
        """The same through the model's own feature extractor, which the export must agree with."""
        rate, length = self.intake.rate, self.intake.length
        features = self.features(list(samples.numpy()), sampling_rate=rate, max_length=length, return_tensors="pt")
        return self.body(features[self.features.model_input_names[0]]).last_hidden_state


def _loaded(name: str, layers: int | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = os.path.expanduser(name)
    try:
        features = transformers.AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        depth = config.num_hidden_layers
        config.num_hidden_layers = min(depth, layers or depth)
        model, report = transformers.AutoModel.from_pretrained(
            source,
            config=config,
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
    if layers and layers > depth:
        raise Refusal(f"The encoder {name!r} has only {depth} layers. Keep no more than that.")
    if missing := [key for key in report["missing_keys"] if _TRAINING_ONLY not in key and "decoder." not in key]:
        raise Refusal(f"The encoder {name!r} lacks some of its weights, such as {min(missing)}. Fetch it again.")
    return features, model
