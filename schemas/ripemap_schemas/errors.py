"""Errors whose text is meant for the user."""

from pydantic import ValidationError


class RipemapError(Exception):
    """Something the user can put right. The message names the thing and the cause."""


class BadPhotoError(RipemapError):
    """One photo cannot be used. The message is the reason that `rejects` shows."""


class UnreachableError(RipemapError):
    """A link or a server is down. Trying again later may work."""

    def __init__(self, message: str, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        """A photo was on its way for as long as it was allowed."""


class NotFoundError(RipemapError):
    """The atlas has no such thing."""


class BadParameterError(RipemapError):
    """The message starts with the parameter's name."""


def first_problem(error: ValidationError) -> str:
    """Say in one line which field failed and why."""
    problem = error.errors()[0]
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {problem['msg']}" if field else problem["msg"]
