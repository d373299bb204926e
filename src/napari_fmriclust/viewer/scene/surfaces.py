"""Keep a viewer's surfaces in one pose, one at a time, and on meshes."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import numpy as np
from napari import Viewer
from napari.layers import Surface
from napari.utils.events import Event

from ...geometry.greyordinates import Greyordinates
from ...io.cortices import in_space_of_meshes, with_meshes_of
from ..layers.cortex import redraw
from ..layers.making import set_up_surface
from ..layers.origin import KEY, amend, layers_of, surface_placement
from ..layers.surface_placement import Pose, SurfacePlacement

# Which way the camera looks and what is up, as (z, y, x), and whether the hemispheres lie apart.
VIEWS = {
    "lateral": ((0, 0, 1), (1, 0, 0), True),
    "medial": ((0, 0, -1), (1, 0, 0), True),
    "dorsal": ((-1, 0, 0), (0, 1, 0), False),
}


class Surfaces:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self.pose = viewer, Pose()
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)
        for layer in self.placements:
            self._adopt(layer)

    @property
    def placements(self) -> dict[Surface, SurfacePlacement]:
        found = {layer: surface_placement(layer) for layer in self._viewer.layers}
        return {layer: placement for layer, placement in found.items() if placement}

    def look(self, view: str) -> None:
        direction, up, apart = VIEWS[view]
        self.set_pose(self.pose._replace(apart=apart))
        dims = self._viewer.dims
        # Until the pointer moves in 3D, napari fails to describe the labels that are under it.
        self._viewer.cursor.viewbox = None
        dims.order, dims.ndisplay = tuple(range(dims.ndim)), 3
        self._viewer.scene.camera.set_view_direction(direction, up)
        self.fit()

    def set_pose(self, pose: Pose) -> None:
        if pose != self.pose:
            self.pose = pose
            for layer in self.placements:
                self._take_pose(layer)
            self.fit()

    def give_meshes(self, layer: Surface, geometry: Greyordinates) -> None:
        """`geometry` is the layer's own, on other meshes."""
        origin = layer.metadata[KEY]
        geometry, image = in_space_of_meshes(geometry), copy(origin.image)
        if image:
            image.geometry = geometry
        parcellation = origin.parcellation and replace(origin.parcellation, geometry=geometry)
        amend(layer, placement=SurfacePlacement(geometry), image=image, parcellation=parcellation)
        redraw(layer)
        self.fit()

    def _on_inserted(self, event: Event) -> None:
        if surface_placement(event.value):
            self._adopt(event.value)

    def _adopt(self, layer: Surface) -> None:
        others = [each for each in self.placements if each is not layer]
        subcortex = layer.metadata[KEY].subcortex
        if any(each.metadata[KEY].subcortex is subcortex for each in others):
            amend(layer, subcortex=None)  # a duplicate must not edit the original's
        set_up_surface(layer)
        layer.events.visible.connect(self._on_visible)
        self._show_alone(layer)
        self._lend_meshes()
        if not others:
            self.look("lateral")

    def _on_removed(self, event: Event) -> None:
        for part in layers_of(event.value)[:-1]:
            if part in self._viewer.layers:
                self._viewer.layers.remove(part)
        if surface_placement(event.value) and not self.placements:
            self._viewer.dims.ndisplay = 2

    def _on_visible(self, event: Event) -> None:
        if event.source in self._viewer.layers:
            self._show_alone(event.source)

    def _show_alone(self, layer: Surface) -> None:
        """Two layers on one mesh would show through each other in specks."""
        if not layer.visible:
            return
        self._take_pose(layer)
        sides = {
            each: {cortex.side for cortex in placement.geometry.cortices}
            for each, placement in self.placements.items()
        }
        for other in sides:
            if other is not layer and other.visible and sides[other] & sides[layer]:
                other.visible = False

    def _take_pose(self, layer: Surface) -> None:
        """A hidden layer waits until it is shown."""
        if layer.visible and layer.metadata[KEY].pose != self.pose:
            amend(layer, pose=self.pose)
            redraw(layer)

    def _lend_meshes(self) -> None:
        """Data that came with no mesh takes the latest open one of its space and person."""
        placements = self.placements
        for layer, placement in placements.items():
            if placement.has_meshes:
                continue
            geometry, image = placement.geometry, layer.metadata[KEY].image
            for other in reversed(placements.values()):
                geometry = with_meshes_of(other.geometry, (image or layer).name, geometry)
            if SurfacePlacement(geometry).has_meshes:
                self.give_meshes(layer, geometry)
                layer.visible = True
                self.fit()

    def fit(self) -> None:
        """napari's own fit fails on layers with fewer axes than the viewer."""
        viewer, camera = self._viewer, self._viewer.scene.camera
        shown = [part for layer in self.placements if layer.visible for part in layers_of(layer)]
        if not shown or viewer.dims.ndisplay == 2:
            return
        for layer in shown:  # one that was redrawn while hidden still has its old extent
            layer.refresh(data_displayed=False, thumbnail=False)
        corners = np.vstack([layer.extent.world[:, -3:] for layer in shown])
        size, up = np.ptp(corners, axis=0), camera.up_direction
        seen = np.abs([up, np.cross(up, camera.view_direction)]) @ size
        camera.center = tuple(corners.min(axis=0) + size / 2)
        if seen.all():
            camera.zoom = 0.94 * np.min(viewer.canvas.viewbox_size(viewer.layers) / seen)
