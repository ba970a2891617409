import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy


def margin_loss(cosines: Tensor, targets: Tensor, kind: str, margin: float, scale: float) -> Tensor:
    """Cross-entropy of scaled cosines (examples, classes), once the true class has been made harder to reach."""
    own = cosines.gather(1, targets[:, None]).float()
    angle = own.clamp(-1 + 1e-6, 1 - 1e-6).acos()
    if kind == "cosface":  # the same formula as the additive margin softmax
        hardened = own - margin
    else:
        angle = angle + margin if kind == "arcface" else angle * margin
        turns = (angle.detach() / math.pi).floor()  # the cosine is unfolded past pi, so that it keeps falling
        hardened = (1 - 2 * (turns % 2)) * angle.cos() - 2 * turns
    return cross_entropy(scale * cosines.float().scatter(1, targets[:, None], hardened), targets)


def section_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Tachioka's equation 1 for one machine type. `shares` (examples, its sections) is all 0 for other types' clips."""
    return -(shares * logits.float().log_softmax(dim=1)).sum() / (shares.shape[1] * shares.sum().clamp(min=1e-6))


def binary_section_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Kuroyanagi et al.'s in its place: a sigmoid for each section, on the examples that have some of the type."""
    positive = shares.sum(dim=1) > 0
    losses = binary_cross_entropy_with_logits(logits.float(), shares, reduction="none").mean(dim=1)
    return (losses * positive).sum() / positive.sum().clamp(min=1)


def exposure_loss(
    machine_loss: Tensor,
    logits: Tensor,
    shares: Tensor,
    sizes: list[int],
    gamma: float,
    loss: Callable[[Tensor, Tensor], Tensor] = section_loss,
) -> Tensor:
    """Tachioka's equation 4, which is equation 3 for one positive type. `sizes` counts each one's sections."""
    pairs = zip(logits.split(sizes, dim=1), shares.split(sizes, dim=1), strict=True)
    return torch.stack([machine_loss + gamma * loss(*pair) for pair in pairs]).sum()
