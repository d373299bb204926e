"""Where an image's voxels lie in the world."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import nibabel as nib
import numpy as np
import scipy
from nibabel import orientations
from nibabel.affines import apply_affine, voxel_sizes

from .base import Geometry
from .head import find_brain, find_edge
from .registration import Box, Registration, as_matrix
from .space import Space
from .voxels import VoxelDomain

_RAS = orientations.axcodes2ornt("RAS")
# The first and last voxel of FSL's MNI152, and of ICBM's 2009a and 2009c.
_TEMPLATE_BOXES = (
    ((-90, -126, -72), (90, 90, 108)),
    ((-98, -134, -72), (98, 98, 116)),
    ((-96, -132, -78), (96, 96, 114)),
)


@dataclass(frozen=True, eq=False)
class Grid(Geometry):
    """Flat vectors run through the voxels in C order, with the axes turned to RAS+."""

    shape: tuple[int, ...]
    affine: np.ndarray  # voxel indices to RAS+ millimetres
    space: Space = field(default_factory=Space)
    oriented: bool = True  # False where the source does not say which side is left
    header: nib.Nifti1Header | None = None  # the source's geometry fields, and nothing else
    registration: Registration | None = None
    noun = "voxels"

    @classmethod
    def of(cls, box: Box) -> Grid:
        return cls(box.shape, np.array(box.affine), box.space)

    @property
    def box(self) -> Box:
        return Box(self.shape, as_matrix(self.affine), self.space)

    @cached_property
    def voxel_size(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @cached_property
    def ras(self) -> Grid:
        """The same voxels with their axes nearest to RAS+."""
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

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def spacing(self) -> float:
        """The geometric mean of a voxel's sides; of two of them, in a single slice."""
        sides = self.voxel_size[np.array(self.shape) > 1]
        return float(np.exp(np.log(sides).mean())) if len(sides) else 0.0

    @property
    def key(self) -> Hashable:
        return self.shape, self.affine.tobytes(), self.space, self.registration

    def moved(self, matrix: np.ndarray, space: Space | None = None) -> Grid:
        """The same array, in the world that `matrix` leads to."""
        return Grid(self.shape, matrix @ self.affine, space or Space(), self.oriented)

    def registered_by(self, origin: Registration) -> Grid:
        """With what a run's registration says of these voxels, if they are its own or its T1's."""
        if self.same_as(Grid.of(origin.run)):
            return replace(self, registration=origin)
        if origin.anatomy and self.same_as(Grid.of(origin.anatomy.target)):
            return replace(self, registration=origin.of_anatomy())
        return self

    @property
    def to_template(self) -> np.ndarray | None:
        """From this grid's world to MNI space, where that is known."""
        if self.registration and self.registration.template:
            return np.array(self.registration.template.matrix)
        return np.eye(4) if self.space.family == "MNI" else None

    def route_to(self, other: Geometry) -> np.ndarray | None:
        """From this grid's world to another's, where a registration links the two."""
        if not isinstance(other, Grid):
            return None
        if self.same_as(other) and not self.space.conflicts(other.space, same_voxels=True):
            return None
        if (there := self._route_to(other)) is not None:
            return there
        back = other._route_to(self)
        return None if back is None else np.linalg.inv(back)

    def _route_to(self, other: Grid) -> np.ndarray | None:
        if self.registration is None:
            return None
        anatomy, theirs = self.registration.anatomy, other.to_template
        if anatomy and other._is_drawn_on(Grid.of(anatomy.target)):
            return np.array(anatomy.matrix)
        if theirs is None and not other.space.family and other.fills_a_template_box():
            theirs = np.eye(4)
        if self.registration.template is None or theirs is None:
            return None
        return np.linalg.inv(theirs) @ self.registration.template.matrix

    def _is_drawn_on(self, scan: Grid) -> bool:
        """FreeSurfer's volumes have other voxels than their T1, about the very same centre."""
        apart = np.linalg.norm(self.corners().mean(axis=0) - scan.corners().mean(axis=0))
        return bool(apart < 2 and not self.space.conflicts(scan.space, self.same_as(scan)))

    def fills_a_template_box(self) -> bool:
        """nilearn and many atlases leave the header's space open, on a template's own grid."""
        corners = self.ras.corners()[[0, -1]]
        return any((np.abs(corners - box) <= self.ras.voxel_size).all() for box in _TEMPLATE_BOXES)

    def to_array(self, values: np.ndarray) -> np.ndarray:
        return self.from_ras(values.reshape(self.ras.shape))

    def from_array(self, array: np.ndarray) -> np.ndarray:
        return self.to_ras(array).ravel()

    def positions(self, items: np.ndarray) -> np.ndarray:
        indices = np.column_stack(np.unravel_index(items, self.ras.shape))
        return apply_affine(self.ras.affine, indices)

    def item_at(self, position: Sequence[float]) -> int | None:
        index = np.rint(apply_affine(np.linalg.inv(self.ras.affine), position)).astype(int)
        if (index < 0).any() or (index >= self.ras.shape).any():
            return None
        return int(np.ravel_multi_index(index, self.ras.shape))

    def find_brain(self, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
        shape, sides = self.ras.shape, self.ras.voxel_size
        return find_brain(level.reshape(shape), spread.reshape(shape), sides).ravel()

    def find_edge(self, brain: np.ndarray) -> np.ndarray | None:
        edge = find_edge(brain.reshape(self.ras.shape), self.ras.voxel_size)
        return None if edge is None else edge.ravel()

    def coarsened(self, step: int) -> Grid:
        shape = tuple(-(-length // step) for length in self.ras.shape)
        return Grid(shape, self.ras.affine @ np.diag([step, step, step, 1]), self.space)

    def select(self, mask: np.ndarray) -> VoxelDomain:
        return VoxelDomain(self, mask.reshape(self.ras.shape), self.ras.voxel_size)

    def resample(self, values: np.ndarray, target: Geometry, *, linear: bool = False) -> np.ndarray:
        if not isinstance(target, Grid):
            return target.sample(self, values, linear=linear)
        route = target.route_to(self)
        if route is None and self.same_as(target):
            return values
        seen = target.ras if route is None else target.ras.moved(route)
        return self.ras.reslice(values.reshape(self.ras.shape), seen, int(linear)).ravel()

    def same_as(self, other: Geometry) -> bool:
        if not isinstance(other, Grid) or self.ras.shape != other.ras.shape:
            return False
        distance = np.abs(self.ras.corners() - other.ras.corners()).max()
        return bool(distance < 0.02 * self.voxel_size.min())

    def reslice(self, array: np.ndarray, target: Grid, order: int = 0) -> np.ndarray:
        """A 3D array of this grid on `target`, by nearest voxel (order 0) or linearly (1)."""
        if self.same_as(target):
            return target.from_ras(self.to_ras(array))
        transform = np.linalg.inv(self.ras.affine) @ target.affine
        # A point midway between two voxels goes the same way whatever the rounding.
        transform[:3, 3] += 1e-4 * (order == 0)
        return scipy.ndimage.affine_transform(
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
        # A code would claim to know left from right.
        image.set_sform(self.affine, self.space.nifti_code if self.oriented else 0)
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
