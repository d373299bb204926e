"""Merge clusters where size-normalised modularity falls least, which is Ward's criterion."""

from __future__ import annotations

import numpy as np
from numba import njit
from scipy import sparse

from ..progress import Progress, silent
from .labels import Split, cluster_means, membership


def merge_order(
    means: np.ndarray, sizes: np.ndarray, touching: np.ndarray | None = None
) -> list[Split]:
    """Merge a few clusters down to one, as (kept, absorbed) pairs. The larger one is kept.

    Given `touching`, clusters that touch all merge before any that do not.
    """
    means, sizes = means.astype(np.float64), sizes.astype(np.float64)
    count = len(means)
    touching = np.ones((count, count), bool) if touching is None else touching.copy()
    alive = np.ones(count, bool)
    squares = (means**2).sum(axis=1)
    apart = 8 * sizes.sum() * squares.max() + 1

    def costs_from(label: int) -> np.ndarray:
        distances = squares + squares[label] - 2 * means @ means[label]
        row = distances * sizes * sizes[label] / np.maximum(sizes + sizes[label], 1e-30)
        row = np.where(alive, row + apart * ~touching[label], np.inf)
        row[label] = np.inf
        return row

    costs = np.array([costs_from(label) for label in range(count)])
    partner = costs.argmin(axis=1)
    merges = []
    for _ in range(count - 1):
        first = int(costs[np.arange(count), partner].argmin())
        kept, absorbed = sorted((first, int(partner[first])), key=lambda at: (-sizes[at], at))
        merges.append((kept, absorbed))
        sizes[kept] += sizes[absorbed]
        means[kept] += (means[absorbed] - means[kept]) * sizes[absorbed] / max(sizes[kept], 1e-30)
        squares[kept] = means[kept] @ means[kept]
        alive[absorbed] = False
        touching[kept] = touching[:, kept] = touching[kept] | touching[absorbed]
        costs[absorbed] = costs[:, absorbed] = np.inf
        costs[kept] = costs[:, kept] = costs_from(kept)
        stale = alive & ((partner == kept) | (partner == absorbed))
        stale[kept] = True
        partner[stale] = costs[stale].argmin(axis=1)
    return merges


def merged_groups(means: np.ndarray, sizes: np.ndarray, n_groups: int) -> np.ndarray:
    """Each cluster's group, from 0, once they are merged down to `n_groups`."""
    groups = np.arange(len(means))
    for kept, absorbed in merge_order(means, sizes)[: max(0, len(means) - n_groups)]:
        groups[groups == absorbed] = kept
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def contract(adjacency: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The graph among clusters."""
    members = membership(labels).tocsr()
    return sparse.csr_array(members @ adjacency @ members.T)


def merge_touching(
    rows: np.ndarray,
    labels: np.ndarray,
    adjacency: sparse.csr_array,
    n_regions: int,
    min_size: int = 1,
    progress: Progress = silent,
) -> np.ndarray:
    """Merge regions that touch until at most `n_regions` remain, none under `min_size`.

    Each round merges many of the cheapest pairs, and ever fewer as the goal nears.
    """
    means, sizes = cluster_means(rows, labels)
    if len(means) < len(labels) or (labels != np.arange(len(labels))).any():
        adjacency = contract(adjacency, labels)
    start = len(means)
    while len(means) > n_regions or sizes.min() < min_size:
        progress("Merging regions", 1 - len(means) / start)
        partners, costs = _cheapest_partners(means, sizes, adjacency.indptr, adjacency.indices)
        proposers = np.flatnonzero((partners >= 0) & (sizes < min_size))
        quota = len(proposers)
        if len(means) - quota > n_regions:
            proposers = np.flatnonzero(partners >= 0)
            quota = max(1, (len(means) - n_regions) // 2)
        if not len(proposers):
            break
        proposers = proposers[np.argsort(costs[proposers], kind="stable")[:quota]]
        step = _pair_up(proposers, partners)
        sums = membership(step) @ (means * sizes.astype(np.float32)[:, None])
        sizes = np.bincount(step, sizes).astype(np.int64)
        means = sums / sizes.astype(np.float32)[:, None]
        adjacency, labels = contract(adjacency, step), step[labels]
    return labels


@njit(cache=True, nogil=True, fastmath=True)
def _cheapest_partners(
    means: np.ndarray, sizes: np.ndarray, starts: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    partners = np.full(len(means), -1, np.int32)
    costs = np.full(len(means), 1e30)
    for region in range(len(means)):
        for edge in range(starts[region], starts[region + 1]):
            other = others[edge]
            if other <= region:
                continue
            distance = np.float32(0)
            for column in range(means.shape[1]):
                difference = means[region, column] - means[other, column]
                distance += difference * difference
            cost = distance * (sizes[region] * sizes[other] / (sizes[region] + sizes[other]))
            if cost < costs[region]:
                partners[region], costs[region] = other, cost
            if cost < costs[other]:
                partners[other], costs[other] = region, cost
    return partners, costs


@njit(cache=True, nogil=True)
def _pair_up(proposers: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Each region's new label, once proposals are granted in order to regions still free."""
    labels = np.full(len(partners), -1, np.int32)
    count = 0
    for region in proposers:
        if labels[region] < 0 and labels[partners[region]] < 0:
            labels[region] = labels[partners[region]] = count
            count += 1
    for region in range(len(labels)):
        if labels[region] < 0:
            labels[region] = count
            count += 1
    return labels
