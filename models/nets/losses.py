import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize


class SubClusters(nn.Module):
    """Cosine classification with several trainable centres a class, under a fixed scale.

    After Wilkinghoff, "Sub-Cluster AdaCos: Learning Representations for Anomalous Sound Detection".
    """

    def __init__(self, dims: int, classes: int, centres: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, centres, dims) / math.sqrt(dims))
        self.scale = math.sqrt(2) * math.log(max(classes * centres - 1, 2))

    def forward(self, embeddings: Tensor, targets: Tensor) -> Tensor:
        cosines = torch.einsum("bd,ckd->bck", normalize(embeddings), normalize(self.centres, dim=2))
        return cross_entropy((self.scale * cosines.float()).logsumexp(dim=2), targets)
