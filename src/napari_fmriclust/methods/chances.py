"""A finished map's probabilities, calibrated on resamples of its run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..algorithms.calibration import calibrated
from ..progress import Progress
from ..settings import Settings
from ..signals.features.components import Components, block_length
from ..signals.series import Series
from .base import Clustering
from .stages import features_and_components

_RESAMPLES = 4


def with_probabilities(
    found: Clustering, series: Series, settings: Settings, lasting: float, progress: Progress
) -> Clustering:
    features, components = features_and_components(series, settings, progress)
    chances = calibrated(
        features,
        found.labels,
        found.probabilities,
        as_other_runs(components, settings.seed),
        found.prior,
        contiguous=settings.contiguous,
        lasting=lasting,
        progress=progress,
    )
    sentence = (
        f"Probabilities were calibrated on {_RESAMPLES} block-bootstrap resamples of half the "
        "frames, by logistic regression."
    )
    return replace(found, probabilities=chances, description=f"{found.description} {sentence}")


def as_other_runs(components: Components, seed: int) -> list[np.ndarray]:
    """A few mixings, each of which turns the rows into those that another run might give.

    Two runs differ by twice the variance of one, as does a run from a resample of half its length.
    """
    random, n_frames = np.random.default_rng(seed), len(components.courses)
    block, wanted = block_length(n_frames), n_frames // 2
    starts = random.integers(n_frames, size=(_RESAMPLES, wanted // block + 1, 1))
    drawn = (starts + np.arange(block)).reshape(_RESAMPLES, -1)[:, :wanted] % n_frames
    return [components.mixing(2 * np.bincount(frames, minlength=n_frames)) for frames in drawn]
