"""A frontend in PyTorch, for training. A GPU would otherwise wait for the CPU's FFTs."""

import numpy as np
import torch
from torch import Tensor, nn

from models.sound.features import Frontend


class Spectrogram(nn.Module):
    """(examples, samples) -> (examples, frames, bins). A test holds it to the frontend that serves."""

    taper: Tensor
    filters: Tensor | None

    def __init__(self, frontend: Frontend) -> None:
        super().__init__()
        self.frontend = frontend
        hertz, edges = np.fft.rfftfreq(frontend.fft, 1 / frontend.rate), frontend.edges()
        triangles = [np.interp(hertz, edges[mel : mel + 3], [0, 1, 0]) for mel in range(frontend.mels or 0)]
        filters = torch.from_numpy(np.stack(triangles, axis=1)).float() if triangles else None
        self.register_buffer("taper", torch.hann_window(frontend.fft), persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        frontend, decibels = self.frontend, self.frontend.scale == "decibels"
        with torch.autocast(samples.device.type, enabled=False):
            spectrum = torch.fft.rfft(samples.unfold(1, frontend.fft, frontend.hop) * self.taper)
            power = spectrum.real.square() + spectrum.imag.square()  # a complex `abs` is compiled on first use
            levels = power if decibels else power.sqrt()
            levels = levels if self.filters is None else levels @ self.filters
            return 10 * torch.log10(levels + frontend.floor) if decibels else levels
