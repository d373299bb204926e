"""The ways in which a job ends early, or less well than it might."""

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message is one sentence that names the cause."""


class UnknownSpace(InputError):
    """Two images may be in different spaces, and only the user can tell."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job."""


def warn_of(notes: Iterable[str]) -> None:
    """For the caller of a public function, who may never print the summary."""
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=3)
