"""Fit a given map to one person's voxels, keeping what its labels mean."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..progress import Progress, silent
from .borders import Prior, settle_with_prior
from .voxels import Voxels

_CANDIDATES = 5
# The prior chance of a label that the atlas has nowhere near.
_FLOOR = 0.01
# An atlas errs over whole patches, so a voxel counts only part of its evidence; and less still
# once its neighbours, which had the same evidence, have a say.
_ON_SMOOTH, _ON_SHARP = 0.5, 0.15


def atlas_prior(atlas: np.ndarray, blur: Callable[[np.ndarray], np.ndarray]) -> Prior:
    """Each item's likeliest labels, once the atlas's borders are blurred."""
    labels = np.zeros((len(atlas), _CANDIDATES), np.int32)
    chances = np.zeros(labels.shape, np.float32)
    for some in np.array_split(np.arange(atlas.max() + 1, dtype=np.int32), atlas.max() // 32 + 1):
        chances = np.hstack([chances, blur((atlas[:, None] == some).astype(np.float32))])
        labels = np.hstack([labels, np.broadcast_to(some, (len(atlas), len(some)))])
        best = np.argpartition(-chances, _CANDIDATES - 1, axis=1)[:, :_CANDIDATES]
        labels, chances = np.take_along_axis(labels, best, 1), np.take_along_axis(chances, best, 1)
    labels = np.where(chances > 0, labels, atlas[:, None]).astype(np.int32)
    return Prior(labels, np.log1p(chances / _FLOOR))


def adapt(
    voxels: Voxels, atlas: np.ndarray, prior: Prior, contiguous: bool, progress: Progress = silent
) -> np.ndarray:
    """Move borders far on the smoothed series, and then finely on the unsmoothed."""
    labels = atlas
    for smooth, weight in (True, _ON_SMOOTH), (False, _ON_SHARP):
        weighted = Prior(prior.labels, prior.bonuses * weight)
        labels = settle_with_prior(
            voxels, labels, weighted, smooth=smooth, contiguous=contiguous, progress=progress
        )
    return labels
