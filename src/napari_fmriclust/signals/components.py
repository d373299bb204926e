"""Reduce series to their leading temporal components."""

from __future__ import annotations

import numpy as np

from ..progress import Progress, silent
from .series import Series

_SAMPLE = 20_000
# Above this the frames x frames covariance costs more than iterating without it.
_LONGEST_EXACT = 1000


def project(
    series: Series, count: int, repeats: np.ndarray | None = None, progress: Progress = silent
) -> np.ndarray:
    """Each voxel's standardised series as `count` coordinates (voxels x components).

    `repeats` says how often a resample holds each frame, which saves making the resample.
    """
    progress("Finding components", 0)
    if series.targets is not None:
        return _project_profiles(series.profiles(repeats), count, progress)
    weights = (
        np.ones(len(series.values), np.float32) if repeats is None else repeats.astype(np.float32)
    )
    frames = np.flatnonzero(weights)
    roots, shares = np.sqrt(weights[frames, None]), weights / weights.sum()
    sample = series.values[:, :: max(1, series.n_voxels // _SAMPLE)][frames]
    sample -= shares[frames] @ sample
    sample *= roots
    basis = np.zeros((len(weights), min(count, len(frames))), np.float32)
    basis[frames] = roots * leading_directions(sample, basis.shape[1], progress)
    basis -= np.outer(shares, basis.sum(axis=0))
    rows = np.empty((series.n_voxels, basis.shape[1]), np.float32)
    for block in series.blocks():
        progress("Finding components", block.start / series.n_voxels)
        values = series.values[:, block]
        np.matmul(values.T, basis, out=rows[block])
        if repeats is not None:
            energy = weights @ values**2 - weights.sum() * (shares @ values) ** 2
            rows[block] /= np.sqrt(np.maximum(energy, 1e-6))[:, None]
    return rows


def _project_profiles(profiles: np.ndarray, count: int, progress: Progress) -> np.ndarray:
    sample = profiles[:, :: max(1, profiles.shape[1] // _SAMPLE)]
    directions = leading_directions(sample, min(count, len(sample)), progress)
    return profiles.T @ directions.astype(np.float32)


def leading_directions(sample: np.ndarray, count: int, progress: Progress = silent) -> np.ndarray:
    """An orthonormal basis, frames x count, of most of a frames x voxels matrix."""
    if len(sample) <= _LONGEST_EXACT:
        vectors = np.linalg.eigh((sample @ sample.T).astype(np.float64))[1][:, : -count - 1 : -1]
        return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    vectors = np.random.default_rng(0).standard_normal((len(sample), count), np.float32)
    for _ in range(8):
        progress("Finding components", 0)
        vectors = np.linalg.qr(sample @ (sample.T @ vectors))[0]
    return vectors


def block_bootstrap(series: Series, random: np.random.Generator) -> np.ndarray:
    """How often each frame is drawn in a circular block bootstrap within each run."""
    repeats = []
    for length in series.run_lengths:
        block = block_length(length)
        starts = random.integers(length, size=-(-length // block))
        drawn = (starts[:, None] + np.arange(block)).ravel()[:length] % length
        repeats.append(np.bincount(drawn, minlength=length))
    return np.concatenate(repeats)


def block_length(n_frames: int) -> int:
    """Long enough to keep the autocorrelation, and short enough to give many blocks."""
    return max(2, round(0.7 * np.sqrt(n_frames)))


def count_distinct(series: Series) -> int:
    """How many different series there are, exactly up to many thousands."""
    direction = np.random.default_rng(0).standard_normal(len(series.values), np.float32)
    return 1 + int((np.diff(np.sort(direction @ series.values)) > 1e-5).sum())
