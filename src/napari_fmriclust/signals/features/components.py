"""Reduce series to their leading temporal components."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import constants
from ...geometry.base import Domain
from ...parallel import in_parallel
from ...progress import Progress, silent
from ..series import Series
from .weighting import Weighting

_SAMPLE, _SPECTRUM_SAMPLE = 20_000, 2000
# A long run has a smaller sample.
_MOST_VALUES = 12_000_000
# The covariance of local differences takes this many items for each component.
_ITEMS_PER_COMPONENT = 30
# Above this the frames x frames covariance costs more than iterating without it.
_LONGEST_EXACT = 1000


class Components(NamedTuple):
    rows: np.ndarray  # items x components
    courses: np.ndarray  # frames x components, orthonormal: which frames each column stands for
    by_sharing: bool = False  # whether the directions were weighted

    def mixing(self, repeats: np.ndarray) -> np.ndarray:
        """What turns the rows into those of a resample that holds each frame `repeats` times."""
        strengths, axes = np.linalg.eigh(self.courses.T @ (repeats[:, None] * self.courses))
        return (axes * np.sqrt(strengths.clip(0))).astype(np.float32)


def components_of(
    series: Series, count: int, progress: Progress = silent, *, weighted: bool = True
) -> Components:
    """Each item's weighted series along the leading courses of the items, or of their targets."""
    progress("Finding components", 0)
    if series.targets is None:
        size = np.clip(_MOST_VALUES // len(series.values), _SAMPLE // 2, _SAMPLE)
        sample = series.values[:, :: max(1, series.n_voxels // size)].copy()
    else:
        sample = series.targets - series.targets.mean(axis=0)
        count = min(count, len(sample) // 2)
    few = sample[:, :: max(1, sample.shape[1] // _SPECTRUM_SAMPLE)]
    weighting = Weighting.of(few, series.run_lengths) if weighted else None
    courses = basis = leading_directions(sample, min(count, len(sample)), progress, weighting)
    if series.targets is not None:
        basis = courses * _above_noise(weighting(sample) if weighting else sample, courses)
    basis = (weighting.transposed(basis) if weighting else basis).astype(np.float32)
    del sample, few
    rows = np.empty((series.n_voxels, basis.shape[1]), np.float32)
    in_parallel(
        lambda block, _: np.matmul(series.values[:, block].T, basis, out=rows[block]),
        series.blocks(),
        progress,
        "Finding components",
    )
    low_passed = weighting is not None and weighting.low_passed and series.targets is None
    if by_sharing := low_passed and len(rows) >= _ITEMS_PER_COMPONENT * rows.shape[1]:
        rows = rows @ _by_sharing(rows, series.domain, progress)
    return Components(rows, courses, by_sharing)


def _by_sharing(rows: np.ndarray, domain: Domain, progress: Progress) -> np.ndarray:
    """The map that weights each direction by its variance over what smoothing removes of it.

    A low-passed run has no white noise for its components to stand out from, so chance would
    decide which are the strongest. This is the minimum noise fraction transform.
    """
    some = slice(None, None, max(1, len(rows) // _SAMPLE))
    local = rows[some] - domain.smooth(rows, constants.SMOOTHING * domain.spacing, progress)[some]
    noise, axes = np.linalg.eigh((local.T @ local).astype(np.float64))
    whitening = axes / np.sqrt(noise + constants.SHRINKAGE * noise.max() + 1e-12) @ axes.T
    shared, axes = np.linalg.eigh(whitening @ np.cov(rows[some].T) @ whitening)
    return (whitening @ (axes * np.sqrt(shared.clip(0))) @ axes.T).astype(np.float32)


def _above_noise(targets: np.ndarray, courses: np.ndarray) -> np.ndarray:
    """The targets' amplitude along each course, times the share of it that is not noise.

    Their noise spans all courses, and through it a profile would hold the item's whole series.
    """
    power = ((courses.T @ targets) ** 2).sum(axis=1)
    noise = ((targets**2).sum() - power.sum()) / (len(courses) - len(power))
    return (power - noise).clip(0) / np.sqrt(power.clip(1e-30) * power.max())


def leading_directions(
    sample: np.ndarray,
    count: int,
    progress: Progress = silent,
    weighting: Weighting | None = None,
) -> np.ndarray:
    """An orthonormal basis, frames x count, of most of a frames x items matrix, once weighted."""
    if len(sample) <= _LONGEST_EXACT:
        covariance = (sample @ sample.T).astype(np.float64)
        if weighting:
            covariance = weighting(weighting(covariance).T)
        vectors = np.linalg.eigh(covariance)[1][:, : -count - 1 : -1]
        return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    # For 1,200 x 20,000 this takes 0.5 s. scikit-learn's randomized_svd takes as long, and 0.9 s
    # to import; it also needs a weighted copy of the sample, and cannot be cancelled.
    vectors = np.random.default_rng(0).standard_normal((len(sample), count), np.float32)
    for _ in range(6):
        progress("Finding components", 0)
        if weighting:
            vectors = weighting.transposed(vectors)
        vectors = sample @ (sample.T @ vectors)
        vectors = np.linalg.qr(weighting(vectors) if weighting else vectors)[0]
    return vectors


def block_bootstrap(series: Series, count: int, random: np.random.Generator) -> np.ndarray:
    """Resamples x frames: how often each is drawn in a circular block bootstrap within each run.

    It is balanced: the blocks are spread evenly over the run and then dealt out, so that the
    resamples together favour no frames.
    """
    repeats = []
    for length in series.run_lengths:
        block = block_length(length)
        n_blocks = count * -(-length // block)
        starts = random.permutation(np.arange(n_blocks) * length // n_blocks)
        drawn = (starts[:, None] + np.arange(block)).reshape(count, -1)[:, :length] % length
        repeats.append([np.bincount(frames, minlength=length) for frames in drawn])
    return np.hstack(repeats)


def block_length(n_frames: int) -> int:
    return max(2, round(constants.BLOCK * np.sqrt(n_frames)))


def count_distinct(series: Series, enough: int) -> int:
    """How many different series there are, exactly up to `enough`."""
    direction = np.random.default_rng(0).standard_normal(len(series.values), np.float32)
    for values in series.values[:, : 4 * enough], series.values:
        if (count := 1 + int((np.diff(np.sort(direction @ values)) > 1e-5).sum())) >= enough:
            break
    return count
