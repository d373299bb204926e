"""What a clustering method is given."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .lattice import adjacency_of


@dataclass(frozen=True)
class Voxels:
    """Each voxel's series as a few temporal components, and which voxels touch."""

    sharp: np.ndarray  # voxels x components, unsmoothed
    smooth: np.ndarray  # the same after smoothing, with rows of at most unit length
    neighbours: np.ndarray  # see `lattice`
    valence: np.ndarray  # how many neighbours each could have
    gains: np.ndarray | None = None  # the length of each smoothed row, where they were made 1

    def __len__(self) -> int:
        return len(self.sharp)

    @cached_property
    def known_splits(self) -> dict[bytes, tuple[float, np.ndarray] | None]:
        """The gain and one side of each group's split, by its items. All counts start alike."""
        return {}

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return adjacency_of(self.neighbours)
