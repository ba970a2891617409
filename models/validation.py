"""Pydantic's faults as sentences for people. Its own are written for programmers, and are never passed on."""

from collections.abc import Mapping, Sequence
from typing import Any

from gateway.plurals import plural
from models.errors import Refusal

Fault = Mapping[str, Any]

MOST_FAULTS = 5  # in one answer

_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most", "multiple_of": "a multiple of"}
_WANTED = {  # by the first word of a fault's type
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "datetime": "a date and time, such as 2026-03-01T12:00:00Z",
    "date": "a date, such as 2026-03-01",
    "time": "a time of day, such as 07:30",
    "url": "a web address",
    **dict.fromkeys(("list", "tuple", "set", "frozen"), "a list"),
    **dict.fromkeys(("dict", "model", "dataclass"), "an object with named values"),
}


class InvalidValues(Refusal):
    """Its `errors` name each wrong field, so that a form can mark it."""

    def __init__(self, subject: str, faults: Sequence[Fault], remedy: str = "") -> None:
        named = [(".".join(map(str, fault["loc"])), message(fault)) for fault in faults[:MOST_FAULTS]]
        texts = (f"`{field}`: {text}." if field else f"{text}." for field, text in named)
        super().__init__(" ".join(filter(None, [subject, *texts, remedy])))
        self.errors = [{"field": field, "message": text} for field, text in named]


def message(fault: Fault) -> str:
    """One or more sentences, without the last full stop."""
    kind, context = fault["type"], fault.get("ctx", {})
    match kind:
        case "value_error" | "assertion_error":  # from this project's own validators
            return str(context["error"]).rstrip(".")
        case "missing":
            return "This is needed"
        case "extra_forbidden" | "unexpected_keyword_argument":
            return "This name is not known here; see /docs for the ones that are"
        case "literal_error" | "enum":
            return f"Choose {context['expected']}"
        case "too_short":
            return f"Give at least {context['min_length']:,}" if context["min_length"] > 1 else "Give at least one"
        case "too_long":
            return f"Give at most {context['max_length']:,}"
        case "string_too_short":
            return f"Write at least {plural(context['min_length'], 'character')}"
        case "string_too_long":
            return f"Write at most {plural(context['max_length'], 'character')}"
        case "string_pattern_mismatch":
            return f"This has a form or a character that is not allowed. It must match `{context['pattern']}`"
    for bound, words in _BOUNDS.items():
        if bound in context:
            limit = context[bound]
            return (
                f"This must be {words} {f'{limit:,}'.removesuffix('.0') if isinstance(limit, int | float) else limit}"
            )
    wanted = _WANTED.get(kind.partition("_")[0])
    return f"This must be {wanted}" if wanted else "This value cannot be used"
