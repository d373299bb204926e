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
    repeats: np.ndarray | float = 1.0  # in a resample, how often it holds each component

    def __len__(self) -> int:
        return len(self.sharp)

    @cached_property
    def known_splits(self) -> dict[bytes, tuple[float, np.ndarray] | None]:
        """The gain and one side of each group's split, by its items. All counts start alike."""
        return {}

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return adjacency_of(self.neighbours)


def rescale(rows: np.ndarray, each: bool) -> np.ndarray:
    """Bring each row, or else the longest, to unit length, in place. Gives their old lengths."""
    lengths = np.maximum(np.sqrt(np.einsum("vc,vc->v", rows, rows)), 1e-12)
    rows /= lengths[:, None] if each else lengths.max()
    return lengths
