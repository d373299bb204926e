"""The distance-controlled boundary coefficient, DCBC (Zhi et al., Hum Brain Mapp 2022).

It is how much better two items correlate within a cluster than across a border, at the same
distance apart. So smoothness earns a map nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry.base import Domain
from ..progress import Progress, silent
from ..signals.features.components import block_length
from ..signals.series import Series

_REACH_IN_BINS = 35
_PAIRS = 200_000
_AT_ONCE = 1024
# Opposite directions have opposite codes, and there are this many pairs of them.
_DIRECTIONS = 63
# Matching pairs by direction too is given up where it leaves less than this of the evidence.
_LEAST_MATCHED = 0.2


class Score(NamedTuple):
    value: float
    error: float  # the standard error, over blocks of frames

    @classmethod
    def of(cls, halves: list[np.ndarray]) -> Score:
        """From each half's blocks. Under noise the two are alike, so their mean is no surer."""
        error = np.mean([each.std(ddof=1) * np.sqrt(len(each)) for each in halves])
        return cls(float(np.mean([each.sum() for each in halves])), float(error))


@dataclass(frozen=True, eq=False)
class BinnedPairs:
    """A sample of near pairs of items. Only pairs of one bin are compared.

    A score is a sum of the pairs' correlations under weights that depend only on the labels.
    """

    used: np.ndarray  # flags the domain's items that are in any pair
    first: np.ndarray  # indices among those
    second: np.ndarray
    by_distance: np.ndarray  # the paper's bins
    by_offset: np.ndarray  # finer, and by direction too, as noise may be smoother along one axis

    @classmethod
    def of(cls, domain: Domain, count: int = _PAIRS) -> BinnedPairs:
        width = min(1.0, domain.spacing)  # the paper's 1 mm, but for an animal's voxels
        first, second, distances = domain.pairs_within(_REACH_IN_BINS * width, count)
        used = np.zeros(domain.size, bool)
        used[first] = used[second] = True
        offsets = domain.positions[first] - domain.positions[second]
        lengths = np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-9)
        directions = np.abs(np.round(1.9 * offsets / lengths) @ [25, 5, 1])
        by_offset = np.round(10 * distances / domain.spacing) * _DIRECTIONS + directions
        places = np.cumsum(used) - 1
        return cls(
            used=used,
            first=places[first],
            second=places[second],
            by_distance=(distances / width + 1e-6).astype(int),
            by_offset=by_offset.astype(int),
        )

    def products(self, sample: Series, progress: Progress = silent) -> np.ndarray:
        """Pairs x blocks of frames, from the `used` items. Rows sum to correlations."""
        left = right = np.ascontiguousarray(sample.values.T)
        if sample.targets is not None:
            right = sample.compared.T @ (sample.targets - sample.targets.mean(axis=0)).T
            left = left / np.maximum(np.einsum("vt,vt->v", left, right), 1e-12)[:, None]
        n_frames = len(sample.values)
        blocks = np.arange(n_frames) * (n_frames // block_length(n_frames)) // n_frames
        in_block = np.eye(blocks[-1] + 1, dtype=np.float32)[blocks]
        products = np.empty((len(self.first), in_block.shape[1]), np.float32)
        for start in range(0, len(products), _AT_ONCE):
            progress("Correlating near pairs", start / len(products))
            some = slice(start, start + _AT_ONCE)
            products[some] = (left[self.first[some]] * right[self.second[some]]) @ in_block
        return products

    def dcbc(self, labels: np.ndarray, products: np.ndarray) -> float:
        weights = _contrast(self.by_distance, self._kinds(labels))
        return float((_normalised(weights) @ products).sum()) if weights.any() else np.nan

    def matched_contrast(self, labels: np.ndarray) -> np.ndarray:
        """The weights of a DCBC whose pairs also match in direction, if enough of them can."""
        kinds = self._kinds(labels)
        matched, loose = _contrast(self.by_offset, kinds), _contrast(self.by_distance, kinds)
        enough = np.abs(matched).sum() >= _LEAST_MATCHED * np.abs(loose).sum()
        return _normalised(matched if enough else loose)

    def balanced_contrast(self, labels: np.ndarray) -> np.ndarray:
        """Those of the clusters' own DCBCs, pooled. A small one counts too."""
        labels, kinds = labels[self.used].clip(0), self._kinds(labels)
        ends = np.concatenate([labels[self.first], labels[self.second]]).astype(int)
        bins = ends * (self.by_distance.max(initial=0) + 1) + np.tile(self.by_distance, 2)
        weights = _contrast(bins, np.tile(kinds, 2))
        # By the root of each cluster's evidence, or a large one would still outweigh the rest.
        weights /= np.sqrt(np.maximum(np.bincount(ends, np.abs(weights)), 1e-12))[ends]
        return _normalised(weights.reshape(2, -1).sum(axis=0))

    def _kinds(self, labels: np.ndarray) -> np.ndarray:
        """0 across a border, 1 within a cluster, and 2 with an unlabelled item."""
        labels = labels[self.used]
        first, second = labels[self.first], labels[self.second]
        return np.where((first < 0) | (second < 0), 2, first == second)


def _contrast(bins: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The paper weights the difference in a bin by n_within n_between / (n_within + n_between)."""
    cells = 3 * bins + kinds
    counts = np.bincount(cells, minlength=3 * (bins.max(initial=0) + 1)).reshape(-1, 3)
    between, within, _ = counts.T / np.maximum(counts[:, :2].sum(axis=1), 1)
    weights = np.column_stack([-within, between, np.zeros(len(within))])
    return weights.astype(np.float32).ravel()[cells]


def _normalised(weights: np.ndarray) -> np.ndarray:
    """So that each kind's weights sum to 1. They are all zero where no bin has both kinds."""
    return weights / (np.abs(weights).sum() / 2 or 1)
