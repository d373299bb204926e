"""A triangle mesh, and neighbours, smoothing and distances along it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import scipy  # which loads its parts on first use
from nibabel.affines import apply_affine

from ..progress import Progress, silent
from .base import Pairs

# A step of the smoothing walk leaves a vertex with at most this chance, so that it cannot ring.
_LEAVING = 6 / 7
_CHANNELS, _SOURCES = 32, 100
_SHARED_EDGES = 0.8
_FOLD_MM, _INFLATION_MM = 18.0, 45.0


@dataclass(frozen=True, eq=False)
class Mesh:
    points: np.ndarray  # vertices x 3, in mm
    faces: np.ndarray  # triangles x 3
    name: str = ""
    path: Path | None = None
    owner: str = ""  # the person that it is named after
    in_mni: bool = False  # whether its points are known to be in MNI space
    standard: bool = False  # a template's, which was found by its space

    @cached_property
    def edges(self) -> scipy.sparse.csr_array:
        """The length of each edge, in both directions."""
        sides = self.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        sides = sides[sides[:, 0] != sides[:, 1]]
        edges = scipy.sparse.csr_array(
            (np.ones(len(sides)), sides.T), shape=(len(self.points),) * 2
        )
        edges = (edges + edges.T).tocoo()
        lengths = np.linalg.norm(self.points[edges.row] - self.points[edges.col], axis=1)
        return scipy.sparse.csr_array((np.maximum(lengths, 1e-6), edges.coords), shape=edges.shape)

    @property
    def spacing(self) -> float:
        return float(self.edges.data.mean())

    @property
    def vertex_areas(self) -> np.ndarray:
        """A third of each triangle that a vertex is a corner of, in mm²."""
        first, second, third = (self.points[corner].astype(float) for corner in self.faces.T)
        thirds = np.linalg.norm(np.cross(second - first, third - first), axis=1) / 6
        return np.bincount(self.faces.ravel(), thirds.repeat(3), len(self.points))

    def has_order_of(self, other: Mesh) -> bool:
        """Whether the same vertices are neighbours, but for a few edges that were turned."""
        if self is other or len(self.points) != len(other.points):
            return self is other
        return bool((self.edges * other.edges).nnz > _SHARED_EDGES * self.edges.nnz)

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit vectors that point outwards, whichever way the triangles are wound."""
        first, second, third = (self.points[corner] for corner in self.faces.T)
        areas, normals = np.cross(second - first, third - first), np.zeros(self.points.shape)
        for corner in self.faces.T:
            np.add.at(normals, corner, areas)
        outwards = np.sign(((first - self.points.mean(axis=0)) * areas).sum()) or 1
        return outwards * normals / np.maximum(np.linalg.norm(normals, axis=1), 1e-12)[:, None]

    @cached_property
    def sulcal_depth(self) -> np.ndarray:
        """How far each vertex lies below a smoothed copy, in mm: positive in sulci.

        FreeSurfer's and the HCP's files of it differ in sign, and are often absent.
        """
        smoothed = self._smoothed(_FOLD_MM)
        return ((smoothed.points - self.points) * smoothed.normals).sum(axis=1)

    def sampled(
        self, volume: np.ndarray, affine: np.ndarray, depths: Sequence[float], order: int = 0
    ) -> np.ndarray:
        """For each vertex, the volume's first value that is not 0, at these mm along its normal."""
        found = np.zeros(len(self.points), volume.dtype)
        for depth in depths:
            voxels = apply_affine(np.linalg.inv(affine), self.points + depth * self.normals).T
            here = scipy.ndimage.map_coordinates(volume, voxels, order=order, mode="grid-constant")
            found = np.where(found != 0, found, here)
        return found

    def inflated(self) -> Mesh:
        """A copy with its folds smoothed away, of the same length from front to back."""
        points = self._smoothed(_INFLATION_MM).points
        centre, scale = points.mean(axis=0), np.ptp(self.points[:, 1]) / np.ptp(points[:, 1])
        return Mesh(centre + scale * (points - centre), self.faces)

    def _smoothed(self, fwhm: float) -> Mesh:
        whole = MeshPatch(self, np.arange(len(self.points)))
        return Mesh(whole.smooth(self.points.astype(np.float32), fwhm), self.faces)


class MeshPatch:
    """Some vertices of a mesh. Nothing passes between them but along its edges."""

    def __init__(self, mesh: Mesh, vertices: np.ndarray) -> None:
        self.mesh, self.vertices, self.size = mesh, vertices, len(vertices)
        self.valence = np.diff(mesh.edges.indptr)[vertices].astype(np.int32)
        self._edges = mesh.edges[vertices][:, vertices]

    @property
    def neighbours(self) -> np.ndarray:
        counts = np.diff(self._edges.indptr)
        table = np.full((self.size, max(1, counts.max())), -1, np.int32)
        table[np.arange(table.shape[1]) < counts[:, None]] = self._edges.indices
        return table

    def smooth(self, rows: np.ndarray, fwhm: float, progress: Progress = silent) -> np.ndarray:
        """A random walk that covers the Gaussian's variance, however fine the mesh is locally."""
        if not fwhm:
            return rows.copy()
        valence = np.maximum(self.valence, 1)
        squares = self.mesh.edges.power(2).sum(axis=1)[self.vertices] / valence
        # A few tiny triangles would otherwise set the number of steps for all.
        squares = np.maximum(squares, self.mesh.spacing**2 / 2)
        travel = 2 * fwhm**2 / (8 * np.log(2))
        steps = int(np.ceil(travel / (_LEAVING * squares.min())))
        moves = scipy.sparse.diags_array(travel / steps / squares / valence) @ (self._edges > 0)
        walk = (moves + scipy.sparse.diags_array(1 - moves.sum(axis=1))).astype(np.float32).tocsr()
        smoothed = np.empty_like(rows)
        for start in range(0, rows.shape[1], _CHANNELS):
            progress("Smoothing", start / rows.shape[1])
            channels = slice(start, start + _CHANNELS)
            smoothed[:, channels] = _power(walk, steps, np.ascontiguousarray(rows[:, channels]))
        return smoothed

    def pairs_within(self, mm: float, count: int) -> Pairs:
        """The sample is every near pair of some of the vertices with any other."""
        from scipy.sparse.csgraph import dijkstra

        order = np.random.default_rng(0).permutation(self.size)
        unvisited, found, total = np.ones(self.size, bool), [], 0
        for sources in np.array_split(order, -(-self.size // _SOURCES)):
            # Paths may leave the patch: a gap in a mask makes no two places further apart.
            distances = dijkstra(self.mesh.edges, indices=self.vertices[sources], limit=mm)
            for source, row in zip(sources, distances[:, self.vertices], strict=True):
                unvisited[source] = False
                near = np.flatnonzero((row <= mm) & unvisited)
                found.append((np.full(len(near), source), near, row[near]))
                total += len(near)
            if total >= count:
                break
        return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _power(walk: scipy.sparse.csr_array, steps: int, columns: np.ndarray) -> np.ndarray:
    """walk^steps @ columns. As a Chebyshev series it needs only about 4 sqrt(steps) products."""
    from scipy.special import gammaln

    orders = np.arange(min(steps, int(4.5 * np.sqrt(steps)) + 1) + 1)
    weights = -gammaln((steps - orders) / 2 + 1) - gammaln((steps + orders) / 2 + 1)
    weights = np.exp(weights - weights.max()) * ((steps - orders) % 2 == 0)
    weights[0] /= 2
    first, *others = (weights / weights.sum()).tolist()
    total, earlier, term = first * columns, columns, walk @ columns
    for order, weight in enumerate(others, 1):
        if order > 1:
            earlier, term = term, 2 * (walk @ term) - earlier
        if weight:
            total += weight * term
    return total
