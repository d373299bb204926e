"""Recursive leading-eigenvector splitting (Newman, PNAS 103:8577, 2006)."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from ..progress import Progress, silent
from .graphs import Graph, ModularityMatrix, SparseGraph
from .labels import Split, number_by_size

_TOLERANCE = 1e-4
_MIN_GAIN = 1e-10
# A Kernighan-Lin pass is quadratic, so in a large group it covers the least settled nodes.
_TUNED_NODES = 512
_MAX_PASSES = 50
_MOST_DENSE = 32
# From scipy 1.17 on, ARPACK restarts from fresh entropy unless it is given a seed.
_SEEDED = {"rng": 0} if "rng" in signature(eigsh).parameters else {}


def modularity_partition(adjacency: Any, refine: bool = True) -> np.ndarray:
    """Split a graph into communities until no split raises its modularity.

    Parameters
    ----------
    adjacency : array or sparse matrix of shape (n, n)
        Symmetric, with no negative weight.
    refine : bool
        Fine-tune each split by moving single nodes.

    Returns
    -------
    labels : array of shape (n,)
        From 0, the largest community first.

    References
    ----------
    Newman (2006), Modularity and community structure in networks, PNAS 103:8577.
    """
    from scipy.sparse.csgraph import connected_components

    graph = SparseGraph.checked(adjacency)
    # Parting what no edge joins never lowers Q, and eigenvectors would do it a few at a time.
    parts = connected_components(graph.adjacency > 0, directed=False)[1]
    return number_by_size(split_recursively(graph, refine, start=parts)[0])


def split_recursively(
    graph: Graph,
    refine: bool = True,
    worth_splitting: Callable[[np.ndarray, np.ndarray], bool] = lambda group, side: True,
    progress: Progress = silent,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, list[Split]]:
    """Newman's recursion, best split first. Gives the labels and the tree of splits.

    It begins with the groups of `start`, or else with one.
    """
    size, two_m = len(graph.degrees), float(graph.degrees.sum())

    def propose(group: np.ndarray) -> tuple[float, np.ndarray] | None:
        matrix = ModularityMatrix(graph, group, two_m)
        if matrix.size <= _MOST_DENSE and _is_indivisible(matrix):
            return None
        signs = bisect(matrix, progress)
        if refine:
            signs = fine_tune(matrix, signs, progress)
        gain = matrix.gain(signs)
        if gain <= _MIN_GAIN or abs(signs.sum()) == len(signs):
            return None
        return (gain, signs < 0) if worth_splitting(group, signs < 0) else None

    start = np.zeros(size, np.int32) if start is None else start
    return split_best_first(start, propose, size, progress)


def _is_indivisible(matrix: ModularityMatrix) -> bool:
    """With no positive eigenvalue, no split can raise Q."""
    largest = np.linalg.eigvalsh(matrix.block(np.arange(matrix.size)))[-1]
    return bool(largest * matrix.size <= 2 * matrix.two_m * _MIN_GAIN)


def split_best_first(
    start: np.ndarray,
    propose: Callable[[np.ndarray], tuple[float, np.ndarray] | None],
    max_groups: int,
    progress: Progress = silent,
) -> tuple[np.ndarray, list[Split]]:
    """Divide the groups of `start`; `propose` gives a group's gain and one side, or None."""
    labels, sizes = start.astype(np.int32), np.bincount(start)
    splits: list[Split] = []
    queue: list[tuple[float, int, np.ndarray, np.ndarray]] = []

    def consider(label: int, group: np.ndarray) -> None:
        if len(group) > 1 and (proposal := propose(group)):
            gain, side = proposal
            heapq.heappush(queue, (-gain, label, group[side], group[~side]))

    groups = np.split(np.argsort(start, kind="stable"), sizes.cumsum()[:-1])
    for label, group in enumerate(groups):
        consider(label, group)
    while queue and len(splits) + len(sizes) < max_groups:
        progress("Splitting", len(splits) / max_groups)
        _, parent, first, second = heapq.heappop(queue)
        larger, smaller = sorted((first, second), key=lambda side: (-len(side), side[0]))
        child = len(splits) + len(sizes)
        labels[smaller] = child
        splits.append((parent, child))
        if child + 1 < max_groups:
            consider(parent, larger)
            consider(child, smaller)
    return labels, splits


def bisect(matrix: ModularityMatrix, progress: Progress = silent) -> np.ndarray:
    """The signs of the eigenvector with the most positive eigenvalue."""
    return np.where(leading_eigenvector(matrix, progress) >= 0, 1.0, -1.0)


def leading_eigenvector(matrix: ModularityMatrix, progress: Progress = silent) -> np.ndarray:
    def product(x: np.ndarray) -> np.ndarray:
        progress("Splitting", 0)
        return matrix.dot(x)

    if matrix.size <= _MOST_DENSE:
        return np.linalg.eigh(matrix.block(np.arange(matrix.size)))[1][:, -1]
    start = np.random.default_rng(0).standard_normal(matrix.size)
    operator = LinearOperator((matrix.size,) * 2, matvec=product, dtype=np.float64)
    try:
        return eigsh(operator, 1, which="LA", v0=start, tol=_TOLERANCE, ncv=12, **_SEEDED)[1][:, 0]
    except ArpackError:
        return shifted_power_iteration(product, start)


def shifted_power_iteration(
    product: Callable[[np.ndarray], np.ndarray], start: np.ndarray
) -> np.ndarray:
    """The most positive eigenvector: slower than Lanczos, but it cannot fail."""

    def iterate(shift: float) -> tuple[float, np.ndarray]:
        vector, length = start / np.linalg.norm(start), 0.0
        for _ in range(2000):
            image = product(vector) + shift * vector
            length = float(np.linalg.norm(image))
            if length == 0 or np.linalg.norm(image - (vector @ image) * vector) < 1e-6 * length:
                break
            vector = image / length
        return length, vector

    magnitude, vector = iterate(0)
    if vector @ product(vector) > (1 - _TOLERANCE) * magnitude:
        return vector
    return iterate(magnitude)[1]


def fine_tune(
    matrix: ModularityMatrix, signs: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """Move nodes between the two sides for as long as Q rises."""
    for _ in range(_MAX_PASSES):
        progress("Fine-tuning", 0)
        if matrix.size > _TUNED_NODES:
            signs = _flip_in_bulk(matrix, signs)
        field = matrix.dot(signs)
        unsettled = np.argsort(signs * (field + matrix.row_sums * signs), kind="stable")
        nodes = unsettled[:_TUNED_NODES]
        moved = signs.copy()
        moved[nodes[_kernighan_lin(matrix.block(nodes), signs[nodes], field[nodes])]] *= -1
        if matrix.gain(moved) <= matrix.gain(signs) + _MIN_GAIN:
            break
        signs = moved
    return signs


def _flip_in_bulk(matrix: ModularityMatrix, signs: np.ndarray) -> np.ndarray:
    """Flip at once the nodes that prefer the other side, or as many of them as raises Q."""
    preference = signs * (matrix.dot(signs) + matrix.row_sums * signs)
    nodes = np.argsort(preference, kind="stable")[: np.count_nonzero(preference < 0)]
    gain = matrix.gain(signs)
    while len(nodes):
        moved = signs.copy()
        moved[nodes] *= -1
        if matrix.gain(moved) > gain:
            return moved
        nodes = nodes[: len(nodes) // 2]
    return signs


def _kernighan_lin(block: np.ndarray, signs: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Move every node once, the best first, and give the moves up to the best state met."""
    gains = np.diag(block) - signs * field
    coupling = 2 * block * np.outer(signs, signs)
    order, steps = np.empty(len(signs), int), np.zeros(len(signs) + 1)
    for step in range(len(signs)):
        node = order[step] = gains.argmax()
        steps[step + 1] = gains[node]
        gains += coupling[node]
        gains[node] = -np.inf
    return order[: steps.cumsum().argmax()]
