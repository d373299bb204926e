"""Draw runs, maps and overlays on the cortex."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from napari.layers import Surface
from napari.utils.colormaps import Colormap
from napari.utils.colormaps.standardize_color import transform_color

from .origin import Origin, origin_of
from .surface_placement import SurfacePlacement
from .upright import FrameArray

_LABEL_OPACITY = 0.8


class SurfaceData(NamedTuple):
    """The mesh's own vertices come first, and then any that were added along borders."""

    vertices: np.ndarray  # z, y, x
    faces: np.ndarray
    values: np.ndarray | FrameArray
    colors: np.ndarray | None = None


def surface_data(origin: Origin, colormap: Colormap, limits: tuple[float, float]) -> SurfaceData:
    placement, image = origin.placement, origin.image
    assert isinstance(placement, SurfacePlacement)
    points, normals = placement.posed(origin.pose)
    faces, owners = placement.faces, np.arange(len(points))
    if found := origin.parcellation:
        labels = placement.on_cortex(found.values)
        points, faces, owners = _cut_at_borders(points, faces, labels)
        values = labels[owners]
        numbers, index = np.unique(values, return_inverse=True)
        paint = transform_color(list(map(found.color_of, numbers.tolist())))[index]
        paint[:, 3] = _LABEL_OPACITY
    elif origin.values is not None:
        values = np.nan_to_num(placement.on_cortex(origin.values.astype(np.float32)))
        paint = colormap.map((values - limits[0]) / (limits[1] - limits[0]))
    else:
        assert image
        frames = FrameArray(
            lambda index: placement.on_cortex(image.frame(index)), image.n_frames, (len(points),)
        )
        return SurfaceData(points[:, ::-1], faces, frames)
    paint[values == 0] = 0
    facing = normals[owners, 0 if origin.pose.apart else 2]
    colors = _shaded(paint, placement.sulcal_depth[owners], facing)
    return SurfaceData(points[:, ::-1], faces, values, colors)


def redraw(layer: Surface) -> None:
    drawn = surface_data(origin_of(layer), layer.colormap, tuple(layer.contrast_limits))
    # A hidden layer is not drawn, so it is never seen with colours for other vertices.
    with layer.events.visible.blocker():
        visible, layer.visible = layer.visible, False
        layer.data, layer.vertex_colors = drawn[:3], drawn.colors
        layer.visible = visible


def _cut_at_borders(
    points: np.ndarray, faces: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share each triangle of several labels among its corners, so that no colours blend.

    Gives the points, the faces, and for each point the vertex whose label it takes.
    """
    mixed = np.ptp(labels[faces], axis=1) > 0
    corners = np.vstack([np.roll(faces[mixed], turn, axis=1) for turn in range(3)])
    own, after, before = (points[corner] for corner in corners.T)
    added = [(own + after) / 2, (own + after + before) / 3, (own + before) / 2]
    first, centre, last = len(points) + np.arange(3 * len(corners)).reshape(3, -1)
    owners = corners[:, 0]
    shares = [np.column_stack([owners, first, centre]), np.column_stack([owners, centre, last])]
    return (
        np.vstack([points, *added]),
        np.vstack([faces[~mixed], *shares]),
        np.concatenate([np.arange(len(points)), np.tile(owners, 3)]),
    )


def _shaded(paint: np.ndarray, depth: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Lay colours over the greys of sulcal depth, and light them where they face the eye.

    napari's own light has highlights that bleach the colours, and shows the cuts at borders.
    """
    grey, light = 0.62 - 0.2 * np.tanh(depth), 0.5 + 0.5 * np.abs(facing)
    colors, alpha = np.ones((len(paint), 4), np.float32), paint[:, 3:]
    colors[:, :3] = (alpha * paint[:, :3] + (1 - alpha) * grey[:, None]) * light[:, None]
    return colors
