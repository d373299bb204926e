"""Modularity clustering into a given number of clusters.

Newman's own rule stops at three or four systems, and a higher resolution gives crumbs.
So this splits past the goal, merges back, and then moves single voxels.
"""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from .borders import nearest_mean, settle
from .contiguity import make_contiguous, settle_parcels, supervoxels
from .graphs import CorrelationGraph, ModularityMatrix
from .labels import cluster_means
from .merging import merged_groups
from .modularity import bisect, split_best_first
from .voxels import Voxels

_SAMPLE = 12_000


def networks(voxels: Voxels, count: int, seed: int, progress: Progress = silent) -> np.ndarray:
    """Exactly `count` clusters, which may each lie in many places."""
    # Smoothed neighbours are near copies, so a sample finds the same groups sooner.
    chosen = np.random.default_rng(seed).permutation(len(voxels))[: max(_SAMPLE, 40 * count)]
    chosen.sort()
    sample = voxels.smooth[chosen]
    groups = _relax(sample, _split(sample, 2 * count, progress), 5, progress)
    if groups.max() + 1 < count:
        raise InputError(f"The voxels are too much alike to form {count} clusters; ask for fewer.")
    labels = nearest_mean(voxels.smooth, cluster_means(sample, groups)[0])
    labels[chosen] = groups
    labels = settle(voxels.sharp, labels, voxels.neighbours, 2, progress=progress)
    labels = merged_groups(*cluster_means(voxels.sharp, labels), count)[labels]
    return settle_networks(voxels, _relax(voxels.smooth, labels, 15, progress), progress)


def settle_networks(voxels: Voxels, labels: np.ndarray, progress: Progress = silent) -> np.ndarray:
    return settle(voxels.sharp, labels, voxels.neighbours, 8, progress=progress)


def parcels(voxels: Voxels, count: int, progress: Progress = silent) -> np.ndarray:
    """Exactly `count` clusters that are each one connected piece."""
    regions = supervoxels(voxels, max(3 * count, len(voxels) // 300), progress)
    return settle_parcels(
        voxels, make_contiguous(voxels, regions, count, progress), count, progress
    )


def _split(rows: np.ndarray, count: int, progress: Progress) -> np.ndarray:
    """Leading-eigenvector splits, with the null model fitted afresh inside each group."""

    def propose(group: np.ndarray) -> tuple[float, np.ndarray] | None:
        members = rows[group]
        side = bisect(ModularityMatrix(CorrelationGraph(members)), progress) < 0
        if side.all() or not side.any():
            return None
        distance = ((members[side].mean(axis=0) - members[~side].mean(axis=0)) ** 2).sum()
        return float(distance * side.sum() * (1 - side.mean())), side

    return split_best_first(len(rows), propose, count, progress)[0]


def _relax(rows: np.ndarray, labels: np.ndarray, passes: int, progress: Progress) -> np.ndarray:
    """Move all items to their nearest mean, for as long as that empties no cluster."""
    for done in range(passes):
        progress("Moving voxels", done / passes)
        means = cluster_means(rows, labels)[0]
        moved = nearest_mean(rows, means)
        settled = np.count_nonzero(moved != labels) <= len(labels) // 2000
        if settled or not np.bincount(moved, minlength=len(means)).all():
            break
        labels = moved
    return labels
