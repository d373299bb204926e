"""Turn any map into exactly K parcels that are each one connected piece."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from .borders import FOR_PARCELS, settle
from .lattice import connected_pieces
from .merging import merge_touching
from .noise_floor import denoised
from .sums import weighted_means
from .voxels import Voxels

_STRAY_BELOW = 10
# So many components tell which single voxels are alike. Parcels need all.
_LEADING = 64
# Of the upper quartile of the strengths of the regions' signals.
_WEAKEST = 0.85


def supervoxels(voxels: Voxels, count: int, progress: Progress = silent) -> np.ndarray:
    """About `count` small connected regions of alike voxels."""
    alone = np.arange(len(voxels), dtype=np.int32)
    rows = np.ascontiguousarray(voxels.smooth[:, :_LEADING])
    regions = merge_touching(rows, alone, voxels.neighbours, count, progress=progress)
    return settle(voxels, regions, FOR_PARCELS, progress)


def make_contiguous(
    voxels: Voxels, labels: np.ndarray, n_parcels: int, progress: Progress = silent
) -> np.ndarray:
    """Break clusters into their pieces, then merge touching pieces, crumbs above all."""
    min_size = int(np.clip(len(voxels) // (8 * n_parcels), 2, _STRAY_BELOW))
    pieces = connected_pieces(labels, voxels.neighbours)
    means = weighted_means(voxels.sharp, pieces)[0]
    if voxels.gains is not None:
        # Weak signals all lie near zero, and would merge into one giant however unlike they are.
        lengths = np.maximum(np.linalg.norm(means, axis=1), 1e-12)
        means *= np.maximum(_WEAKEST * np.quantile(lengths[pieces], 0.75) / lengths, 1)[:, None]
    means = denoised(means, np.bincount(pieces))
    parcels = merge_touching(means, pieces, voxels.neighbours, n_parcels, min_size, progress)
    for label in range(int(parcels.max()) + 1, n_parcels):
        progress("Dividing parcels", label / n_parcels)
        parcels[_half_of_a_large_parcel(voxels, parcels)] = label
    return parcels


def settle_parcels(
    voxels: Voxels, parcels: np.ndarray, n_parcels: int, progress: Progress = silent
) -> np.ndarray:
    """Border passes that end, as they began, with `n_parcels` connected parcels."""
    moved = settle(voxels, parcels, FOR_PARCELS, progress)
    return make_contiguous(voxels, moved, n_parcels, progress)


def _half_of_a_large_parcel(voxels: Voxels, parcels: np.ndarray) -> np.ndarray:
    """Cut a spanning tree at its most even edge: both sides are then connected."""
    from scipy.sparse.csgraph import depth_first_order

    for label in np.argsort(-np.bincount(parcels), kind="stable"):
        members = np.flatnonzero(parcels == label)
        order, parents = depth_first_order(voxels.adjacency[members][:, members], 0)
        below = np.ones(len(members), int)
        for node in order[:0:-1]:
            below[parents[node]] += below[node]
        smaller_side = np.minimum(below, len(members) - below)[order]
        cut = int(smaller_side.argmax())
        if smaller_side[cut] > 1:
            # In depth-first order, a node's subtree follows it without a gap.
            return members[order[cut : cut + below[order[cut]]]]
    raise InputError("The mask is too small for so many contiguous parcels; ask for fewer.")
