"""Choices that labelled clips make: Tachioka's division of machine types, and Gou et al.'s selection."""

from dataclasses import replace
from typing import cast

from models.errors import Refusal
from models.nouns import Basis
from models.recipes import Choice
from models.sound.recordings import Recording, by_section, labelled

DIVIDED_RECIPE = "outlier-exposure"

Matrix = dict[str, dict[str, float]]  # by the type trained on, then by the type tested on


def divide(matrix: Matrix) -> dict[str, list[str]]:
    """For each type, the others whose model does better on it than on their own type (equations 5 and 6)."""
    return {tested: [trained for trained, row in matrix.items() if row[tested] > row[trained]] for tested in matrix}


def with_positives(choice: Choice, positives: list[str]) -> Choice:
    return replace(choice, settings=choice.settings | {"positives": positives}) if positives else choice


def best(figures: list[float]) -> int:
    """The first of the best candidates."""
    return figures.index(max(figures))


def checked_division(basis: str, candidates: list[Choice]) -> Basis:
    if basis not in ("source", "target", "accuracy"):
        raise Refusal(f"There is no division by {basis!r}. Choose source, target or accuracy.")
    if [choice.name for choice in candidates] != [DIVIDED_RECIPE] or candidates[0].settings.get("positives"):
        raise Refusal(f"The division chooses the positives of `{DIVIDED_RECIPE}`. Name that recipe alone, without any.")
    return cast(Basis, basis)


def check_validation(types: list[str], validation: list[Recording], basis: Basis) -> None:
    for machine_type in types if basis != "accuracy" else ():
        sections = by_section(clip for clip in validation if clip.machine_type == machine_type).values()
        if not any(comparable(clips, basis) for clips in sections):
            kind = "normal" if basis == "official" else f"{basis}-domain normal"
            raise Refusal(
                f"No validation section of {machine_type!r} has both {kind} test clips and faulty ones. "
                "Add some, or name other validation data."
            )


def comparable(clips: list[Recording], basis: Basis) -> bool:
    return bool(labelled("anomaly", clips) and judged_normals(clips, basis))


def judged_normals(clips: list[Recording], basis: Basis) -> list[Recording]:
    return [clip for clip in labelled("normal", clips) if basis in ("official", clip.domain)]
