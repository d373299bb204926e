"""Maps of correlation with a cluster, or with one item."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import InputError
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
    if position is not None:
        item = brain.geometry.item_at(position)
    if position is None and item is None:
        seed = _cluster_mean(brain, brain.domain.gather(measured.on_run), label)
    else:
        seed = brain.values[:, brain.domain.index_of(item)].copy()
    return brain.domain.scatter(seed @ brain.values)


def _cluster_mean(brain: Series, labels: np.ndarray, label: int | None) -> np.ndarray:
    columns = np.flatnonzero(labels == label)
    if not label or not columns.size:
        raise InputError(f"Cluster {label} has no {brain.geometry.noun} with a signal.")
    weights, parts = np.zeros(brain.n_voxels, np.float32), []
    for frames, amplitudes in zip(brain.runs(), brain.amplitudes, strict=True):
        weights[columns] = amplitudes[columns] / brain.amplitudes[:, columns].max()
        parts.append(brain.values[frames] @ weights)
    return standardized(np.concatenate(parts))
