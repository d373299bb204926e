"""Keep anterior and superior up in all three planes, and mark left and right."""

from __future__ import annotations

from napari import Viewer
from napari.components.overlays import TextOverlay

from ..layers.origin import origin_of

# The low and the high end of z, y and x, by napari's axis counted from the last.
ENDS = {-3: "IS", -2: "PA", -1: "LR"}
_MARKS = {"left": "top_left", "right": "top_right", "top": "top_center"}
_AXIAL, _CORONAL = (-3, -2, -1), (-2, -3, -1)


class Compass:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer, self.active = viewer, False
        self.order: tuple[int, ...] = _AXIAL
        for name, position in _MARKS.items():
            viewer.canvas.overlays[f"fmriclust_{name}"] = TextOverlay(
                position=position, font_size=14, box=False
            )
        viewer.dims.events.order.connect(self._on_order)
        events, camera = viewer.layers.events, viewer.scene.camera
        for event in (
            events.inserted,
            events.removed,
            viewer.dims.events.ndisplay,
            camera.events.orientation,
        ):
            event.connect(self._update)
        self._update()

    def _on_order(self) -> None:
        """napari's roll would show the coronal plane on its side, and then skip the axial one."""
        before, dims = self.order, self.viewer.dims
        order = tuple(axis - dims.ndim for axis in dims.order if axis >= dims.ndim - 3)
        if self.active and dims.ndisplay == 2 and order[0] != before[0]:
            rolled_on = before == _CORONAL and order == (-1, -2, -3)
            order = _AXIAL if rolled_on else (order[0], *sorted(order[1:]))
            self.order, ndim = order, dims.ndim
            dims.order = (*range(ndim - 3), *(ndim + axis for axis in order))
        self.order = order if self.active else _AXIAL
        self._update()

    def _update(self) -> None:
        viewer = self.viewer
        placements = [origin_of(layer).placement for layer in viewer.layers]
        geometries = [each.geometry for each in placements if each and each.anatomical]
        dims, camera = viewer.dims, viewer.scene.camera
        was_active, self.active = self.active, bool(geometries) and dims.ndim >= 3
        if self.active != was_active:
            camera.orientation2d = ("up" if self.active else "down", "right")
        if self.active or was_active:
            dims.rollable = tuple(
                not self.active or axis >= dims.ndim - 3 for axis in range(dims.ndim)
            )
        ends = [ENDS.get(axis - dims.ndim, "  ") for axis in dims.displayed[-2:]]
        if not all(each.oriented for each in geometries):
            ends = ["??", "??"]
        vertical, horizontal = map(str, camera.orientation2d)
        left, right = ends[1][horizontal != "right"], ends[1][horizontal == "right"]
        for name, text in ("left", left), ("right", right), ("top", ends[0][vertical == "up"]):
            overlay = viewer.canvas.overlays[f"fmriclust_{name}"]
            overlay.text, overlay.visible = text, self.active and dims.ndisplay == 2
