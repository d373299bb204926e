"""The vertices of one or both hemispheres and, in CIFTI, the voxels of subcortical structures."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, Protocol

import numpy as np
from nibabel.cifti2 import BrainModelAxis

from ..errors import InputError
from ..progress import Progress, silent
from .base import Domain, Geometry, Pairs
from .grid import Grid
from .mesh import Mesh, MeshPatch
from .space import Space

Side = Literal["L", "R"]
SIDE_NAMES: dict[Side, str] = {"L": "left", "R": "right"}
# The medial wall is about a twelfth of a hemisphere. Fewer empty vertices than this are flaws.
_LEAST_WALL = 0.02
_RIBBON = 0, 1.5, -1.5  # the cortex's middle and its two sides, in mm


class Anatomy(Protocol):
    """A hemisphere's shapes, which may be read only when they are needed."""

    @property
    def mesh(self) -> Mesh:
        """The anatomical mesh. Raises `InputError`, naming the file to get, if there is none."""

    @property
    def mni_mesh(self) -> Mesh:
        """That mesh if it is in MNI space, or else its template's. Raises `InputError`."""

    @property
    def inflated(self) -> Mesh: ...

    @property
    def medial_wall(self) -> np.ndarray | None:
        """A flag for each vertex, where the wall is known."""


@dataclass(frozen=True, eq=False)
class Cortex:
    side: Side
    n_vertices: int  # of the whole mesh
    vertices: np.ndarray  # those that hold data, rising
    anatomy: Anatomy
    open_ended: bool = False  # from a list of vertices, which does not say how many the mesh has

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def known_mesh(self) -> Mesh | None:
        """A map can be opened, compared and saved with none."""
        try:
            return self.anatomy.mesh
        except InputError:
            return None

    def on_mesh(self, values: np.ndarray) -> np.ndarray:
        """Its items' values on all vertices of the mesh, zero on the others."""
        whole = np.zeros(self.n_vertices, values.dtype)
        whole[self.vertices] = values
        return whole

    def fills_wall(self, varying: np.ndarray) -> bool:
        """Whether the medial wall holds data. Most tools leave it out, or empty."""
        return bool(varying.sum() > (1 - _LEAST_WALL) * self.n_vertices)


@dataclass(frozen=True, eq=False)
class Greyordinates(Geometry):
    """Flat vectors run through the left cortex, the right cortex and then the nuclei by name."""

    cortices: tuple[Cortex, ...]
    space: Space = field(default_factory=Space)
    # Structures such as the left thalamus, each as rising indices into `volume`'s flat vectors.
    nuclei: tuple[np.ndarray, ...] = ()
    volume: Grid | None = None  # in which the nuclei lie
    axis: BrainModelAxis | None = None  # a CIFTI source's own columns
    columns: np.ndarray | None = None  # for each item, its place among those
    oriented: bool = True

    @property
    def structures(self) -> list[Cortex | np.ndarray]:
        return [*self.cortices, *self.nuclei]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each cortex, and then each nucleus, lies in a flat vector."""
        ends = accumulate(map(len, self.structures), initial=0)
        return [slice(*bounds) for bounds in pairwise(ends)]

    def hemispheres(self) -> Iterator[tuple[Cortex, slice]]:
        return zip(self.cortices, self.spans, strict=False)

    @cached_property
    def voxels(self) -> np.ndarray:
        """The voxels of all nuclei, which are the last items."""
        return np.concatenate([np.zeros(0, int), *self.nuclei])

    def in_volume(self, values: np.ndarray) -> np.ndarray:
        """The nuclei's part of a flat vector, as a flat vector of `volume`."""
        whole = np.zeros(self.volume.size if self.volume else 0, values.dtype)
        whole[self.voxels] = values[self.size - len(self.voxels) :]
        return whole

    @property
    def size(self) -> int:
        return self.spans[-1].stop

    @property
    def noun(self) -> str:
        return "greyordinates" if self.nuclei else "vertices"

    @property
    def spacing(self) -> float:
        if self.volume and not self.cortices:
            return self.volume.spacing
        return float(np.mean([cortex.anatomy.mesh.spacing for cortex in self.cortices]))

    @property
    def key(self) -> Hashable:
        cortices = [
            (cortex.side, cortex.vertices.tobytes(), cortex.anatomy.mesh.points.tobytes())
            for cortex in self.cortices
        ]
        columns = None if self.columns is None else self.columns.tobytes()
        return *cortices, self.voxels.tobytes(), columns, self.space

    def describe(self) -> str:
        parts = [
            f"{len(cortex):,} of {cortex.n_vertices:,} {SIDE_NAMES[cortex.side]} vertices"
            for cortex in self.cortices
        ]
        if self.nuclei:
            parts.append(f"{len(self.voxels):,} voxels")
        return ", ".join(parts)

    def same_as(self, other: Geometry) -> bool:
        return (
            isinstance(other, Greyordinates)
            and (self.describe(), self.spans) == (other.describe(), other.spans)
            and all(
                np.array_equal(ours.vertices, theirs.vertices)
                for ours, theirs in zip(self.cortices, other.cortices, strict=True)
            )
            and np.array_equal(self.voxels, other.voxels)
            and (not (self.volume and other.volume) or self.volume.same_as(other.volume))
        )

    def resample(self, values: np.ndarray, target: Geometry, *, linear: bool = False) -> np.ndarray:
        """Items are matched by hemisphere and vertex number, or by voxel."""
        if not isinstance(target, Greyordinates):
            raise InputError("Surface data cannot be laid on a volume; give a volume instead.")
        found = np.zeros(target.size, values.dtype)
        own = {cortex.side: (cortex, span) for cortex, span in self.hemispheres()}
        for theirs, place in target.hemispheres():
            if theirs.side not in own:
                continue
            ours, span = own[theirs.side]
            whole = ours.on_mesh(values[span])
            if ours.open_ended and not whole[theirs.n_vertices :].any():
                whole = np.pad(whole, (0, theirs.n_vertices))
            elif ours.n_vertices != theirs.n_vertices:
                raise InputError(
                    f"One image is on a mesh of {ours.n_vertices:,} vertices and the other on one "
                    f"of {theirs.n_vertices:,}; resample them to one density."
                )
            found[place] = whole[theirs.vertices]
        if self.volume and target.volume:
            whole = self.volume.resample(self.in_volume(values), target.volume, linear=linear)
            found[target.size - len(target.voxels) :] = whole[target.voxels]
        return found

    def sample(self, volume: Geometry, values: np.ndarray, *, linear: bool) -> np.ndarray:
        """The volume is in MNI space. With a subcortex, a cortex that cannot be placed gets 0."""
        assert isinstance(volume, Grid)
        found, grid = np.zeros(self.size, values.dtype), volume.ras
        if (cause := self.why_not_in_mni()) and not self.volume:
            raise InputError(f"A volume cannot be sampled on this surface: {cause}.")
        # A mask ends where it says. An atlas's cortex often misses the middle of another's.
        depths = (0,) if linear or values.max() <= 1 else _RIBBON
        for cortex, span in [] if cause else self.hemispheres():
            mesh, array = cortex.anatomy.mni_mesh, values.reshape(grid.shape)
            found[span] = mesh.sampled(array, grid.affine, depths, int(linear))[cortex.vertices]
        if self.volume:
            whole = volume.resample(values, self.volume, linear=linear)
            found[self.size - len(self.voxels) :] = whole[self.voxels]
        return found

    def why_not_in_mni(self) -> str | None:
        """The cause and the remedy, if the places of the vertices in MNI space are not known."""
        try:
            all(cortex.anatomy.mni_mesh for cortex in self.cortices)
        except InputError as error:
            return str(error).removesuffix(".")
        return None

    @cached_property
    def _positions(self) -> np.ndarray:
        positions = np.full((self.size, 3), np.nan)
        if self.volume:
            positions[self.size - len(self.voxels) :] = self.volume.positions(self.voxels)
        for cortex, span in self.hemispheres():
            if mesh := cortex.known_mesh:
                positions[span] = mesh.points[cortex.vertices]
        return positions

    def positions(self, items: np.ndarray) -> np.ndarray:
        return self._positions[items]

    def item_at(self, position: Sequence[float]) -> int | None:
        distances = np.linalg.norm(self._positions - position, axis=1)
        return int(distances.argmin()) if distances.min() < 2 * self.spacing else None

    def find_brain(self, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
        brain = np.isfinite(spread) & (spread > 0)
        for cortex, span in self.hemispheres():
            if cortex.fills_wall(brain[span]) and cortex.anatomy.medial_wall is not None:
                brain[span] &= ~cortex.anatomy.medial_wall[cortex.vertices]
        return brain

    def select(self, mask: np.ndarray) -> Domain:
        return StructuredDomain(self, mask)

    def to_array(self, values: np.ndarray) -> np.ndarray:
        if self.columns is None:
            return values
        array = np.empty_like(values)
        array[self.columns] = values
        return array

    def from_array(self, array: np.ndarray) -> np.ndarray:
        return array if self.columns is None else array[self.columns]


def known_meshes(geometry: Geometry) -> dict[Side, Mesh]:
    cortices = geometry.cortices if isinstance(geometry, Greyordinates) else ()
    return {cortex.side: mesh for cortex in cortices if (mesh := cortex.known_mesh)}


class StructuredDomain(Domain):
    """Each structure has neighbours, smoothing and distances of its own."""

    geometry: Greyordinates

    @cached_property
    def _parts(self) -> list[tuple[MeshPatch | Domain, slice]]:
        geometry = self.geometry
        parts: list[MeshPatch | Domain] = []
        for structure, span in zip(geometry.structures, geometry.spans, strict=True):
            if not self.mask[span].any():
                continue
            if isinstance(structure, Cortex):
                parts.append(MeshPatch(structure.anatomy.mesh, structure.vertices[self.mask[span]]))
            elif geometry.volume:
                inside = np.zeros(geometry.volume.size, bool)
                inside[structure[self.mask[span]]] = True
                parts.append(geometry.volume.select(inside))
        ends = pairwise(accumulate((part.size for part in parts), initial=0))
        return [(part, slice(*bounds)) for part, bounds in zip(parts, ends, strict=True)]

    @cached_property
    def neighbours(self) -> np.ndarray:
        table = np.full((self.size, max(1, self.valence.max())), -1, np.int32)
        for part, span in self._parts:
            own = part.neighbours
            table[span, : own.shape[1]] = np.where(own >= 0, own + span.start, -1)
        return table

    @property
    def valence(self) -> np.ndarray:
        return np.concatenate([part.valence for part, _ in self._parts])

    def smooth(self, rows: np.ndarray, fwhm: float, progress: Progress = silent) -> np.ndarray:
        smoothed = np.empty_like(rows)
        for part, span in self._parts:
            smoothed[span] = part.smooth(rows[span], fwhm, progress)
        return smoothed

    def pairs_within(self, mm: float, count: int = 1_000_000) -> Pairs:
        found = []
        for part, span in self._parts:
            first, second, distances = part.pairs_within(mm, count * part.size // self.size + 1)
            found.append((first + span.start, second + span.start, distances))
        return Pairs(*map(np.concatenate, zip(*found, strict=True)))
