"""Make a map again from other frames, quickly: on a sample of its items."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from .. import constants
from ..errors import InputError
from .features import Features, rescale
from .merging import which_touch
from .mixture import Probabilities, refine
from .networks import split_and_merge
from .parcels import make_contiguous, small_regions

_ITEMS, _PATCHES = 6000, 60
_FEWEST_CLUSTERS, _MOST_CLUSTERS = 6, 30


@dataclass(frozen=True)
class Sample:
    items: np.ndarray
    features: Features  # of those items
    labels: np.ndarray  # of the map or, with a prior, those that it favours; without gaps
    numbers: np.ndarray  # the map's own label for each of those
    prior: Probabilities | None
    contiguous: bool

    @classmethod
    def of(
        cls, features: Features, labels: np.ndarray, prior: Probabilities | None, contiguous: bool
    ) -> Sample:
        """Whole clusters that touch, if they are many and small, or else patches all over."""
        count, few = int(labels.max()) + 1, len(labels) <= _ITEMS
        items = np.arange(len(labels))
        if not few or count > _MOST_CLUSTERS:
            by_clusters = contiguous or count > _MOST_CLUSTERS
            whole = _touching_clusters(labels, features.neighbours) if by_clusters else None
            contiguous &= few or whole is not None
            items = _patches(features.neighbours) if whole is None else whole
        part = _part(features, items)
        numbers, first, own = np.unique(labels[items], return_index=True, return_inverse=True)
        if prior is not None:
            prior = Probabilities(prior.labels[items], prior.values[items]).among(numbers)
            own = np.where(prior.values[:, 0] > 0, prior.labels[:, 0], own)
            own[first] = np.arange(len(numbers))
        return cls(items, part, own, numbers, prior, contiguous)

    def resampled(self, mixing: np.ndarray) -> Features:
        own, smoothed = self.features, self.features.smoothed @ mixing
        lengths = rescale(smoothed, own.strengths is not None)
        strengths = None if own.strengths is None else own.strengths * lengths
        return replace(own, rows=own.rows @ mixing, smoothed=smoothed, strengths=strengths)

    def fitted(self, features: Features) -> np.ndarray:
        """The labels that other features of these items lead to, as the map numbers them."""
        start, count = self.labels, len(self.numbers)
        with suppress(InputError):  # too few distinct series to start afresh
            if self.prior is None and self.contiguous:
                regions = small_regions(features, constants.OVERSPLIT * count)
                start = self._matched(make_contiguous(features, regions, count))
            elif self.prior is None:
                start = self._matched(split_and_merge(features, count, 0, most_optima=0))
        return self.numbers[refine(features, start, self.prior, contiguous=self.contiguous)[0]]

    def _matched(self, other: np.ndarray) -> np.ndarray:
        """Pair as many clusters with the map's, the largest overlaps first."""
        count = len(self.numbers)
        shared = np.bincount(other * count + self.labels, minlength=count**2).reshape(count, count)
        partners = np.zeros(count, np.int32)
        for _ in range(count):
            theirs, ours = divmod(int(shared.argmax()), count)
            partners[theirs], shared[theirs], shared[:, ours] = ours, -1, -1
        return partners[other]


def _touching_clusters(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray | None:
    sizes = np.bincount(labels)
    touching = which_touch(labels, neighbours, len(sizes))
    middle = touching.sum(axis=1).argmax()
    near = breadth_first_order(sparse.csr_array(touching), middle, return_predecessors=False)
    fitting = np.count_nonzero(np.cumsum(sizes[near]) <= _ITEMS)
    near = near[: np.clip(fitting, _FEWEST_CLUSTERS, _MOST_CLUSTERS)]
    # Clusters too large for that are few, and patches of them are quickly clustered.
    serves = len(near) >= _FEWEST_CLUSTERS and sizes[near].sum() <= _FEWEST_CLUSTERS * _ITEMS
    return np.flatnonzero(np.isin(labels, near)) if serves else None


def _patches(neighbours: np.ndarray) -> np.ndarray:
    """All items, if they are few."""
    random, inside = np.random.default_rng(0), np.zeros(len(neighbours), bool)
    front = np.zeros(0, int)
    while (wanted := min(_ITEMS, len(inside)) - np.count_nonzero(inside)) > 0:
        front = front if len(front) else random.permutation(np.flatnonzero(~inside))[:_PATCHES]
        inside[front[:wanted]] = True
        front = np.unique(neighbours[front])
        front = front[(front >= 0) & ~inside[front]]
    return np.flatnonzero(inside)


def _part(features: Features, items: np.ndarray) -> Features:
    """The neighbours that are left vote for those that are not."""
    places = np.full(len(features) + 1, -1, np.int32)
    places[items] = np.arange(len(items))
    around = features.neighbours[items]
    left = (places[around] >= 0).sum(axis=1) / np.maximum((around >= 0).sum(axis=1), 1)
    return features.of_items(items, places[around], features.valence[items] * left)
