"""Small pictures of many maps on the same items. The views are laid out once."""

from __future__ import annotations

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageColor

from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from .cortex import CortexViews
from .planes import Cut, Slicer

HEIGHT = 64
_PAPER, _UNLABELLED = (255, 255, 255), (225, 225, 225)


class Thumbnails:
    def __init__(self, labels: np.ndarray, geometry: Geometry) -> None:
        """Slices are chosen to suit these `labels`."""
        items = np.arange(1, geometry.size + 1, dtype=np.int32)
        if not isinstance(geometry, Greyordinates):
            assert isinstance(geometry, Grid)
            views = _slices(items, labels, geometry)
        elif geometry.volume and not geometry.cortices:
            views = _slices(geometry.in_volume(items), geometry.in_volume(labels), geometry.volume)
        else:
            views = CortexViews(items, geometry).flat(HEIGHT)
        self._items, self._on_surface = np.hstack(views), isinstance(geometry, Greyordinates)

    def png(self, labels: np.ndarray, colors: Mapping[int, str]) -> bytes:
        numbers = [-1, 0, *sorted(colors)]
        ground = _UNLABELLED if self._on_surface else _PAPER
        inks = (ImageColor.getrgb(colors[label])[:3] for label in numbers[2:])
        palette, content = np.array([_PAPER, ground, *inks], np.uint8), io.BytesIO()
        index = np.searchsorted(numbers, np.where(self._items, labels[self._items - 1], -1))
        Image.fromarray(palette[index]).save(content, "png")
        return content.getvalue()


def _slices(items: np.ndarray, labels: np.ndarray, grid: Grid) -> list[np.ndarray]:
    slicer, views = Slicer(labels if labels.any() else items, grid, None), []
    extent = np.ptp(slicer.own_box, axis=0)
    # Two axial slices, a coronal one, and a sagittal one just off the midline.
    for axis, share in (2, 0.45), (2, 0.75), (1, 0.4), (0, 0.44):
        cut = Cut(axis, float(np.quantile(slicer.points[:, axis], share, method="nearest")))
        width, height = np.maximum(np.delete(extent, axis) * HEIGHT // extent[1:].max(), 1)
        view = Slicer.sampled(items, grid, cut, slicer.own_box, (int(height), int(width)))
        above = (HEIGHT - len(view)) // 2
        views.append(np.pad(view, ((above, HEIGHT - len(view) - above), (1, 1))))
    return views
