"""The distance-controlled boundary coefficient, DCBC (Zhi et al., Hum Brain Mapp 2022).

It is how much better two items correlate within a cluster than across a border, at the same
distance apart. So smoothness earns a map nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.base import Domain
from ..progress import Progress, silent
from ..signals.components import block_length

_REACH_IN_BINS = 35
_PAIRS = 200_000
_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class BinnedPairs:
    """A sample of near pairs of items. Only pairs of one bin are compared."""

    items: np.ndarray  # those in any pair, as indices of the domain
    first: np.ndarray  # indices of `items`
    second: np.ndarray
    by_distance: np.ndarray  # the paper's bins
    by_offset: np.ndarray  # finer, and by direction too, as noise may be smoother along one axis

    @classmethod
    def of(cls, domain: Domain) -> BinnedPairs:
        width = min(1.0, domain.spacing)  # the paper's 1 mm, but for an animal's voxels
        first, second, distances = domain.pairs_within(_REACH_IN_BINS * width, _PAIRS)
        items, ends = np.unique([first, second], return_inverse=True)
        offsets = domain.positions[first] - domain.positions[second]
        lengths = np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-9)
        # Opposite directions have opposite codes, and there are 63 pairs of them.
        directions = np.abs(np.round(1.9 * offsets / lengths) @ [25, 5, 1])
        by_offset = np.round(10 * distances / domain.spacing) * 63 + directions
        by_distance = distances / width + 1e-6
        first, second = ends.reshape(2, -1)
        return cls(items, first, second, by_distance.astype(int), by_offset.astype(int))

    def products(self, columns: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """Pairs x blocks of frames, for the unit series of `items`. Rows sum to correlations."""
        rows = np.ascontiguousarray(columns.T)
        blocks = np.arange(len(columns)) * (len(columns) // block_length(len(columns)))
        in_block = np.eye(blocks[-1] // len(columns) + 1, dtype=np.float32)[blocks // len(columns)]
        products = np.empty((len(self.first), in_block.shape[1]), np.float32)
        for start in range(0, len(products), _AT_ONCE):
            progress("Correlating near pairs", start / len(products))
            some = slice(start, start + _AT_ONCE)
            products[some] = (rows[self.first[some]] * rows[self.second[some]]) @ in_block
        return products

    def contrast(self, labels: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """The weights under which the pairs' correlations sum to a map's DCBC.

        They are all zero where no bin has pairs of both kinds.
        """
        labels = labels[self.items]
        first, second = labels[self.first], labels[self.second]
        kinds = np.where((first < 0) | (second < 0), 2, first == second)
        cells = 3 * bins + kinds
        counts = np.bincount(cells, minlength=3 * (bins.max(initial=0) + 1)).reshape(-1, 3)
        between, within, _ = counts.T / np.maximum(counts[:, :2].sum(axis=1), 1)
        # The paper weights a bin by n_within n_between / (n_within + n_between).
        weights = np.column_stack([-within, between, np.zeros(len(within))])
        total = float(counts[:, 1] @ between)
        return (weights / (total or 1)).astype(np.float32).ravel()[cells]

    def dcbc(self, labels: np.ndarray, products: np.ndarray) -> float:
        weights = self.contrast(labels, self.by_distance)
        return float((weights @ products).sum()) if weights.any() else np.nan
