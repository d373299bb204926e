"""One graph interface, over a sparse adjacency or over one that is never formed."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ..errors import InputError

_MOST_DENSE = 128


class Graph(Protocol):
    """An undirected weighted graph with adjacency A."""

    degrees: np.ndarray

    def dot(self, x: np.ndarray) -> np.ndarray:
        """A @ x, for a vector or a matrix."""

    def subgraph(self, nodes: np.ndarray) -> Graph:
        """The graph among `nodes`, with the degrees that they have there."""


class SparseGraph:
    def __init__(self, adjacency: sparse.csr_array) -> None:
        self.adjacency = adjacency
        self.degrees = np.asarray(adjacency.sum(axis=1), np.float64)

    @classmethod
    def checked(cls, adjacency: Any) -> SparseGraph:
        """The graph of a user's dense or sparse adjacency matrix."""
        shape = np.shape(adjacency)
        if len(shape) != 2 or shape[0] != shape[1]:
            raise InputError(f"An adjacency matrix must be square, not of shape {shape}.")
        matrix = sparse.csr_array(adjacency, dtype=np.float64)
        if not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
            raise InputError(
                "Edge weights must be finite and not negative; for correlations r, use (1 + r) / 2."
            )
        if not matrix.data.any():
            raise InputError("The graph has no edges.")
        if abs(matrix - matrix.T).max() > 1e-6 * matrix.data.max():
            raise InputError("The adjacency matrix must be symmetric.")
        return cls(matrix)

    def dot(self, x: np.ndarray) -> np.ndarray:
        return self.adjacency @ x

    def subgraph(self, nodes: np.ndarray) -> SparseGraph | DenseGraph:
        """In time for these nodes' edges alone, whereas scipy's indexing goes over all nodes."""
        starts, size = self.adjacency.indptr[nodes], len(nodes)
        counts = self.adjacency.indptr[nodes + 1] - starts
        sources = np.repeat(np.arange(size), counts)
        edges = np.arange(len(sources)) + (starts + counts - counts.cumsum())[sources]
        ends, order = self.adjacency.indices[edges], np.argsort(nodes)
        targets = order[np.searchsorted(nodes[order], ends).clip(max=size - 1)]
        inside = nodes[targets] == ends
        places, weights = (sources[inside], targets[inside]), self.adjacency.data[edges[inside]]
        if size > _MOST_DENSE:
            return SparseGraph(sparse.csr_array((weights, places), shape=(size, size)))
        dense = np.zeros((size, size))
        np.add.at(dense, places, weights)
        return DenseGraph(dense)


class DenseGraph:
    def __init__(self, adjacency: np.ndarray) -> None:
        self.adjacency, self.degrees = adjacency, adjacency.sum(axis=1)

    def dot(self, x: np.ndarray) -> np.ndarray:
        return self.adjacency @ x

    def subgraph(self, nodes: np.ndarray) -> DenseGraph:
        return DenseGraph(self.adjacency[nodes][:, nodes])


class CorrelationGraph:
    """A = (1 + X X') / 2, for rows X whose products are correlations r.

    Unlike r itself this is never negative, so modularity keeps its range after global
    signal regression, where the sum of all r is zero.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        self.degrees = self.dot(np.ones(len(rows)))

    def dot(self, x: np.ndarray) -> np.ndarray:
        correlated = self.rows @ (self.rows.T @ x.astype(self.rows.dtype))
        return (x.sum(axis=0, dtype=np.float64) + correlated) / 2

    def subgraph(self, nodes: np.ndarray) -> CorrelationGraph:
        return CorrelationGraph(self.rows[nodes])


def correlation_eigenvector(rows: np.ndarray) -> np.ndarray:
    """The leading eigenvector of the modularity matrix of all of `CorrelationGraph(rows)`.

    With Z = [1, X] and g = Z'1, that matrix is Z (I - g g' / g'g) Z' / 2, so it takes no more
    than an eigenvector among the columns.
    """
    products = np.empty((rows.shape[1] + 1,) * 2)
    products[0, 0], products[1:, 1:] = len(rows), rows.T @ rows
    products[0, 1:] = products[1:, 0] = np.ones(len(rows), rows.dtype) @ rows
    totals = products[0] / np.linalg.norm(products[0])
    null = np.eye(len(totals)) - np.outer(totals, totals)
    weights = null @ np.linalg.eigh(null @ products @ null)[1][:, -1]
    return rows @ weights[1:].astype(rows.dtype) + weights[0]


class ModularityMatrix:
    """Newman's B(g) for one group of a graph's nodes (all of them by default)."""

    def __init__(self, graph: Graph, group: np.ndarray | None = None, two_m: float = 0) -> None:
        """Giving `two_m`, the sum of all degrees, saves a small group the sum over the graph."""
        self.two_m = two_m or float(graph.degrees.sum())
        self.graph = graph if group is None else graph.subgraph(group)
        self.degrees = graph.degrees if group is None else graph.degrees[group]
        self.size = len(self.degrees)
        self.row_sums = self.graph.degrees - self.degrees * (self.degrees.sum() / self.two_m)

    def dot(self, x: np.ndarray) -> np.ndarray:
        expected = self.degrees * ((self.degrees * x).sum() / self.two_m)
        return self.graph.dot(x) - expected - self.row_sums * x

    def block(self, nodes: np.ndarray) -> np.ndarray:
        """The dense entries among a few nodes."""
        adjacency = self.graph.subgraph(nodes).dot(np.eye(len(nodes)))
        expected = np.outer(self.degrees[nodes], self.degrees[nodes]) / self.two_m
        return adjacency - expected - np.diag(self.row_sums[nodes])

    def gain(self, signs: np.ndarray) -> float:
        """The rise in Q from splitting the group by `signs` (each +1 or -1)."""
        return float((signs * self.dot(signs)).sum()) / (2 * self.two_m)


def modularity(graph: Graph, labels: np.ndarray) -> float:
    """Newman's Q."""
    two_m = graph.degrees.sum()
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    inside = sum(graph.subgraph(group).degrees.sum() for group in groups)
    expected = sum(graph.degrees[group].sum() ** 2 for group in groups) / two_m
    return float((inside - expected) / two_m)
