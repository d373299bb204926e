"""Open files as layers, and bring what goes with them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Layer, Surface
from napari.utils.notifications import show_warning
from qtpy.QtCore import QTimer

from ...io.bids import stem
from ...io.reading import open_image
from ..layers.making import image_layers
from ..layers.meshes import is_distorted, is_mesh_file, mesh_layers
from ..layers.origin import is_run, origin_of, surface_placement
from ..layers.sources import HOW_TO_GIVE_MESHES
from ..scene.aligning import place_atlases, unaligned_anatomy
from ..scene.session import Session, session_of
from ..scene.showing import give_backdrop, uncover_backdrop
from .compressed import opens_at_first_frame, show_first_frame

LayerData = tuple[Any, dict[str, Any], str]
# What a reader gives napari for a file that adds no layer.
_NOTHING = (None,)
_SETTLING_MS = 50  # for napari to add the layers, or Qt to lay the docks out


def open_files(paths: list[Path]) -> list[LayerData | Layer] | list[tuple[None]]:
    viewer = napari.current_viewer()
    layers: list[Layer] = []
    for each in paths:
        if not _came_with_partner(each, [*(viewer.layers if viewer else []), *layers]):
            layers += _open(each, viewer)
    if not layers:
        return [_NOTHING]
    welcome(viewer)
    # A surface and its subcortex know each other, so they go to napari as they are.
    surfaces = any(isinstance(layer, Surface) for layer in layers)
    return [layer if surfaces else layer_data(layer) for layer in layers]


def layer_data(layer: Layer) -> LayerData:
    data, options, kind = layer.as_layer_data_tuple()
    if isinstance(layer, Surface):  # it is made with three axes, and gains that of time
        kept = ("name", "metadata", "contrast_limits", "blending", "shading")
        options = {key: options[key] for key in kept}
    return data, options, kind


def welcome(viewer: napari.Viewer | None) -> None:
    """Bring what goes with the layers that napari is about to add, once it has."""
    if viewer:
        session, before = session_of(viewer), list(viewer.layers)
        QTimer.singleShot(_SETTLING_MS, lambda: _after_opening(session, before))


def _open(path: Path, viewer: napari.Viewer | None) -> list[Layer]:
    if is_mesh_file(path) and is_distorted(path):  # as when a folder's meshes are all dropped
        show_warning(f"{path.name} was skipped; a midthickness mesh brings its inflated one.")
        return []
    if is_mesh_file(path):
        return mesh_layers(path)
    image = open_image(path)
    layers = image_layers(image, stem(image.name))
    if viewer and opens_at_first_frame(image):
        show_first_frame(layers[-1], image, viewer)
    else:
        image.frame(image.n_frames - 1)  # tests the file
    for note in image.notes:
        show_warning(note)
    return layers


def _came_with_partner(path: Path, layers: list[Layer]) -> bool:
    """Both hemispheres' files are dropped together, and the first has opened both."""
    for layer in layers:
        origin, dropped = origin_of(layer), layer.source.path
        if origin.image and len(origin.image.paths) == 2:
            again = dropped is not None and Path(dropped).absolute() == path.absolute()
            if path.absolute() in origin.image.paths and not again:
                return True
    return False


def _after_opening(session: Session, before: list[Layer]) -> None:
    viewer = session.viewer
    opened = [layer for layer in viewer.layers if layer not in before]
    if any(map(is_run, opened)):
        place_atlases(viewer.layers, np.eye(4))
    # A T1 may be opened after its map.
    for layer in [each for each in viewer.layers if each in opened or origin_of(each).registration]:
        uncover_backdrop(viewer, layer, in_template=give_backdrop(viewer, [layer]))
        for scan in unaligned_anatomy(viewer.layers, layer):
            if layer in opened or (scan in opened and layer.visible):
                show_warning(f"{layer.name} was not registered to {scan.name}, and may miss it.")
    show_views(session, opened)


def show_views(session: Session, opened: list[Layer]) -> None:
    """Open the Brain views with the first layers, and fit the canvas to them."""
    viewer = session.viewer
    for layer in opened:
        if (placement := surface_placement(layer)) and not placement.has_meshes:
            show_warning(f"{layer.name} has no meshes to be drawn on; {HOW_TO_GIVE_MESHES}")
    if first := bool(opened) and not session.views_were_opened:
        viewer.window.add_plugin_dock_widget("napari-fmriclust", "Brain views")

    def fit() -> None:
        if first and viewer.layers and viewer.dims.ndisplay == 2:
            viewer.fit_to_view()
        if any(map(surface_placement, opened)):
            session.surfaces.fit()

    QTimer.singleShot(_SETTLING_MS, fit)  # the views take their height from the canvas
