"""Refuse images that do not belong together."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import InputError
from .base import Geometry


def require_same_space(name: str, geometry: Geometry, other_name: str, other: Geometry) -> None:
    if type(geometry) is not type(other):
        raise InputError(
            f"{name} holds {geometry.noun} and {other_name} holds {other.noun}; "
            "volumes and surfaces cannot be mixed."
        )
    if geometry.space.conflicts(other.space, geometry.same_as(other)):
        both_native = geometry.space.family == other.space.family == "native"
        remedy = "a template's space" if both_native else "one space"
        raise InputError(
            f"{name} is in {geometry.space} and {other_name} is in {other.space}; bring them into "
            f"{remedy}, or, if a header is wrong, put the right space-<label> in the file's name."
        )


def require_same_items(named: Sequence[tuple[str, Geometry]]) -> None:
    name, geometry = next((entry for entry in named if entry[1].space.named), named[0])
    for other_name, other in named:
        require_same_space(name, geometry, other_name, other)
        if not geometry.same_as(other):
            raise InputError(
                f"{name} ({geometry.describe()}) and {other_name} ({other.describe()}) "
                "are on different grids."
            )
