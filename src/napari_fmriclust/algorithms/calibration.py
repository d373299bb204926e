"""The chance that an item gets each label from another run, learned from the run's resamples.

The mixture's own probabilities take neighbours for independent witnesses and the clusters' means
for known, so on real runs nearly all are 1. Here they are one of two predictors of the log odds of
an item's label against each rival. The other is how much better that label fits the item's
surroundings. A logistic regression weighs the two, by how often a sample of items keeps its labels
when the map is made again from resampled frames.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..parallel import in_parallel
from ..progress import Progress, silent
from .compiling import compiled
from .features import Features
from .merging import which_touch
from .mixture import KEPT, Probabilities, fit_clusters, prior_floor, prior_strengths
from .refitting import Sample

_RIVALS, _BLOCK, _STEPS = 16, 20_000, 15
_UNCONSIDERED = 1e-4  # the mixture's probability of a label that it did not offer to an item
_LEAST_LEAD = 0.01  # the map's own label stays the likeliest


def calibrated(
    features: Features,
    labels: np.ndarray,
    raw: Probabilities | None,
    mixings: Sequence[np.ndarray],
    prior: Probabilities | None = None,
    *,
    contiguous: bool = False,
    lasting: float = 1.0,
    progress: Progress = silent,
) -> Probabilities:
    """`raw` are the mixture's, if it ran. Each of `mixings` turns rows into those of a resample.

    `lasting` is the share of the prior's own labels that other runs would give again.
    """
    labels, strengths = labels.astype(np.int32), features.gains
    sure = Probabilities(labels.reshape(-1, 1), np.ones((len(labels), 1), np.float32))
    if not labels.any():
        return sure
    means, variance = fit_clusters(features.rows, strengths, labels)
    rivals = _rivals(means, labels, features.neighbours if contiguous else None)
    model = features.smoothed, strengths**2 / np.float32(variance), means, rivals
    weight = 0.0 if prior is None else prior_strengths(features.noise, contiguous, True)[1]
    floor = prior_floor(len(means))

    def leads(items: np.ndarray) -> np.ndarray:
        return _leads(items, labels, *model, raw or sure, prior or sure, weight, floor)

    sample = Sample.of(features, labels, prior, contiguous)
    again = in_parallel(
        lambda mixing, _: sample.fitted(sample.resampled(mixing)),
        mixings,
        progress,
        "Finding probabilities",
    )
    own = labels[sample.items]
    # One item in all is counted as lost, so that no weight grows without end.
    kept = np.mean(again == own, axis=0) * (1 - 1 / len(own))
    # The prior changes where the run is unsure too, so the two losses do not add up.
    kept *= min(lasting / max(kept.mean(), 1e-6), 1)
    ahead, real = leads(sample.items), rivals[own] >= 0
    # A label cannot be lost to a cluster that lies outside the sample, so those items tell nothing.
    nearest = rivals[own, np.where(real, ahead[0], np.inf).argmin(axis=1)]
    tested = np.isin(nearest, sample.numbers)
    tested |= not tested.any()
    weights = _weights(ahead[:, tested], real[tested], kept[tested])
    shape = len(labels), KEPT
    found = Probabilities(np.zeros(shape, np.int32), np.zeros(shape, np.float32))

    def fill(items: np.ndarray, _: Progress) -> None:
        _softmax(items, labels, rivals, np.tensordot(weights, leads(items), 1), *found)

    blocks = np.split(np.arange(len(labels)), range(_BLOCK, len(labels), _BLOCK))
    in_parallel(fill, blocks, progress, "Finding probabilities")
    return found


def _rivals(means: np.ndarray, labels: np.ndarray, neighbours: np.ndarray | None) -> np.ndarray:
    """Each cluster's nearest others, then -1. Given `neighbours`, only those that touch it."""
    apart = (means**2).sum(axis=1) - 2 * means @ means.T
    if neighbours is not None:
        apart[~which_touch(labels, neighbours, len(means))] = np.inf
    np.fill_diagonal(apart, np.inf)
    nearest = np.argsort(apart, axis=1, kind="stable")[:, : min(_RIVALS, len(means) - 1)]
    return np.where(np.isinf(np.take_along_axis(apart, nearest, 1)), -1, nearest).astype(np.int32)


def _weights(leads: np.ndarray, real: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Fisher's scoring for how often each label was `kept`. A step may at most halve or double."""
    weights = (1 / np.maximum(np.abs(leads).mean(axis=(1, 2)), 1e-3)).astype(np.float32)
    for _ in range(_STEPS):
        margins = np.tensordot(weights, leads, 1)
        odds = real * np.exp(-margins.clip(_LEAST_LEAD, 50))
        if odds.shape[1] >= KEPT:
            odds *= odds >= np.partition(odds, 1 - KEPT, axis=1)[:, [1 - KEPT]]
        against = odds.sum(axis=1, dtype=float) + 1e-30
        slopes = np.einsum("wir,ir->wi", leads, odds * (margins > _LEAST_LEAD)) / against
        chance = 1 / (1 + against)
        information = (slopes * chance * (1 - chance)) @ slopes.T + 1e-6 * np.eye(2)
        gradient = slopes @ (kept - chance)
        step = np.linalg.solve(information, gradient)
        if (bound := weights + step < weights / 2).sum() == 1:  # the other allows for less
            step[bound] = -weights[bound] / 2
            rest = gradient - information @ (step * bound)
            step[~bound] = (rest / information.diagonal())[~bound]
        weights = np.clip(weights + step, weights / 2, 2 * weights).astype(np.float32)
    return weights


@compiled(fastmath=True)
def _leads(
    items: np.ndarray,
    labels: np.ndarray,
    smoothed: np.ndarray,
    precisions: np.ndarray,
    means: np.ndarray,
    rivals: np.ndarray,
    raw: Probabilities,
    prior: Probabilities,
    prior_weight: float,
    floor: float,
) -> np.ndarray:
    """2 x items x rivals: the log odds of each item's label, around it and in the mixture."""
    leads = np.zeros((2, len(items), rivals.shape[1]), np.float32)
    for place, item in enumerate(items):
        own, own_around, own_mixture = labels[item], 0.0, 0.0
        for slot in range(-1, rivals.shape[1]):
            label = own if slot < 0 else rivals[own, slot]
            if label < 0:
                break
            distance = np.float32(0)
            for column in range(means.shape[1]):
                difference = smoothed[item, column] - means[label, column]
                distance += difference * difference
            chance = _log_chance(prior.labels, prior.values, item, label, floor)
            around = prior_weight * chance - precisions[item] * distance / 2
            mixture = _log_chance(raw.labels, raw.values, item, label, _UNCONSIDERED)
            if slot < 0:
                own_around, own_mixture = around, mixture
            else:
                leads[0, place, slot] = own_around - around
                leads[1, place, slot] = own_mixture - mixture
    return leads


@compiled(fastmath=True)
def _log_chance(
    labels: np.ndarray, values: np.ndarray, item: int, label: int, floor: float
) -> float:
    """Over that of the floor."""
    for place in range(labels.shape[1]):
        if labels[item, place] == label and values[item, place] > 0:
            return np.log(1 + values[item, place] / floor)
    return 0.0


@compiled(fastmath=True)
def _softmax(
    items: np.ndarray,
    labels: np.ndarray,
    rivals: np.ndarray,
    margins: np.ndarray,
    likeliest: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Among each item's label and its likeliest rivals."""
    odds = np.zeros(rivals.shape[1], np.float32)
    for place, item in enumerate(items):
        for other in range(len(odds)):
            margin = max(margins[place, other], _LEAST_LEAD)
            odds[other] = np.exp(-margin) if rivals[labels[item], other] >= 0 else 0
        likeliest[item], probabilities[item, 0] = labels[item], 1
        for rank in range(1, min(KEPT, len(odds) + 1)):
            slot = odds.argmax()
            if odds[slot] > 0:
                likeliest[item, rank] = rivals[labels[item], slot]
                probabilities[item, rank], odds[slot] = odds[slot], 0
        total = probabilities[item].sum()
        for rank in range(KEPT):
            probabilities[item, rank] /= total
