"""Make layers of images, maps and flat vectors. A worker may: only adding them needs the window.

Each maker gives a list, whose last layer is the main one. CIFTI's subcortex comes before it.
"""

from __future__ import annotations

import re

import numpy as np
from napari.layers import Image, Labels, Layer, Surface
from napari.utils.colormaps import ValidColormapArg, ensure_colormap
from napari.utils.events import Event

from ...errors import InputError
from ...geometry.base import Geometry
from ...geometry.greyordinates import Greyordinates
from ...geometry.grid import Grid
from ...io.bids import entities, stem
from ...io.image import BrainImage
from ...io.labels import looks_like_labels, read_labels
from ...io.volume import Volume
from ...results.parcellation import Parcellation
from ...results.probability_atlas import sums_as_probabilities
from ...results.probability_files import holds_probabilities, is_probseg
from ...results.storage import from_volume
from .colormaps import SHARES, contrast_of, cortex_contrast_of, label_colormap
from .cortex import redraw, surface_data
from .origin import KEY, Origin, Placement, amend, layers_of
from .surface_placement import SurfacePlacement
from .upright import FrameArray, UprightArray
from .volume_placement import VolumePlacement

_AXES = ("z", "y", "x")
# The parts of a BIDS name that tell runs apart, and masks.
_SCAN, _REGION = ("sub", "ses", "task", "run"), ("atlas", "seg", "label", "desc")


def placement_in_world(geometry: Geometry) -> Placement:
    if isinstance(geometry, Greyordinates):
        if not geometry.cortices:
            raise InputError("CIFTI data with no cortex cannot be shown; use the command for it.")
        return SurfacePlacement(geometry)
    assert isinstance(geometry, Grid)
    return VolumePlacement.in_world(geometry)


def image_layers(image: BrainImage, name: str) -> list[Layer]:
    """Labels for a label image; otherwise values that are read as they are viewed."""
    data = UprightArray(image) if isinstance(image, Volume) else None
    first = data.frame(0).ravel() if data else image.frame()
    if image.n_frames == 1 and looks_like_labels(image, first):
        parcellation = from_volume(image, read_labels(image))
        return map_layers(parcellation, placement_in_world(parcellation.geometry), name, image)
    colormap: ValidColormapArg = "gray"
    limits = contrast_of(first) if data else cortex_contrast_of(first)
    several = image.n_frames > 1
    of_labels = several and (is_probseg(image.name) or sums_as_probabilities(image, first))
    no_run = of_labels or (several and holds_probabilities(image.name))
    if of_labels:
        limits = 0, 1 if np.nanmax(first) < 1.01 else 100
        colormap = SHARES if data else "viridis"  # the cortex must not be clear at zero
    if data:
        placement: Placement = VolumePlacement(data.volume.geometry, data.grid)
        origin = Origin(placement=placement, image=image, is_probabilities=no_run)
        return [_image_layer(data, origin, name, colormap, limits)]
    values = first if image.n_frames == 1 else None
    placement = placement_in_world(image.geometry)
    origin = Origin(placement=placement, image=image, values=values, is_probabilities=no_run)
    return _surface_layers(origin, name, colormap, limits)


def map_layers(
    parcellation: Parcellation, placement: Placement, name: str, image: BrainImage | None = None
) -> list[Layer]:
    origin = Origin(placement=placement, image=image, parcellation=parcellation)
    if isinstance(placement, SurfacePlacement):
        return _surface_layers(origin, name, "gray", (0, 1))
    return [_labels_layer(parcellation.values, parcellation, origin, name)]


def overlay_layers(
    values: np.ndarray,
    placement: Placement,
    name: str,
    colormap: ValidColormapArg = SHARES,
    limits: tuple[float, float] = (0, 1),
) -> list[Layer]:
    """Show a flat vector."""
    values = values.astype(np.float32)
    origin = Origin(placement=placement, values=values)
    if isinstance(placement, SurfacePlacement):
        return _surface_layers(origin, name, colormap, limits)
    return [_image_layer(placement.to_layer(values), origin, name, colormap, limits)]


def result_layers(
    result: Parcellation, placement: Placement, method: str, region: str = ""
) -> list[Layer]:
    """The map, named after its region and run, above any hidden layer of its agreement."""
    run = _short_name(result.record.runs[0].name, _SCAN) if result.record.runs else ""
    name = "_".join(
        filter(None, [_short_name(region, _REGION), run, f"{method}-{len(result.numbers)}"])
    )
    layers = map_layers(result, placement, f"{name}_dseg")
    if (shares := result.agreement_values) is None:
        return layers
    agreement = overlay_layers(shares, placement, f"{name}_agreement")
    agreement[-1].visible = False
    return [*agreement, *layers]


def _short_name(name: str, keys: tuple[str, ...]) -> str:
    named = entities(name)
    telling = "_".join(f"{key}-{named[key]}" for key in keys if key in named)
    return telling or re.sub(r"_space-[^_]+|_(bold|dseg)$", "", stem(name))


def _image_layer(
    data: np.ndarray | FrameArray,
    origin: Origin,
    name: str,
    colormap: ValidColormapArg,
    limits: tuple[float, float],
) -> Image:
    placement = origin.placement
    assert isinstance(placement, VolumePlacement)
    options = placement.layer_options()
    if isinstance(data, FrameArray):
        options["axis_labels"] = _AXES
        if data.n_frames > 1:
            time = {"scale": 1, "translate": 0, "units": "pixel", "axis_labels": "frame"}
            options = {key: [first, *options[key]] for key, first in time.items()}
    options |= {"colormap": colormap, "contrast_limits": limits}
    return Image(data, name=name, metadata={KEY: origin}, rgb=False, multiscale=False, **options)


def _labels_layer(
    values: np.ndarray, parcellation: Parcellation, origin: Origin, name: str
) -> Labels:
    assert isinstance(origin.placement, VolumePlacement)
    table = parcellation.label_table
    small = max(table, default=0) < 2**15
    return Labels(
        origin.placement.to_layer(values.astype(np.uint16 if small else np.int32)),
        name=name,
        colormap=label_colormap({label: table[label][1] for label in table}, parcellation),
        features={"index": list(table), "name": [table[label][0] for label in table]},
        metadata={KEY: origin},
        opacity=0.65,
        **origin.placement.layer_options(),
    )


def _surface_layers(
    origin: Origin, name: str, colormap: ValidColormapArg, limits: tuple[float, float]
) -> list[Layer]:
    colors = ensure_colormap(colormap)
    drawn = surface_data(origin, colors, limits)
    layer = Surface(
        drawn[:3],
        vertex_colors=drawn.colors,
        name=name,
        colormap=colors,
        contrast_limits=limits,
        metadata={KEY: origin},
        blending="opaque",
        shading="none",
    )
    set_up_surface(layer)
    amend(layer, subcortex=_subcortex_layer(origin, layer))
    return layers_of(layer)


def _subcortex_layer(origin: Origin, cortex: Surface) -> Layer | None:
    placement, image = origin.placement, origin.image
    assert isinstance(placement, SurfacePlacement)
    if (box := placement.subcortex) is None:
        return None
    own, name = Origin(placement=box, is_subcortex=True), f"{cortex.name} (subcortex)"
    if origin.parcellation:
        labels = placement.in_subcortex(origin.parcellation.values)
        return _labels_layer(labels, origin.parcellation, own, name)
    data: np.ndarray | FrameArray
    if origin.values is not None:
        data = box.to_layer(placement.in_subcortex(origin.values))
    else:
        assert image
        data = FrameArray(
            lambda index: box.to_layer(placement.in_subcortex(image.frame(index))),
            image.n_frames,
            box.shown.shape[::-1],
        )
    return _image_layer(data, own, name, cortex.colormap, tuple(cortex.contrast_limits))


def set_up_surface(layer: Surface) -> None:
    """Make a Surface layer's colours, and its subcortex, follow napari's controls."""
    # Named after it is made, as a layer that gains a time axis forgets these.
    layer.axis_labels = ("frame", *_AXES)[-layer.ndim :]
    layer.units = ("pixel", "mm", "mm", "mm")[-layer.ndim :]
    layer.events.visible.connect(_on_visible)
    layer.events.colormap.connect(_on_colors)
    layer.events.contrast_limits.connect(_on_colors)


def _on_visible(event: Event) -> None:
    for part in layers_of(event.source)[:-1]:
        part.visible = event.source.visible


def _on_colors(event: Event) -> None:
    layer = event.source
    origin = layer.metadata[KEY]
    if origin.values is not None:
        redraw(layer)
    if isinstance(origin.subcortex, Image):
        origin.subcortex.colormap = layer.colormap
        origin.subcortex.contrast_limits = layer.contrast_limits
