"""The refinement that all methods share: a mixture with a spatial prior, fitted by EM.

Item i of cluster k has the row x_i = s_i m_k + scatter, where s_i is the strength of the signal
around it. So the log of its probability of k is, up to a constant,

    -|x_i - s_i m_k|^2 / (2 variance) + bonus * (share of its neighbours in k) + its own log prior
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import constants
from ..progress import Progress, silent
from .compiling import compiled
from .features import Features
from .kmeans import nearest_mean, weighted_sums
from .lattice import can_leave

KEPT, _SAMPLE = 5, 4000


class Probabilities(NamedTuple):
    """An items x clusters table, held as each item's few likeliest clusters, in falling order."""

    labels: np.ndarray  # items x at most 5; any label where the value is 0
    values: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, labels: np.ndarray | None = None) -> Probabilities:
        """From a dense table, whose columns are the clusters unless `labels` has each cell's."""
        best = np.argsort(-table, axis=1, kind="stable")[:, :KEPT]
        labels = best if labels is None else np.take_along_axis(labels, best, 1)
        return cls(labels.astype(np.int32), np.take_along_axis(table, best, 1).astype(np.float32))

    def among(self, numbers: np.ndarray) -> Probabilities:
        """With each label as its place in the sorted `numbers`, and named once. Others get 0."""
        places = np.searchsorted(numbers, self.labels).clip(max=len(numbers) - 1)
        values = self.values * (numbers[places] == self.labels)
        for first in range(places.shape[1] - 1):
            later, same = values[:, first + 1 :], places[:, first + 1 :] == places[:, [first]]
            values[:, first] += (later * same).sum(axis=1)
            later[same] = 0
        return Probabilities.of(values, places)

    def table(self, n_clusters: int) -> np.ndarray:
        """The dense items x clusters table."""
        table = np.zeros((len(self.labels), n_clusters), np.float32)
        for labels, values in zip(self.labels.T, self.values.T, strict=True):
            table[np.arange(len(table)), labels] += values
        return table


def refine(
    features: Features,
    start: np.ndarray,
    prior: Probabilities | None = None,
    *,
    contiguous: bool = False,
    may_break: bool = False,
    progress: Progress = silent,
) -> tuple[np.ndarray, Probabilities]:
    """The labels and the probabilities to which the map `start` leads. No cluster is emptied.

    An item may take a neighbour's label and, unless `contiguous`, the nearest mean's or, given a
    prior, one of that. If `contiguous`, no move breaks a cluster, unless it `may_break`.
    """
    rows, strengths, size = features.rows, features.gains, len(features)
    labels = start.astype(np.int32)
    bonus, prior_weight = prior_strengths(features.noise, contiguous, prior is not None)
    offered, log_prior = labels[:, None].copy(), np.zeros((size, 1), np.float32)
    if prior is not None:
        rows = _evened(rows, strengths, labels)
        offered = np.ascontiguousarray(np.where(prior.values > 0, prior.labels, offered))
        floor = prior_floor(int(labels.max()) + 1)
        log_prior = np.log1p(prior.values / floor, dtype=np.float32, order="C")
        log_prior *= prior_weight
    found = Probabilities(np.zeros((size, KEPT), np.int32), np.zeros((size, KEPT), np.float32))
    for done, share in enumerate(np.linspace(constants.FIRST_BONUS, 1, constants.PASSES)):
        progress("Refining borders", done / constants.PASSES)
        means, variance = fit_clusters(rows, strengths, labels)
        if prior is None and not contiguous:
            offered = nearest_mean(rows, means, strengths)[:, None]
        votes = (share * bonus / np.maximum(features.valence, 1)).astype(np.float32)
        mixture = rows, strengths, means, variance, np.bincount(labels)
        priors = features.neighbours, votes, offered, log_prior, contiguous, may_break
        arguments = labels, *mixture, *priors, found.labels, found.values, bool(share == 1)
        _assign_items(*arguments)
    return labels, found


def prior_strengths(noise: float, contiguous: bool, has_prior: bool) -> tuple[float, float]:
    """The bonus of all an item's neighbours, and the weight of its own log prior.

    Neighbours that share much with an item only repeat its evidence. So they add less to it, and
    a prior must outweigh them all. A prior of networks, which is smooth, then takes their place.
    """
    noisiness = min(noise / constants.NOISY, 1)
    bonus = (constants.PARCEL_BONUS if contiguous else constants.BONUS) * noisiness**0.25
    independence = max(noisiness, constants.LEAST_INDEPENDENCE)
    if has_prior and not contiguous:
        bonus *= independence
    return bonus, constants.PRIOR_WEIGHT / independence


def prior_floor(n_clusters: int) -> float:
    """What is added to each label's prior, as no atlas can rule one out."""
    return min(1 / n_clusters, constants.HIGHEST_FLOOR)


def fit_clusters(
    rows: np.ndarray, strengths: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, float]:
    """The M step: the means, and the scatter along the directions in which they differ."""
    means, within = _means_and_scatter(rows, strengths, labels)
    contrasts = means - means.mean(axis=0)
    between = contrasts.T @ contrasts
    return means, max(float((within * between).sum()) / max(float(np.trace(between)), 1e-30), 1e-12)


def _means_and_scatter(
    rows: np.ndarray, strengths: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    energies = np.maximum(np.bincount(labels, strengths**2), 1e-30).astype(np.float32)
    means = weighted_sums(rows, labels, strengths, len(energies)) / energies[:, None]
    step = max(1, len(rows) // _SAMPLE)
    residuals = rows[::step] - strengths[::step, None] * means[labels[::step]]
    return means, residuals.T @ residuals / len(residuals)


def _evened(rows: np.ndarray, strengths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows, with less weight on the directions in which items differ within a cluster.

    Those are the run's own swings, which would carry whole patches away from their prior.
    """
    variances, axes = np.linalg.eigh(_means_and_scatter(rows, strengths, labels)[1])
    shrunk = variances / max(variances[-1], 1e-30) + constants.EVEN_SCATTER
    return rows @ (axes / np.sqrt(shrunk)).astype(np.float32)


@compiled(fastmath=True)
def _assign_items(
    labels: np.ndarray,
    rows: np.ndarray,
    strengths: np.ndarray,
    means: np.ndarray,
    variance: float,
    sizes: np.ndarray,
    neighbours: np.ndarray,
    votes: np.ndarray,
    offered: np.ndarray,
    log_prior: np.ndarray,
    contiguous: bool,
    may_break: bool,
    likeliest: np.ndarray,
    probabilities: np.ndarray,
    last: bool,
) -> None:
    """The E step: each item in turn takes its likeliest label, given its neighbours' labels."""
    scores, options = np.zeros(len(means)), np.empty(len(means), np.int32)
    open_to = np.full(len(means), -1, np.int32)
    around = np.full(neighbours.shape[1], -1, np.int32)
    for item in range(len(labels)):
        for slot in range(neighbours.shape[1]):
            other = neighbours[item, slot]
            around[slot] = labels[np.uint32(max(other, 0))] | -(other < 0)
        own = best = label = labels[item]
        count = 0
        while label >= 0:  # each label around in turn, counted without a branch
            alike = following = np.int32(0)
            for slot in range(len(around)):
                alike += np.int32(around[slot] == label)
                around[slot] = -1 if around[slot] == label else around[slot]
                following = max(following, np.int32(around[slot] + 1))
            options[count], open_to[label], scores[label] = label, item, alike * votes[item]
            count, label = count + 1, following - 1
        for slot in range(offered.shape[1]):
            label = offered[item, slot]
            if open_to[label] != item and not contiguous:
                options[count], open_to[label], scores[label] = label, item, 0.0
                count += 1
            scores[label] += log_prior[item, slot]
        if sizes[own] <= (2 if contiguous else 1):
            count = 1
        for option in range(count if count > 1 else 0):
            label, distance = options[option], np.float32(0)
            for column in range(rows.shape[1]):
                difference = rows[item, column] - strengths[item] * means[label, column]
                distance += difference * difference
            # The exact change in scatter, so that an item gains nothing from being in its own mean.
            change = sizes[label] / (sizes[label] + (-1 if label == own else 1))
            scores[label] -= change * distance / (2 * variance)
            if scores[label] > scores[best]:
                best = label
        if best != own and contiguous and not (may_break or can_leave(item, labels, neighbours)):
            best, count = own, 1
        labels[item] = best
        sizes[own] -= 1
        sizes[best] += 1
        if last:
            _keep_likeliest(options, count, scores, best, likeliest[item], probabilities[item])


@compiled(fastmath=True)
def _keep_likeliest(
    options: np.ndarray,
    count: int,
    scores: np.ndarray,
    best: int,
    labels: np.ndarray,
    values: np.ndarray,
) -> None:
    """The softmax of the options' scores, sorted into one item's few places."""
    for option in range(count):
        label = options[option]
        value = np.float32(np.exp(scores[label] - scores[best]))
        for place in range(len(values)):
            if value > values[place] or label == best:
                value, values[place] = values[place], value
                label, labels[place] = labels[place], label
    total = values.sum()
    for place in range(len(values)):
        values[place] /= total
