"""Maps of correlation with a cluster, or with one item."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from ..results.scores import standardized
from ..signals.series import Series
from .measuring import MeasuredMap


def correlation_map(
    measured: MeasuredMap,
    brain: Series,
    *,
    label: int | None = None,
    position: Sequence[float] | None = None,
    item: int | None = None,
) -> np.ndarray:
    """A flat vector of each item's correlation with a seed, and zero outside `brain`.

    The seed is the mean of a cluster, the item at (x, y, z) in mm, or an item of the geometry.
    """
    if label is None and position is None and item is None:
        raise InputError("Give a cluster's label, or a position.")
    if position is not None:
        if np.shape(position) != (3,):
            raise InputError(f"A position is x, y and z in mm, unlike {position}.")
        item = brain.geometry.item_at(position)
    if position is None and item is None:
        seed = cluster_seeds(measured, brain)[:, measured.numbers == label].ravel()
        if not seed.size or np.isnan(seed).any():
            raise InputError(f"Cluster {label} has no {brain.geometry.noun} with a signal.")
    else:
        seed = brain.values[:, brain.domain.index_of(item)].copy()
    return brain.domain.scatter(seed @ brain.values)


def connectivity_maps(measured: MeasuredMap, brain: Series) -> np.ndarray:
    """Clusters x items of the geometry: the `correlation_map` of each, or zeros if it has none."""
    seeds = np.nan_to_num(cluster_seeds(measured, brain))
    # Writing them as an image takes two more copies.
    require_memory(12.0 * seeds.shape[1] * brain.geometry.size, "A map for each of these clusters")
    maps = np.zeros((seeds.shape[1], brain.geometry.size), np.float32)
    maps[:, brain.domain.mask] = seeds.T @ brain.values
    return maps


def cluster_seeds(measured: MeasuredMap, brain: Series) -> np.ndarray:
    """Frames x clusters: their mean series, of unit length, with runs weighted as in `brain`."""
    courses = measured.time_series.copy()
    for frames in brain.runs():
        courses[frames] = standardized(courses[frames]) * np.sqrt(frames.stop - frames.start)
    return standardized(courses).astype(np.float32)
