"""Scores of a map on a set of series. Labels count from 0, and -1 is unclustered."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..algorithms.labels import Split, membership
from ..signals.series import Series, voxel_blocks

# Up to this many clusters a dense product is quicker, as it needs no transposed copy.
_MOST_DENSE = 64


class ClusterSums:
    """Each cluster's summed series, from which every score follows."""

    def __init__(self, series: Series, labels: np.ndarray, count: int = 0) -> None:
        self.series, self.labels = series, labels
        self.members = membership(labels, count)
        self.sizes = np.bincount(labels[labels >= 0], minlength=count)
        self.sums = _summed(self.members, series.compared)

    def modularity(self) -> float:
        """Newman's Q on the weights (1 + r) / 2, so always between -1/2 and 1."""
        sizes = self.sizes.astype(float)
        inside = sizes**2 + (self.sums**2).sum(axis=1)
        volumes = sizes * sizes.sum() + self.sums @ self.sums.sum(axis=0)
        return float((inside - volumes**2 / volumes.sum()).sum() / volumes.sum())

    def homogeneities(self) -> np.ndarray:
        """The mean correlation between two voxels of each cluster; NaN for fewer than two."""
        pairs = np.where(self.sizes > 1, self.sizes * (self.sizes - 1.0), np.nan)
        return ((self.sums**2).sum(axis=1) - self.sizes) / pairs

    def homogeneity(self) -> float:
        """The mean of the above, weighted by size."""
        paired = self.sizes > 1
        return float(
            self.homogeneities()[paired] @ self.sizes[paired] / max(self.sizes[paired].sum(), 1)
        )

    def tree(self, contiguous: bool) -> list[Split]:
        """Splits that end in this map: Ward's merges of its clusters, backwards."""
        from ..algorithms.merging import merge_order, which_touch

        touching = None
        if contiguous:
            touching = which_touch(self.labels, self.series.domain.neighbours, len(self.sizes))
        means = self.sums / np.maximum(self.sizes, 1)[:, None]
        return merge_order(means, self.sizes, touching)[::-1]

    def time_series(self) -> np.ndarray:
        """Frames x clusters: the mean cleaned signal, in the data's own units."""
        series, totals = self.series, []
        for frames, amplitudes in zip(series.runs(), series.amplitudes, strict=True):
            unit = amplitudes.max()  # so that single precision holds any scale
            weights = self.members @ sparse.diags_array(amplitudes / unit, dtype=np.float32)
            totals.append(unit * _summed(weights, series.values[frames]))
        return np.hstack(totals).T / np.where(self.sizes > 0, self.sizes, np.nan)


def _summed(weights: sparse.csc_array, values: np.ndarray) -> np.ndarray:
    """Clusters x frames, from clusters x items and frames x items."""
    sums = np.zeros((weights.shape[0], len(values)))
    for block in voxel_blocks(*values.shape):
        part = weights[:, block]
        sums += (part.toarray() if len(sums) <= _MOST_DENSE else part) @ values[:, block].T
    return sums


def standardized(columns: np.ndarray) -> np.ndarray:
    """Centred and of unit length, so that products are correlations."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, np.nan)
