"""Put other values or another map on a layer that is on the screen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from napari.layers import Labels, Layer, Surface

from ...results.parcellation import Parcellation
from .colormaps import label_colormap
from .cortex import redraw
from .origin import KEY, amend, layers_of, origin_of, surface_placement
from .sources import VolumeSource, label_colors
from .volume_placement import VolumePlacement

_VERSIONS = 30


def set_values(layer: Layer, values: np.ndarray) -> None:
    """Show another flat vector in a layer made by `overlay_layers`."""
    origin, values = layer.metadata[KEY], values.astype(np.float32)
    amend(layer, values=values)
    if not isinstance(layer, Surface):
        layer.data = origin.placement.to_layer(values)
        return
    redraw(layer)
    if origin.subcortex is not None:
        placement = origin.placement
        origin.subcortex.data = placement.subcortex.to_layer(placement.in_subcortex(values))


def set_map(
    layer: Layer,
    parcellation: Parcellation,
    *,
    undoable: bool = True,
    before: Parcellation | None = None,
) -> None:
    """Show a map's labels, names and colours, and keep its record for saving.

    If it is `undoable`, napari's own undo takes back the change to a Labels layer, and brings
    back the record of the map as it was `before`, with any painting.
    """
    origin = origin_of(layer)
    if placement := surface_placement(layer):
        amend(layer, parcellation=parcellation)
        redraw(layer)
        if isinstance(origin.subcortex, Labels) and placement.subcortex:
            values = placement.in_subcortex(parcellation.values)
            _write(origin.subcortex, placement.subcortex, values, undoable)
            _name_and_color(origin.subcortex, parcellation)
        return
    assert isinstance(layer, Labels)
    source = VolumeSource(layer)
    versions = [origin.parcellation or before or source.parcellation()]
    if before and before.record != versions[0].record:
        versions.append(before)
    earlier = (*origin.earlier, *versions) if undoable else ()
    _write(layer, source.placement, parcellation.values, undoable)
    _name_and_color(layer, parcellation)
    earlier = *earlier[:1], *earlier[1:][-_VERSIONS:]
    own = origin.placement or source.placement
    amend(layer, placement=own, parcellation=parcellation, earlier=earlier)


def set_names(layer: Layer, parcellation: Parcellation) -> None:
    """As `set_map`, for a map whose labels the layer already shows."""
    origin = origin_of(layer)
    if isinstance(layer, Surface):
        amend(layer, parcellation=parcellation)
    elif origin.parcellation:  # the source of the names is an input from now on
        amend(layer, parcellation=replace(origin.parcellation, inputs=parcellation.inputs))
    for part in layers_of(layer):
        if isinstance(part, Labels):
            _name_and_color(part, parcellation)


def _write(layer: Labels, placement: VolumePlacement, values: np.ndarray, undoable: bool) -> None:
    old, new = np.asarray(layer.data), placement.to_layer(values)
    dtype = np.promote_types(old.dtype, np.min_scalar_type(new.max()))
    new = np.broadcast_to(new, old.shape)
    if not undoable:
        layer.data = new.astype(dtype)
        return
    if dtype != old.dtype or old is not layer.data or not old.flags.writeable:
        layer.data = old.astype(dtype)
    if (changed := np.nonzero(old != new))[0].size:
        # napari writes into the drawn slice too, and a hidden layer has none.
        with layer.events.visible.blocker():
            if hidden := not layer.visible:
                layer.visible = True
            layer.data_setitem(changed, new[changed].astype(dtype), refresh=False)
            if hidden:
                layer.visible = False
        layer.refresh()


def _name_and_color(layer: Labels, parcellation: Parcellation) -> None:
    """Labels that go out of use keep theirs, for undo. So do other columns of the features."""
    table, features = parcellation.label_table, layer.features
    if "index" not in features:
        features = features.assign(index=features.index)
    features = features.set_index("index").reindex(sorted({*features["index"], *table}))
    names = features["name"].dropna().to_dict() if "name" in features else {}
    names |= {label: name for label, (name, _) in table.items()}
    features["name"] = [names.get(label) or parcellation.name_of(label) for label in features.index]
    layer.features = features.reset_index()
    shown = label_colors(layer.colormap, features.index.to_numpy(layer.dtype))
    wanted = shown | {label: color for label, (_, color) in table.items()}
    if wanted != shown:
        layer.colormap = label_colormap(wanted, parcellation)
