"""napari's reader and writer."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
from napari.layers import Labels
from napari.utils.notifications import show_warning

from ..errors import InputError
from ..io.bids import stem
from ..io.reading import open_volume
from ..results.storage import is_result
from .layers import LayerData, origin_of, volume_layer
from .orientation import orient
from .sources import Source

Paths = str | os.PathLike[str] | Sequence[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    return read if all(stem(each.name) != each.name for each in _listed(path)) else None


def read(path: Paths) -> list[LayerData]:
    layers = []
    for each in _listed(path):
        volume = open_volume(each)
        layers.append(volume_layer(volume, stem(each.name)))
        for note in volume.notes:
            show_warning(note)
    if viewer := napari.current_viewer():
        orient(viewer)
    return layers


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save a Labels layer on its source's grid, as edited."""
    layer, target = Labels(data, **attributes), Path(path)
    parcellation = Source(layer).parcellation()
    viewer = napari.current_viewer()
    origins = filter(None, map(origin_of, viewer.layers if viewer else []))
    images = [each.volume.path for each in origins if each.volume and not each.parcellation]
    parcellation = replace(parcellation, inputs=parcellation.inputs + [at for at in images if at])
    # napari's dialog has asked about replacing the name as typed, and about no other file.
    confirmed = target.exists() and is_result(target)
    if stem(target.name) == target.name:
        target = target.with_name(target.name + ".nii.gz")
    try:
        return [str(written) for written in parcellation.save(target, overwrite=confirmed)]
    except InputError as error:
        # napari takes a ValueError to mean that there is no writer, and drops its message.
        raise OSError(str(error)) from None


def _listed(path: Paths) -> list[Path]:
    return [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
