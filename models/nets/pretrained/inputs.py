"""The feature extractors of `transformers` as layers, so that they are exported with their encoders.

Each takes (segments, samples). It also cuts its encoder's positions to one segment, which would otherwise be padded to
10 or 30 s with silence.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad


class _Mel(nn.Module):
    """Mel power (segments, mels, frames). The DFT is a convolution, because ONNX Runtime's STFT is slow."""

    basis: Tensor
    filters: Tensor

    def __init__(self, framing: np.ndarray, fft: int, hop: int, filters: np.ndarray) -> None:
        """`framing` is the matrix that tapers a frame."""
        super().__init__()
        spectra = np.fft.rfft(framing, fft, axis=0)
        self.register_buffer("basis", torch.from_numpy(np.concatenate([spectra.real, spectra.imag])[:, None]).float())
        self.register_buffer("filters", torch.from_numpy(filters.T.copy()).float())
        self.hop = hop

    def forward(self, samples: Tensor) -> Tensor:
        real, imaginary = conv1d(samples[:, None], self.basis, stride=self.hop).square().chunk(2, dim=1)
        return self.filters @ (real + imaginary)


class Waveform(nn.Module):
    """For wav2vec 2.0, HuBERT and WavLM."""

    def __init__(self, features: Any, body: Any, length: int) -> None:
        super().__init__()
        self.standardised = features.do_normalize

    def forward(self, samples: Tensor) -> Tensor:
        return nn.functional.layer_norm(samples, samples.shape[1:], eps=1e-7) if self.standardised else samples


class Whisper(nn.Module):
    def __init__(self, features: Any, body: Any, length: int) -> None:
        super().__init__()
        self.margin = features.n_fft // 2
        taper = np.diag(np.hanning(features.n_fft + 1)[:-1])
        self.mel = _Mel(taper, features.n_fft, features.hop_length, features.mel_filters)
        body.config.max_source_positions = tokens = length // features.hop_length // 2
        body.embed_positions = nn.Embedding.from_pretrained(body.embed_positions.weight[:tokens])

    def forward(self, samples: Tensor) -> Tensor:
        levels = self.mel(pad(samples, (self.margin, self.margin), "reflect"))[..., :-1].clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4


class Ast(nn.Module):
    """Kaldi's filter bank: frames of 25 ms, less their mean, and pre-emphasised."""

    def __init__(self, features: Any, body: Any, length: int) -> None:
        from torchaudio.compliance import kaldi

        super().__init__()
        rate, config = features.sampling_rate, body.config
        frame, hop = rate // 40, rate // 100
        fft = 1 << (frame - 1).bit_length()
        emphasis = np.eye(frame) - 0.97 * np.eye(frame)[np.maximum(np.arange(frame) - 1, 0)]
        framing = np.diag(np.hanning(frame)) @ emphasis @ (np.eye(frame) - 1 / frame)
        filters = kaldi.get_mel_banks(features.num_mel_bins, fft, rate, 20, 0, 100, -500, 1)[0]
        self.mel = _Mel(framing, fft, hop, pad(filters, (0, 1)).numpy().T)
        self.mean: float = features.mean if features.do_normalize else 0.0
        self.spread: float = 2 * features.std if features.do_normalize else 1.0

        rows, columns = body.embeddings.get_shape(config)
        self.frames = features.max_length = config.max_length = min(config.max_length, (length - frame) // hop + 1)
        tokens, patches = body.embeddings.position_embeddings.split([2, rows * columns], dim=1)
        patches = patches.unflatten(1, (rows, columns))[:, :, : body.embeddings.get_shape(config)[1]].flatten(1, 2)
        body.embeddings.position_embeddings = nn.Parameter(torch.cat([tokens, patches], dim=1))

    def forward(self, samples: Tensor) -> Tensor:
        levels = self.mel(samples)[..., : self.frames].clamp(min=torch.finfo(torch.float32).eps).log()
        return (levels.transpose(1, 2) - self.mean) / self.spread


INPUTS: dict[str, type[Waveform | Whisper | Ast]] = {
    "Wav2Vec2FeatureExtractor": Waveform,
    "WhisperFeatureExtractor": Whisper,
    "ASTFeatureExtractor": Ast,
}
