"""Refuse a job that cannot fit, before it starts to swap."""

import psutil

from .errors import InputError


def require_memory(n_bytes: float, what: str) -> None:
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free."
        )
