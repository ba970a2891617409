class Refusal(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class Unavailable(Refusal):
    """A part of the service is out of order; the same request may work later."""
