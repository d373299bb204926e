"""Merge clusters where size-normalised modularity falls least, which is Ward's criterion."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..progress import Progress, silent
from .compiling import compiled
from .kmeans import weighted_means
from .labels import Split, membership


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


def which_touch(labels: np.ndarray, neighbours: np.ndarray, count: int) -> np.ndarray:
    """Flags for each pair of `count` clusters. Items at -1 are in none."""
    starts, others = _links_among(*_links(neighbours), (labels + 1).astype(np.int32), count + 1)
    flags = np.zeros((count + 1, count + 1), bool)
    flags[np.repeat(np.arange(count + 1), np.diff(starts)), others] = True
    return flags[1:, 1:]


def _links(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(neighbours) + 1) * neighbours.shape[1], neighbours.ravel()


def merge_touching(
    means: np.ndarray,
    labels: np.ndarray,
    neighbours: np.ndarray,
    n_regions: int,
    min_size: int = 1,
    progress: Progress = silent,
) -> np.ndarray:
    """Merge regions that touch until at most `n_regions` remain, none under `min_size`.

    The regions have these `labels` and `means`. Each round merges many of the cheapest pairs,
    and ever fewer as the goal nears.
    """
    sizes, start = np.bincount(labels).astype(np.float32), len(means)
    links = _links(neighbours)
    if start < len(labels) or (labels != np.arange(start)).any():
        links = _links_among(*links, labels.astype(np.int32), start)
    merged = np.arange(start, dtype=np.int32)
    while len(means) > n_regions or sizes.min() < min_size:
        progress("Merging regions", 1 - len(means) / start)
        partners, costs = _cheapest_partners(means, sizes, *links)
        proposers = np.flatnonzero((partners >= 0) & (sizes < min_size))
        quota = len(proposers)
        if len(means) - quota > n_regions:
            proposers = np.flatnonzero(partners >= 0)
            quota = max(1, (len(means) - n_regions) // 2)
        if not len(proposers):
            break
        proposers = proposers[np.argsort(costs[proposers], kind="stable")[:quota]]
        step = _pair_up(proposers, partners)
        means, sizes = weighted_means(means, step, sizes)
        links = _links_among(*links, step, len(means))
        merged = step[merged]
    return merged[labels]


@compiled()
def _links_among(
    starts: np.ndarray, others: np.ndarray, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `count` clusters touch. Item i touches others[starts[i] : starts[i + 1]], but -1."""
    first, following = np.full(count, -1, np.int32), np.empty(len(labels), np.int32)
    for item in range(len(labels)):
        following[item], first[labels[item]] = first[labels[item]], item
    new_starts, new_others = np.zeros(count + 1, np.int64), np.empty(len(others), np.int32)
    listed_for, filled = np.full(count, -1, np.int32), 0
    for label in range(count):
        item, listed_for[label] = first[label], label
        while item >= 0:
            for edge in range(starts[item], starts[item + 1]):
                if others[edge] >= 0 and listed_for[labels[others[edge]]] != label:
                    new_others[filled] = labels[others[edge]]
                    listed_for[new_others[filled]] = label
                    filled += 1
            item = following[item]
        new_starts[label + 1] = filled
    return new_starts, new_others[:filled]


@compiled(fastmath=True)
def _cheapest_partners(
    means: np.ndarray, sizes: np.ndarray, starts: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's, and the cost of merging with it."""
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


@compiled()
def _pair_up(proposers: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Each region's new label, once proposals are granted in order to regions still free."""
    mates = np.full(len(partners), -1, np.int32)
    for region in proposers:
        if mates[region] < 0 and mates[partners[region]] < 0:
            mates[region], mates[partners[region]] = partners[region], region
    # Numbered in their old order, regions that touch stay close in memory.
    labels, count = np.empty(len(partners), np.int32), 0
    for region in range(len(labels)):
        if 0 <= mates[region] < region:
            labels[region] = labels[mates[region]]
        else:
            labels[region] = count
            count += 1
    return labels
