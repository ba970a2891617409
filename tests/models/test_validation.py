from datetime import datetime
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from gateway.plurals import plural
from models.validation import message


def refuse(value):
    raise ValueError("Leave it out.")


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        (Annotated[list[int], Field(min_length=1)], [], "Give at least one"),
        (Annotated[str, Field(min_length=1)], "", "Write at least 1 character"),
        (list[Literal["a", "b"]], ["c"], "Choose 'a' or 'b'"),
        (Annotated[float, Field(le=1e6)], 2e6, "This must be at most 1,000,000"),
        (Annotated[float, Field(ge=0.0001)], 0, "This must be at least 0.0001"),
        (int, 1.5, "This must be a whole number"),
        (datetime, "soon", "This must be a date and time, such as 2026-03-01T12:00:00Z"),
        (Annotated[int, AfterValidator(refuse)], 1, "Leave it out"),
        (complex, "x", "This value cannot be used"),
    ],
)
def test_a_fault_is_worded_for_people(kind, value, words):
    with pytest.raises(ValidationError) as raised:
        TypeAdapter(kind).validate_python(value)
    assert message(raised.value.errors()[0]) == words


def test_a_noun_agrees_with_its_count_as_that_is_shown():
    shown = [plural(count, "day") for count in (0, 1, 1.001, 1 / 6, 1_200)]
    assert shown == ["0 days", "1 day", "1 day", "0.17 days", "1,200 days"]
