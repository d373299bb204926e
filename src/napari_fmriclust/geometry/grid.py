"""Where an image's voxels lie in the world."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import nibabel as nib
import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine, voxel_sizes

from ..errors import InputError
from .space import Space

_RAS = orientations.axcodes2ornt("RAS")


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray  # voxel indices to RAS+ millimetres
    space: Space = field(default_factory=Space)
    oriented: bool = True  # False where the source does not say which side is left
    header: nib.Nifti1Header | None = None  # the source's geometry fields, and nothing else

    @cached_property
    def voxel_size(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @cached_property
    def ras(self) -> Grid:
        """The same voxels with their axes nearest to RAS+.

        All work is done in this order, so no result depends on how a file is stored.
        """
        affine = self.affine @ orientations.inv_ornt_aff(self._orientation, self.shape)
        shape = tuple(self.shape[axis] for axis in np.argsort(self._orientation[:, 0]))
        return Grid(shape, affine, self.space, self.oriented)

    @cached_property
    def _orientation(self) -> np.ndarray:
        return orientations.io_orientation(self.affine)

    def to_ras(self, array: np.ndarray) -> np.ndarray:
        return _reorient(array, self._orientation)

    def from_ras(self, array: np.ndarray) -> np.ndarray:
        return _reorient(array, orientations.ornt_transform(_RAS, self._orientation))

    def corners(self) -> np.ndarray:
        """The world positions of the eight corner voxels."""
        indices = np.argwhere(np.ones((2, 2, 2))) * (np.array(self.shape) - 1)
        return apply_affine(self.affine, indices)

    def same_voxels(self, other: Grid) -> bool:
        """Whether both hold the same voxels, in whatever order they store them."""
        if self.ras.shape != other.ras.shape:
            return False
        distance = np.abs(self.ras.corners() - other.ras.corners()).max()
        return bool(distance < 0.02 * self.voxel_size.min())

    def resample(self, array: np.ndarray, target: Grid, order: int = 0) -> np.ndarray:
        """An array of this grid on `target`, by nearest voxel (order 0) or linearly (1)."""
        if self.same_voxels(target):
            return target.from_ras(self.to_ras(array))
        from scipy import ndimage

        transform = np.linalg.inv(self.ras.affine) @ target.affine
        # A point midway between two voxels goes the same way whatever the rounding.
        transform[:3, 3] += 1e-4 * (order == 0)
        return ndimage.affine_transform(
            self.to_ras(array),
            transform,
            output_shape=target.shape,
            order=order,
            mode="grid-constant",
        )

    def image(self, array: np.ndarray) -> nib.Nifti1Image:
        """A NIfTI image with the source's own geometry."""
        if self.header is not None:
            return nib.Nifti1Image(
                array, self.header.get_best_affine(), self.header, dtype=array.dtype
            )
        image = nib.Nifti1Image(array, self.affine, dtype=array.dtype)
        image.header.set_xyzt_units("mm")
        image.set_sform(self.affine, self.space.nifti_code)
        return image

    def describe(self) -> str:
        shape = " x ".join(map(str, self.shape))
        size = " x ".join(f"{length:.3g}" for length in self.voxel_size)
        origin = ", ".join(f"{position:.4g}" for position in self.affine[:3, 3])
        return f"{shape} voxels of {size} mm from ({origin})"


def _reorient(array: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """nibabel's `apply_orientation`, which would load a dask array whole."""
    flipped = array[tuple(slice(None, None, int(step)) for step in orientation[:, 1])]
    return flipped.transpose(*np.argsort(orientation[:, 0]).tolist(), *range(3, array.ndim))


def require_same_space(name: str, grid: Grid, other_name: str, other: Grid) -> None:
    if grid.space.conflicts(other.space, grid.same_voxels(other)):
        both_native = grid.space.family == other.space.family == "native"
        remedy = "a template's space" if both_native else "one space"
        raise InputError(
            f"{name} is in {grid.space} and {other_name} is in {other.space}; bring them into "
            f"{remedy}, or, if a header is wrong, put the right space-<label> in the file's name."
        )


def require_one_grid(named: Sequence[tuple[str, Grid]]) -> None:
    name, grid = next((entry for entry in named if entry[1].space.named), named[0])
    for other_name, other in named:
        require_same_space(name, grid, other_name, other)
        if not grid.same_voxels(other):
            raise InputError(
                f"{name} ({grid.describe()}) and {other_name} ({other.describe()}) "
                "are on different grids."
            )
