"""Modularity clustering into a given number of clusters.

Newman's own rule stops at three or four systems, and a higher resolution gives crumbs.
So this splits past the goal, merges back, and then moves single voxels.
"""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from .borders import FOR_FAINT_NETWORKS, FOR_NETWORKS, nearest_mean, settle
from .contiguity import make_contiguous, settle_parcels, supervoxels
from .graphs import correlation_eigenvector
from .merging import merged_groups
from .modularity import split_best_first
from .optima import central_optimum, relax, spread_sample
from .sums import weighted_means
from .voxels import Voxels

_SAMPLE, _SAMPLE_PER_CLUSTER = 9000, 100
_SMALL_REGION = 1000


def networks(
    voxels: Voxels, count: int, seed: int, progress: Progress = silent, *, resample: bool = False
) -> np.ndarray:
    """Exactly `count` clusters, which may each lie in many places.

    One `resample` of many compares its map with fewer other optima or, if it is large, with none.
    """
    # Smoothed neighbours are near copies, so a sample finds the same groups sooner.
    random = np.random.default_rng(seed)
    chosen = spread_sample(len(voxels), max(_SAMPLE, _SAMPLE_PER_CLUSTER * count), random)
    sample = voxels.clearest[chosen]
    groups = relax(sample, _split(voxels, chosen, sample, 2 * count, progress), 3, progress)
    if groups.max() + 1 < count:
        raise InputError(f"The voxels are too much alike to form {count} clusters; ask for fewer.")
    groups = relax(sample, _with_scattered_group(sample, groups), 5, progress)
    groups = merged_groups(*weighted_means(voxels.sharp[chosen], groups), count)[groups]
    groups = relax(sample, groups, 15, progress)
    if not resample or len(voxels) <= _SMALL_REGION:
        groups = central_optimum(sample, groups, random, progress, brief=resample)
    return _extended(voxels, chosen, sample, groups, progress)


def refined(voxels: Voxels, labels: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """Take a map of networks to its local optimum, and settle its borders."""
    some = np.arange(0, len(voxels), max(1, len(voxels) // _SAMPLE))
    chosen = np.union1d(some, np.unique(labels, return_index=True)[1])
    sample = voxels.clearest[chosen]
    return _extended(voxels, chosen, sample, relax(sample, labels[chosen], 50, progress), progress)


def _extended(
    voxels: Voxels, chosen: np.ndarray, sample: np.ndarray, groups: np.ndarray, progress: Progress
) -> np.ndarray:
    """From the groups of the chosen items, whose rows are `sample`, to a settled map of all."""
    labels = nearest_mean(voxels.clearest, weighted_means(sample, groups)[0])
    labels[chosen] = groups
    schedule = FOR_NETWORKS if voxels.pooled is None else FOR_FAINT_NETWORKS
    return settle(voxels, labels, schedule, progress)


def small_regions(voxels: Voxels, count: int, progress: Progress = silent) -> np.ndarray:
    """Regions from which to build `count` parcels."""
    return supervoxels(voxels, max(3 * count, len(voxels) // 300), progress)


def parcels(
    voxels: Voxels, regions: np.ndarray, count: int, progress: Progress = silent
) -> np.ndarray:
    """Exactly `count` clusters that are each one connected piece, from smaller regions."""
    merged = make_contiguous(voxels, regions, count, progress)
    return settle_parcels(voxels, merged, count, progress)


def _split(
    voxels: Voxels, chosen: np.ndarray, sample: np.ndarray, count: int, progress: Progress
) -> np.ndarray:
    """Leading-eigenvector splits of the chosen items, whose rows are `sample`."""

    def propose(group: np.ndarray) -> tuple[float, np.ndarray] | None:
        if (key := chosen[group].tobytes()) not in voxels.known_splits:
            voxels.known_splits[key] = _bisected(sample[group])
        return voxels.known_splits[key]

    return split_best_first(np.zeros(len(chosen), np.int32), propose, count, progress)[0]


def _bisected(members: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The gain and one side, with the null model fitted afresh inside the group."""
    side = correlation_eigenvector(members) < 0
    if side.all() or not side.any():
        return None
    contrast = np.where(side, 1 / side.sum(), -1 / (~side).sum()).astype(np.float32)
    distance = ((contrast @ members) ** 2).sum()
    return float(distance * side.sum() * (1 - side.mean())), side


def _with_scattered_group(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Add a group of the rows that leave their own furthest in the commonest direction.

    A network of small patches has a few items in every group, so no split of one finds it.
    """
    means, sizes = weighted_means(rows, groups)
    residuals = rows - means[groups]
    along = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
    along *= np.sign((along**3).sum())
    scattered = np.where(along > 3 * along.std(), len(sizes), groups).astype(np.int32)
    return scattered if np.bincount(scattered).all() else groups
