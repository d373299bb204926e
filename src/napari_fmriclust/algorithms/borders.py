"""Single-item moves under size-normalised modularity, with a bonus for agreeing with neighbours.

On a correlation graph, size-normalised modularity is the k-means objective.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..parallel import in_parallel
from ..progress import Progress, silent
from .compiling import compiled
from .lattice import can_leave
from .noise_floor import noise_floor
from .rows import Rows
from .sums import weighted_sums
from .voxels import Voxels

# In log-likelihood units, for an item whose neighbours all share its label: 0.45 for each of 26.
_NEIGHBOURS_BONUS = 11.7
_PASSES_WITH_PRIOR = 8
_BLOCK, _SAMPLE = 4096, 4000


class Schedule(NamedTuple):
    rounds: tuple[
        tuple[float, int], ...
    ]  # after each fit of the means: a share of the bonus, passes
    only_borders: bool = False


# A weak start lets small regions regain what smoothing took. Parcels' borders move by one item in
# a pass, and their means are rougher at first.
FOR_NETWORKS = Schedule(((0.25, 1), (1, 2)))
FOR_FAINT_NETWORKS = Schedule(((0.25, 1), (1, 2), (0.5, 4), (1, 4)))
FOR_PARCELS = Schedule(((0.75, 1),) * 4 + ((1.3, 1),) * 2, only_borders=True)


def nearest_mean(rows: Rows, means: np.ndarray, gains: np.ndarray | None = None) -> np.ndarray:
    """The mean that is nearest to each row, when it is scaled by that row's gain."""
    offsets, labels = (means**2).sum(axis=1) / 2, np.empty(len(rows), np.int32)

    def assign(start: int, _progress: Progress) -> None:
        block = slice(start, start + _BLOCK)
        scores = rows[block] @ means.T
        scores -= offsets if gains is None else gains[block, None] * offsets
        labels[block] = scores.argmax(axis=1)

    in_parallel(assign, range(0, len(rows), _BLOCK))
    return labels


class Prior(NamedTuple):
    """A few labels that each item may always take, and a log-likelihood bonus for each."""

    labels: np.ndarray  # items x a few
    bonuses: np.ndarray

    @classmethod
    def offering(cls, labels: np.ndarray) -> Prior:
        return cls(labels[:, None].copy(), np.zeros((len(labels), 1), np.float32))


class _Model(NamedTuple):
    """An item's row is its gain times its cluster's mean, plus noise."""

    means: np.ndarray
    sizes: np.ndarray
    gains: np.ndarray
    variance: float  # the scatter within clusters, along the directions in which they differ
    noise_share: float  # how much of that is noise, as in any other direction


def settle(
    voxels: Voxels, labels: np.ndarray, schedule: Schedule, progress: Progress = silent
) -> np.ndarray:
    """Move items on the unsmoothed series. No move empties a cluster.

    An item may take a neighbour's label and, unless `only_borders`, the nearest mean's. Each keeps
    the gain of its neighbourhood, and the means are seldom refitted. Otherwise the weakest
    cluster would draw in all items with a weak signal, and grow weaker by them.
    """
    rows, labels = voxels.sharp, labels.astype(np.int32)
    gains = np.ones(len(rows), np.float32) if voxels.gains is None else voxels.gains
    only_borders = schedule.only_borders
    for share, passes in schedule.rounds:
        model = _fit(rows, labels, gains, voxels.repeats)
        offer = Prior.offering(labels if only_borders else nearest_mean(rows, model.means, gains))
        # Scatter beyond the noise is the item's own signal, which the full bonus would blur.
        # A resample needs even less of it, as the consensus of many evens out their specks.
        trust = model.noise_share ** (0.5 if voxels.repeats is None else 1)
        bonuses = _bonuses(voxels, share if only_borders else share * trust)
        for done in range(passes):
            progress("Settling borders", done / passes)
            _sweep(
                rows, labels, *model[:4], voxels.neighbours, bonuses, *offer, only_borders, False
            )
    return labels


def settle_with_prior(
    voxels: Voxels,
    labels: np.ndarray,
    prior: Prior,
    *,
    smooth: bool,
    contiguous: bool,
    progress: Progress = silent,
) -> np.ndarray:
    """Move items to a neighbour's label or, unless `contiguous`, to one from their prior.

    No move empties a cluster or, if `contiguous`, breaks one.
    """
    rows, labels = voxels.smooth if smooth else voxels.sharp, labels.astype(np.int32)
    neighbours, bonuses = voxels.neighbours, _bonuses(voxels, 1)
    if smooth and not contiguous:
        # Smoothing has pooled the neighbours already, and their bonus would pin the borders.
        neighbours = np.empty((len(rows), 0), np.int32)
    for done in range(_PASSES_WITH_PRIOR):
        progress("Settling borders", done / _PASSES_WITH_PRIOR)
        model = _fit(rows, labels, np.ones(len(rows), np.float32))
        moved = _sweep(
            rows, labels, *model[:4], neighbours, bonuses, *prior, contiguous, contiguous
        )
        if moved <= len(labels) // 2000:
            break
    return labels


def _bonuses(voxels: Voxels, share: float) -> np.ndarray:
    """For each item, the bonus for one neighbour."""
    return share * _NEIGHBOURS_BONUS / np.maximum(voxels.valence, 1)


def _fit(
    rows: np.ndarray, labels: np.ndarray, gains: np.ndarray, repeats: np.ndarray | None = None
) -> _Model:
    energies = np.maximum(np.bincount(labels, gains**2), 1e-30).astype(np.float32)
    means = weighted_sums(rows, labels, gains, len(energies)) / energies[:, None]
    step = max(1, len(rows) // _SAMPLE)
    residuals = rows[::step] - gains[::step, None] * means[labels[::step]]
    within = residuals.T @ residuals / len(residuals)
    contrasts = means - means.mean(axis=0)
    between = contrasts.T @ contrasts
    between /= max(float(np.trace(between)), 1e-30)
    variance = float((within * between).sum())
    held = 1.0 if repeats is None else repeats
    noise = noise_floor(np.diag(within), held) * float((np.diag(between) * held).sum())
    return _Model(means, np.bincount(labels), gains, variance, min(noise / max(variance, 1e-30), 1))


@compiled(fastmath=True)
def _sweep(
    rows: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    sizes: np.ndarray,
    gains: np.ndarray,
    variance: float,
    neighbours: np.ndarray,
    per_neighbour: np.ndarray,
    favoured: np.ndarray,
    favours: np.ndarray,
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
        bonus, gain = per_neighbour[item], gains[item]
        for slot in range(neighbours.shape[1]):
            if neighbours[item, slot] >= 0:
                label = labels[neighbours[item, slot]]
                if offered_to[label] != item:
                    options[count], offered_to[label], bonuses[label] = label, item, 0.0
                    count += 1
                bonuses[label] += bonus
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
                difference = rows[item, column] - gain * means[label, column]
                distance += difference * difference
            # The exact change in scatter, so that an item gains nothing from being in its own mean.
            cost = distance * sizes[label] / (sizes[label] + (-1 if label == own else 1))
            cost -= 2 * variance * bonuses[label]
            if cost < lowest:
                best, lowest = label, cost
        if best != own and (not keep_connected or can_leave(item, labels, neighbours)):
            labels[item] = best
            sizes[own] -= 1
            sizes[best] += 1
            moved += 1
    return moved
