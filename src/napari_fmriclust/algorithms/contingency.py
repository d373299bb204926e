"""Contingency tables between one map and many, kept up to date as items move.

With f(x) = x log x, a table of n items has n H = f(n) - sum f(margin) for either margin, and
n I = sum f(cell) - sum f(both margins) + f(n). A move changes two cells and two margins.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .compiling import compiled
from .lattice import can_leave

# A smaller gain may be rounding error, and ties would loop for ever.
_MIN_GAIN = 1e-12
_NO_ENTROPY = 1e-6


class Tables(NamedTuple):
    cells: np.ndarray  # inputs x their labels x the map's labels
    margins: np.ndarray  # inputs x the map's labels
    information: np.ndarray  # n I, for each input
    own_entropy: np.ndarray  # n H of the map, over the items that each input clusters
    input_entropy: np.ndarray
    growth: np.ndarray  # f(x + 1) - f(x)
    sizes: np.ndarray

    @classmethod
    def between(cls, inputs: np.ndarray, labels: np.ndarray) -> Tables:
        """Tables of `labels` against each column of `inputs`, over the items in both."""
        cells = _count(inputs, labels, max(int(inputs.max()), 0) + 1, int(labels.max()) + 1)
        margins = cells.sum(axis=1)
        whole = _xlogx(margins.sum(axis=1))
        own = whole - _xlogx(margins).sum(axis=1)
        theirs = whole - _xlogx(cells.sum(axis=2)).sum(axis=1)
        joint = whole - np.array([_xlogx(table[table > 1]).sum() for table in cells])
        growth = np.diff(_xlogx(np.arange(len(labels) + 2)))
        sizes = np.bincount(labels[labels >= 0])
        return cls(cells, margins, own + theirs - joint, own, theirs, growth, sizes)

    def nmi(self) -> np.ndarray:
        terms = zip(self.information, self.own_entropy, self.input_entropy, strict=True)
        return np.array([_nmi(*term) for term in terms])

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """Each input's weight times the share of the items that it clusters, summing to 1."""
        shares = weights * self.margins.sum(axis=1)
        return shares / (shares.sum() or 1)


def _xlogx(x: np.ndarray) -> np.ndarray:
    return xlogy(x, x)


@compiled()
def _count(inputs: np.ndarray, labels: np.ndarray, n_theirs: int, n_own: int) -> np.ndarray:
    cells = np.zeros((inputs.shape[1], n_theirs, n_own), np.int32)
    for item in range(len(labels)):
        if labels[item] >= 0:
            for column in range(inputs.shape[1]):
                if inputs[item, column] >= 0:
                    cells[column, inputs[item, column], labels[item]] += 1
    return cells


@compiled()
def _nmi(information: float, first: float, second: float) -> float:
    """Normalised by the geometric mean. Two single clusters match; one tells nothing."""
    if first < _NO_ENTROPY or second < _NO_ENTROPY:
        return 1.0 if first < _NO_ENTROPY and second < _NO_ENTROPY else 0.0
    return information / np.sqrt(first * second)


@compiled()
def move_items(
    inputs: np.ndarray,
    labels: np.ndarray,
    first: int,
    last: int,
    cells: np.ndarray,
    margins: np.ndarray,
    information: np.ndarray,
    own_entropy: np.ndarray,
    input_entropy: np.ndarray,
    growth: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    window: int,
    neighbours: np.ndarray,
) -> int:
    """Move each item from `first` to `last` to the label that most raises ANMI."""
    contiguous = len(neighbours) > 0
    options = np.empty(len(sizes), np.int32)
    gains = np.empty(len(sizes))
    moved = 0
    for item in range(first, last):
        own = labels[item]
        if sizes[own] <= (2 if contiguous else 1):
            continue
        count = 0
        for index in range(neighbours.shape[1] if contiguous else len(sizes)):
            label = index
            if contiguous:
                label = labels[neighbours[item, index]] if neighbours[item, index] >= 0 else own
                for option in range(count):
                    if options[option] == label:
                        label = own
            if label != own and (window == 0 or abs(label - own) <= window):
                options[count], gains[count] = label, 0.0
                count += 1
        if count == 0:
            continue
        for column in range(inputs.shape[1]):
            theirs = inputs[item, column]
            if theirs < 0:
                continue
            before = _nmi(information[column], own_entropy[column], input_entropy[column])
            left_margin = growth[margins[column, own] - 1]
            left_cell = growth[cells[column, theirs, own] - 1]
            for option in range(count):
                entropy = left_margin - growth[margins[column, options[option]]]
                joint = growth[cells[column, theirs, options[option]]] - left_cell
                after = _nmi(
                    information[column] + joint + entropy,
                    own_entropy[column] + entropy,
                    input_entropy[column],
                )
                gains[option] += shares[column] * (after - before)
        best = gains[:count].argmax()
        if gains[best] <= _MIN_GAIN or (contiguous and not can_leave(item, labels, neighbours)):
            continue
        new = options[best]
        for column in range(inputs.shape[1]):
            theirs = inputs[item, column]
            if theirs < 0:
                continue
            cells[column, theirs, own] -= 1
            margins[column, own] -= 1
            entropy = growth[margins[column, own]] - growth[margins[column, new]]
            joint = growth[cells[column, theirs, new]] - growth[cells[column, theirs, own]]
            own_entropy[column] += entropy
            information[column] += joint + entropy
            cells[column, theirs, new] += 1
            margins[column, new] += 1
        labels[item] = new
        sizes[own] -= 1
        sizes[new] += 1
        moved += 1
    return moved
