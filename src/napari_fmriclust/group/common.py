"""The items on which a group's people meet."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.base import Domain, Geometry
from ..geometry.grid import Grid
from ..geometry.matching import Placed, meeting_place, require_match
from .member import Member


@dataclass
class Gathering:
    """What is kept of the members, once each has been checked against the first."""

    first: Member
    geometry: Geometry
    coverage: np.ndarray  # flat: how many have each item
    names: list[str] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of each run, and whose it is
    paths: list[Path] = field(default_factory=list)
    own_counts: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def domain(self) -> Domain:
        """The items that at least half of the people have."""
        mask = 2 * self.coverage >= len(self.names)
        if not mask.any():
            raise InputError(
                f"None of the {self.geometry.noun} is in the masks of half of the people; "
                "check that their runs are in one space."
            )
        return self.geometry.select(mask)

    @property
    def target_mask(self) -> np.ndarray | None:
        mask = self.first.target_mask
        return None if mask is None else self._carried(self.first, mask)

    def add(self, member: Member, same_space: bool) -> None:
        common = Placed(self.first.name, self.geometry)
        require_match(Placed(member.name, member.geometry), common, vouched=same_space)
        owners = {self.fingerprints.setdefault(run, member.name) for run in member.fingerprints}
        for other in sorted(owners - {member.name}):
            self.notes.append(f"{other} and {member.name} have the same run, which counts twice.")
        self.coverage += self._carried(member, member.mask)
        self.names.append(member.name)
        self.paths += member.paths
        self.own_counts += filter(None, [member.own_count])

    def _carried(self, member: Member, mask: np.ndarray) -> np.ndarray:
        return member.geometry.resample(mask.astype(np.uint8), self.geometry) > 0


def gathered(members: Iterable[Member], same_space: bool = False) -> Gathering:
    """Raw runs meet in the template, without those that could not be registered to it."""
    found, notes = None, []
    for member in members:
        own = member.geometry
        if isinstance(own, Grid) and own.registration and own.to_template is None:
            notes.append(f"{member.name} is left out, as it was not registered.")
            continue
        if found is None:
            found = Gathering(member, place := meeting_place(own), np.zeros(place.size, np.int32))
        found.add(member, same_space)
    if found is None or len(found.names) < 2:
        raise InputError(" ".join(["A group needs at least two people.", *notes]))
    geometry = found.geometry.in_space(replace(found.geometry.space, subject=None))
    return replace(found, geometry=geometry, notes=[*notes, *found.notes])
