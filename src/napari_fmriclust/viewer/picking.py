"""Tell which voxel or vertex was clicked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from napari import Viewer
from napari.utils.events import Event

from .origin import Placement, surface_placement
from .surface_placement import Vertex
from .volume_placement import VolumePlacement

_STILL_PIXELS = 4


@dataclass(frozen=True)
class Click:
    point: tuple[float, ...] | None = None  # on a slice, in the viewer's coordinates
    vertex: Vertex | None = None  # on the cortex
    _claims: list[None] = field(default_factory=list, compare=False, repr=False)

    def claim(self) -> bool:
        """True only once, so that two open widgets do not both toggle what they share."""
        self._claims.append(None)
        return len(self._claims) == 1

    def item(self, placement: Placement) -> int | None:
        """What was clicked among the items of a layer, whether or not that is shown."""
        if isinstance(placement, VolumePlacement):
            return placement.item_at(self.point) if self.point else None
        if self.vertex:
            return placement.item_of(self.vertex)
        voxel = self.item(placement.subcortex) if placement.subcortex else None
        item = -1 if voxel is None else int(placement.voxel_items[voxel])
        return item if item >= 0 else None


def listen_for_clicks(viewer: Viewer, tell: Callable[[Click], None]) -> None:
    """A drag is no click, and nor is a stroke of one of napari's tools."""

    def on_press(_: Viewer, event: Event) -> Iterator[None]:
        start, point = np.array(event.pos), tuple(event.position)
        yield
        while event.type == "mouse_move":
            yield
        active = viewer.layers.selection.active
        painting = active is not None and active.mode != "pan_zoom"
        if painting or np.abs(event.pos - start).max() >= _STILL_PIXELS:
            return
        if viewer.dims.ndisplay == 2:
            tell(Click(point))
        elif vertex := _vertex_under(viewer, np.array(point), event.view_direction):
            tell(Click(vertex=vertex))

    viewer.mouse_drag_callbacks.append(on_press)


def _vertex_under(viewer: Viewer, point: np.ndarray, direction: np.ndarray) -> Vertex | None:
    for layer in reversed(viewer.layers):
        if not (layer.visible and (placement := surface_placement(layer))):
            continue
        displayed = list(viewer.dims.displayed)
        hit = layer.get_value(point, view_direction=direction, dims_displayed=displayed, world=True)
        if hit is None or hit[1] is None:
            continue
        # napari names the triangle, of whose corners some may have been added along a border.
        corners = layer.faces[hit[1]]
        corners = corners[corners < len(placement.items)]
        offsets = layer.vertices[corners] - layer.world_to_data(point)[-3:]
        distances = np.linalg.norm(np.cross(offsets, direction[-3:]), axis=1)
        return placement.vertex(int(corners[distances.argmin()]))
    return None
