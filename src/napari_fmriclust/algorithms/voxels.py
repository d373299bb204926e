"""What a clustering method is given."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .lattice import adjacency_of
from .rows import Rows


@dataclass(frozen=True)
class Voxels:
    """Each voxel's series as a few temporal components, and which voxels touch."""

    sharp: np.ndarray  # voxels x components, unsmoothed
    smoothed: Rows  # the same after smoothing, with rows of at most unit length
    neighbours: np.ndarray  # see `lattice`
    valence: np.ndarray  # how many neighbours each could have
    gains: np.ndarray | None = None  # the length of each smoothed row, where they were made 1
    repeats: np.ndarray | None = None  # in a resample, how often it holds each component
    pooled: Rows | None = None  # as `smoothed` but more widely, where the signal is faint

    def __len__(self) -> int:
        return len(self.sharp)

    @property
    def smooth(self) -> np.ndarray:
        """All the smoothed rows as one array."""
        return self.smoothed[:]

    @property
    def clearest(self) -> Rows:
        """The rows among which to seek networks."""
        return self.smoothed if self.pooled is None else self.pooled

    @cached_property
    def known_splits(self) -> dict[bytes, tuple[float, np.ndarray] | None]:
        """The gain and one side of each group's split, by its items. All counts start alike."""
        return {}

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return adjacency_of(self.neighbours)
