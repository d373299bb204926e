"""From a map to a figure's file."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..figures.options import FigureSettings
from ..geometry.matching import confirmed
from ..io.bids import stem
from ..io.files import user_path
from ..io.labels import whole_numbers
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike, open_volume
from ..io.templates import mni_template
from ..io.writing import check_targets, write_together
from ..progress import Progress, reporting
from ..results.labelmap import LabelMap
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load, open_mask

FORMATS = ("png", "svg", "pdf")


def figure(
    labels: MapLike,
    output: str | os.PathLike[str],
    *,
    anatomy: ImageLike | None = None,
    surface: MeshPaths | None = None,
    same_space: bool = False,
    overwrite: bool = False,
    progress: Progress | bool = False,
    **options: Any,
) -> Path:
    """Draw a map for print, with a legend of its names and the sides marked.

    Parameters
    ----------
    labels : Parcellation, path or image
        A map, or an image of shares from 0 to 1, such as an agreement or a confidence map.
    output : path
        Ending in .png, .svg or .pdf.
    anatomy : path or image, optional
        The background of slices. Without one, a map in MNI space gets the template.
    surface : two paths, optional
        The left and the right mesh, for a surface map that finds none by itself.
    same_space : bool
        Vouch that a volume of unknown space is in MNI space.
    overwrite : bool
    progress : bool or callable
    **options
        `layout` ("slices", "networks" or "cortex"), `cuts` (such as "z=-10,20,x=4"),
        `width` in mm (180) and `dpi` (300).

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> figure("networks_dseg.nii.gz", "networks.pdf", layout="cortex")  # doctest: +SKIP
    """
    from ..figures.layouts import draw_map

    path, settings = user_path(output), FigureSettings.checked(**options)
    if (file_format := path.suffix.lower()[1:]) not in FORMATS:
        raise InputError(f"A figure's name must end in .png, .svg or .pdf, unlike {path.name}.")
    found = _drawable(labels, surface)
    if same_space:
        found = replace(found, geometry=confirmed(found.geometry, mni_template().geometry))
    background = None if anatomy is None else open_volume(anatomy)
    check_targets([path], found.as_input, overwrite)
    with reporting(progress) as report:
        content = draw_map(found, background, settings, file_format, report)
    write_together({path: lambda staged: staged.write_bytes(content)})
    return path


def _drawable(source: MapLike, surface: MeshPaths | None) -> LabelMap:
    from ..figures.layouts import in_steps

    if isinstance(source, Parcellation):
        return source
    image = open_mask(source, surface)
    values = np.nan_to_num(image.only_frame("a map"))
    # Where all inputs agree, an agreement map holds only 0 and 1.
    named = stem(image.name).endswith(("_agreement", "_confidence"))
    if values.min() >= 0 and values.max() <= 1 + 1e-5 and (named or whole_numbers(values) is None):
        return replace(in_steps(values, image.geometry), title=image.name, inputs=list(image.paths))
    return load(source, surface=surface)
