"""Put results on the screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from .layers import origin_of


def add_layers(viewer: Any, layers: list[Layer], covering: Sequence[Any] = ()) -> Iterator[None]:
    """Add a result, pausing between steps so that the window can draw."""
    yield from hide_clutter(viewer, covering)
    for layer in layers:
        # Adding a layer and first drawing it each take a while.
        shown, layer.visible = layer.visible, False
        viewer.add_layer(layer)
        yield
        layer.visible = shown
        yield


def hide_clutter(viewer: Any, covering: Sequence[Any]) -> Iterator[None]:
    """Hide earlier results and the `covering` layers, but a run only if there is anatomy."""
    visible = [layer for layer in viewer.layers if layer.visible]
    images = [layer for layer in visible if isinstance(layer, Image)]
    origins = [origin_of(layer) for layer in images if layer.ndim == 3 and layer not in covering]
    anatomy = any(origin and origin.volume for origin in origins)
    for layer in visible:
        origin = origin_of(layer)
        is_result = origin is not None and origin.volume is None
        is_backdrop = layer in images and layer.ndim == 4 and not anatomy
        if is_result or (layer in covering and not is_backdrop):
            layer.visible = False
            yield


def sliced_axes(viewer: Any, layer: Any) -> list[int]:
    """The layer's axes that have a slider, counted from its last."""
    dims = viewer.dims
    return [axis - dims.ndim for axis in dims.not_displayed if dims.ndim - axis <= layer.ndim]


def bring_into_view(viewer: Any, layer: Any, label: int | None = None) -> None:
    """Move to the slice that holds most of a cluster, whose centre may lie outside it.

    For a whole map, move only if the present slice shows little of it.
    """
    dims, data = viewer.dims, np.asarray(layer.data)
    inside = data > 0 if label is None else data == label
    here = np.array(layer.world_to_data(dims.point))
    for axis in sliced_axes(viewer, layer):
        counts = np.moveaxis(inside, axis, 0).sum(axis=tuple(range(1, layer.ndim)))
        index = round(here[axis])
        if not 0 <= index < len(counts) or counts[index] < counts.max() / (1 if label else 2):
            here[axis] = counts.argmax()
            dims.set_point(dims.ndim + axis, layer.data_to_world(here)[axis])


def label_at(layer: Any, position: Sequence[float]) -> int:
    """napari's `get_value` gives nothing for a hidden layer."""
    index = np.rint(layer.world_to_data(position)).astype(int)
    inside = (index >= 0).all() and (index < layer.data.shape).all()
    return int(layer.data[tuple(index)]) if inside else 0
