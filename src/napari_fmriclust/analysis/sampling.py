"""Smaller series that stand in for a large one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ..algorithms.lattice import adjacency_of, connected_pieces
from ..signals.series import Series

_MOST_ITEMS = 12_000


def thinned(series: Series) -> Series | None:
    """Every second or third item along each axis, if the series is large and has a grid."""
    step = int(np.ceil(np.cbrt(series.n_voxels / _MOST_ITEMS)))
    if step == 1 or (coarse := series.geometry.coarsened(step)) is None:
        return None
    places = series.domain.scatter(np.arange(1, series.n_voxels + 1))
    places = series.geometry.resample(places, coarse)
    keep = np.zeros(series.n_voxels, bool)
    keep[places[places > 0] - 1] = True
    return replace(series.restricted(keep), domain=coarse.select(places > 0))


def patch(series: Series) -> Series:
    """One connected part of the series, if it is large."""
    if series.n_voxels <= _MOST_ITEMS:
        return series
    neighbours = series.domain.neighbours
    islands = connected_pieces(np.zeros(len(neighbours), np.int32), neighbours)
    largest = np.flatnonzero(islands == np.bincount(islands).argmax())
    if len(largest) < _MOST_ITEMS // 2:
        return series
    reached = breadth_first_order(adjacency_of(neighbours), largest[0], return_predecessors=False)
    keep = np.zeros(series.n_voxels, bool)
    keep[reached[:_MOST_ITEMS]] = True
    return series.restricted(keep)
