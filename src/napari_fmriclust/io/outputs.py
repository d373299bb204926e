"""Flat vectors as files, in the format that their geometry came in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from .cifti import cifti_image
from .hemispheres import hemisphere_path, side_of
from .label_tables import LabelTable
from .surfaces import gifti_images, surface_image
from .writing import Writer

_CIFTI_KINDS = r"\.[dp](label|scalar|tseries|conn)\.nii(\.gz)?$"


def usual_ending(geometry: Geometry, *, labels: bool) -> str:
    """How the name of a file of labels, or of other values, ends for this geometry."""
    if not isinstance(geometry, Greyordinates):
        return ".nii.gz"
    if geometry.axis is None:
        return ".label.gii" if labels else ".shape.gii"
    return ".dlabel.nii" if labels else ".dscalar.nii"


def output_paths(path: Path, geometry: Geometry, *, labels: bool = True) -> list[Path]:
    """The files that saving as `path` makes. Refuses an ending that does not fit the data."""
    name, ending = path.name.lower(), usual_ending(geometry, labels=labels)
    if not isinstance(geometry, Greyordinates):
        if re.search(r".\.nii(\.gz)?$", name) and not re.search(_CIFTI_KINDS, name):
            return [path]
        raise InputError(
            f"The output's name must end in .nii.gz or .nii for a volume, unlike {path.name}."
        )
    if not name[1:].endswith((ending, ending.replace(".shape.", ".func."))):
        kind = "surface" if geometry.axis is None else "CIFTI"
        raise InputError(
            f"The output's name must end in {ending} for {kind} data, unlike {path.name}."
        )
    if geometry.axis is not None:
        return [path]
    sides = [cortex.side for cortex in geometry.cortices]
    if (named := side_of(path.name)) is None:
        return [hemisphere_path(path, side) for side in sides]
    if sides != [named]:
        raise InputError(
            f"{path.name} names a hemisphere that is not all of this map; "
            "leave the side out of the name, and each file gets its own."
        )
    return [path]


def as_image(values: np.ndarray, geometry: Geometry, table: LabelTable | None = None) -> Any:
    """A flat vector, or maps x items, as a NIfTI, CIFTI or nilearn surface image.

    With a `table`, the values are labels.
    """
    if isinstance(geometry, Greyordinates):
        if geometry.axis is None:
            return surface_image(values, geometry)
        return cifti_image(values, geometry, table)
    assert isinstance(geometry, Grid)
    if values.ndim > 1:
        maps = values.reshape(len(values), *geometry.ras.shape)
        return geometry.image(geometry.from_ras(np.moveaxis(maps, 0, -1)))
    if table is None:
        return geometry.image(geometry.to_array(values))
    small = values.max() <= np.iinfo(np.int16).max
    image = geometry.image(geometry.to_array(values.astype(np.int16 if small else np.int32)))
    image.header.set_intent("label")
    return image


def image_files(
    path: Path,
    values: np.ndarray,
    geometry: Geometry,
    table: LabelTable | None = None,
    names: Sequence[str] = (),
) -> dict[Path, Writer]:
    """A writer for each of the `output_paths`. With a `table`, the values are labels."""
    targets = output_paths(path, geometry, labels=table is not None)
    if not isinstance(geometry, Greyordinates):
        images = [as_image(values, geometry, table)]
    elif geometry.axis is None:
        images = gifti_images(values, geometry, table, names)
    else:
        images = [cifti_image(values, geometry, table, names)]
    return {target: image.to_filename for target, image in zip(targets, images, strict=True)}


def series_files(
    path: Path,
    geometry: Geometry,
    names: Sequence[str],
    columns: Sequence[np.ndarray],
    rows: np.ndarray,
) -> dict[Path, Writer]:
    """Writers of an image with a map for each name, of which map i is `columns[i][rows]`.

    Row 0 holds zeros.
    """
    if not isinstance(geometry, Grid):
        maps = np.array([column[rows] for column in columns])
        return image_files(path, maps, geometry, names=names)
    header = geometry.image(np.broadcast_to(np.float32(0), (*geometry.shape, len(names)))).header
    header.set_slope_inter(1, 0)

    def write(target: Path) -> None:
        """A map at a time, and with isal: nibabel would hold them all, and compress slowly."""
        stored = geometry.to_array(rows).ravel(order="F")
        items, frame = np.flatnonzero(stored), np.zeros(len(stored), header.get_data_dtype())
        stored = stored[items]
        with igzip.IGzipFile(target, "wb", compresslevel=1, mtime=0) as file:
            header.write_to(file)
            for column in columns:
                frame[items] = column.take(stored)
                file.write(frame.data)

    return {path: write}
