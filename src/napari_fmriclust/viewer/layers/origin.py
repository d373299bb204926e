"""What a layer of ours knows of its data, and what kind of thing any layer is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Surface

from ...geometry.registration import Registration
from ...io.image import BrainImage
from ...results.parcellation import Parcellation
from .surface_placement import Pose, SurfacePlacement
from .volume_placement import VolumePlacement

KEY = "fmriclust"
Placement = VolumePlacement | SurfacePlacement


@dataclass(frozen=True, eq=False, kw_only=True)
class Origin:
    """Kept in the layer's metadata. That of a layer from elsewhere is empty."""

    placement: Placement | None = None
    image: BrainImage | None = None  # that it was opened from; a result has none
    parcellation: Parcellation | None = None
    # What the map was before its edits, so that napari's undo brings its record back too.
    earlier: tuple[Parcellation, ...] = ()
    values: np.ndarray | None = None  # of an overlay, flat
    pose: Pose = field(default_factory=Pose)
    subcortex: Layer | None = None  # of a Surface layer of CIFTI data
    is_subcortex: bool = False
    is_probabilities: bool = False  # a frame for each label, and not for each time
    is_painted: bool = False  # begun blank, as a region

    def __deepcopy__(self, memo: object) -> Origin:
        return self

    @property
    def family(self) -> str | None:
        """That of its space, such as MNI."""
        return self.placement.geometry.space.family if self.placement else None

    @property
    def registration(self) -> Registration | None:
        """That of a raw run's map."""
        return self.parcellation.geometry.registration if self.parcellation else None


def origin_of(layer: Layer | None) -> Origin:
    origin = None if layer is None else layer.metadata.get(KEY)
    return origin if isinstance(origin, Origin) else Origin()


def amend(layer: Layer, **changes: Any) -> None:
    layer.metadata[KEY] = replace(origin_of(layer), **changes)


def layers_of(layer: Layer) -> list[Layer]:
    """All that show one thing: any subcortex, and then the layer itself."""
    subcortex = origin_of(layer).subcortex
    return [layer] if subcortex is None else [subcortex, layer]


def files_of(layers: Iterable[Layer]) -> list[Path]:
    return [path for at in map(origin_of, layers) if at.image for path in at.image.paths]


def surface_placement(layer: Layer | None) -> SurfacePlacement | None:
    placement = origin_of(layer).placement if isinstance(layer, Surface) else None
    return placement if isinstance(placement, SurfacePlacement) else None


def is_made_here(layer: Layer) -> bool:
    """A result or an overlay, which was not opened from a file."""
    origin = origin_of(layer)
    return origin.placement is not None and origin.image is None and not origin.is_subcortex


def is_run(layer: Layer) -> bool:
    """A result can have a time axis too, but only to lie beside its run."""
    is_series = _holds_values(layer) and layer.ndim == 4
    return is_series and not (is_made_here(layer) or origin_of(layer).is_probabilities)


def is_map(layer: Layer) -> bool:
    if surface_placement(layer):
        return origin_of(layer).parcellation is not None
    return isinstance(layer, Labels) and layer.ndim in (3, 4) and not origin_of(layer).is_subcortex


def is_volume(layer: Layer) -> bool:
    """One frame of values in voxels, such as anatomy."""
    return isinstance(layer, Image) and _holds_one_frame(layer)


def is_anatomy(layer: Layer) -> bool:
    """An opened volume that is not known to be a mask."""
    image = origin_of(layer).image
    return is_volume(layer) and image is not None and "probseg" not in image.name


def is_mask(layer: Layer) -> bool:
    return is_map(layer) or _holds_one_frame(layer)


def _holds_one_frame(layer: Layer) -> bool:
    return _holds_values(layer) and not (is_run(layer) or origin_of(layer).is_probabilities)


def _holds_values(layer: Layer) -> bool:
    if surface_placement(layer):
        return not is_map(layer)
    is_image = isinstance(layer, Image) and not layer.rgb
    return is_image and layer.ndim in (3, 4) and not origin_of(layer).is_subcortex
