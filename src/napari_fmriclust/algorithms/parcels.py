"""The start for contiguous parcels: merge touching regions until exactly K are left."""

from __future__ import annotations

import numpy as np

from .. import constants
from ..errors import InputError
from ..progress import Progress, silent
from .features import Features
from .kmeans import weighted_means
from .lattice import connected_pieces
from .merging import merge_touching
from .mixture import refine

_STRAY_BELOW = 10
# Regions differ in most directions, so only the weakest tenth of those hold mere noise.
_NOISE_AMONG_REGIONS = 0.1


def small_regions(features: Features, count: int, progress: Progress = silent) -> np.ndarray:
    """About `count` small regions of alike items, of which a few are in several pieces."""
    alone = np.arange(len(features), dtype=np.int32)
    rows = np.ascontiguousarray(features.smoothed[:, : constants.COMPONENTS])
    regions = merge_touching(rows, alone, features.neighbours, count, progress=progress)
    return refine(features, regions, contiguous=True, may_break=True, progress=progress)[0]


def nearly_parcels(features: Features, count: int, progress: Progress = silent) -> np.ndarray:
    """Somewhat more than `count` regions, refined, so that the last merges are well informed."""
    wanted = max(constants.OVERSPLIT * count, len(features) // 300)
    regions = small_regions(features, wanted, progress)
    return refined_pieces(features, regions, round(1.4 * count), progress)


def refined_pieces(
    features: Features, labels: np.ndarray, count: int, progress: Progress = silent
) -> np.ndarray:
    """The pieces of any clusters, merged to at most `count` regions and refined."""
    regions = _merged_pieces(features, labels, count, progress)
    return refine(features, regions, contiguous=True, may_break=True, progress=progress)[0]


def make_contiguous(
    features: Features, labels: np.ndarray, n_parcels: int, progress: Progress = silent
) -> np.ndarray:
    """Exactly `n_parcels` connected parcels, from the pieces of any clusters."""
    parcels = _merged_pieces(features, labels, n_parcels, progress)
    for label in range(int(parcels.max()) + 1, n_parcels):
        progress("Dividing parcels", label / n_parcels)
        parcels[_half_of_a_large_parcel(features, parcels)] = label
    return parcels


def _merged_pieces(
    features: Features, labels: np.ndarray, n_parcels: int, progress: Progress
) -> np.ndarray:
    """Break clusters into their pieces, then merge touching pieces, crumbs above all."""
    min_size = int(np.clip(len(features) // (8 * n_parcels), 2, _STRAY_BELOW))
    pieces = connected_pieces(labels, features.neighbours)
    means = weighted_means(features.rows, pieces)[0]
    if features.strengths is not None:
        # Weak signals all lie near zero, and would merge into one giant however unlike they are.
        lengths = np.maximum(np.linalg.norm(means, axis=1), 1e-12)
        weakest = constants.WEAKEST * np.quantile(lengths[pieces], 0.75)
        means *= np.maximum(weakest / lengths, 1)[:, None]
    means = _denoised(means, np.bincount(pieces))
    return merge_touching(means, pieces, features.neighbours, n_parcels, min_size, progress)


def _denoised(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Regions' means, with each direction weighted by the share of signal in their differences."""
    spread = (means - means.mean(axis=0)) * np.sqrt(sizes)[:, None]
    variances, axes = np.linalg.eigh(spread.T @ spread)
    variances = variances.clip(1e-9 * variances.max() + 1e-30)
    noise = np.quantile(variances, _NOISE_AMONG_REGIONS)
    return means @ (axes * np.sqrt(1 - noise / variances.clip(noise))).astype(np.float32)


def _half_of_a_large_parcel(features: Features, parcels: np.ndarray) -> np.ndarray:
    """Cut a spanning tree at its most even edge: both sides are then connected."""
    from scipy.sparse.csgraph import depth_first_order

    for label in np.argsort(-np.bincount(parcels), kind="stable"):
        members = np.flatnonzero(parcels == label)
        order, parents = depth_first_order(features.adjacency[members][:, members], 0)
        below = np.ones(len(members), int)
        for node in order[:0:-1]:
            below[parents[node]] += below[node]
        smaller_side = np.minimum(below, len(members) - below)[order]
        cut = int(smaller_side.argmax())
        if smaller_side[cut] > 1:
            # In depth-first order, a node's subtree follows it without a gap.
            return members[order[cut : cut + below[order[cut]]]]
    raise InputError("The mask is too small for so many contiguous parcels; ask for fewer.")
