"""Findings in plain words, with what they commonly mean."""

from models.diagnosis.findings import Finding
from models.diagnosis.spectra import SLIP
from models.diagnosis.trend import Trend

NOTHING = "Nothing specific"

_TURNS = {1: "once a turn", 2: "twice a turn"}
_COUNTS = dict(enumerate(("three", "four", "five", "six", "seven", "eight", "nine", "ten"), 3))
_HIGHEST_ORDER = 24  # beyond it, a speed is never exact enough to tell a whole one
_OFF_ORDER = 0.08  # orders; 2% of a high one would reach its neighbours
_MAINS_DRIFT = 0.45  # Hz, of twice the mains: grids stray by 0.2 Hz, and the measurement by a little
_IN_STEP = 0.002  # orders
_NAMEPLATE = 0.05  # of a speed: a motor's slip, which no other line of velocity comes as close as


def is_mains(hertz: float) -> bool:
    """Magnetic forces pulse at twice the mains frequency."""
    return min(abs(hertz - 100), abs(hertz - 120)) <= _MAINS_DRIFT


def described(findings: list[Finding], vibration: bool = False) -> list[Finding]:
    """With their text and suggestion, and no more digits than were measured."""
    modulated = not vibration and any(finding.kind == "modulation" and _turns(finding) == 1 for finding in findings)
    digits = {"decibels": 1, "hertz": 1, "order": 2, "sidebands": 1, "speed": 3, "velocity": 2}
    return [
        finding.model_copy(
            update={"text": _text(finding), "suggestion": _suggestion(finding, modulated, vibration)}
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
    tolerance = min((_NAMEPLATE if finding.velocity else SLIP) * whole, _OFF_ORDER)
    return whole if 0 < whole <= _HIGHEST_ORDER and abs(finding.order - whole) <= tolerance else None


def _is_hum(finding: Finding) -> bool:
    """At twice the mains frequency, and not the line of a shaft that turns as fast."""
    return bool(finding.hertz and is_mains(finding.hertz)) and _turns(finding) != 1


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}".removesuffix(".0")


def _velocity(millimetres: float) -> str:
    return f"{_number(millimetres) if millimetres >= 1 else f'{millimetres:.2g}'} mm/s"


def _hertz(hertz: float) -> str:
    return f"{hertz / 1000:.1f} kHz".replace(".0 ", " ") if hertz >= 1_000 else f"{round(hertz, -1):.0f} Hz"


def _text(finding: Finding) -> str:
    hertz, decibels = finding.hertz or 0, finding.decibels or 0
    turns = _turns(finding)
    times = turns or float(f"{finding.order or 0:.3g}")
    order = f" ({_TURNS.get(turns or 0, f'{times:g} times a turn')})" if times else ""
    order = " (twice the mains frequency)" if _is_hum(finding) else order
    band = f" from {_hertz(finding.band[0])} to {_hertz(finding.band[1])}" if finding.band else ""
    match finding.kind:
        case "impacts":
            return f"Impacts {_number(hertz)} times a second{order}"
        case "modulation":
            return f"The sound swells {_number(hertz)} times a second{order}"
        case "tone" if finding.velocity:
            axis, harmonics = (
                f" on {finding.axis}" * bool(finding.axis),
                " with harmonics" * (len(finding.harmonics) > 1),
            )
            growth = f", up {decibels:.0f} dB" * finding.compared
            return f"Vibration of {_velocity(finding.velocity)}{axis} at {_number(hertz)} Hz{order}{harmonics}{growth}"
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
    whose = f" of {finding.bearing}" * bool(finding.bearing)
    return f"{'a' if finding.kind == 'rolling element' else 'the'} {finding.kind}{whose}"


def _suggestion(finding: Finding, modulated: bool, vibration: bool) -> str | None:
    turns, louder = _turns(finding), (finding.decibels or 0) > 0
    if finding.names_a_part:
        return f"a pit or a crack in {_place(finding)}"
    if _is_hum(finding):  # a shaft that keeps step with the mains has a line there too
        in_step = abs((finding.order or 0) - 2) < _IN_STEP
        return "an electrical fault, or misalignment" if in_step else "an electrical fault"
    match finding.kind:
        case "impacts":
            if finding.order is None:
                return None
            return "looseness, a rub or a damaged tooth" if turns == 1 else None
        case "modulation" if vibration:  # an imbalance would show in the velocity itself
            return "looseness or a rub" if turns == 1 else None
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
    if finding.velocity and finding.order is None:
        return f"imbalance, if the shaft turns at {60 * (finding.hertz or 0):,.0f} rpm"
    if finding.velocity and not turns and (finding.order or 1) < 1:
        return "oil whirl, a rub or a damaged cage" if 0.35 <= (finding.order or 0) <= 0.52 else "a worn belt"
    if not turns or (modulated and turns > 1):  # modulation once a turn brings harmonics of its own
        return None
    if turns == 1 and len(finding.harmonics) > 1:
        return "looseness" if len(finding.harmonics) > 3 else "imbalance or misalignment"
    return {1: "imbalance", 2: "misalignment"}.get(
        turns, "a fault in the blades, vanes or teeth, if there are that many"
    )


def sentence(
    start: str, multiple: float | None, trend: Trend | None = None, velocity: float | None = None, past: bool = False
) -> str:
    """`multiple` is of the threshold, and `velocity` the overall one in mm/s. `past` is for one not heard now."""
    levels = [f"{_velocity(velocity)} overall"] if velocity is not None else []
    levels += [_times(multiple)] if multiple is not None else []
    if not levels:
        return f"{start}."
    if trend and trend.direction:
        levels[-1] += " and " + (
            f"doubling {_every(trend.doubling_hours)}" if trend.doubling_hours else trend.direction
        )
    return f"{start}; {', '.join(levels)}{' when last heard' * past}."


def _times(multiple: float) -> str:
    if multiple <= 1:
        return "within the threshold"
    if multiple < 1.75:
        return "just over the threshold" if multiple < 1.25 else f"{multiple:.1f} times the threshold"
    count = round(float(f"{multiple:.2g}"))
    return "twice the threshold" if count == 2 else f"{_COUNTS.get(count) or f'{count:,}'} times the threshold"


def _every(hours: float) -> str:
    for length, unit, once in (
        (730, "months", "monthly"),
        (168, "weeks", "weekly"),
        (24, "days", "daily"),
        (1, "hours", "hourly"),
    ):
        if hours >= 0.8 * length and not 1.25 < hours / length < 1.75:
            return once if round(hours / length) == 1 else f"every {hours / length:.0f} {unit}"
    return f"every {max(2, 60 * hours):.0f} minutes"
