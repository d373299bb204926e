"""What every start and the refinement are given, and the one estimate of its noise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .lattice import adjacency_of

_SAMPLE, _LEADING = 6000, 8


@dataclass(frozen=True)
class Features:
    """Each item's series as a few components, and which items touch."""

    rows: np.ndarray  # items x components, on which the refinement works
    smoothed: np.ndarray  # the same after smoothing, at most of unit length, for the starts
    neighbours: np.ndarray  # see `lattice`
    valence: np.ndarray  # how many neighbours each could have
    noise: float = 1.0  # see `noise_share`
    strengths: np.ndarray | None = None  # of the signal around each item, if that is not to count
    fwhm: float = 0.0  # of the smoothing, in mm
    thorough: bool = False  # whether they stand for many runs, and so are worth a longer search

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def gains(self) -> np.ndarray:
        """The strengths, or ones. Without them the weakest network would draw in all weak items."""
        return np.ones(len(self), np.float32) if self.strengths is None else self.strengths

    def of_items(self, items: np.ndarray, neighbours: np.ndarray, valence: np.ndarray) -> Features:
        return replace(
            self,
            rows=self.rows[items],
            smoothed=self.smoothed[items],
            neighbours=neighbours,
            valence=valence,
            strengths=None if self.strengths is None else self.strengths[items],
        )

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return adjacency_of(self.neighbours)

    @cached_property
    def known_splits(self) -> dict[bytes, tuple[float, np.ndarray] | None]:
        """The gain and one side of each group's split, by its items. All counts start alike."""
        return {}


def noise_share(rows: np.ndarray, neighbours: np.ndarray) -> float:
    """How much of the leading components an item does not share with those that it touches.

    That is about 0.15 after preprocessing, and 0.7 in a raw run.
    """
    step = max(1, len(rows) // _SAMPLE)
    some, touching = rows[::step], neighbours[::step]
    items, slots = (each[::3] for each in np.nonzero(touching >= 0))
    if not len(items):
        return 1.0
    covariance = np.atleast_2d(np.cov(some.T, bias=True))
    variances, axes = (each[..., -_LEADING:] for each in np.linalg.eigh(covariance))
    differences = (some[items] - rows[touching[items, slots]]) @ axes
    noise = (differences**2).sum(axis=1).mean() / 2
    return float(np.clip(noise / max(variances.sum(), 1e-30), 0.01, 1))


def rescale(rows: np.ndarray, each: bool = True) -> np.ndarray:
    """Bring each row, or else the longest, to unit length, in place. Gives their old lengths."""
    lengths = np.maximum(np.sqrt(np.einsum("vc,vc->v", rows, rows)), 1e-12)
    rows /= lengths[:, None] if each else lengths.max()
    return lengths
