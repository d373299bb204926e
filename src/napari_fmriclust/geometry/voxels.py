"""Neighbours, smoothing and distances among some voxels of a grid."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy

from ..parallel import in_parallel
from ..progress import Progress, silent
from .base import Domain, Geometry, Pairs

# A task smooths at least so many channels, on at most so many cells at once, which stay in cache.
_CHANNELS, _CELLS = 8, 250_000
_PILOT = 1000


class VoxelDomain(Domain):
    def __init__(self, geometry: Geometry, volume: np.ndarray, sides: np.ndarray) -> None:
        """`volume` is the mask in three dimensions, and `sides` a voxel's size along them."""
        super().__init__(geometry, volume.ravel())
        self.volume, self.sides = volume, sides

    @cached_property
    def box(self) -> np.ndarray:
        """The mask's bounding box. Its voxels keep their order."""
        extents = (slice(axis.min(), axis.max() + 1) for axis in np.nonzero(self.volume))
        return self.volume[tuple(extents)]

    @cached_property
    def neighbours(self) -> np.ndarray:
        padded = np.pad(self.volume, 1)
        cells = np.flatnonzero(padded)
        index = np.full(padded.size, -1, np.int32)
        index[cells] = np.arange(len(cells))
        steps = (np.argwhere(np.ones((3, 3, 3))) - 1) @ [padded[0].size, padded.shape[2], 1]
        table = np.empty((len(cells), 26), np.int32)
        for start in range(0, len(cells), 4096):
            block = slice(start, start + 4096)
            table[block] = index[cells[block, None] + steps[steps != 0]]
        return table

    @property
    def valence(self) -> np.ndarray:
        return np.full(self.size, 26, np.int32)

    def smooth(self, rows: np.ndarray, fwhm: float, progress: Progress = silent) -> np.ndarray:
        if not fwhm:
            return rows.copy()
        filters = list(map(_gaussian, self.box.shape, self.sides, [fwhm] * 3))
        inside, at_once = np.flatnonzero(self.box), max(1, _CELLS // self.box.size)
        weights = _blurred(np.ones((1, self.size), np.float32), inside, filters, at_once)
        smoothed, step = np.empty_like(rows), max(at_once, _CHANNELS)

        def smooth_some(start: int, _progress: Progress) -> None:
            channels = rows[:, start : start + step].T.astype(np.float32, order="C")
            channels = _blurred(channels, inside, filters, at_once)
            channels /= weights
            smoothed[:, start : start + step] = channels.T

        in_parallel(smooth_some, range(0, rows.shape[1], step), progress, "Smoothing")
        return smoothed

    def pairs_within(self, mm: float, count: int = 1_000_000) -> Pairs:
        """The sample is every near pair among some of the voxels."""
        order = np.random.default_rng(0).permutation(self.size)
        pilot = scipy.spatial.KDTree(self.positions[order[:_PILOT]])
        near = max(pilot.count_neighbors(pilot, mm) - pilot.n, 1) / 2
        chosen = np.sort(order[: int(pilot.n * np.sqrt(count / near))])
        points = self.positions[chosen]
        first, second = scipy.spatial.KDTree(points).query_pairs(mm, output_type="ndarray").T
        distances = np.linalg.norm(points[first] - points[second], axis=1)
        return Pairs(chosen[first], chosen[second], distances)


def _blurred(
    channels: np.ndarray, inside: np.ndarray, filters: list[np.ndarray], at_once: int
) -> np.ndarray:
    """Filter channels x voxels in place. They lie at `inside` in a box, with zeros around them."""
    x, y, z = filters
    work = np.empty((2, min(at_once, len(channels)), len(x), len(y) * len(z)), np.float32)
    for some in np.split(channels, range(at_once, len(channels), at_once)):
        one, other = work[:, : len(some)]
        one[:] = 0
        for volume, channel in zip(one, some, strict=True):
            volume.ravel()[inside] = channel
        # One BLAS product along each axis is several times as fast as ndimage's filters.
        np.matmul(x, one, out=other)
        np.matmul(y, other.reshape(-1, len(y), len(z)), out=one.reshape(-1, len(y), len(z)))
        np.matmul(one.reshape(-1, len(z)), z, out=other.reshape(-1, len(z)))
        other.reshape(len(some), -1).take(inside, axis=1, out=some, mode="clip")
    return channels


def _gaussian(length: int, side: float, fwhm: float) -> np.ndarray:
    steps = np.subtract.outer(np.arange(length), np.arange(length))
    sigmas = steps * side * np.sqrt(8 * np.log(2)) / fwhm
    return np.where(np.abs(sigmas) < 5, np.exp(-(sigmas**2) / 2), 0).astype(np.float32)
