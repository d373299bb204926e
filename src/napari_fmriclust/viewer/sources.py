"""Read any layer as a run, a mask or a map: ours, napari-nifti's, or a plain array."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..errors import InputError
from ..geometry.grid import Grid
from ..io.labels import whole_numbers
from ..io.reading import open_volume, require_real
from ..io.volume import ArrayVolume, Volume
from ..results.parcellation import Parcellation
from .layers import origin_of
from .placement import REVERSE, Placement
from .upright import UprightArray, upright

_TIME_NAMES = {"t", "time", "frame", "frames"}


def known_time_axis(layer: Any) -> int | None:
    """The time axis of a 4D layer, where its reader, axis labels or units tell it."""
    if origin := origin_of(layer):
        axis = origin.placement.time[0] if origin.placement.time else 0
        fits = tuple(np.delete(layer.level_shapes[0], axis)) == origin.placement.shown.shape[::-1]
        return axis if fits else None  # the user may have put other data into our layer
    if _from_napari_nifti(layer):
        return 3
    for axis, (label, unit) in enumerate(zip(layer.axis_labels, layer.units, strict=True)):
        if label.lower() in _TIME_NAMES or unit.is_compatible_with("s"):
            return axis
    return None


def _from_napari_nifti(layer: Any) -> bool:
    return layer.metadata.keys() >= {"affine", "spacing", "direction", "coordinate_system"}


class Source:
    """A layer as it is now. Made in the GUI thread at no cost, and read in a worker."""

    def __init__(self, layer: Any, time_axis: int | None = None) -> None:
        self.name, self.layer_id, self.origin = layer.name, layer.unique_id, origin_of(layer)
        self.data = layer.data[0] if layer.multiscale else layer.data
        self.is_labels = hasattr(layer, "selected_label")
        self.path = Path(layer.source.path) if layer.source.path else None
        self._nifti_affine = layer.metadata["affine"] if _from_napari_nifti(layer) else None
        known = known_time_axis(layer) if layer.ndim == 4 else None
        self.time_axis = None if layer.ndim < 4 else (time_axis or 0) if known is None else known
        self._spatial = [axis for axis in range(layer.ndim) if axis != self.time_axis]
        self._units = tuple(layer.units)
        zero = np.array(layer.data_to_world(np.zeros(layer.ndim)))
        self._matrix = np.eye(layer.ndim + 1)
        self._matrix[:-1] = np.transpose(
            [*(layer.data_to_world(step) - zero for step in np.eye(layer.ndim)), zero]
        )
        if self.is_labels:
            self._colormap, features = layer.colormap, layer.features
            named = {"index", "name"} <= set(features.columns)
            self._names = (
                dict(zip(features["index"], map(str, features["name"]), strict=True))
                if named
                else {}
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """As (x, y, z)."""
        return tuple(int(self.data.shape[axis]) for axis in reversed(self._spatial))

    @property
    def _viewed_affine(self) -> np.ndarray:
        """From (x, y, z) indices to the viewer's coordinates."""
        kept = [*self._spatial, -1]
        return REVERSE @ self._matrix[np.ix_(kept, kept)] @ REVERSE

    @property
    def _is_ours(self) -> bool:
        return self.origin is not None and self.origin.placement.shown.shape == self.shape

    @cached_property
    def _file(self) -> Volume | None:
        """The file behind the layer, if the layer still has its voxels."""
        if self.origin:
            return self.origin.volume if self._is_ours else None
        with suppress(InputError):
            volume = open_volume(self.path) if self.path else None
            if (
                volume
                and self.shape
                == (volume.geometry if self._nifti_affine is None else volume.geometry.ras).shape
            ):
                return volume
        return None

    @cached_property
    def placement(self) -> Placement:
        """Where the layer's voxels really are, and how they are viewed."""
        if self.origin and self._is_ours:
            grid, shown = self.origin.placement.grid, self.origin.placement.shown
        elif self._file:
            # napari-nifti turns a file's axes to RAS; napari's own reader leaves them.
            grid = self._file.geometry
            shown = grid if self._nifti_affine is None else grid.ras
        else:
            affine = self._viewed_affine
            if self._nifti_affine is not None:
                affine = np.asarray(self._nifti_affine)[np.ix_([0, 1, 2, -1], [0, 1, 2, -1])]
            grid = shown = Grid(self.shape, affine)
        view = self._viewed_affine @ np.linalg.inv(shown.affine)
        if self._is_ours and Grid(shown.shape, self._viewed_affine).same_as(shown):
            view = np.eye(4)
        anatomical = self.origin is not None and self.origin.placement.anatomical
        if not self.time_axis:
            return Placement(grid, shown, view, None, self._units[-3:], anatomical)
        count, (step, start) = (
            self.data.shape[self.time_axis],
            self._matrix[self.time_axis, [self.time_axis, -1]],
        )
        time = self.time_axis, start + step * (count - 1) / 2, abs(step) * count
        return Placement(grid, shown, view, time, self._units, anatomical)

    def placement_for_results(self) -> Placement:
        """Where maps of this run go, so that they lie exactly on it."""
        placement = self.placement
        if placement.shown.same_as(placement.grid):
            return placement
        if not (self.is_labels or isinstance(self.data, UprightArray)):
            return replace(placement, grid=placement.shown)  # resliced data, set by the user
        return replace(placement, shown=upright(placement.grid, every_voxel=True))

    def run(self) -> Volume:
        if isinstance(self.data, UprightArray):
            return self.data.volume
        array = self.data
        require_real(self.name, np.dtype(array.dtype))
        if not isinstance(array, np.ndarray):
            import dask.array

            array = dask.array.asarray(array)
        array = array[None] if self.time_axis is None else np.moveaxis(array, self.time_axis, 0)
        array, grid, shown = array.T, self.placement.grid, self.placement.shown
        if grid.same_as(shown):
            array = grid.from_ras(shown.to_ras(array))
        else:
            grid = shown
        file = self._file
        return ArrayVolume(
            name=file.name if file else self.name,
            geometry=grid,
            n_frames=array.shape[-1],
            array=array,
            paths=file.paths if file else [],
            header_t_r=file.header_t_r if file and file.n_frames == array.shape[-1] else None,
        )

    def image(self, beside: Source | None = None) -> Volume:
        """As a mask or as anatomy, in the world of the run that it is seen `beside`."""
        if not self.is_labels:
            volume = self.run()
            return replace(volume, geometry=self._moved(volume.geometry, beside))
        found = self.parcellation(beside)
        array, paths = found.labels[..., None], self._file.paths if self._file else []
        return ArrayVolume(
            name=self.name,
            geometry=cast(Grid, found.geometry),
            n_frames=1,
            array=array,
            paths=paths,
            marked_as_labels=True,
        )

    def parcellation(self, beside: Source | None = None) -> Parcellation:
        """As a map, with the layer's present labels, names and colours."""
        data, placement = np.asarray(self.data), self.placement
        # A layer added beside a run has its time axis, and is painted in any one frame.
        data = data if self.time_axis is None else data.max(axis=self.time_axis)
        if (labels := whole_numbers(data)) is None:
            raise InputError(f"{self.name} has negative labels.")
        if self._is_ours and self.origin and (earlier := self.origin.parcellation):
            found = earlier.with_values(
                earlier.geometry.from_array(
                    replace(self.origin.placement, time=None).from_layer(labels, earlier.labels)
                )
            )
        else:
            found = Parcellation(
                placement.shown.resample(placement.shown.from_array(labels.T), placement.grid),
                placement.grid,
            )
        numbers = np.unique(found.labels[found.labels > 0])
        colormap = self._colormap.model_copy(update={"use_selection": False})
        channels = np.rint(
            255 * np.reshape(colormap.map(numbers.astype(self.data.dtype)), (-1, 4))[:, :3]
        ).astype(np.uint8)
        return replace(
            found,
            geometry=self._moved(cast(Grid, found.geometry), beside),
            title=self.name,
            names={
                int(label): name
                for label, name in self._names.items()
                if name != f"cluster {label}"
            },
            colors={
                int(label): "#" + rgb.tobytes().hex()
                for label, rgb in zip(numbers, channels, strict=True)
            },
        )

    def _moved(self, grid: Grid, beside: Source | None) -> Grid:
        """What is seen together belongs together, unless other readers misplace their files."""
        if beside is None:
            return grid
        own, theirs = self.placement, beside.placement
        located = self._is_ours or self._file or self._nifti_affine is not None
        if (
            located
            and (beside._is_ours or beside._file)
            and not (self._is_ours and beside._is_ours)
        ):
            return grid
        if (
            not located
            and self.shape == beside.shape
            and np.array_equal(self._viewed_affine, np.eye(4))
        ):
            return theirs.shown  # a bare array of the run's shape
        shift = np.linalg.inv(theirs.view) @ own.view
        if np.allclose(shift, np.eye(4), atol=1e-6):
            return grid
        return Grid(grid.shape, shift @ grid.affine)
