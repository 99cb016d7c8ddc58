"""Define the errors whose text is meant for the user, and turn other exceptions into them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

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
        """Whether an upload ran out of time, so that a longer timeout may help."""


class ExaminingError(RipemapError):
    """Ripemap, as it is set up here, cannot examine a photo that may well be sound.

    The photo must wait, and never be rejected. The message gives the cause and the remedy.
    """


class NotFoundError(RipemapError):
    """The atlas has no such thing."""


class BadParameterError(RipemapError):
    """A parameter has a value that cannot be used. The message starts with its name."""


@contextmanager
def damage_as(reason: str) -> Iterator[None]:
    """Turn what Pillow raises on a damaged file, which may be anything, into `BadPhotoError`.

    "{}" in `reason` stands for Pillow's own words. Faults of the machine pass through.
    The file must be in memory, or a failing disk would pass for damage.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (RipemapError, MemoryError, ImportError):
        raise
    except Exception as error:
        if "out of memory" in str(error):
            raise MemoryError(str(error)) from error
        raise BadPhotoError(reason.format(error)) from error


@contextmanager
def blamed_on(part: str, remedy: str) -> Iterator[None]:
    """Turn an unforeseen exception into an `ExaminingError` that names the part that failed."""
    try:
        yield
    except RipemapError:
        raise
    except MemoryError as error:
        raise ExaminingError(
            f"{part} ran out of memory. Close other programs, or use a machine with more."
        ) from error
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:500]
        raise ExaminingError(f"{part} failed ({cause}). {remedy}") from error


def first_problem(error: ValidationError) -> str:
    """Say in one line which field failed and why."""
    problem = error.errors()[0]
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {problem['msg']}" if field else problem["msg"]
