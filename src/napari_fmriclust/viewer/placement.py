"""How arrays on a grid appear in a layer, and the way back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..geometry.grid import Grid
from .upright import upright

# Turns (x, y, z) into napari's (z, y, x), and back.
REVERSE = np.eye(4)[[2, 1, 0, 3]]


@dataclass(frozen=True, eq=False)
class Placement:
    grid: Grid  # on which the work is done and saved
    shown: Grid  # whose voxels the layer holds, with its axes reversed
    # From world millimetres to the viewer's coordinates, both as (x, y, z).
    view: np.ndarray = field(default_factory=lambda: np.eye(4))
    # Beside a run whose time axis is not its first, a layer needs that axis too:
    # its position, and the centre and length of the time span.
    time: tuple[int, float, float] | None = None
    units: tuple[Any, ...] = ("mm",) * 3
    anatomical: bool = True  # whether the viewer's axes are the world's

    @classmethod
    def in_world(cls, grid: Grid) -> Placement:
        return cls(grid, upright(grid, every_voxel=True))

    @cached_property
    def _sources(self) -> np.ndarray:
        """For each shown voxel, 1 + the flat index of the voxel that it shows, or 0."""
        numbers = np.arange(1, prod(self.grid.shape) + 1, dtype=np.int32).reshape(self.grid.shape)
        return np.ascontiguousarray(self.grid.reslice(numbers, self.shown).T)

    def to_layer(self, array: np.ndarray) -> np.ndarray:
        if self.grid.same_as(self.shown):
            data = np.array(self.grid.reslice(array, self.shown).T, order="C")
        else:
            data = np.append(array.dtype.type(0), array).take(self._sources)
        return np.expand_dims(data, self.time[0]) if self.time else data

    def from_layer(self, data: np.ndarray, original: np.ndarray) -> np.ndarray:
        """`original` with the voxels that were painted since it was shown."""
        if self.grid.same_as(self.shown):
            return self.shown.reslice(data.reshape(self.shown.shape[::-1]).T, self.grid).astype(
                np.int32
            )
        sources = self._sources.reshape(data.shape)
        painted = (data != self.to_layer(original)) & (sources > 0)
        edited = original.flatten()
        edited[sources[painted] - 1] = data[painted]
        return edited.reshape(original.shape)

    def layer_options(self) -> dict[str, Any]:
        matrix, units = REVERSE @ self.view @ self.shown.affine @ REVERSE, list(self.units)
        if self.time:
            axis, centre, length = self.time
            matrix = np.insert(np.insert(matrix, axis, 0, axis=0), axis, 0, axis=1)
            matrix[axis, [axis, -1]] = length, centre
        scale = np.diag(matrix)[:-1]
        # What is left of a tilt that is too slight to reslice would still upset napari's slicing.
        if np.abs(matrix[:-1, :-1] - np.diag(scale)).max() < 0.02 * np.abs(scale).min():
            return {"scale": scale.tolist(), "translate": matrix[:-1, -1].tolist(), "units": units}
        return {"affine": matrix, "units": units}
