"""Findings in plain words, with what they commonly mean."""

from models.diagnosis.findings import Finding
from models.diagnosis.spectra import SLIP
from models.diagnosis.trend import Trend

NOTHING = "Nothing specific"

_TURNS = {1: "once a turn", 2: "twice a turn"}
_COUNTS = dict(enumerate(("three", "four", "five", "six", "seven", "eight", "nine", "ten"), 3))
_HIGHEST_ORDER = 24  # beyond it, a speed is never exact enough to tell a whole one
_OFF_ORDER = 0.08  # orders; 2% of a high one would reach its neighbours


def is_mains(hertz: float) -> bool:
    """Magnetic forces pulse at twice the mains frequency."""
    return min(abs(hertz - 100), abs(hertz - 120)) < 0.15


def described(findings: list[Finding]) -> list[Finding]:
    """With their text and suggestion, and no more digits than were measured."""
    modulated = any(finding.kind == "modulation" and _turns(finding) == 1 for finding in findings)
    digits = {"decibels": 1, "hertz": 1, "order": 2, "sidebands": 1, "speed": 3}
    return [
        finding.model_copy(
            update={"text": _text(finding), "suggestion": _suggestion(finding, modulated)}
            | {name: round(float(value), n) for name, n in digits.items() if (value := getattr(finding, name))}
        )
        for finding in findings
    ]


def headline(findings: list[Finding]) -> str:
    """The start of a sentence."""
    if not findings:
        return NOTHING
    first = findings[0]
    return (
        f"{first.text}, which may mean {first.suggestion}"
        if first.suggestion and not first.names_a_part
        else first.text
    )


def _turns(finding: Finding) -> int | None:
    """Its order, if that is a whole number."""
    if finding.order is None:
        return None
    whole = round(finding.order)
    return (
        whole if 0 < whole <= _HIGHEST_ORDER and abs(finding.order - whole) <= min(SLIP * whole, _OFF_ORDER) else None
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}".removesuffix(".0")


def _hertz(hertz: float) -> str:
    return f"{hertz / 1000:.1f} kHz".replace(".0 ", " ") if hertz >= 1_000 else f"{round(hertz, -1):.0f} Hz"


def _text(finding: Finding) -> str:
    hertz, decibels = finding.hertz or 0, finding.decibels or 0
    turns = _turns(finding)
    times = turns or float(f"{finding.order or 0:.3g}")
    order = f" ({_TURNS.get(turns or 0, f'{times:g} times a turn')})" if times else ""
    band = f" from {_hertz(finding.band[0])} to {_hertz(finding.band[1])}" if finding.band else ""
    match finding.kind:
        case "impacts":
            return f"Impacts {_number(hertz)} times a second{order}"
        case "modulation":
            return f"The sound swells {_number(hertz)} times a second{order}"
        case "tone":
            sidebands = [f"sidebands {_number(finding.sidebands)} Hz apart"] if finding.sidebands else []
            extras = " and ".join(["harmonics"] * (len(finding.harmonics) > 1) + sidebands)
            return f"A tone at {_number(hertz)} Hz{order}{extras and ' with '}{extras}, up {decibels:.0f} dB"
        case "hiss":
            return f"Hiss{band}, up {decibels:.0f} dB"
        case "bursts":
            return f"Irregular bursts of noise{band}"
        case "speed":
            change = (finding.speed or 1) - 1
            return f"Running {abs(change):.0%} {'faster' if change > 0 else 'slower'} than in its healthy clips"
        case "level":
            return f"{abs(decibels):.0f} dB {'louder' if decibels > 0 else 'quieter'}{band or ' overall'}"
    return f"Impacts {_number(hertz)} times a second, which fits {_place(finding)}"


def _place(finding: Finding) -> str:
    return f"{'a' if finding.kind == 'rolling element' else 'the'} {finding.kind}"


def _suggestion(finding: Finding, modulated: bool) -> str | None:
    turns, louder = _turns(finding), (finding.decibels or 0) > 0
    if finding.names_a_part:
        return f"a pit or a crack in {_place(finding)}"
    if finding.hertz and is_mains(finding.hertz):  # at 3,000 or 3,600 rpm it is twice a turn as well
        return "misalignment or an electrical fault" if turns == 2 else "an electrical fault"
    match finding.kind:
        case "impacts":
            if finding.order is None:
                return None
            return "looseness, a rub or a damaged tooth" if turns == 1 else None
        case "modulation":
            return {1: "imbalance", 2: "misalignment"}.get(turns or 0)
        case "tone":
            return _tone_suggestion(finding, turns, modulated)
        case "hiss":
            return "a leak, cavitation or a dry bearing"
        case "bursts":
            return "rubbing or sticking, or other work nearby"
        case "speed":
            return "another setting or load, or a slipping belt"
    if finding.band:
        return None
    return "a higher load, or a moved sensor" if louder else "a lost load, or a loose or covered sensor"


def _tone_suggestion(finding: Finding, turns: int | None, modulated: bool) -> str | None:
    if finding.sidebands:
        return "a worn gear or an eccentric rotor"
    if not turns or (modulated and turns > 1):  # modulation once a turn brings harmonics of its own
        return None
    if turns == 1 and len(finding.harmonics) > 1:
        return "looseness" if len(finding.harmonics) > 3 else "imbalance or misalignment"
    return {1: "imbalance", 2: "misalignment"}.get(
        turns, "a fault in the blades, vanes or teeth, if there are that many"
    )


def sentence(start: str, multiple: float | None, trend: Trend | None = None) -> str:
    """`multiple` is of the threshold."""
    if multiple is None:
        return f"{start}."
    if trend is None or trend.direction is None:
        return f"{start}; {_times(multiple)}."
    change = f"doubling {_every(trend.doubling_hours)}" if trend.doubling_hours else trend.direction
    return f"{start}; {_times(multiple)} and {change}."


def _times(multiple: float) -> str:
    if multiple <= 1:
        return "within the threshold"
    if multiple < 1.75:
        return "just over the threshold" if multiple < 1.25 else f"{multiple:.1f} times the threshold"
    count = round(float(f"{multiple:.2g}"))
    return "twice the threshold" if count == 2 else f"{_COUNTS.get(count) or f'{count:,}'} times the threshold"


def _every(hours: float) -> str:
    for length, unit, once in ((168, "weeks", "weekly"), (24, "days", "daily"), (1, "hours", "hourly")):
        if hours >= 0.8 * length and not 1.25 < hours / length < 1.75:
            return once if round(hours / length) == 1 else f"every {hours / length:.0f} {unit}"
    return f"every {max(2, 60 * hours):.0f} minutes"
