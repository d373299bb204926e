"""Show a registered map, and all else on its run's voxels, where its T1 or the template lies.

Only the display moves. Work and saving stay on the run's own voxels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from napari.layers import Labels, Layer

from ...geometry.grid import Grid
from ..layers.origin import amend, is_anatomy, is_made_here, is_run, origin_of
from ..layers.sources import VolumeSource
from ..layers.upright import UprightArray, upright
from ..layers.volume_placement import VolumePlacement


def align_with_backdrop(layers: Sequence[Layer], layer: Layer) -> bool:
    """Gives whether the map now lies in the template's world."""
    own, registration = _placement(layer), origin_of(layer).registration
    if own is None or registration is None:
        return False
    scans = [each for each in other_anatomy(layers, layer) if not is_in_mni(each)]
    fit = registration.anatomy
    if not (fit and any(_lies_on(each, Grid.of(fit.target)) for each in scans)):
        # Another scan of the person is the backdrop that the user chose, as its header has it.
        fit = None if any(each.visible for each in scans) else registration.template
    matrix = np.array(fit.matrix) if fit else np.eye(4)
    for each in dict.fromkeys(layers):
        # Runs can share their voxels though they are of two people.
        if _lies_on(each, own.geometry) and origin_of(each).registration in (None, registration):
            _move(each, matrix)
    if registration.template and not any(is_in_mni(at) for at in layers if is_run(at)):
        place_atlases(layers, matrix @ np.linalg.inv(registration.template.matrix))
    return fit is not None and fit is registration.template


def place_atlases(layers: Sequence[Layer], matrix: np.ndarray) -> None:
    """Show the opened maps of MNI space in the world that `matrix` leads to."""
    for each in layers:
        if isinstance(each, Labels) and is_in_mni(each) and not is_made_here(each):
            _move(each, matrix)


def unaligned_anatomy(layers: Sequence[Layer], layer: Layer) -> list[Layer]:
    """The visible scans that a raw run's map is not known to lie on."""
    registration = origin_of(layer).registration
    if registration is None:
        return []
    fit = registration.anatomy
    scans = (at for at in other_anatomy(layers, layer) if at.visible and not is_in_mni(at))
    return [each for each in scans if not (fit and _lies_on(each, Grid.of(fit.target)))]


def other_anatomy(layers: Sequence[Layer], layer: Layer) -> list[Layer]:
    """The anatomy that is not on a layer's own voxels, as a mean image would be."""
    own = _placement(layer)
    return [at for at in layers if is_anatomy(at) and not (own and _lies_on(at, own.geometry))]


def _placement(layer: Layer) -> VolumePlacement | None:
    """That of a layer which lies in the world as we put it there."""
    origin = origin_of(layer)
    placement = None if origin.is_subcortex else origin.placement
    return placement if isinstance(placement, VolumePlacement) and placement.anatomical else None


def _lies_on(layer: Layer, grid: Grid) -> bool:
    placement = _placement(layer)
    return placement is not None and placement.geometry.same_as(grid)


def is_in_mni(layer: Layer) -> bool:
    return _placement(layer) is not None and origin_of(layer).family == "MNI"


def _move(layer: Layer, matrix: np.ndarray) -> None:
    before = _placement(layer)
    if before is None or np.allclose(before.fit, matrix, atol=1e-6):
        return
    source, old = VolumeSource(layer), layer.data
    if source.placement.shown is not before.shown:  # the user has put other data into it
        return
    data: np.ndarray | UprightArray
    after = replace(source.placement, fit=matrix)
    if isinstance(old, UprightArray):
        data = UprightArray(old.volume, matrix)
        after = replace(after, shown=data.grid)
    elif isinstance(layer, Labels) or origin_of(layer).values is not None:
        values = source.parcellation().values if source.is_labels else source.image().frame()
        after = replace(after, shown=upright(after.seen, every_voxel=True))
        data = after.to_layer(values.astype(old.dtype))
    else:
        return
    amend(layer, placement=after)
    layer.data = data
    options = after.layer_options()
    if "affine" in options:  # the user has turned the layer
        options |= {"scale": [1] * 3, "translate": [0] * 3}
    layer.affine = options.get("affine", np.eye(layer.ndim + 1))
    layer.scale = [*layer.scale[:-3], *options["scale"]]
    layer.translate = [*layer.translate[:-3], *options["translate"]]
