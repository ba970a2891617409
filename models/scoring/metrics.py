"""The official DCASE task 2 metric, and error rates at a threshold."""

from dataclasses import dataclass
from statistics import fmean, harmonic_mean

import numpy as np

_MAX_FALSE_ALARMS = 0.1  # where pAUC stops


@dataclass(frozen=True)
class Answer:
    """A system's answer for one labelled test clip."""

    domain: str
    faulty: bool
    score: float
    flagged: bool | None = None


@dataclass(frozen=True)
class Figures:
    """One section's results."""

    auc: dict[str, float]  # by the domain of the normal clips
    pauc: float
    false_alarms: dict[str, float]  # by domain; empty without decisions
    recall: float | None
    within: dict[str, tuple[float, float]]  # AUC and pAUC against the same domain's faults, where it has some


def areas(normal: np.ndarray, faulty: np.ndarray) -> tuple[float, float]:
    """AUC and pAUC."""
    from sklearn.metrics import roc_auc_score  # slow to load, and serving never needs it

    labels, scores = np.repeat([0, 1], [len(normal), len(faulty)]), np.concatenate([normal, faulty])
    return float(roc_auc_score(labels, scores)), float(roc_auc_score(labels, scores, max_fpr=_MAX_FALSE_ALARMS))


def figures(answers: list[Answer]) -> Figures | None:
    """Each domain's normal clips against the faults of all domains. None unless there are both kinds of clip."""
    faults = [answer for answer in answers if answer.faulty]
    normals = [answer for answer in answers if not answer.faulty]
    if not faults or not normals:
        return None
    domains = {domain: [a for a in normals if a.domain == domain] for domain in sorted({a.domain for a in normals})}
    own_faults = {domain: [fault for fault in faults if fault.domain == domain] for domain in domains}
    decided = all(answer.flagged is not None for answer in answers)
    return Figures(
        {domain: areas(_scores(members), _scores(faults))[0] for domain, members in domains.items()},
        areas(_scores(normals), _scores(faults))[1],
        {domain: flagged_share(members) for domain, members in domains.items() if decided},
        flagged_share(faults) if decided else None,
        {domain: areas(_scores(domains[domain]), _scores(own)) for domain, own in own_faults.items() if own},
    )


def official_score(sections: list[Figures]) -> float:
    """The harmonic mean of every AUC and pAUC, as from DCASE 2022 on."""
    return harmonic_mean([value for section in sections for value in (*section.auc.values(), section.pauc)])


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share that was seen in `count` independent trials."""
    z = 1.96
    centre = share + z**2 / (2 * count)
    margin = z * (share * (1 - share) / count + z**2 / (4 * count**2)) ** 0.5
    return max(0.0, (centre - margin) / (1 + z**2 / count)), min(1.0, (centre + margin) / (1 + z**2 / count))


def _scores(answers: list[Answer]) -> np.ndarray:
    return np.array([answer.score for answer in answers])


def flagged_share(answers: list[Answer]) -> float:
    return fmean(bool(answer.flagged) for answer in answers)
