"""One graph interface, over a sparse adjacency or over one that is never formed."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ..errors import InputError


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

    def subgraph(self, nodes: np.ndarray) -> SparseGraph:
        return SparseGraph(self.adjacency[nodes][:, nodes])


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


class ModularityMatrix:
    """Newman's B(g) for one group of a graph's nodes (all of them by default)."""

    def __init__(self, graph: Graph, group: np.ndarray | None = None) -> None:
        self.two_m = float(graph.degrees.sum())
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
