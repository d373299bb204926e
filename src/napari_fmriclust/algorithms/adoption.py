"""Give unlabelled items to the clusters that they are most like."""

from __future__ import annotations

import numpy as np

from ..progress import Progress, silent
from .features import Features
from .kmeans import nearest_mean, weighted_means


def adopt(
    items: Features, labels: np.ndarray, contiguous: bool, progress: Progress = silent
) -> np.ndarray:
    """Label the items at -1, and move no other. Contiguous clusters take only what they touch."""
    labels, left = labels.copy(), np.flatnonzero(labels < 0)
    means = weighted_means(items.smoothed, labels + 1)[0][1:]
    if not contiguous:
        labels[left] = nearest_mean(items.smoothed[left], means)
        return labels
    count, offsets = len(left), (means**2).sum(axis=1) / 2
    # The parcels grow where they fit best, so the nearest does not simply take all.
    while left.size:
        progress("Growing the parcels", 1 - len(left) / count)
        neighbours = items.neighbours[left]
        offered = np.where(neighbours >= 0, labels[neighbours], -1)
        front = (offered >= 0).any(axis=1)
        if not front.any():
            break
        offered, reached = offered[front], left[front]
        touching = np.unique(offered[offered >= 0])
        fits = items.smoothed[reached] @ means[touching].T - offsets[touching]
        offers = np.take_along_axis(fits, np.searchsorted(touching, offered), axis=1)
        offers[offered < 0] = -np.inf
        regrets = fits.max(axis=1) - offers.max(axis=1)
        taken = regrets <= np.quantile(regrets, 0.25, method="lower")
        labels[reached[taken]] = offered[taken, offers[taken].argmax(axis=1)]
        left = left[labels[left] < 0]
    return labels
