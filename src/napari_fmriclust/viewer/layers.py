"""Make napari layers from volumes and maps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap

from ..geometry.grid import Grid
from ..io.labels import looks_like_labels, read_labels
from ..io.volume import Volume
from ..results.parcellation import Parcellation
from ..results.storage import from_volume
from .placement import Placement
from .upright import UprightArray

KEY = "fmriclust"
# Labels above the highest get colours too, for painting with.
_SPARE_COLORS, _MOST_CYCLIC = 64, 4000

LayerData = tuple[Any, dict[str, Any], str]


@dataclass(frozen=True, eq=False)
class Origin:
    """What a layer of ours keeps in its metadata."""

    placement: Placement
    volume: Volume | None = None
    parcellation: Parcellation | None = None

    def __deepcopy__(self, memo: Any) -> Origin:
        return self


def origin_of(layer: Any) -> Origin | None:
    origin = layer.metadata.get(KEY)
    return origin if isinstance(origin, Origin) else None


def volume_layer(volume: Volume, name: str) -> LayerData:
    """Labels for a label image; otherwise an image that is read as it is viewed."""
    data = UprightArray(volume)
    # Reaching the last frame tests the file, and indexes a compressed one for quick scrolling.
    frame = data.frame(volume.n_frames - 1)
    if volume.n_frames == 1 and looks_like_labels(volume, frame.ravel()):
        parcellation = from_volume(volume, read_labels(volume))
        return labels_layer(
            parcellation, Placement.in_world(cast(Grid, parcellation.geometry)), name, volume
        )
    placement = Placement(volume.geometry, data.grid)
    options = {**placement.layer_options(), "axis_labels": ["z", "y", "x"]}
    if data.ndim == 4:
        for key, first in (
            ("scale", 1),
            ("translate", 0),
            ("units", "pixel"),
            ("axis_labels", "frame"),
        ):
            options[key] = [first, *options[key]]
    options |= {"contrast_limits": _contrast(frame), "rgb": False, "multiscale": False}
    return data, {"name": name, "metadata": {KEY: Origin(placement, volume)}, **options}, "image"


def labels_layer(
    parcellation: Parcellation, placement: Placement, name: str, volume: Volume | None = None
) -> LayerData:
    numbers = np.unique(parcellation.labels[parcellation.labels > 0]).tolist()
    small = max(numbers, default=0) < 2**15
    options = {
        "name": name,
        "colormap": _colormap(parcellation, numbers),
        "features": {"index": numbers, "name": [parcellation.name_of(label) for label in numbers]},
        "metadata": {KEY: Origin(placement, volume, parcellation)},
        "opacity": 0.65,
        **placement.layer_options(),
    }
    labels = parcellation.labels.astype(np.uint16 if small else np.int32)
    return placement.to_layer(labels), options, "labels"


def map_layer(values: np.ndarray, placement: Placement, name: str, **options: Any) -> LayerData:
    """An image of values from 0 to 1, clear where it is 0."""
    options = {"colormap": clear_at_zero(), "contrast_limits": (0, 1), "rgb": False, **options}
    options |= {"name": name, "metadata": {KEY: Origin(placement)}, **placement.layer_options()}
    return placement.to_layer(values.astype(np.float32)), options, "image"


def result_layers(result: Parcellation, placement: Placement, method: str) -> list[Layer]:
    """Made in the worker: only adding them to the viewer needs the GUI thread."""
    count = len(np.unique(result.labels[result.labels > 0]))
    layers = [labels_layer(result, placement, f"{method}-{count}_dseg")]
    if result.agreement is not None:
        layers.insert(
            0, map_layer(result.agreement, placement, f"{method}-{count} agreement", visible=False)
        )
    return [Layer.create(*data) for data in layers]


def clear_at_zero(signed: bool = False) -> dict[str, Any]:
    if signed:
        colors = [
            (0.6, 1, 1, 1),
            (0, 0.4, 1, 0.9),
            (0, 0, 0.5, 0),
            (0.5, 0, 0, 0),
            (1, 0.2, 0, 0.9),
            (1, 1, 0.3, 1),
        ]
        return {"name": "correlation", "colors": colors, "controls": [0, 0.3, 0.42, 0.58, 0.7, 1]}
    colors = [
        (0.2, 0, 0.3, 0),
        (0.27, 0, 0.33, 1),
        (0.23, 0.32, 0.55, 1),
        (0.13, 0.66, 0.52, 1),
        (1, 0.9, 0.14, 1),
    ]
    return {"name": "share", "colors": colors, "controls": [0, 0.01, 0.5, 0.75, 1]}


def _colormap(parcellation: Parcellation, numbers: list[int]) -> Any:
    highest = max(numbers, default=0)
    if highest > _MOST_CYCLIC:
        colors: dict[Any, str] = {label: parcellation.color_of(label) for label in numbers}
        return DirectLabelColormap(color_dict={**colors, 0: "transparent", None: "white"})
    cycle = [parcellation.color_of(label) for label in range(1, highest + _SPARE_COLORS)]
    return CyclicLabelColormap(colors=["transparent", *cycle])


def _contrast(frame: np.ndarray) -> tuple[float, float]:
    sample = frame[::2, ::2, ::2] if frame.size > 1e6 else frame
    values = sample[np.isfinite(sample) & (sample != 0)]
    low, high = np.percentile(values.astype(np.float32), [0.5, 99.8]) if values.size else (0, 1)
    # Headroom keeps white matter grey enough for labels to stand out on it.
    low, high = min(float(low), 0.0), 1.2 * high
    return low, float(high) if high > low else low + 1
