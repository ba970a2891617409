from gateway.errors import Refusal as Refusal


class NotAudio(Refusal):
    """Bytes that do not decode as sound."""


class TooLarge(Refusal):
    """Input past a stated limit."""


class Unfittable(Refusal):
    """What keeps one section from being fitted. The message follows "the section has"."""


class Unsuitable(Refusal):
    """A recipe has nothing to learn from these machines."""
