"""Choices that labelled clips make: Tachioka's division of machine types, and Gou et al.'s selection."""

from dataclasses import dataclass, replace
from typing import Any, cast

from models.errors import Refusal
from models.recipes import Choice
from models.sound.recordings import Recording, labelled
from models.types import Basis, Label

DIVIDED_RECIPE = "outlier-exposure"

Matrix = dict[str, dict[str, float]]  # by the type trained on, then by the type tested on


@dataclass(frozen=True)
class Trial:
    """One model to train."""

    machine_type: str
    choice: Choice


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]  # what was found, for people to read
    winners: list[Trial]  # one for each type. One that was not among the trials has yet to be trained


@dataclass(frozen=True)
class Experiment:
    """Train every candidate for every type, measure each model on all the types, and conclude.

    Whoever has the means carries it out: `stethos evaluate` in one process, and the service through its workers.
    """

    types: list[str]
    candidates: list[Choice]
    basis: Basis  # `official` selects among one type's candidates; the others divide the types of one candidate

    @property
    def trials(self) -> list[Trial]:
        return [Trial(machine_type, choice) for machine_type in self.types for choice in self.candidates]

    def check(self, validation: list[Recording]) -> None:
        for machine_type in self.types if self.basis != "accuracy" else ():
            if not judged("anomaly", [clip for clip in validation if clip.machine_type == machine_type], self.basis):
                kind = "" if self.basis == "official" else f"{self.basis}-domain "
                raise Refusal(
                    f"Models are told apart by the faults that they find, and there is no {kind}faulty clip of "
                    f"{machine_type!r} to try them on. Label some clips as faulty, or choose other sections."
                )

    def conclude(self, rows: list[dict[str, float]]) -> Outcome:
        """`rows` holds each trial's figure on each type."""
        if self.basis == "official":
            figures = [row[trial.machine_type] for trial, row in zip(self.trials, rows, strict=True)]
            chosen = figures.index(max(figures))
            return Outcome({"figures": figures, "chosen": chosen}, [self.trials[chosen]])
        matrix = dict(zip(self.types, rows, strict=True))
        positives = divide(matrix)
        winners = [Trial(name, _with_positives(self.candidates[0], positives[name])) for name in self.types]
        return Outcome({"matrix": matrix, "positives": positives}, winners)


def divide(matrix: Matrix) -> dict[str, list[str]]:
    """For each type, the others whose model does better on it than on their own type (equations 5 and 6)."""
    return {tested: [trained for trained, row in matrix.items() if row[tested] > row[trained]] for tested in matrix}


def _with_positives(choice: Choice, positives: list[str]) -> Choice:
    return replace(choice, settings=choice.settings | {"positives": positives}) if positives else choice


def checked_division(basis: str, candidates: list[Choice]) -> Basis:
    if basis not in ("source", "target", "accuracy"):
        raise Refusal(f"There is no division by {basis!r}. Choose source, target or accuracy.")
    if [choice.name for choice in candidates] != [DIVIDED_RECIPE] or candidates[0].settings.get("positives"):
        raise Refusal(f"The division chooses the positives of `{DIVIDED_RECIPE}`. Name that recipe alone, without any.")
    return cast(Basis, basis)


def judged(label: Label, clips: list[Recording], basis: Basis) -> list[Recording]:
    """Tachioka compares a domain's normal clips with that domain's faults. The official score takes all."""
    return [clip for clip in labelled(label, clips) if basis in ("official", clip.domain)]
