"""Sums of rows by cluster, for the inner loops: a sparse product takes three times as long."""

from __future__ import annotations

import numpy as np

from .compiling import compiled


@compiled(fastmath=True)
def weighted_sums(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Each of `count` clusters' sum of its rows times their weights. Every row has a label."""
    sums = np.zeros((count, rows.shape[1]), np.float32)
    for item in range(len(labels)):
        label, weight = labels[item], weights[item]
        for column in range(rows.shape[1]):
            sums[label, column] += weight * rows[item, column]
    return sums


def weighted_means(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean row and its total weight."""
    weights = np.ones(len(rows), np.float32) if weights is None else weights
    totals = np.bincount(labels, weights).astype(np.float32)
    means = weighted_sums(rows, labels.astype(np.int32, copy=False), weights, len(totals))
    means /= np.maximum(totals, 1e-30)[:, None]
    return means, totals
