"""The ways in which a job ends early."""


class InputError(ValueError):
    """The input cannot be used. The message is one sentence that names the cause."""


class UnknownSpace(InputError):
    """Two images may be in different spaces, and only the user can tell."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job."""
