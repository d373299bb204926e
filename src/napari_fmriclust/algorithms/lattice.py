"""Neighbour tables: row i lists the items that touch item i, padded with -1."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .compiling import compiled
from .labels import number_by_appearance


def adjacency_of(neighbours: np.ndarray) -> sparse.csr_array:
    present = neighbours >= 0
    starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int32)
    return sparse.csr_array(
        (np.ones(starts[-1], np.float32), neighbours[present], starts), shape=(len(neighbours),) * 2
    )


def connected_pieces(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Give each connected piece of each cluster a label of its own."""
    return number_by_appearance(_flood(labels.astype(np.int32), neighbours))


def warm_up() -> None:
    """Make numba import the rest of itself, as it does on its first call."""
    connected_pieces(np.zeros(1, np.int32), np.full((1, 26), -1, np.int32))


@compiled()
def _flood(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    pieces = np.full(len(labels), -1, np.int32)
    stack = np.empty(len(labels), np.int32)
    for seed in range(len(labels)):
        if pieces[seed] >= 0 or labels[seed] < 0:
            continue
        pieces[seed] = stack[0] = seed
        top = 1
        while top:
            top -= 1
            for other in neighbours[stack[top]]:
                if other >= 0 and pieces[other] < 0 and labels[other] == labels[seed]:
                    pieces[other] = seed
                    stack[top] = other
                    top += 1
    return pieces


@compiled()
def can_leave(item: int, labels: np.ndarray, neighbours: np.ndarray) -> bool:
    """Whether the item's neighbours in its cluster stay joined, among themselves, without it.

    That is enough for the cluster to stay in one piece, and needs no search beyond them.
    """
    ring = np.empty(neighbours.shape[1], np.int32)
    count = 0
    for other in neighbours[item]:
        if other >= 0 and labels[other] == labels[item]:
            ring[count] = other
            count += 1
    reached, visited = min(1, count), 0
    while visited < reached < count:
        for other in neighbours[ring[visited]]:
            for position in range(reached, count):
                if ring[position] == other:
                    ring[position], ring[reached] = ring[reached], other
                    reached += 1
                    break
        visited += 1
    return reached == count
