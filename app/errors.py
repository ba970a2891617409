from gateway.errors import Refusal
from gateway.errors import Unavailable as Unavailable


class Refused(Refusal):
    """A refusal with facts that a program can act on. They become members of the problem document."""

    def __init__(self, message: str, **facts: object) -> None:
        super().__init__(message)
        self.facts = facts


class NotFound(Refused):
    pass


class Conflict(Refused):
    """The request is sound, but not with things as they stand."""


class Forbidden(Refused):
    pass
