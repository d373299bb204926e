"""Different people's maps on common items, and under common labels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from ..analysis.overlap import Match, Overlap
from ..geometry.grid import Grid
from ..results.labelmap import LabelMap


def in_common_space(found: LabelMap) -> bool:
    space = found.geometry.space
    if isinstance(found.geometry, Grid) and found.geometry.to_template is not None:
        return True
    return space.named and space.family != "native"


def most_typical(maps: Sequence[np.ndarray]) -> np.ndarray:
    """The labels that agree best with all the others."""
    totals = np.zeros(len(maps))
    for first, second in combinations(range(len(maps)), 2):
        totals[[first, second]] += Overlap(maps[first] - 1, maps[second] - 1).ari()
    return maps[int(totals.argmax())]


def matches(own: np.ndarray, reference: np.ndarray, *, same_labels: bool) -> dict[int, Match]:
    """For each label, its own one of the reference's, so that the sum of their Dice is highest."""
    overlap = Overlap(own - 1, reference - 1)
    dice = overlap.dice()
    if same_labels:
        pairs = np.intersect1d(overlap.rows, overlap.columns, return_indices=True)[1:]
    else:
        pairs = linear_sum_assignment(dice, maximize=True)
    return {
        int(overlap.rows[row]) + 1: Match(int(overlap.columns[column]) + 1, dice[row, column])
        for row, column in zip(*pairs, strict=True)
        if same_labels or dice[row, column] > 0
    }


class Tally:
    """How many people give each item each label, in memory that does not grow with them."""

    def __init__(self, size: int) -> None:
        self.people, self._counts = 0, sparse.csr_array((size, 2**31), dtype=np.int32)

    def add(self, labels: np.ndarray) -> None:
        inside = labels > 0
        entries = np.ones(inside.sum(), np.int32), labels[inside], np.append(0, inside.cumsum())
        self._counts = self._counts + sparse.csr_array(entries, shape=self._counts.shape)
        self.people += 1

    def frequencies(self, numbers: Sequence[int]) -> np.ndarray:
        """Labels x items: the share of people. `numbers` rise, and hold every label."""
        counts = self._counts.tocoo()
        shares = np.zeros((len(numbers), counts.shape[0]), np.float32)
        shares[np.searchsorted(numbers, counts.col), counts.row] = counts.data / self.people
        return shares

    def variability(self) -> np.ndarray:
        """The chance that two people who both label an item label it differently."""
        counts = self._counts.astype(float)
        total = counts.sum(axis=1)
        alike = (counts.power(2).sum(axis=1) - total) / np.maximum(total * (total - 1), 1)
        return np.where(self._covered() & (total > 1), 1 - alike, 0).astype(np.float32)

    def majority(self) -> np.ndarray:
        counts, labels = self._counts.tocoo(), np.zeros(self._counts.shape[0], np.int32)
        order = np.lexsort((-counts.data, counts.row))
        items, firsts = np.unique(counts.row[order], return_index=True)
        labels[items] = counts.col[order[firsts]]
        return np.where(self._covered(), labels, 0)

    def _covered(self) -> np.ndarray:
        return 2 * self._counts.sum(axis=1) >= self.people
