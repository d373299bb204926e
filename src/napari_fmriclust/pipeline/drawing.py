"""From a map to a figure's file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..figures.options import FigureSettings
from ..io.files import user_path
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike, open_image, open_volume
from ..io.writing import check_targets, write_together
from ..progress import Progress, reporting
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load

FORMATS = ("png", "svg", "pdf")


def figure(
    labels: MapLike,
    output: str | os.PathLike[str],
    *,
    anatomy: ImageLike | None = None,
    surface: MeshPaths | None = None,
    overwrite: bool = False,
    progress: Progress | bool = False,
    **options: Any,
) -> Path:
    """Draw a map for print, with a legend of its names and the sides marked.

    Parameters
    ----------
    labels : Parcellation, path or image
    output : path
        Ending in .png, .svg or .pdf.
    anatomy : path or image, optional
        The background of slices. Without one, a map in MNI space gets the template.
    surface : two paths, optional
        The left and the right mesh, for a surface map that finds none by itself.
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
    found = labels if isinstance(labels, Parcellation) else load(open_image(labels, surface))
    background = None if anatomy is None else open_volume(anatomy)
    check_targets([path], found.as_input, overwrite)
    with reporting(progress) as report:
        content = draw_map(found, background, settings, file_format, report)
    write_together({path: lambda staged: staged.write_bytes(content)})
    return path
