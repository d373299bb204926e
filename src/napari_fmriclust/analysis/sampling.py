"""Smaller series that stand in for a large one."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ..algorithms.labels import membership
from ..algorithms.lattice import adjacency_of, connected_pieces
from ..geometry.base import Geometry
from ..signals.series import Series

_MOST_ITEMS = 12_000
# Below this a series is quick enough whole, and would leave few blocks.
_WORTH_POOLING = 20_000


class Pooled(NamedTuple):
    series: Series
    blocks: np.ndarray  # for each of the original items, its column; -1 for none

    def spread(self, labels: np.ndarray) -> np.ndarray:
        """The blocks' labels at the original items."""
        return np.append(labels, -1)[self.blocks]


def pooled(series: Series) -> Pooled:
    """The means of small blocks of items, if the series is large and has a grid."""
    coarse = _coarse(series) if series.n_voxels > _WORTH_POOLING else None
    if coarse is None:
        return Pooled(series, np.arange(series.n_voxels))
    cells = series.domain.gather(coarse.resample(np.arange(1, coarse.size + 1), series.geometry))
    sizes = np.bincount(cells, minlength=coarse.size + 1)[1:]
    # A block that the mask only touches would be far noisier than the rest.
    filled = sizes >= np.median(sizes[sizes > 0]) / 2
    blocks = np.append(-1, np.where(filled, np.cumsum(filled) - 1, -1))[cells]
    members = membership(blocks)
    means = replace(
        series,
        domain=coarse.select(filled),
        amplitudes=(series.amplitudes @ members.T) / sizes[filled],
    ).with_values(np.ascontiguousarray(series.values @ members.T))
    nuisance = tuple(
        replace(run, loadings=run.loadings @ members.T / sizes[filled]) for run in series.nuisance
    )
    return Pooled(replace(means, run_lengths=series.run_lengths, nuisance=nuisance), blocks)


def thinned(series: Series) -> Series | None:
    """Every second or third item along each axis, if the series is large and has a grid."""
    if (coarse := _coarse(series)) is None:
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


def _coarse(series: Series) -> Geometry | None:
    step = int(np.ceil(np.cbrt(series.n_voxels / _MOST_ITEMS)))
    return series.geometry.coarsened(step) if step > 1 else None
