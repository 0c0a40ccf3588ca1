"""The one error that a user is expected to see."""


class InputError(ValueError):
    """The user's files or settings cannot be used. The message names the cause and the remedy."""
