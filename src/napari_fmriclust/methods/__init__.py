"""The methods that cluster a run, one file each. They import their algorithms when they run."""

from ..errors import InputError
from . import consensus, dmon, modularity
from .base import Method

METHODS = {method.name: method for method in (modularity.METHOD, dmon.METHOD, consensus.METHOD)}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; choose from {', '.join(METHODS)}.")
    return METHODS[name]
