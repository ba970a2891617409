"""What can be said against a training before any time is spent on it."""

from models.errors import Refusal, Unfittable
from models.recipes import Choice
from models.sound.recordings import PIECE_SECONDS, Recording, by, by_section

FEWEST_CLIPS = 5

Census = dict[str, list[int]]  # for each machine type, its sections' numbers of normal clips, in `pieces`


def counted(recordings: list[Recording]) -> int:
    return sum(recording.pieces for recording in recordings)


def census(normals: list[Recording]) -> Census:
    types = by(lambda recording: recording.machine_type, normals)
    return {name: [counted(clips) for clips in by_section(recordings).values()] for name, recordings in types.items()}


def check_enough(count: int) -> None:
    if count < FEWEST_CLIPS:
        raise Unfittable(
            f"too few normal clips ({count}); upload at least {FEWEST_CLIPS}, and 20 or more for a firm threshold "
            f"(a long recording counts as one for each {PIECE_SECONDS} seconds)"
        )


def check_trainable(choice: Choice, machine_type: str, counts: Census) -> None:
    recipe = choice.recipe()
    try:
        check_enough(max(counts.get(machine_type, []), default=0))
    except Unfittable as cause:
        raise Refusal(f"Every section of {machine_type!r} has {cause}.") from None
    recipe.check(machine_type, {name: len(sections) for name, sections in counts.items()})


def reached(values: list[tuple[float, int]]) -> float:
    """The highest that most clips reach, from each one's value and pieces. A few odd clips set no limit."""
    ordered = sorted((value for value, pieces in values for _ in range(pieces)), reverse=True)
    return float(ordered[min(len(ordered), max(FEWEST_CLIPS, len(ordered) // 2 + 1)) - 1])
