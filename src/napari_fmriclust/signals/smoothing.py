"""Gaussian smoothing within a mask."""

from __future__ import annotations

from math import prod

import numpy as np

from ..geometry.grid import Grid
from ..progress import Progress, silent
from ..settings import Settings

_CHANNELS = 16


def smoothing_for(grid: Grid, settings: Settings) -> float:
    """By default, 1.5 times the geometric mean of the voxel's sides (two, in a single slice)."""
    if settings.smoothing_fwhm is not None:
        return settings.smoothing_fwhm
    sides = grid.voxel_size[np.array(grid.shape) > 1]
    return float(f"{1.5 * np.exp(np.log(sides).mean()):.3g}") if len(sides) else 0.0


def crop(mask: np.ndarray) -> np.ndarray:
    """The mask's bounding box. Its voxels keep their order."""
    return mask[tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(mask))]


def smooth(
    rows: np.ndarray,
    mask: np.ndarray,
    voxel_size: np.ndarray,
    fwhm: float,
    progress: Progress = silent,
) -> np.ndarray:
    """Each voxel's row becomes the Gaussian-weighted mean of the rows in the mask."""
    if not fwhm:
        return rows.copy()
    mask = crop(mask)
    inside = np.flatnonzero(mask)
    kernels = []
    for length, size in zip(mask.shape, voxel_size, strict=True):
        sigmas = (
            np.subtract.outer(np.arange(length), np.arange(length))
            * size
            * np.sqrt(8 * np.log(2))
            / fwhm
        )
        kernels.append(np.where(np.abs(sigmas) < 5, np.exp(-(sigmas**2) / 2), 0).astype(np.float32))

    def blur(columns: np.ndarray) -> np.ndarray:
        # One BLAS product along each axis is several times as fast as ndimage's filters.
        box = np.zeros((mask.size, columns.shape[1]), np.float32)
        box[inside] = columns
        for axis, kernel in enumerate(kernels):
            box = kernel @ box.reshape(prod(mask.shape[:axis]), len(kernel), -1)
        return box.reshape(mask.size, -1).take(inside, axis=0)

    weights = blur(np.ones((len(rows), 1), np.float32))
    smoothed = np.empty_like(rows)
    for start in range(0, rows.shape[1], _CHANNELS):
        progress("Smoothing", start / rows.shape[1])
        smoothed[:, start : start + _CHANNELS] = blur(rows[:, start : start + _CHANNELS]) / weights
    return smoothed
