"""Open an image of any format, or say why not."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import FileBasedImage
from nibabel.spatialimages import SpatialImage

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES, Greyordinates
from . import surfaces
from .cifti import open_cifti, read_cifti
from .cortices import in_space_of_meshes
from .files import reading, user_path
from .freesurfer import is_overlay
from .hemispheres import hemisphere_path
from .image import BrainImage
from .mesh_names import is_distorted
from .meshes import MeshPaths
from .surfaces import Hemisphere
from .volume import Volume
from .volume_formats import as_volume
from .writing import finish_save


@runtime_checkable
class SurfaceImage(Protocol):
    """nilearn's, known by its parts, as importing it takes a second."""

    mesh: Any
    data: Any


ImageLike = str | os.PathLike[str] | FileBasedImage | SurfaceImage | BrainImage
# Gives the run of this name other meshes, such as those of its map.
Lender = Callable[[str, Greyordinates], Greyordinates]


def open_image(
    source: ImageLike | Sequence[ImageLike], surface: MeshPaths | None = None
) -> BrainImage:
    """Open a map or a mask. One hemisphere's file brings the other, as does the pair's name."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        return _open_pair(source, surface)
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        finish_save(path.parent)
        if surfaces.is_surface_file(path):
            sides = [hemisphere_path(path, side) for side in SIDE_NAMES]
            source = next(filter(Path.is_file, [path, *sides]), path)
    found = _open(source, surface)
    if isinstance(found, Hemisphere):
        return surfaces.join(surfaces.with_partner(found), surface)
    return found


def _open_pair(sources: Sequence[ImageLike], surface: MeshPaths | None) -> BrainImage:
    found = [_open(source, surface) for source in sources]
    pairs = surfaces.paired([each for each in found if isinstance(each, Hemisphere)])
    if len(pairs) != 1 or len(pairs[0]) != len(found):
        raise InputError("Give a map or a mask as one image, or as a left and a right hemisphere.")
    return surfaces.join(pairs[0], surface)


def open_runs(
    sources: Sequence[ImageLike], surface: MeshPaths | None = None, lend: Lender | None = None
) -> list[BrainImage]:
    """Open runs, of which the files of a left and a right hemisphere make one."""
    found = [_open(source, surface) for source in sources]
    runs = [each for each in found if isinstance(each, BrainImage)]
    hemispheres = [each for each in found if isinstance(each, Hemisphere)]
    runs += [surfaces.join(pair, surface) for pair in surfaces.paired(hemispheres)]
    if len({type(run.geometry) for run in runs}) > 1:
        volume = next(run for run in runs if isinstance(run, Volume))
        raise InputError(f"{volume.name} is a volume, and cannot be joined with surface runs.")
    for index, run in enumerate(runs):
        if isinstance(run.geometry, Greyordinates) and run.n_frames > 1:
            geometry = run.geometry if surface or not lend else lend(run.name, run.geometry)
            if (geometry := in_space_of_meshes(geometry)) is not run.geometry:
                runs[index] = copy(run)  # the window may hold the one that was given
                runs[index].geometry = geometry
            run.notes[:] = dict.fromkeys([*run.notes, *_anatomy_notes(run, geometry)])
        elif surface and isinstance(run, Volume):
            raise InputError(f"{run.name} is a volume, and takes no surface mesh.")
    return runs


def open_volume(source: ImageLike) -> Volume:
    image = _open(source, None)
    if not isinstance(image, Volume):
        raise InputError(f"{image.name} holds surface data, and a volume is needed here.")
    return image


def require_real(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        kind = "complex" if dtype.kind == "c" else "RGB"
        raise InputError(f"{name} holds {kind} values, and only real ones are supported.")


def _open(source: ImageLike, surface: MeshPaths | None) -> BrainImage | Hemisphere:
    """Read and check the header. The data stays on disk, where the format allows."""
    if isinstance(source, BrainImage):
        return source
    image: Any = source
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        if surfaces.is_surface_file(path):
            return surfaces.read_hemisphere(path)
        with reading(path, "a brain image"):
            if nib.Cifti2Image.path_maybe_image(path)[0]:
                return open_cifti(*read_cifti(path.absolute()), path.absolute(), surface)
            image = nib.load(path)
    if isinstance(image, SurfaceImage):
        return surfaces.join(surfaces.hemispheres_of(image), surface)
    if not isinstance(image, SpatialImage | nib.Cifti2Image | nib.GiftiImage):
        raise InputError(f"Give a file name or a nibabel image, not {type(image).__name__}.")
    stored = Path(filename).absolute() if (filename := image.get_filename()) else None
    if isinstance(image, nib.Cifti2Image):
        return open_cifti(image.header, image.dataobj, stored, surface)
    if isinstance(image, nib.GiftiImage):
        return surfaces.as_hemisphere(image, stored)
    name = stored.name if stored else "The image"
    require_real(name, np.dtype(getattr(image.dataobj, "dtype", float)))
    if is_overlay(image, name):
        with reading(stored, "surface data") if stored else nullcontext():
            return surfaces.as_hemisphere(image, stored)
    return as_volume(image, stored)


def _anatomy_notes(run: BrainImage, geometry: Greyordinates) -> Iterator[str]:
    """Refuse a run with no mesh before it is read; note a distorted one, or a wall left in."""
    for cortex, span in geometry.hemispheres():
        mesh = cortex.anatomy.mesh
        if mesh.path and is_distorted(mesh.path):
            yield (
                f"The mesh {mesh.path.name} distorts distances, and so the smoothing; "
                "give the midthickness."
            )
        if len(mesh.points) > len(cortex) or cortex.anatomy.medial_wall is not None:
            continue
        first, last = run.frame(0)[span], run.frame(run.n_frames - 1)[span]
        if cortex.fills_wall(abs(first.astype(float) - last) > 0):
            yield f"Without a mask, the medial wall of {run.name} stays in: it holds data."
