"""How the cortex appears in a Surface layer, which holds both hemispheres."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec

from ...geometry.greyordinates import Cortex, Greyordinates, Side
from ...geometry.grid import Grid
from .volume_placement import VolumePlacement

_GAP_MM = 3.0
_HALF_TURN = np.array([-1, -1, 1])


class Pose(NamedTuple):
    inflated: bool = True
    # One above the other with their lateral sides to the left, and not as they lie in the head.
    apart: bool = True


class Vertex(NamedTuple):
    side: Side
    n_vertices: int  # of its mesh
    number: int


@dataclass(frozen=True, eq=False)
class SurfacePlacement:
    geometry: Greyordinates
    anatomical = True  # the viewer's axes are always the world's

    @cached_property
    def has_meshes(self) -> bool:
        """Without them the layer is empty until they are given."""
        return all(cortex.known_mesh for cortex in self.geometry.cortices)

    @cached_property
    def items(self) -> np.ndarray:
        """For each vertex of the layer, its item, or -1 where it holds no data."""
        numbers = np.arange(1, self.geometry.size + 1)
        parts = [cortex.on_mesh(numbers[span]) for cortex, span in self.geometry.hemispheres()]
        return np.concatenate(parts) - 1

    @cached_property
    def faces(self) -> np.ndarray:
        if not self.has_meshes:
            return np.zeros((0, 3), int)
        return np.vstack([cortex.anatomy.mesh.faces + start for cortex, start in self._starts])

    @cached_property
    def sulcal_depth(self) -> np.ndarray:
        if not self.has_meshes:
            return np.zeros(len(self.items))
        return np.concatenate([each.anatomy.mesh.sulcal_depth for each in self.geometry.cortices])

    @cached_property
    def subcortex(self) -> VolumePlacement | None:
        """The box around CIFTI's voxels."""
        if (grid := self.geometry.volume) is None:
            return None
        indices = np.array(np.unravel_index(self.geometry.voxels, grid.ras.shape))
        low, high = indices.min(axis=1) - 1, indices.max(axis=1) + 2
        affine = grid.ras.affine @ from_matvec(np.eye(3), low)
        return VolumePlacement.in_world(Grid(tuple((high - low).tolist()), affine))

    @cached_property
    def voxel_items(self) -> np.ndarray:
        """As `items`, for each voxel of `subcortex`."""
        assert self.geometry.volume and self.subcortex
        numbers = self.geometry.in_volume(np.arange(1, self.geometry.size + 1, dtype=np.int32))
        return self.geometry.volume.resample(numbers, self.subcortex.geometry) - 1

    def on_cortex(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, values.dtype.type(0))[self.items]

    def in_subcortex(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, values.dtype.type(0))[self.voxel_items]

    def posed(self, pose: Pose) -> np.ndarray:
        """The points and the normals of both hemispheres, as x, y, z."""
        if not self.has_meshes:
            return np.zeros((2, len(self.items), 3))
        return np.hstack([self._posed(cortex, pose) for cortex in self.geometry.cortices])

    def vertex(self, index: int) -> Vertex:
        """The vertex that has this index in the layer."""
        cortex, start = [each for each in self._starts if each[1] <= index][-1]
        return Vertex(cortex.side, cortex.n_vertices, index - start)

    def item_of(self, vertex: Vertex) -> int | None:
        for cortex, start in self._starts:
            if (cortex.side, cortex.n_vertices) == vertex[:2]:
                item = int(self.items[start + vertex.number])
                return item if item >= 0 else None
        return None

    @property
    def _starts(self) -> list[tuple[Cortex, int]]:
        cortices = self.geometry.cortices
        return list(zip(cortices, (0, cortices[0].n_vertices), strict=False))

    def _posed(self, cortex: Cortex, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        anatomical = cortex.anatomy.mesh.points
        mesh = cortex.anatomy.inflated if pose.inflated else cortex.anatomy.mesh
        if not (pose.inflated or pose.apart):
            return anatomical, mesh.normals
        half = np.ptp(mesh.points, axis=0) / 2
        points, sign = mesh.points - mesh.points.min(axis=0) - half, 1 if cortex.side == "L" else -1
        centre = anatomical.mean(axis=0)
        if not pose.apart:
            return points + np.array([-sign * half[0], *centre[1:]]), mesh.normals
        # In front of the subcortex, which stays where it is.
        front = self.subcortex.shown.corners()[:, 1].max() if self.subcortex else -half[1]
        place = np.array([0, front + half[1], sign * (half[2] + _GAP_MM)])
        turn = 1 if cortex.side == "L" else _HALF_TURN
        return points * turn + place, mesh.normals * turn
