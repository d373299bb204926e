"""Arrays that are read as they are viewed. A 2D view cannot draw a tilt, so that is resliced."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Self

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import DTypeLike

from ...geometry.grid import Grid
from ...io.volume import Volume


def upright(grid: Grid, *, every_voxel: bool = False) -> Grid:
    """A grid along the world's axes that covers `grid`.

    With `every_voxel` it is fine enough to show each voxel of `grid` at least once,
    so that painting can reach them all.
    """
    ras = grid.ras
    straight = Grid(ras.shape, from_matvec(np.diag(ras.voxel_size), ras.affine[:3, 3]))
    if straight.same_as(ras):
        return ras
    sides = ras.voxel_size
    if every_voxel:
        sides = sides / np.abs(np.linalg.inv(ras.affine[:3, :3]) * sides).sum(axis=1).max() * 0.999
    low, high = ras.corners().min(axis=0), ras.corners().max(axis=0)
    shape = tuple(int(length) for length in np.ceil((high - low) / sides) + 1)
    return Grid(shape, from_matvec(np.diag(sides), low), grid.space, grid.oriented)


class FrameArray:
    """A read-only array that reads only the frames that are indexed. One frame has no time axis."""

    dtype = np.dtype(np.float32)

    def __init__(
        self, frame: Callable[[int], np.ndarray], n_frames: int, shape: tuple[int, ...]
    ) -> None:
        self.frame, self.n_frames = lru_cache(2)(frame), n_frames
        self.shape = (n_frames, *shape) if n_frames > 1 else shape
        self.ndim, self.size = len(self.shape), prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def astype(self, dtype: DTypeLike, **_: object) -> np.ndarray:
        return np.asarray(self, dtype)

    def __getitem__(self, index: object) -> np.ndarray:
        key: list = list(index) if isinstance(index, tuple) else [index]
        if not all(part is ... or isinstance(part, int | np.integer | slice) for part in key):
            return self[...][tuple(key)]
        gap = key.index(...) if ... in key else len(key)
        key[gap : gap + 1] = [slice(None)] * (self.ndim - len(key) + (... in key))
        picks = [np.arange(length)[part] for length, part in zip(self.shape, key, strict=True)]
        kept = [len(pick) for pick in picks if np.ndim(pick)]
        frames, *within = map(np.atleast_1d, picks if self.n_frames > 1 else [0, *picks])
        block = np.empty((len(frames), *map(len, within)), self.dtype)
        for row, frame in enumerate(frames if block.size else []):
            block[row] = self._part(self.frame(int(frame)), within)
        return block.reshape(kept)

    def _part(self, frame: np.ndarray, picks: list[np.ndarray]) -> np.ndarray:
        return frame[np.ix_(*picks)]


class UprightArray(FrameArray):
    """A (t, z, y, x) or (z, y, x) view of a volume."""

    def __init__(self, volume: Volume, fit: np.ndarray | None = None) -> None:
        """`fit` leads from the volume's world to the one in which it is shown."""
        self._seen = volume.geometry if fit is None else volume.geometry.moved(fit)
        self.volume, self.grid = volume, upright(self._seen)
        super().__init__(
            lambda index: self._seen.to_ras(volume.frame_array(index)),
            volume.n_frames,
            self.grid.shape[::-1],
        )

    def _part(self, frame: np.ndarray, picks: list[np.ndarray]) -> np.ndarray:
        ras, picks = self._seen.ras, picks[::-1]
        if self.grid is ras:
            return frame[np.ix_(*picks)].T
        from scipy import ndimage

        steps = [pick[1] - pick[0] if len(pick) > 1 else 1 for pick in picks]
        box = self.grid.affine @ from_matvec(np.diag(steps), [pick[0] for pick in picks])
        transform, shape = np.linalg.inv(ras.affine) @ box, tuple(map(len, picks))
        return ndimage.affine_transform(
            frame, transform, output_shape=shape, output=self.dtype, order=1, mode="grid-constant"
        ).T
