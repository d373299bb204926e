"""Small operations on label vectors. Labels count from 0, and -1 is unclustered."""

from __future__ import annotations

import numpy as np
from scipy import sparse

# (parent, child): `child` divides from `parent`, which keeps its label.
Split = tuple[int, int]


def number_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber from the largest cluster down; the earlier first item wins a tie."""
    labels = number_by_appearance(labels)
    order = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")
    return np.append(np.argsort(order), -1).astype(np.int32)[labels]


def number_by_appearance(labels: np.ndarray) -> np.ndarray:
    """Renumber in order of first appearance, leaving -1."""
    clustered = labels >= 0
    values = labels[clustered]
    if values.dtype.kind != "i" or values.max(initial=0) > len(labels):
        values = np.unique(values, return_inverse=True)[1]
    first = np.full(int(values.max(initial=0)) + 1, len(values))
    np.minimum.at(first, values, np.arange(len(values)))
    renumbered = np.full(len(labels), -1, np.int32)
    renumbered[clustered] = np.argsort(np.argsort(first))[values]
    return renumbered


def membership(labels: np.ndarray, count: int = 0) -> sparse.csc_array:
    """The clusters x items indicator matrix."""
    clustered = labels >= 0
    starts = np.concatenate([[0], np.cumsum(clustered)])
    return sparse.csc_array(
        (np.ones(starts[-1], np.float32), labels[clustered], starts),
        shape=(max(count, int(labels.max()) + 1), len(labels)),
    )


def cut_tree(labels: np.ndarray, splits: list[Split], n_clusters: int) -> np.ndarray:
    """The map after the first `n_clusters - 1` splits of the tree that ends in `labels`."""
    lookup = np.arange(int(labels.max()) + 1, dtype=labels.dtype)
    for parent, child in splits[n_clusters - 1 :]:
        lookup[child] = lookup[parent]
    return lookup[labels]
