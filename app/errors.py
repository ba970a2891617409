from models.errors import Refusal


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    """The request is sound, but not with things as they stand."""


class Forbidden(Refusal):
    pass


class Unavailable(Refusal):
    """A part of the service is out of order; the same request may work later."""
