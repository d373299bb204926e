"""napari's writers: a layer is saved on its source's own grid or mesh, as edited."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer, Surface

from ...errors import InputError
from ...geometry.base import Geometry
from ...io.bids import stem
from ...io.hemispheres import pair_path
from ...io.image import BrainImage
from ...io.outputs import image_files, output_paths, usual_ending
from ...io.writing import check_targets, write_together
from ...results.parcellation import Parcellation
from ...results.saving import save
from ...results.storage import is_result, load
from ..layers.origin import files_of, is_map, layers_of, origin_of
from ..layers.sources import source_of

_HOW_IT_WAS_MADE = {"method", "settings", "runs", "provenance"}


def write_labels(path: str, data: np.ndarray, attributes: dict[str, Any]) -> list[str]:
    return _write(Path(path), Labels(data, **attributes))


def write_image(path: str, data: np.ndarray, attributes: dict[str, Any]) -> list[str]:
    return _write(Path(path), Image(data, **attributes))


def write_surface(path: str, data: tuple[np.ndarray, ...], attributes: dict[str, Any]) -> list[str]:
    named = {key: attributes[key] for key in ("name", "metadata", "contrast_limits")}
    return _write(Path(path), Surface(data, **named))


def _write(target: Path, layer: Layer) -> list[str]:
    viewer = napari.current_viewer()
    opened = list(viewer.layers) if viewer else []
    layer = _whole(layer, opened)
    try:
        if layer.ndim not in (3, 4) or getattr(layer, "rgb", False):
            raise InputError(f"{layer.name} is not a 3D or 4D brain image.")
        source = source_of(layer)
        if is_map(layer):
            inputs = files_of(each for each in opened if not origin_of(each).parcellation)
            written = _save_map(source.parcellation(), target, inputs)
        else:
            written = _save_values(source.image(), target, files_of(opened))
    except InputError as error:
        # napari takes a ValueError to mean that there is no writer, and drops its message.
        raise OSError(re.sub(r", or give --overwrite.*", ".", str(error))) from None
    return [str(path) for path in written]


def _whole(layer: Layer, opened: list[Layer]) -> Layer:
    """The subcortex is saved with its cortex."""
    origin = origin_of(layer)
    for other in opened:
        if any(origin_of(part) is origin for part in layers_of(other)[:-1]):
            return other
    return layer


def _save_map(parcellation: Parcellation, target: Path, inputs: list[Path]) -> list[Path]:
    # napari's dialog has asked about replacing the name as typed, and about no other file.
    confirmed = target.exists() and is_result(target)
    geometry = parcellation.geometry
    if confirmed and len(output_paths(pair_path(target), geometry)) == 2:
        target = pair_path(target)  # one hemisphere's file stands for both
    parcellation = replace(parcellation, inputs=[*parcellation.inputs, *inputs])
    target = _with_ending(target, geometry, labels=True)
    return _save_again(parcellation, target) if confirmed else parcellation.save(target)


def _save_values(image: BrainImage, typed: Path, inputs: list[Path]) -> list[Path]:
    target = _with_ending(typed, image.geometry, labels=False)
    targets = output_paths(target, image.geometry, labels=False)
    confirmed = targets == [typed]
    check_targets(targets, [*inputs, *image.paths], confirmed)
    values = image.frame() if image.n_frames == 1 else np.array(list(image.frames()))
    write_together(image_files(target, values, image.geometry), overwrite=confirmed)
    return targets


def _with_ending(target: Path, geometry: Geometry, *, labels: bool) -> Path:
    if stem(target.name) != target.name:
        return target
    return target.with_name(target.name + usual_ending(geometry, labels=labels))


def _save_again(held: Parcellation, path: Path) -> list[Path]:
    """Replace a map, and keep what was written into its files if those are of this very map.

    A map can stay open for hours. Where a name or colour was changed in both places, its own stays.
    """
    merged = held
    with suppress(InputError):  # a damaged map can be replaced too
        saved = load(path)
        made = [each.record.model_dump(include=_HOW_IT_WAS_MADE) for each in (held, saved)]
        if made[0] == made[1] and _mostly_agree(held.values, saved.values):
            merged = _merged(held, saved)
    return save(merged, path, overwrite=True, held=held)


def _mostly_agree(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return False
    return bool(2 * ((first == second) & (first > 0)).sum() > (first > 0).sum())


def _merged(held: Parcellation, saved: Parcellation) -> Parcellation:
    names, colors = dict(held.names), dict(held.colors)
    for label in saved.names.keys() | saved.colors.keys():
        name, color = saved.entry_as_saved(label)
        if held.name_of(label) == name:
            names[label] = saved.name_of(label)
        if held.color_of(label) == color:
            colors[label] = saved.color_of(label)
    return replace(
        held,
        names=names,
        colors=colors,
        columns=saved.columns,
        layout=saved.layout,
        record=held.record.model_copy(update=saved.record.model_extra),
    )
