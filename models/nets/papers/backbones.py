"""Tachioka's three backbones. Each maps (segments, frames, bins) to (segments, dims)."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

from models.errors import Refusal
from models.nets.papers import lean_blocks

_EFFICIENTNETS = {"efficientnet": "tf_efficientnetv2_b0.in1k", "noisy-student": "tf_efficientnet_b0.ns_jft_in1k"}
_WIDTH, _HEADS, _BLOCKS, _HIDDEN = 128, 4, 4, 512


class EfficientNet(nn.Module):
    def __init__(self, backbone: str, weights: str) -> None:
        super().__init__()
        import timm  # the other backbones do without it

        name = _EFFICIENTNETS[backbone]
        source = None if weights in ("hub", "random") else {"file": str(Path(weights, "model.safetensors"))}
        try:
            self.body = timm.create_model(
                name, pretrained=weights != "random", pretrained_cfg_overlay=source, in_chans=1, num_classes=0
            )
        except Exception as error:
            raise Refusal(
                f"The pretrained weights of timm/{name} cannot be had from {weights!r} "
                f"({type(error).__name__}). Put its model.safetensors in a folder, and set `weights` to that folder."
            ) from error
        self.dims = 1_280

    def forward(self, spectrogram: Tensor) -> Tensor:
        return self.body(spectrogram.transpose(1, 2)[:, None])


class _Sequence(nn.Module):
    """Frames in, with their places marked; the mean of what the blocks make of them out."""

    places: Tensor
    dims = _WIDTH

    def __init__(self, frames: int, bins: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(bins, _WIDTH), nn.LayerNorm(_WIDTH))
        angles = torch.arange(frames)[:, None] * torch.exp(torch.linspace(0, -math.log(10_000), _WIDTH // 2))
        self.register_buffer("places", torch.cat([angles.sin(), angles.cos()], dim=1))

    def forward(self, spectrogram: Tensor) -> Tensor:
        frames = self.project(spectrogram.flatten(0, 1)).view(-1, *self.places.shape) + self.places
        if torch.compiler.is_exporting():
            return self.encode_lean(frames.flatten(0, 1), len(self.places)).view_as(frames).mean(dim=1)
        return self.encode(frames).mean(dim=1)

    def encode(self, frames: Tensor) -> Tensor:
        raise NotImplementedError

    def encode_lean(self, rows: Tensor, frames: int) -> Tensor:
        raise NotImplementedError


class Transformer(_Sequence):
    def __init__(self, frames: int, bins: int) -> None:
        super().__init__(frames, bins)
        blocks = (
            nn.TransformerEncoderLayer(_WIDTH, _HEADS, _HIDDEN, batch_first=True, norm_first=True)
            for _ in range(_BLOCKS)
        )
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(_WIDTH))

    def encode(self, frames: Tensor) -> Tensor:
        return self.blocks(frames)

    def encode_lean(self, rows: Tensor, frames: int) -> Tensor:
        for block in self.blocks:
            rows = block(rows) if isinstance(block, nn.LayerNorm) else lean_blocks.transformer(block, rows, frames)
        return rows


class Conformer(_Sequence):
    def __init__(self, frames: int, bins: int) -> None:
        from torchaudio import models

        super().__init__(frames, bins)
        self.blocks = models.Conformer(_WIDTH, _HEADS, _HIDDEN, _BLOCKS, 31, dropout=0.1).conformer_layers

    def encode(self, frames: Tensor) -> Tensor:
        # Block by block, since all segments are equally long and need no padding mask.
        frames = frames.transpose(0, 1)
        for block in self.blocks:
            frames = block(frames, None)
        return frames.transpose(0, 1)

    def encode_lean(self, rows: Tensor, frames: int) -> Tensor:
        for block in self.blocks:
            rows = lean_blocks.conformer(block, rows, frames)
        return rows
