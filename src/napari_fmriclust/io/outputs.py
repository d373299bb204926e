"""Flat vectors as files, in the format that their geometry came in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.grid import Grid
from .writing import Writer

# Each label's name, and its colour as #rrggbb.
LabelTable = Mapping[int, tuple[str, str]]


def usual_ending(geometry: Geometry, *, labels: bool) -> str:
    """How the name of a file of labels, or of other values, ends for this geometry."""
    return ".nii.gz"


def output_paths(path: Path, geometry: Geometry, *, labels: bool = True) -> list[Path]:
    """The files that saving as `path` makes. Refuses an ending that does not fit the data."""
    if not re.search(r".\.nii(\.gz)?$", path.name, re.I):
        raise InputError(f"The output's name must end in .nii.gz or .nii, unlike {path.name}.")
    return [path]


def as_image(values: np.ndarray, geometry: Geometry, table: LabelTable | None = None) -> Any:
    """A flat vector as the image object of its geometry. With a `table`, it holds labels."""
    assert isinstance(geometry, Grid)
    if table is None:
        return geometry.image(geometry.to_array(values))
    small = values.max() <= np.iinfo(np.int16).max
    image = geometry.image(geometry.to_array(values.astype(np.int16 if small else np.int32)))
    image.header.set_intent("label")
    return image


def image_files(
    path: Path, values: np.ndarray, geometry: Geometry, table: LabelTable | None = None
) -> dict[Path, Writer]:
    """A writer for each of the `output_paths`. With a `table`, the values are labels."""
    [target] = output_paths(path, geometry, labels=table is not None)
    return {target: as_image(values, geometry, table).to_filename}
