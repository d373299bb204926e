"""Find the brain in a volume."""

from __future__ import annotations

import numpy as np


def find_brain(level: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The bright voxels of a raw run, or the varying ones of a masked or zero-mean run."""
    finite = np.isfinite(spread) & np.isfinite(level)
    varying = finite & (spread > 0)
    if not varying.any():
        return varying
    if np.percentile(np.abs(level[varying]), 90) >= 2 * np.percentile(spread[varying], 90):
        floor = min(0, np.percentile(level[finite], 2))
        brain = _bright(np.where(finite, level - floor, 0), varying, 0.4)
    elif varying.mean() > 0.6:
        # Zero-mean with the air still in: tissue varies more than air does.
        brain = _bright(np.where(finite, spread, 0), varying, 0.3)
    else:
        brain = varying
    return brain | _flaws(brain, ~varying)


def _flaws(brain: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """Constant or NaN patches in the brain, too small to be background. They are to be counted."""
    from scipy import ndimage

    patches = ndimage.label(dead, np.ones((3, 3, 3)))[0]
    touching = np.zeros(patches.max() + 1, bool)
    touching[patches[ndimage.binary_dilation(brain)]] = True
    return dead & (touching & (np.bincount(patches.ravel()) < 0.2 * brain.sum()))[patches]


def _bright(image: np.ndarray, varying: np.ndarray, share: float) -> np.ndarray:
    """The large bright parts: above a share of the median of all that is above it."""
    from scipy import ndimage

    values = image[varying]
    threshold = values.mean()
    for _ in range(4):
        threshold = share * np.median(values[values >= min(threshold, values.max())])
    bright = image >= threshold
    if (varying & ~bright).sum() < 0.1 * bright.sum():
        return varying  # there is no background to remove
    # An opening cuts the thin bridges to scalp and eyes. The padding spares thin slabs.
    opened = ndimage.binary_opening(np.pad(bright, 2, mode="edge"))[2:-2, 2:-2, 2:-2]
    parts = ndimage.label(opened if opened.any() else bright)[0]
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    core = (sizes >= 0.1 * sizes.max())[parts]
    return ndimage.binary_dilation(core) & bright & varying
