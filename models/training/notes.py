"""What a model tells the people who rely on it."""

from collections.abc import Iterator

from gateway.plurals import plural
from models.baseline.calibration import ENOUGH_GROUPS
from models.recipes.base import ExtractorRecipe
from models.scoring.manifest import SectionEntry
from models.types import SOURCE
from models.views.extractor import ExtractorEntry
from models.views.view import View


def on_threshold(entry: SectionEntry, too_few_groups: frozenset[str]) -> Iterator[str]:
    def where(names: list[str]) -> str:
        return "" if len(names) == len(entry.domains) else f" for {' and '.join(map(_condition, names))}"

    if scarce := [name for name, domain in entry.domains.items() if domain.calibrated_on < ENOUGH_GROUPS]:
        yield (
            f"The threshold is provisional{where(scarce)}: it rests on fewer than {ENOUGH_GROUPS} separate recordings. "
            "Add normal clips from other times."
        )
    if too_few_groups:
        yield (
            f"The normal sound{where(sorted(too_few_groups))} comes from one recording or a few, or sounds as if it "
            "did, so the threshold is wider and fainter faults will pass. Record short clips at other hours, days and "
            "loads."
        )


def on_clips(entry: SectionEntry, recurring: int, short: list[str]) -> Iterator[str]:
    if entry.left_out:
        yield f"Clips that cannot be used were left out ({len(entry.left_out)}). {next(iter(entry.left_out.values()))}"
    if loud := max(channel.limits.loud_stops() for channel in entry.channels):
        yield (
            f"Clips labelled off are louder in some band than any normal one ({loud}), so a fault that sounds like "
            "them reads as off. Listen to them, and relabel any in which the machine runs."
        )
    if entry.suspects:
        yield (
            f"Clips labelled normal that sound unlike the rest were left out ({len(entry.suspects)}), so such sounds "
            "will be flagged, and the threshold is wider to make up for it. Listen to them, and say which are normal "
            "and which are faults."
        )
    if recurring:
        yield (
            f"Rare sounds that came back on other days were learned as normal ({plural(recurring, 'clip')}). "
            "Listen to the most unusual clips, and relabel any that is a fault."
        )
    if short:
        yield (
            f"The clips for {' and '.join(map(_condition, short))} are shorter than the others, so faint faults may "
            "pass. Add clips that are as long as the others."
        )


def on_dropped_channel(number: int | None, cause: Exception) -> str:
    return f"Channel {number} is not judged: it has {str(cause).rstrip('.')}."


def on_narrow_clips(rate: int) -> str:
    return f"Most clips are sampled at only {rate:,} Hz, so nothing higher up is analysed."


def on_missing_network(needed: int, has_enough: bool) -> str:
    if has_enough:
        return "No neural network listens here yet. Unless one is being trained just now, train again."
    return f"{_too_few_for_network(needed)} It joins after a training with so many."


def on_network(
    entry: SectionEntry, recipe: ExtractorRecipe, extractor: ExtractorEntry, views: list[View], speed_varies: bool
) -> Iterator[str]:
    needed = recipe.network_needs
    embeddings = [view for view in views if view.averaged and recipe.extractor_weight]
    wanted = [view for view in views if view.learned and view.weight and not (view.averaged and speed_varies)]
    if needed and wanted and not any(entry.weights[view.name] for view in wanted):
        yield f"{_too_few_for_network(needed)} Add normal clips from other times."
    elif embeddings and speed_varies:
        yield "The network's embedding has no weight, since the speed varies. The other views judge."
    elif embeddings and not embeddings[0].weight:
        yield (
            "The network's embedding has no weight, since it tells synthetic faults from this type's healthy clips "
            f"too poorly (an AUC of {extractor.sensitivity}). The other views judge."
        )
    elif extractor.is_at_chance and not needed:
        yield (
            f"The network cannot tell synthetic faults from its own healthy clips (an AUC of {extractor.sensitivity}, "
            "where 0.5 is chance), so it is likely to miss real ones. Use the recipe `fusion`."
        )


def _too_few_for_network(needed: int) -> str:
    return f"No neural network listens here: it takes about {needed} separate normal clips."


def on_channels(numbers: list[int | None]) -> str:
    listed = f"{', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"
    return f"Channels {listed} are each judged by their own normal sound, at one false-alarm rate in all."


def _condition(domain: str) -> str:
    return "the usual operating condition" if domain == SOURCE else f"the operating condition “{domain}”"
