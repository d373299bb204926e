"""Read any layer as a run, a mask or a map: ours, napari-nifti's, or a plain array."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
from napari.layers import Image, Labels, Layer, Surface
from napari.utils.colormaps.colormap import LabelColormapBase

from ...errors import InputError
from ...geometry.grid import Grid
from ...io.image import BrainImage, MatrixImage
from ...io.labels import whole_numbers
from ...io.reading import open_volume, require_real
from ...io.volume import ArrayVolume, Volume
from ...results.labelmap import default_name
from ...results.parcellation import Parcellation
from .origin import origin_of, surface_placement
from .surface_placement import SurfacePlacement
from .upright import UprightArray, upright
from .volume_placement import REVERSE, VolumePlacement

HOW_TO_GIVE_MESHES = "drop its left and right midthickness.surf.gii files onto napari."
_TIME_NAMES = {"t", "time", "frame", "frames"}


def known_time_axis(layer: Layer) -> int | None:
    """The time axis of a 4D layer, where its reader, axis labels or units tell it."""
    if placement := origin_of(layer).placement:
        if isinstance(placement, SurfacePlacement) or not isinstance(layer, Image | Labels):
            return 0
        axis = placement.time[0] if placement.time else 0
        fits = tuple(np.delete(layer.level_shapes[0], axis)) == placement.shown.shape[::-1]
        return axis if fits else None  # the user may have put other data into our layer
    if _from_napari_nifti(layer):
        return 3
    for axis, (label, unit) in enumerate(zip(layer.axis_labels, layer.units, strict=True)):
        if label.lower() in _TIME_NAMES or unit.is_compatible_with("s"):
            return axis
    return None


def _from_napari_nifti(layer: Layer) -> bool:
    return layer.metadata.keys() >= {"affine", "spacing", "direction", "coordinate_system"}


def label_names(layer: Layer) -> dict[int, str]:
    """The names that a map's labels were given, without those that every label has."""
    if not isinstance(layer, Labels):
        found = origin_of(layer).parcellation
        return found.names if found else {}
    features = layer.features
    if not {"index", "name"} <= set(features.columns):
        return {}
    names = zip(map(int, features["index"]), map(str, features["name"]), strict=True)
    return {label: name for label, name in names if name != default_name(label)}


def label_colors(colormap: LabelColormapBase, numbers: np.ndarray) -> dict[int, str]:
    every_label = colormap.model_copy(update={"use_selection": False})
    channels = np.rint(255 * np.reshape(every_label.map(numbers), (-1, 4))[:, :3]).astype(np.uint8)
    return {
        int(label): "#" + rgb.tobytes().hex() for label, rgb in zip(numbers, channels, strict=True)
    }


def source_of(layer: Layer, time_axis: int | None = None) -> Source:
    if placement := surface_placement(layer):
        return SurfaceSource(layer, placement)
    if isinstance(layer, Image | Labels):
        return VolumeSource(layer, time_axis)
    raise InputError(f"{layer.name} is not an image, a map, or a surface that this plugin opened.")


class _LayerSource:
    """A layer as it is now. Made in the GUI thread at no cost, and read in a worker."""

    time_axis: int | None = None

    def __init__(self, layer: Layer) -> None:
        self.label_names = label_names(layer)
        self.name, self.layer_id, self.origin = layer.name, layer.unique_id, origin_of(layer)
        self.path = Path(layer.source.path) if layer.source.path else None

    def _labels_as_image(self, found: Parcellation, paths: list[Path]) -> BrainImage:
        image = MatrixImage.of(found.values, found.geometry, self.name)
        return replace(image, paths=paths, marked_as_labels=True, label_names=found.names)


class SurfaceSource(_LayerSource):
    def __init__(self, layer: Surface, placement: SurfacePlacement) -> None:
        super().__init__(layer)
        self.placement = self.placement_for_results = placement
        subcortex = self.origin.subcortex
        self._voxels = subcortex.data if isinstance(subcortex, Labels) else None

    def run(self) -> BrainImage:
        if not self.placement.has_meshes:
            raise InputError(f"{self.name} has no meshes; {HOW_TO_GIVE_MESHES}")
        return self.image()

    def image(self, beside: Source | None = None) -> BrainImage:
        opened = self.origin.image
        if self.origin.parcellation:
            return self._labels_as_image(self.parcellation(), opened.paths if opened else [])
        if opened:
            return opened
        assert self.origin.values is not None
        return MatrixImage.of(self.origin.values, self.placement.geometry, self.name)

    def parcellation(self, beside: Source | None = None) -> Parcellation:
        """napari cannot paint on a surface, but it can on the subcortex."""
        found, placement = self.origin.parcellation, self.placement
        assert found
        if self._voxels is not None and placement.subcortex:
            before, items = placement.in_subcortex(found.values), placement.voxel_items
            painted = placement.subcortex.from_layer(np.asarray(self._voxels), before)
            values = found.values.copy()
            values[items[items >= 0]] = painted[items >= 0]
            found = found.with_values(values)
        return replace(found, title=self.name)


class VolumeSource(_LayerSource):
    def __init__(self, layer: Image | Labels, time_axis: int | None = None) -> None:
        super().__init__(layer)
        self.data = layer.data[0] if layer.multiscale else layer.data
        self.is_labels = isinstance(layer, Labels)
        self._nifti_affine = layer.metadata["affine"] if _from_napari_nifti(layer) else None
        known = known_time_axis(layer) if layer.ndim == 4 else None
        self.time_axis = None if layer.ndim < 4 else (time_axis or 0) if known is None else known
        spatial = [axis for axis in range(layer.ndim) if axis != self.time_axis]
        self.shape = tuple(int(self.data.shape[axis]) for axis in reversed(spatial))  # x, y, z
        self._units = tuple(layer.units)
        zero = np.array(layer.data_to_world(np.zeros(layer.ndim)))
        self._matrix = np.eye(layer.ndim + 1)
        self._matrix[:-1] = np.transpose(
            [*(layer.data_to_world(step) - zero for step in np.eye(layer.ndim)), zero]
        )
        # From (x, y, z) indices to the viewer's coordinates.
        kept = [*spatial, -1]
        self._viewed_affine = REVERSE @ self._matrix[np.ix_(kept, kept)] @ REVERSE
        # Where we put the layer, if it still has those voxels.
        ours = self.origin.placement
        fits = isinstance(ours, VolumePlacement) and ours.shown.shape == self.shape
        self._ours = cast(VolumePlacement, ours) if fits else None
        if isinstance(layer, Labels):
            self._colormap = layer.colormap

    @cached_property
    def _file(self) -> Volume | None:
        """The file behind the layer, if the layer still has its voxels."""
        if self.origin.placement:
            image = self.origin.image
            return image if self._ours and isinstance(image, Volume) else None
        with suppress(InputError):
            volume = open_volume(self.path) if self.path else None
            if volume and self._as_read(volume.geometry).shape == self.shape:
                return volume
        return None

    def _as_read(self, grid: Grid) -> Grid:
        """napari-nifti turns a file's axes to RAS; napari's own reader leaves them."""
        return grid if self._nifti_affine is None else grid.ras

    @cached_property
    def placement(self) -> VolumePlacement:
        """Where the layer's items really are, and how they are viewed."""
        if self._ours:
            found = self._ours
        elif self._file:
            grid = self._file.geometry
            found = VolumePlacement(grid, self._as_read(grid), anatomical=False)
        else:
            affine = self._viewed_affine
            if self._nifti_affine is not None:
                affine = np.asarray(self._nifti_affine)[np.ix_([0, 1, 2, -1], [0, 1, 2, -1])]
            grid = Grid(self.shape, affine)
            found = VolumePlacement(grid, grid, anatomical=False)
        view = self._viewed_affine @ np.linalg.inv(found.shown.affine)
        if self._ours and Grid(self.shape, self._viewed_affine).same_as(found.shown):
            view = np.eye(4)
        if not (axis := self.time_axis):
            return replace(found, view=view, time=None, units=self._units[-3:])
        count, (step, start) = self.data.shape[axis], self._matrix[axis, [axis, -1]]
        time = axis, start + step * (count - 1) / 2, abs(step) * count
        return replace(found, view=view, time=time, units=self._units)

    @cached_property
    def placement_for_results(self) -> VolumePlacement:
        """Where maps of this run go, so that they lie exactly on it."""
        placement = self.placement
        if placement.shown.same_as(placement.seen):
            return placement
        if not (self.is_labels or isinstance(self.data, UprightArray)):
            # Resliced data, set by the user.
            return replace(placement, geometry=placement.shown, fit=np.eye(4))
        return replace(placement, shown=upright(placement.seen, every_voxel=True))

    def run(self) -> Volume:
        if isinstance(self.data, UprightArray):
            return self.data.volume
        array = self.data
        require_real(self.name, np.dtype(array.dtype))
        if not isinstance(array, np.ndarray):
            import dask.array

            array = dask.array.asarray(array)
        array = array[None] if self.time_axis is None else np.moveaxis(array, self.time_axis, 0)
        array, grid, shown = array.T, self.placement.geometry, self.placement.shown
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

    def image(self, beside: Source | None = None) -> BrainImage:
        """As a mask or as anatomy, in the world of the run that it is seen `beside`."""
        if self.is_labels:
            paths = self._file.paths if self._file else []
            return self._labels_as_image(self.parcellation(beside), paths)
        if self._ours and self.origin.values is not None:
            values = self._ours.from_layer(np.asarray(self.data), self.origin.values)
            return MatrixImage.of(values, self._moved(self._ours.geometry, beside), self.name)
        volume = self.run()
        return replace(volume, geometry=self._moved(volume.geometry, beside))

    def parcellation(self, beside: Source | None = None) -> Parcellation:
        """As a map, with the layer's present labels, names and colours."""
        data = np.asarray(self.data)
        # A layer added beside a run has its time axis, and is painted in any one frame.
        data = data if self.time_axis is None else data.max(axis=self.time_axis)
        if (labels := whole_numbers(data)) is None:
            raise InputError(f"{self.name} has negative labels.")
        found = self._with_record(labels)
        # The layer has entries only for the labels that it came with.
        listed = self.origin.parcellation.numbers if self.origin.parcellation else []
        spare = {label: name for label, name in found.names.items() if label not in listed}
        colors = label_colors(self._colormap, np.array(found.numbers, self.data.dtype))
        return replace(
            found,
            geometry=self._moved(cast(Grid, found.geometry), beside),
            title=self.name,
            names=spare | self.label_names,
            colors=found.colors | colors,
        )

    def _with_record(self, labels: np.ndarray) -> Parcellation:
        """The labels as an edit of the nearest version of the map that the layer has held."""
        if not (self._ours and (latest := self.origin.parcellation)):
            shown, grid = self.placement.shown, self.placement.geometry
            return Parcellation(shown.resample(shown.from_array(labels.T), grid), grid)
        values = self._ours.from_layer(labels, latest.values)
        nearest = min(
            (*self.origin.earlier, latest), key=lambda each: np.count_nonzero(each.values != values)
        )
        saved = cast(Grid, nearest.geometry)
        own = replace(self._ours.geometry, space=saved.space, registration=saved.registration)
        return replace(nearest, geometry=own).with_values(values)

    def _moved(self, grid: Grid, beside: Source | None) -> Grid:
        """What is seen together belongs together, unless other readers misplace their files."""
        if not isinstance(beside, VolumeSource):
            return grid
        own, theirs = self.placement, beside.placement
        located = self._ours or self._file or self._nifti_affine is not None
        if located and (beside._ours or beside._file) and not (self._ours and beside._ours):
            return grid
        is_bare = not located and np.array_equal(self._viewed_affine, np.eye(4))
        if is_bare and self.shape == beside.shape:
            return theirs.shown.moved(np.linalg.inv(theirs.fit), theirs.shown.space)
        shift = np.linalg.inv(theirs.view) @ own.view
        if not located:  # it was drawn on the run as that is shown
            shift = np.linalg.inv(theirs.fit) @ shift
        elif not np.allclose(shift, np.eye(4), atol=1e-6):
            shift = np.linalg.inv(own.fit) @ shift @ own.fit
        if np.allclose(shift, np.eye(4), atol=1e-6):
            return grid
        return Grid(grid.shape, shift @ grid.affine)


Source = SurfaceSource | VolumeSource
