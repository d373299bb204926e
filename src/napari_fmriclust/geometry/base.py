"""What the rest of the package knows of where its items are.

An item is a voxel or a vertex. Data is a flat vector with one value for each item, in an order
that does not depend on how a file stores them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from .registration import Registration
from .space import Space


class Pairs(NamedTuple):
    """Pairs of a domain's items, and how far apart they are in mm."""

    first: np.ndarray
    second: np.ndarray
    distances: np.ndarray


class Geometry(ABC):
    """All the items of an image."""

    space: Space
    oriented: bool  # False where the source does not say which side is left
    registration: Registration | None = None  # of a raw run, and of the maps on its voxels

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of items."""

    @property
    @abstractmethod
    def noun(self) -> str:
        """What users call the items, in the plural."""

    @property
    @abstractmethod
    def spacing(self) -> float:
        """The typical distance between adjacent items, in mm."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Differs between geometries on which the same data would give different maps."""

    @abstractmethod
    def describe(self) -> str:
        """Its size, for a message."""

    def in_space(self, space: Space) -> Self:
        """The same items, known to be in `space`."""
        return replace(self, space=space)  # type: ignore[type-var]

    @abstractmethod
    def same_as(self, other: Geometry) -> bool:
        """Whether both hold the same items, so that a flat vector of one is one of the other."""

    @abstractmethod
    def resample(self, values: np.ndarray, target: Geometry, *, linear: bool = False) -> np.ndarray:
        """Values of these items at those of `target`, with zero where there are none."""

    def sample(self, volume: Geometry, values: np.ndarray, *, linear: bool) -> np.ndarray:
        """A volume's values at these items, where these are not a volume themselves."""
        raise NotImplementedError

    @abstractmethod
    def positions(self, items: np.ndarray) -> np.ndarray:
        """World x, y, z in mm of the items with these indices; NaN where that is not known."""

    @abstractmethod
    def item_at(self, position: Sequence[float]) -> int | None:
        """The index of the item at x, y, z in mm, if there is one."""

    @abstractmethod
    def find_brain(self, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Which items are brain, from each one's mean and range over some frames."""

    def find_edge(self, brain: np.ndarray) -> np.ndarray | None:
        """Which items lie on the outer edge of a flat `brain` or beyond it, if it has an edge."""
        return None

    @abstractmethod
    def select(self, mask: np.ndarray) -> Domain:
        """The items where a flat `mask` is true."""

    @abstractmethod
    def to_array(self, values: np.ndarray) -> np.ndarray:
        """A flat vector in the shape and order of the source's own array."""

    @abstractmethod
    def from_array(self, array: np.ndarray) -> np.ndarray:
        """The reverse of `to_array`."""


class Domain(ABC):
    """Some items of a geometry, in its order."""

    def __init__(self, geometry: Geometry, mask: np.ndarray) -> None:
        self.geometry, self.mask = geometry, mask
        self.size = int(np.count_nonzero(mask))

    @property
    @abstractmethod
    def neighbours(self) -> np.ndarray:
        """Row i lists the items that touch item i, with -1 in its other places."""

    @property
    @abstractmethod
    def valence(self) -> np.ndarray:
        """How many neighbours each item could have: 26 for a voxel, and about 6 for a vertex."""

    @abstractmethod
    def smooth(self, rows: np.ndarray, fwhm: float, progress: Progress = silent) -> np.ndarray:
        """Each item's row becomes a Gaussian-weighted mean of the rows near it in the domain."""

    @abstractmethod
    def pairs_within(self, mm: float, count: int = 1_000_000) -> Pairs:
        """All pairs of items up to `mm` apart or, above `count`, a sample of about so many.

        On a surface the distance runs along the mesh, and no pair spans two structures.
        """

    @property
    def spacing(self) -> float:
        return self.geometry.spacing

    @cached_property
    def positions(self) -> np.ndarray:
        return self.geometry.positions(np.flatnonzero(self.mask))

    def restricted(self, keep: np.ndarray) -> Domain:
        return self if keep.all() else self.geometry.select(self.scatter(keep))

    def scatter(self, values: np.ndarray) -> np.ndarray:
        """One value for each item of the domain as a vector of the geometry, zero elsewhere."""
        flat = np.zeros(len(self.mask), values.dtype)
        flat[self.mask] = values
        return flat

    def gather(self, flat: np.ndarray) -> np.ndarray:
        """The reverse of `scatter`."""
        return flat[self.mask]

    def index_of(self, item: int | None) -> int:
        """Where one of the geometry's items stands in the domain."""
        if item is None or not self.mask[item]:
            raise InputError("There is no signal at that position.")
        return int(np.count_nonzero(self.mask[:item]))
