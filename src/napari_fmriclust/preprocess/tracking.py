"""Estimate the head's rigid motion from a run's frames, as they stream past.

It is one linear step: each frame, less the mean, is regressed on the changes that a small shift
or turn would make to the mean image.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..geometry.grid import Grid
from .heads import sum_cells

# Rotations are given as arcs on a sphere of this many mm (Power et al. 2012).
HEAD_RADIUS = 50.0
# Frames are averaged into cells, about so many along the grid's longest side.
_CELLS_ACROSS = 30
# Sides, in cells, of the patches that have a gain of their own, and of those that err together.
_GAIN_PATCH, _ERROR_PATCH = 2, 4
_FEWEST_PATCHES = 8
# The mean image takes about so many frames, and at most every fourth.
_MEAN_FRAMES = 32


class Poses(NamedTuple):
    """Where the head is in each frame: three shifts and three turns, in mm from its mean."""

    frames: np.ndarray  # their indices in the run
    values: np.ndarray  # frames x 6
    errors: np.ndarray  # patches x frames x 6: how each part of the head would pull the estimate

    @property
    def distances(self) -> np.ndarray:
        return distances_from_median(self.values)


def distances_from_median(poses: np.ndarray) -> np.ndarray:
    return np.linalg.norm(poses - np.median(poses, axis=0), axis=1)


class MotionTracker:
    """Keeps a thumbnail of each frame, and a mean image."""

    def __init__(self, grid: Grid, n_frames: int) -> None:
        self._grid, shape, sides = grid, np.array(grid.ras.shape), grid.ras.voxel_size
        wanted = np.rint((shape * sides).max() / _CELLS_ACROSS / sides).astype(int)
        self._cell = np.minimum(wanted, shape // 8).clip(1)
        self._shape = tuple(shape // self._cell)
        self._thumbnails = np.empty((n_frames, np.prod(self._shape)), np.float32)
        self._count, self._stride = 0, max(4, n_frames // _MEAN_FRAMES)

    def add(self, stored: np.ndarray) -> None:
        """Take the next frame, an (x, y, z) array as the source stores it."""
        frame = self._grid.to_ras(stored)
        with np.errstate(invalid="ignore", over="ignore"):
            self._thumbnails[self._count] = self._sum_cells(frame)
            if self._count == 0:
                self._first = frame.copy(order="K")
                #: The mean image in RAS order, of any scale.
                self.mean_image = np.zeros_like(frame, np.float32)
                self._varies = np.zeros_like(frame, bool)
            if self._count % self._stride == 0 and np.isfinite(self._thumbnails[self._count]).any():
                self.mean_image += frame
                self._varies |= frame != self._first
        self._count += 1

    def poses(self, frames: np.ndarray) -> Poses | None:
        """Those of the frames with these indices, or None if the run shows no anatomy to track."""
        with np.errstate(invalid="ignore", over="ignore"):
            # The edge of a mask stands still while the head moves. NaN keeps it out of the fit.
            image = np.where(self._varies, self.mean_image, np.nan)
            level = self._sum_cells(image)
            slopes = np.column_stack([self._sum_cells(each) for each in self._gradients(image)])
            chosen = np.isin(np.arange(len(self._thumbnails)), frames)[:, None]
            totals = self._thumbnails.sum(axis=0, dtype=np.float64, where=chosen)
            usable = np.isfinite(level + slopes.sum(axis=1) + totals)
        cells = np.flatnonzero(usable)
        places = np.column_stack(np.unravel_index(cells, self._shape))
        patches = self._patches(places, _ERROR_PATCH)
        if len(np.unique(patches)) < _FEWEST_PATCHES:
            return None
        order = np.argsort(patches, kind="stable")
        cells, places, patches = cells[order], places[order], patches[order]
        mean = totals[cells] / len(frames)
        slopes = slopes[cells] * (np.linalg.norm(mean) / np.linalg.norm(level[cells].astype(float)))
        sides = self._cell * self._grid.ras.voxel_size
        some = np.arange(1, len(frames), max(1, len(frames) // 16))
        steps = self._thumbnails[frames[some]] - self._thumbnails[frames[some - 1]]
        if not _shows_anatomy(slopes * sides, steps[:, cells]):
            return None
        arms = (places - np.average(places, axis=0, weights=np.abs(mean))) * sides / HEAD_RADIUS
        effects = -np.column_stack([slopes, np.cross(arms, slopes)])
        effects = _without_gain(effects, mean, self._patches(places, _GAIN_PATCH))

        def changes(part: slice) -> np.ndarray:
            return self._thumbnails[:, cells[part]][frames] - mean[part].astype(np.float32)

        return Poses(frames, *_fit(effects, changes, patches))

    def _sum_cells(self, volume: np.ndarray) -> np.ndarray:
        return sum_cells(volume, self._cell).ravel()

    def _gradients(self, image: np.ndarray) -> Iterator[np.ndarray]:
        return (
            np.gradient(image, np.float32(side), axis=axis) if image.shape[axis] > 1 else 0 * image
            for axis, side in enumerate(self._grid.ras.voxel_size)
        )

    def _patches(self, places: np.ndarray, side: int) -> np.ndarray:
        return np.ravel_multi_index((places // side).T, self._shape)


def _shows_anatomy(contrasts: np.ndarray, steps: np.ndarray) -> bool:
    """Whether cells differ from their neighbours far more than from one frame to the next."""
    sizes = np.linalg.norm(steps.astype(float), axis=1)
    return bool(np.linalg.norm(contrasts) > 4 * np.median(sizes))


def _without_gain(effects: np.ndarray, mean: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Brain signal and drift brighten a patch as a whole, which must not be taken for motion."""
    energy = np.bincount(patches, mean**2)[patches]
    fitted = np.column_stack([np.bincount(patches, mean * each)[patches] for each in effects.T])
    return effects - fitted * np.divide(mean, energy, out=0 * mean, where=energy > 0)[:, None]


def _fit(
    effects: np.ndarray, changes: Callable[[slice], np.ndarray], patches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares, with the terms of a cluster-robust error.

    Cells come sorted by patch, and `changes` gives frames x some of them.
    """
    weights = effects @ np.linalg.pinv(effects.T @ effects, 1e-6)
    bounds = [0, *(np.flatnonzero(np.diff(patches)) + 1), len(patches)]
    parts = list(map(slice, bounds, bounds[1:]))
    single = weights.astype(np.float32)
    shares = np.array([changes(part) @ single[part] for part in parts])
    values = shares.sum(axis=0, dtype=np.float64)
    for share, part in zip(shares, parts, strict=True):
        share -= values @ (effects[part].T @ weights[part])
    return values, shares
