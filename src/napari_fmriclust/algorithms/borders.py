"""Single-item moves under size-normalised modularity, with a bonus for agreeing with neighbours.

On a correlation graph, size-normalised modularity is the k-means objective.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

from ..progress import Progress, silent
from .labels import cluster_means
from .lattice import can_leave

# In log-likelihood units, for each of up to 26 neighbours that shares the label.
_NEIGHBOUR_BONUS = 0.45
_BLOCK = 8192


def nearest_mean(rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    offsets = (means**2).sum(axis=1) / 2
    blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
    return np.concatenate([(block @ means.T - offsets).argmax(axis=1) for block in blocks]).astype(
        np.int32
    )


class Prior(NamedTuple):
    """A few labels that each item may always take, and a log-likelihood bonus for each."""

    labels: np.ndarray  # items x a few
    bonuses: np.ndarray


def settle(
    rows: np.ndarray,
    labels: np.ndarray,
    neighbours: np.ndarray,
    passes: int,
    *,
    only_borders: bool = False,
    prior: Prior | None = None,
    keep_connected: bool = False,
    progress: Progress = silent,
) -> np.ndarray:
    """Sweep the items up to `passes` times. No move empties a cluster.

    An item may take a neighbour's label and, unless `only_borders`, one from its prior or,
    without that, the nearest mean's. With `keep_connected` as well, no move breaks a cluster.
    """
    labels = labels.astype(np.int32)
    for done in range(passes):
        progress("Settling borders", done / passes)
        means, sizes = cluster_means(rows, labels)
        extra = labels if only_borders or prior else nearest_mean(rows, means)
        favoured = prior or Prior(extra[:, None].copy(), np.zeros((len(rows), 1), np.float32))
        unit = 2 * _noise_variance(rows, labels, means)
        rules = only_borders, keep_connected
        moved = _sweep(rows, labels, means, sizes, neighbours, *favoured, unit, *rules)
        if moved <= len(labels) // 2000:
            break
    return labels


def _noise_variance(rows: np.ndarray, labels: np.ndarray, means: np.ndarray) -> float:
    """The scatter within clusters, along the directions in which the clusters differ."""
    step = max(1, len(rows) // 8000)
    residuals = rows[::step] - means[labels[::step]]
    contrasts = means - means.mean(axis=0)
    between = contrasts.T @ contrasts
    scatter = float(((residuals.T @ residuals) * between).sum()) / len(residuals)
    return scatter / max(float(np.trace(between)), 1e-30)


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    rows: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    sizes: np.ndarray,
    neighbours: np.ndarray,
    favoured: np.ndarray,
    favours: np.ndarray,
    unit: float,
    only_borders: bool,
    keep_connected: bool,
) -> int:
    bonuses = np.zeros(len(means))
    offered_to = np.full(len(means), -1, np.int32)
    options = np.empty(len(means), np.int32)
    moved = 0
    for item in range(len(labels)):
        own = options[0] = labels[item]
        if sizes[own] == 1:
            continue
        count, offered_to[own], bonuses[own] = 1, item, 0.0
        for slot in range(neighbours.shape[1]):
            if neighbours[item, slot] >= 0:
                label = labels[neighbours[item, slot]]
                if offered_to[label] != item:
                    options[count], offered_to[label], bonuses[label] = label, item, 0.0
                    count += 1
                bonuses[label] += _NEIGHBOUR_BONUS
        for slot in range(favoured.shape[1]):
            label = favoured[item, slot]
            if offered_to[label] != item and not only_borders:
                options[count], offered_to[label], bonuses[label] = label, item, 0.0
                count += 1
            bonuses[label] += favours[item, slot]
        best, lowest = own, 1e30
        for option in range(count if count > 1 else 0):
            label = options[option]
            distance = np.float32(0)
            for column in range(rows.shape[1]):
                difference = rows[item, column] - means[label, column]
                distance += difference * difference
            # The exact change in scatter, so that an item gains nothing from being in its own mean.
            cost = distance * sizes[label] / (sizes[label] + (-1 if label == own else 1))
            cost -= unit * bonuses[label]
            if cost < lowest:
                best, lowest = label, cost
        if best != own and (not keep_connected or can_leave(item, labels, neighbours)):
            labels[item] = best
            sizes[own] -= 1
            sizes[best] += 1
            moved += 1
    return moved
