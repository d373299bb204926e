"""Which map is on the screen, and what lies over it."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakSet

from napari import Viewer
from napari.layers import Layer

from ..layers.origin import is_made_here, is_map, origin_of
from ..scene.showing import add_layers, hide_clutter


class Stage:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.left: Layer | None = None  # a map that was given up because it was hidden
        self._seen: WeakSet[Layer] = WeakSet()
        self._overlays: set[Layer] = set()  # of the present labels

    def map_to_inspect(self, present: Layer | None) -> Layer | None:
        """The present one, unless it is gone, hidden while another is shown, or under a new one."""
        shown = self.shown_maps()
        top = shown[-1] if shown else None
        is_new = top is not None and top not in self._seen and _was_clustered_here(top)
        self._seen.update(shown)
        if present not in self.viewer.layers:
            return top or [None, *filter(is_map, self.viewer.layers)][-1]
        if top is None:
            return present
        if present not in shown:
            self.left = present
        elif is_new or top is self.left:
            self.left = None
        else:
            return present
        return top

    def is_covered(self, layer: Layer) -> bool:
        """Hidden, or under another map."""
        return not layer.visible or layer in self.shown_maps()[:-1]

    def uncover(self, layer: Layer) -> None:
        if self.is_covered(layer):
            self.reveal(layer)

    def reveal(self, layer: Layer) -> None:
        """Show a map or an overlay in place of all other maps and results."""
        others = [each for each in self.shown_maps() if each is not layer]
        if others or not layer.visible:
            hide_clutter(self.viewer, others, in_template=False)
            layer.visible = True

    def add_map(self, layers: Sequence[Layer]) -> None:
        add_layers(self.viewer, layers, self.shown_maps())

    def add_overlay(self, layers: Sequence[Layer], over: Layer) -> None:
        """It replaces one of its name about the same labels. napari's tools stay on the map."""
        for earlier in self._overlays:
            if earlier.name == layers[-1].name and earlier in self.viewer.layers:
                self.viewer.layers.remove(earlier)
        self._overlays.add(layers[-1])
        self.add_map(layers)
        self.viewer.layers.selection.active = over

    def reuse_overlay(self, layer: Layer) -> None:
        """It now holds values about the present labels."""
        self._overlays.add(layer)
        self.uncover(layer)

    def retire_overlays(self, under: Layer | None) -> None:
        """Hide what was found about other labels, and show the map that it covered."""
        shown = [each for each in self._overlays if each.visible and each in self.viewer.layers]
        self._overlays.clear()
        for overlay in shown:
            overlay.visible = False
        if shown and under is not None and under in self.viewer.layers:
            under.visible = True

    def shown_maps(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if layer.visible and is_map(layer)]


def _was_clustered_here(layer: Layer) -> bool:
    found = origin_of(layer).parcellation
    return is_made_here(layer) and bool(found and found.record.method)
