"""Read and write meshes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES, Side
from ..geometry.mesh import Mesh
from .files import reading, user_path
from .hemispheres import STRUCTURE, STRUCTURES, side_of
from .mesh_names import owner_of, states_mni
from .shipped import fsaverage5_path

MeshPaths = Sequence[str | os.PathLike[str]]
# The white, middle and pial surfaces of the templates end within this of fsaverage5's middle.
_MNI_MM = 5.0


def read_mesh(path: Path) -> tuple[Mesh, Side | None]:
    """A GIFTI or FreeSurfer mesh in its scanner's coordinates, and the side that it states."""
    with reading(path, "a GIFTI or FreeSurfer mesh"):
        read = _read_gifti if ".gii" in path.name.lower() else _read_freesurfer
        points, faces, metadata = read(path)
        if not np.isfinite(points).all() or faces.min() < 0 or faces.max() >= len(points):
            raise InputError(f"The mesh {path.name} has vertices that are missing or not finite.")
    points, faces = np.asarray(points, float), np.asarray(faces, np.int32)
    in_mni = lies_in_mni(points) if (stated := states_mni(path)) is None else stated
    mesh = Mesh(points, faces, path.name, path.absolute(), owner_of(path.name), in_mni)
    return mesh, side_of(path.name, metadata)


def _read_freesurfer(path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """Its points are measured from c_ras, the centre of the volume that they were found in."""
    with warnings.catch_warnings():  # of a file with no volume, or in the scanner's coordinates
        warnings.filterwarnings("ignore", "No volume information|Unknown extension code")
        points, faces, volume = nib.freesurfer.read_geometry(path, read_metadata=True)
    return points + (volume["cras"] if volume.get("valid", "").startswith("1") else 0), faces, {}


def _read_gifti(path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    image = nib.GiftiImage.from_filename(path)
    arrays = [image.get_arrays_from_intent(kind) for kind in ("pointset", "triangle")]
    if not all(arrays):
        raise InputError(f"{path.name} holds no mesh; give a .surf.gii file.")
    points, faces = (found[0] for found in arrays)
    metadata = {**image.meta, **points.meta}
    # mris_convert keeps c_ras here. Workbench keeps it too once it is added, but states a space.
    centre = [float(metadata.get(f"VolGeomC_{axis}", 0)) for axis in "RAS"]
    shift = 0 if points.coordsys.dataspace else np.array(centre)
    return points.data + shift, faces.data, metadata


def mesh_image(mesh: Mesh, side: Side) -> nib.GiftiImage:
    metadata = {STRUCTURE: STRUCTURES[side], "GeometricType": "Anatomical"}
    arrays = [
        nib.gifti.GiftiDataArray(mesh.points.astype(np.float32), "pointset", meta=metadata),
        nib.gifti.GiftiDataArray(mesh.faces.astype(np.int32), "triangle"),
    ]
    return nib.GiftiImage(darrays=arrays)


def shipped_mesh(kind: str, side: Side) -> Mesh:
    points, faces, _ = _read_gifti(fsaverage5_path(kind, side))
    return Mesh(points.astype(float), faces)


@cache
def fsaverage5_mesh(side: Side) -> Mesh:
    middle = midway(shipped_mesh("white", side), shipped_mesh("pial", side))
    return Mesh(middle.points, middle.faces, "nilearn's fsaverage5", in_mni=True, standard=True)


def midway(white: Mesh, pial: Mesh) -> Mesh:
    name = f"the middle of {white.name} and {pial.name}"
    return replace(pial, points=(white.points + pial.points) / 2, name=name)


def lies_in_mni(points: np.ndarray) -> bool:
    """Whether a hemisphere ends, in all six directions, where the template's does."""
    template = fsaverage5_mesh("L" if points[:, 0].mean() < 0 else "R").points
    ours, theirs = (np.percentile(each, [0, 100], axis=0) for each in (points, template))
    return bool(np.abs(ours - theirs).max() < _MNI_MM)


def given_meshes(paths: MeshPaths, sides: Sequence[Side]) -> dict[Side, Mesh]:
    """The user's meshes: left and right, or the one of a single hemisphere."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    wanted: Sequence[Side] = ("L", "R") if len(paths) == 2 else sides
    if len(paths) != len(wanted):
        raise InputError("Give two meshes: the left hemisphere's, and then the right one's.")
    meshes = {}
    for side, path in zip(wanted, map(user_path, paths), strict=True):
        meshes[side], stated = read_mesh(path)
        if stated and stated != side:
            raise InputError(
                f"The mesh {path.name} is of the {SIDE_NAMES[stated]} hemisphere, and was given "
                f"for the {SIDE_NAMES[side]}; the hemispheres seem to be swapped."
            )
    if len(meshes) == 2 and meshes["L"].points[:, 0].min() > meshes["R"].points[:, 0].mean():
        raise InputError("The left mesh lies on the right; the hemispheres seem to be swapped.")
    return meshes
