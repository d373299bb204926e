"""Put results on the screen, and go to a place in them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer

from ...io.image import BrainImage
from ...io.templates import mni_template
from ..layers.making import image_layers
from ..layers.origin import Placement, is_anatomy, is_made_here, is_run, origin_of
from ..layers.surface_placement import Pose, SurfacePlacement
from .aligning import align_with_backdrop, is_in_mni, other_anatomy
from .session import session_of

TEMPLATE = "MNI152 template"
# As shares of a map along z, y and x: a brain's ventricles, and just off its midline.
_MIDDLE = 0.62, 0.45, 0.46


def add_layers(viewer: Viewer, layers: Sequence[Layer], covering: Sequence[object] = ()) -> None:
    in_template = give_backdrop(viewer, layers)
    hide_clutter(viewer, covering, in_template=in_template)
    viewer.layers.extend(layers)


def give_backdrop(viewer: Viewer, layers: Sequence[Layer]) -> bool:
    """Lay a map on its T1, or else on the template. Gives whether it is shown in MNI space."""
    if not isinstance(layer := layers[-1], Labels):
        return False
    registered = align_with_backdrop([*viewer.layers, *layers], layer)
    in_template = registered or is_in_mni(layer)
    if registered:
        backdrops = [each for each in other_anatomy(viewer.layers, layer) if each.visible]
    else:
        backdrops = list(filter(is_anatomy, viewer.layers))
    # In 3D the template would hide the cortex.
    if in_template and not backdrops and viewer.dims.ndisplay == 2:
        if TEMPLATE not in viewer.layers:
            active = viewer.layers.selection.active
            # Inserted below others, it would have napari tell Qt of rows that are not there yet.
            viewer.layers.extend(image_layers(mni_template(), TEMPLATE))
            viewer.layers.move(len(viewer.layers) - 1, 0)
            viewer.layers.selection.active = active
        viewer.layers[TEMPLATE].visible = True
    return in_template


def add_hidden_mask(viewer: Viewer, image: BrainImage, name: str) -> Layer:
    image.marked_as_labels, active = True, viewer.layers.selection.active
    layers = image_layers(image, name)
    layers[-1].visible = False
    viewer.layers.extend(layers)
    viewer.layers.selection.active = active
    return layers[-1]


def uncover_backdrop(viewer: Viewer, layer: Layer, *, in_template: bool) -> None:
    """Hide the runs that lie between a map and its anatomy."""
    is_placed = in_template or origin_of(layer).registration
    has_backdrop = any(each.visible and is_anatomy(each) for each in viewer.layers)
    if isinstance(layer, Labels) and layer.visible and is_placed and has_backdrop:
        for run in filter(is_run, viewer.layers):
            run.visible = False


def hide_clutter(viewer: Viewer, covering: Sequence[object], *, in_template: bool) -> None:
    """Hide earlier results and the `covering` layers, but a run only if there is anatomy."""
    visible = [layer for layer in viewer.layers if layer.visible]
    anatomy = [layer for layer in visible if is_anatomy(layer) and layer not in covering]
    # The template is no backdrop for a map of another space.
    has_backdrop = any(in_template or layer.name != TEMPLATE for layer in anatomy)
    for layer in visible:
        is_backdrop = isinstance(layer, Image) and is_run(layer) and not has_backdrop
        if is_made_here(layer) or (layer in covering and not is_backdrop):
            layer.visible = False


def bring_into_view(viewer: Viewer, layer: Layer, *, centre: bool = False) -> None:
    """Along each axis, move to the slice that holds most of a map, if this one shows little.

    With `centre`, it starts from the map's middle.
    """
    if not isinstance(layer, Labels):
        return
    dims, inside = viewer.dims, np.asarray(layer.data) > 0
    here = np.array(layer.world_to_data(dims.point))
    for axis in range(-layer.ndim, 0):
        counts = np.moveaxis(inside, axis, 0).sum(axis=tuple(range(1, layer.ndim)))
        if centre:
            here[axis] = np.searchsorted(counts.cumsum(), _MIDDLE[max(axis, -3)] * counts.sum())
        index = round(here[axis])
        if not 0 <= index < len(counts) or counts[index] < counts.max() / 2:
            here[axis] = counts.argmax()
    dims.point = (*dims.point[: -layer.ndim], *layer.data_to_world(here))


def go_to(viewer: Viewer, placement: Placement, item: int) -> None:
    """Move the crosshair to a voxel, or turn the cortex to show a vertex."""
    if isinstance(placement, SurfacePlacement):
        if (vertices := np.flatnonzero(placement.items == item)).size:
            if placement.has_meshes:
                _, normals = placement.posed(Pose())
                lateral = normals[vertices[0], 0] < 0
                session_of(viewer).surfaces.look("lateral" if lateral else "medial")
            return
        assert placement.subcortex
        item = int(np.argmax(placement.voxel_items == item))
        placement = placement.subcortex
    axes = [viewer.dims.ndim + axis for axis in placement.spatial_axes()]
    viewer.dims.set_point(axes, placement.viewed_position(item).tolist())
