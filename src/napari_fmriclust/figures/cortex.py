"""Lateral and medial views of a map on the inflated cortex.

nilearn's `plot_surf_roi` gives each triangle one colour and sorts them all for every picture.
Here a view is rasterised once, to the vertices around each pixel, and any map is a lookup.
"""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from ..geometry.greyordinates import SIDE_NAMES, Cortex, Greyordinates
from ..geometry.grid import Grid
from ..io.label_tables import LabelTable
from .page import Panel, colors_of

# Where a volume is sampled, in mm along the normal, until a label is found.
_DEPTHS = (0, 1.5, -1.5, 3, -3)
_ROOM = 1.05


def project(labels: np.ndarray, grid: Grid, surface: Greyordinates) -> np.ndarray:
    """The labels of a volume at the vertices of a surface in the same space."""
    found = np.zeros(surface.size, labels.dtype)
    for cortex, span in surface.hemispheres():
        mesh, wall = cortex.anatomy.mesh, cortex.anatomy.medial_wall
        sampled = mesh.sampled(labels.reshape(grid.ras.shape), grid.ras.affine, _DEPTHS)
        found[span] = (sampled if wall is None else np.where(wall, 0, sampled))[cortex.vertices]
    return found


class CortexViews:
    def __init__(self, labels: np.ndarray, geometry: Greyordinates) -> None:
        self.views = [
            (_View(cortex, lateral), cortex.on_mesh(labels[span]))
            for lateral in (True, False)
            for cortex, span in geometry.hemispheres()
        ]

    def panels(self, table: LabelTable) -> list[Panel]:
        """Each hemisphere from the side, and then each from the middle."""
        return [
            Panel(view.size, partial(view.render, labels, table), view.caption)
            for view, labels in self.views
        ]

    def flat(self, height: int) -> list[np.ndarray]:
        """The same views as small images of labels, with zero around the cortex."""
        return [view.flat(labels, height) for view, labels in self.views]


class _View:
    def __init__(self, cortex: Cortex, lateral: bool) -> None:
        self.caption = f"{SIDE_NAMES[cortex.side].title()}, {'lateral' if lateral else 'medial'}"
        self.mesh, self.depth = cortex.anatomy.inflated, cortex.anatomy.mesh.sulcal_depth
        from_right = 1 if (cortex.side == "R") == lateral else -1
        # Rightwards on the page, downwards, and towards the eye.
        self.turn = np.array([[0, from_right, 0], [0, 0, -1], [from_right, 0, 0]]).T
        self.points = self.mesh.points @ self.turn
        self.points -= (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        width, height = _ROOM * np.ptp(self.points[:, :2], axis=0)
        self.size = float(width), float(height)
        self._pixels = cache(self._rasterise)

    def render(self, labels: np.ndarray, table: LabelTable, shape: tuple[int, int]) -> np.ndarray:
        covered, corners, lead, ground, light = self._pixels(shape)
        nearest, second, third = labels[corners.T]
        # Two corners of one label outvote the nearest, which makes borders straight.
        color = colors_of(np.where((second == third) & (lead < 0.5), second, nearest), table)
        tinted = np.where(color[:, 3:] > 0, color[:, :3] * (0.3 + 0.7 * ground), 0.88 * ground)
        picture = np.ones((shape[0] * shape[1], 3), np.float32)
        picture[covered] = (tinted * light).clip(0, 1)
        return picture.reshape(*shape, 3)

    def flat(self, labels: np.ndarray, height: int) -> np.ndarray:
        shape = height, round(height * self.size[0] / self.size[1])
        covered, corners, *_ = self._pixels(shape)
        picture = np.zeros(shape, labels.dtype)
        picture.flat[covered] = labels[corners[:, 0]]
        return picture

    def _rasterise(self, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
        """The covered pixels, and for each its corners, the nearest's weight, shading and light."""
        normals = self.mesh.normals @ self.turn
        faces = self.mesh.faces[normals[self.mesh.faces, 2].max(axis=1) > -0.1]
        corners = ((self.points[:, :2] / self.size + 0.5) * shape[::-1] - 0.5)[faces]
        face, pixel, weights = _fragments(corners)
        triangles, covered = faces[face], pixel[:, 1] * shape[1] + pixel[:, 0]

        def blend(values: np.ndarray) -> np.ndarray:
            return np.einsum("pc,pc->p", values[triangles], weights)

        nearness, nearest = blend(self.points[:, 2]), np.full(shape[0] * shape[1], -np.inf)
        np.maximum.at(nearest, covered, nearness)
        seen = nearness == nearest[covered]
        triangles, weights = triangles[seen], weights[seen]
        ground = 0.86 - 0.14 * np.tanh(blend(self.depth) / (self.depth.std() or 1))
        light = 0.5 + 0.58 * blend(normals @ [0, -0.3, 0.95]).clip(0, 1)
        by_weight = np.take_along_axis(triangles, np.argsort(-weights, axis=1), axis=1)
        return covered[seen], by_weight, weights.max(axis=1), ground[:, None], light[:, None]


def _fragments(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel inside a triangle: that triangle, its x and y, and its barycentric weights."""
    low = np.ceil(corners.min(axis=1)).astype(int)
    extent = (np.floor(corners.max(axis=1)).astype(int) - low + 1).clip(min=0)
    counts = extent.prod(axis=1)
    face = np.repeat(np.arange(len(corners)), counts)
    rank = np.arange(len(face)) - (counts.cumsum() - counts)[face]
    pixel = low[face] + np.column_stack(np.divmod(rank, extent[face, 0])[::-1])
    x, y = (corners.astype(np.float32)[face] - pixel[:, None].astype(np.float32)).T
    areas = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = (areas / areas.sum(axis=0)).T
    inside = ((weights > -1e-4) & (weights < 1.001)).all(axis=1)
    return face[inside], pixel[inside], weights[inside]
