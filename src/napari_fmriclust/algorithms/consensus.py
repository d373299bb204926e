"""Greedy consensus by weighted ANMI (Strehl and Ghosh, JMLR 3:583, 2002)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from ..progress import Progress, silent
from .contingency import Tables, move_items
from .labels import number_by_appearance
from .mixture import Probabilities

_MAX_REFERENCES, _CELLS = 50, 4_000_000
# Trial moves between two looks at the progress callback.
_WORK_PER_CALL = 20_000_000


@dataclass(frozen=True)
class Consensus:
    labels: np.ndarray
    anmi: float
    agreement: np.ndarray  # for each item, the share of the weight that backs its label
    sweeps: int
    converged: bool  # False where the search stopped at `max_iter`


def consensus_partition(
    labelings: Any,
    weights: Any = None,
    max_iter: int = 100,
    *,
    window: int | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Find the clustering that shares the most information with several others.

    Parameters
    ----------
    labelings : integer array of shape (items, clusterings)
        -1 marks an item that a clustering leaves out.
    weights : array of shape (clusterings,), optional
    max_iter : int
        The most sweeps over the items. `search_consensus` says whether they were all needed.
    window : int, optional
        Try only the labels within this distance of an item's current one.
    seed : int
        Above 50 clusterings, picks those against which the start is chosen.

    Returns
    -------
    labels : array of shape (items,)
        From 0 in order of appearance; -1 where over half of the weight leaves an item out.

    References
    ----------
    Strehl and Ghosh (2002), Cluster ensembles, JMLR 3:583.
    """
    return search_consensus(labelings, weights, max_iter, window=window, seed=seed).labels


def search_consensus(
    labelings: Any,
    weights: Any = None,
    max_iter: int = 100,
    *,
    window: int | None = None,
    seed: int = 0,
    constrain: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None,
    progress: Progress = silent,
) -> Consensus:
    """`consensus_partition`, with its ANMI, each item's agreement, and how the search ended.

    Parameters
    ----------
    labelings, weights, max_iter, window, seed
        As for `consensus_partition`.
    constrain : callable, optional
        For contiguous parcels: turns the starting labels into connected ones, and gives those and
        the items' neighbour table. No move then breaks a parcel.
    progress : callable
        Called with a stage and a fraction. It may raise `Cancelled`.
    """
    if max_iter < 0 or (window is not None and window < 1):
        raise InputError("max_iter must be at least 0, and window at least 1.")
    inputs, weights, kept = _prepare(labelings, weights, progress)
    labels = _best_input(inputs, weights, seed, progress)
    labels = _fill_unclustered(inputs, weights, labels)
    neighbours = np.empty((0, 0), np.int32)
    if constrain:
        labels, neighbours = constrain(labels)
    tables = Tables.between(inputs, labels)
    shares = tables.shares(weights)
    step = max(1, _WORK_PER_CALL // (inputs.shape[1] * tables.cells.shape[2]))
    sweeps, converged = 0, False
    while sweeps < max_iter and not converged:
        sweeps += 1
        moved = 0
        for first in range(0, len(labels), step):
            progress(f"Consensus sweep {sweeps}", first / len(labels))
            items = first, min(first + step, len(labels))
            moved += move_items(inputs, labels, *items, *tables, shares, window or 0, neighbours)
        converged = not moved
    everyone = np.full(len(kept), -1, np.int32)
    everyone[kept] = number_by_appearance(labels)
    agreement = np.zeros(len(kept), np.float32)
    anmi, agreement[kept] = agreement_with(inputs, weights, labels)
    return Consensus(everyone, anmi, agreement, sweeps, converged)


def checked_weights(weights: Any, count: int) -> np.ndarray:
    values = np.ones(count) if weights is None else np.asarray(weights, np.float64)
    if values.shape != (count,):
        raise InputError(f"There are {values.size} weights for {count} clusterings.")
    if not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise InputError("Weights must be finite, not negative, and not all zero.")
    return values / values.max()


def _prepare(
    labelings: Any, weights: Any, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The renumbered inputs and their weights, over the items that most of the weight clusters."""
    if isinstance(labelings, list | tuple) and any(isinstance(at, np.ndarray) for at in labelings):
        raise InputError("Give one items x clusterings array, such as np.column_stack(labelings).")
    given = np.asarray(labelings)
    if given.ndim != 2 or not given.size or given.dtype.kind not in "iuf":
        raise InputError("Give the labels as an items x clusterings array of integers.")
    weights = checked_weights(weights, given.shape[1])
    columns = np.flatnonzero(weights)
    inputs = np.empty((len(columns), len(given)), np.int32)
    support = np.zeros(len(given))
    for row, column in enumerate(columns):
        progress("Renumbering the inputs", row / len(columns))
        labels = np.ascontiguousarray(given[:, column])
        if not np.isfinite(labels).all() or labels.min() < -1 or (labels != labels.round()).any():
            raise InputError("Labels must be whole numbers from 0, with -1 for unclustered.")
        inputs[row] = number_by_appearance(labels)
        support += weights[column] * (labels >= 0)
    kept = support >= weights.sum() / 2 * (1 - 1e-12)
    if not kept.any():
        raise InputError("No item is clustered by at least half of the weight.")
    require_memory(4 * len(columns) * (int(inputs.max()) + 1) ** 2, "The contingency tables")
    return np.ascontiguousarray(inputs.T[kept]), weights[columns], kept


def _best_input(
    inputs: np.ndarray, weights: np.ndarray, seed: int, progress: Progress
) -> np.ndarray:
    count = inputs.shape[1]
    references = np.sort(np.random.default_rng(seed).permutation(count)[:_MAX_REFERENCES])
    sample = np.ascontiguousarray(inputs[:, references])
    scores = np.full(count, -1.0)
    for column in range(count):
        progress("Choosing the start", column / count)
        labels = np.ascontiguousarray(inputs[:, column])
        if labels.max() >= 0:
            tables = Tables.between(sample, labels)
            scores[column] = (
                tables.shares(weights[references] * (references != column)) @ tables.nmi()
            )
    # Two inputs always tie, and then the heavier one is the better start.
    tied = np.flatnonzero(scores >= scores.max() - 1e-12)
    return number_by_appearance(inputs[:, tied[weights[tied].argmax()]])


def _fill_unclustered(inputs: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each unlabelled item the label that its fellows in the inputs most often have."""
    missing = np.flatnonzero(labels < 0)
    cells = Tables.between(inputs, labels).cells
    votes = np.zeros((len(missing), cells.shape[2]), np.float32)
    for column, weight in enumerate(weights):
        known = inputs[missing, column] >= 0
        shares = cells[column] / np.maximum(cells[column].sum(axis=1, keepdims=True), 1)
        votes[known] += weight * shares[inputs[missing[known], column]]
    labels[missing] = votes.argmax(axis=1)
    return labels


def votes_for(inputs: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> Probabilities:
    """For each item, the share of the weight that backs each label, as in `agreement_with`."""
    cells, count = Tables.between(inputs, labels).cells, int(labels.max()) + 1
    backed, found = cells.argmax(axis=2), []
    for rows in np.array_split(inputs, 1 + len(inputs) * count // _CELLS):
        votes = np.zeros((len(rows), count), np.float32)
        for own, lookup, weight in zip(rows.T, backed, weights, strict=True):
            votes[np.arange(len(rows)), lookup[own]] += weight * (own >= 0)
        found.append(Probabilities.of(votes / votes.sum(axis=1, keepdims=True)))
    return Probabilities(*map(np.concatenate, zip(*found, strict=True)))


def agreement_with(
    inputs: np.ndarray, weights: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """A map's ANMI, and for each item the share of the weight that backs its label.

    An input backs an item where most of the item's cluster there has that label in the map.
    """
    tables = Tables.between(inputs, labels)
    backing, present = np.zeros(len(labels)), np.zeros(len(labels))
    for column, weight in enumerate(weights):
        own = np.ascontiguousarray(inputs[:, column])
        present += weight * (own >= 0)
        backing += weight * ((own >= 0) & (tables.cells[column].argmax(axis=1)[own] == labels))
    return float(tables.shares(weights) @ tables.nmi()), backing / present
