"""Data with a file for each hemisphere: GIFTI, FreeSurfer's overlays and .annot."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES, Cortex, Greyordinates, Side
from ..geometry.mesh import Mesh
from .bids import differing_entity
from .files import reading
from .hemispheres import STRUCTURE, STRUCTURES, pair_path, partner_path, side_of
from .image import MatrixImage
from .label_tables import WRITTEN_BY_US, LabelTable, from_stored, is_background, labelled, to_stored
from .meshes import HemisphereFiles, MeshPaths, given_meshes, surface_space

if TYPE_CHECKING:
    from nilearn.surface import SurfaceImage

# In a file of ours that has no partner, so that another map's is not taken for it.
_ALONE = {"Hemispheres": "one"}
_FSAVERAGE = 163_842


@dataclass(frozen=True, eq=False)
class Hemisphere:
    name: str
    side: Side | None
    matrix: np.ndarray  # frames x vertices
    path: Path | None = None
    table: LabelTable | None = None  # for labels
    t_r: float | None = None
    mesh: Mesh | None = None
    alone: bool = False


def is_surface_file(path: Path) -> bool:
    return bool(re.search(r"\.(gii(\.gz)?|annot)$", path.name, re.I))


def is_overlay(image: Any, name: str) -> bool:
    """Whether a volume's format holds a row of vertices. FreeSurfer folds a long row."""
    shape = (*image.shape, 1, 1)[:3]
    row = shape[1:] == (1, 1) or (shape[1] == 1 and shape[0] * shape[2] == _FSAVERAGE)
    return row and (isinstance(image, nib.MGHImage) or side_of(name) is not None)


def read_hemisphere(path: Path) -> Hemisphere:
    with reading(path, "surface data"):
        if path.suffix.lower() != ".annot":
            return as_hemisphere(nib.load(path), path.absolute())
        keys, colors, names = nib.freesurfer.read_annot(path)
    texts = [name.decode(errors="replace") for name in names]
    first = 0 if is_background(texts[0]) else 1
    stored = dict(enumerate(zip(texts, colors[:, :3] / 255, strict=True), first))
    labels, table = from_stored(keys + first, stored, {})
    return Hemisphere(path.name, side_of(path.name), labels[None], path.absolute(), table)


def as_hemisphere(image: Any, path: Path | None, t_r: float | None = None) -> Hemisphere:
    name = path.name if path else "The image"
    if not isinstance(image, nib.GiftiImage):
        frames = image.shape[3] if len(image.shape) > 3 else 1
        matrix = np.asarray(image.dataobj).reshape(-1, frames, order="F").T
        return Hemisphere(name, side_of(name), matrix, path, t_r=t_r)
    if not image.darrays:
        raise InputError(f"{name} holds no data.")
    if image.get_arrays_from_intent("pointset") or image.get_arrays_from_intent("node index"):
        raise InputError(
            f"{name} is a mesh or a list of vertices, and not data; give a mesh with --surface."
        )
    metadata = {**image.darrays[0].meta, **image.meta}
    matrix = np.vstack([array.data.reshape(len(array.data), -1).T for array in image.darrays])
    found = Hemisphere(name, side_of(name, metadata), matrix, path)
    found = replace(found, alone=_ALONE.items() <= metadata.items())
    if image.darrays[0].intent != nib.nifti1.intent_codes.code["label"]:
        return found
    stored = {each.key: (getattr(each, "label", ""), each.rgba) for each in image.labeltable.labels}
    labels, table = from_stored(matrix, stored, metadata)
    return replace(found, matrix=labels, table=table)


def hemispheres_of(image: Any) -> list[Hemisphere]:
    return [
        Hemisphere(
            "The image",
            side,
            values.reshape(len(values), -1).T,
            mesh=Mesh(np.asarray(mesh.coordinates, float), np.asarray(mesh.faces)),
        )
        for side, part in SIDE_NAMES.items()
        if (values := image.data.parts.get(part)) is not None
        for mesh in [image.mesh.parts[part]]
    ]


def with_partner(first: Hemisphere) -> list[Hemisphere]:
    """A map or a mask stands for both hemispheres, if the other lies beside it."""
    path = first.path and partner_path(first.path)
    if first.alone or not (path and path.is_file()):
        return [first]
    second = read_hemisphere(path)
    return [first] if second.alone else sorted((first, second), key=lambda each: str(each.side))


def paired(found: Sequence[Hemisphere]) -> list[list[Hemisphere]]:
    """Runs from files given left before right, either in turn or all the left ones first."""
    if len(found) == 2 and not any(each.side for each in found):
        return [[replace(found[0], side="L"), replace(found[1], side="R")]]
    left, right = ([each for each in found if each.side == side] for side in "LR")
    if not (left and right) or len(left) + len(right) < len(found):
        return [[each] for each in found]
    if len(left) != len(right):
        raise InputError(f"There are {len(left)} left hemispheres and {len(right)} right ones.")
    for first, second in zip(left, right, strict=True):
        if found.index(first) > found.index(second):
            raise InputError(
                f"{second.name} is the right hemisphere and comes before {first.name}; "
                "the hemispheres are swapped, so give the left one first."
            )
        if key := differing_entity(first.name, second.name):
            raise InputError(f"{second.name} is of another {key} than {first.name}.")
    return [list(pair) for pair in zip(left, right, strict=True)]


def join(parts: Sequence[Hemisphere], meshes: MeshPaths | None = None) -> MatrixImage:
    """One image of one hemisphere, or of the left and the right."""
    first, last = parts[0], parts[-1]
    sides = [each.side for each in parts if each.side]
    if len(sides) < len(parts):
        raise InputError(
            f"{first.name} does not say which hemisphere it is; put hemi-L or hemi-R in its name."
        )
    if len(first.matrix) != len(last.matrix):
        raise InputError(
            f"{first.name} has {len(first.matrix)} frames, and {last.name} has {len(last.matrix)}."
        )
    name = pair_path(first.path).name if first.path and parts[1:] else first.name
    given = given_meshes(meshes, sides) if meshes else {}
    cortices = []
    for side, part in zip(sides, parts, strict=True):
        count, own = part.matrix.shape[1], (part.mesh, None) if part.mesh else None
        anatomy = HemisphereFiles(side, count, part.name, part.path, given.get(side) or own)
        cortices.append(Cortex(side, count, np.arange(count), anatomy))
    spaces = [surface_space(part.name, part.matrix.shape[1]) for part in parts]
    if spaces[0].name != spaces[-1].name:
        raise InputError(f"{first.name} is in {spaces[0]}, and {last.name} in {spaces[-1]}.")
    parts = [first, _numbered_after(last, first)] if parts[1:] else parts
    matrix = np.hstack([part.matrix for part in parts])
    image = MatrixImage(
        name=name,
        geometry=Greyordinates(tuple(cortices), spaces[0]),
        n_frames=len(matrix),
        paths=[part.path for part in parts if part.path],
        header_t_r=first.t_r,
        matrix=matrix.astype(matrix.dtype.newbyteorder("="), copy=False),
    )
    if first.table is None:
        return image
    return labelled(image, {**first.table, **(parts[-1].table or {})})


def _numbered_after(right: Hemisphere, left: Hemisphere) -> Hemisphere:
    """Schaefer's atlas counts from 1 on each side, where Yeo's means one network by one number."""
    ours, theirs = right.table or {}, left.table or {}
    if all(ours[label][0] == theirs[label][0] for label in ours.keys() & theirs.keys()):
        return right
    shift = int(left.matrix.max())
    matrix = np.where(right.matrix > 0, right.matrix + shift, 0)
    return replace(right, matrix=matrix, table={key + shift: at for key, at in ours.items()})


def gifti_images(
    values: np.ndarray, geometry: Greyordinates, table: LabelTable | None
) -> list[nib.GiftiImage]:
    """An image for each hemisphere: labels with a `table`, and otherwise one or more maps."""
    intent, dtype = ("none", np.float32) if table is None else ("label", np.int32)
    images = []
    for cortex, span in geometry.hemispheres():
        metadata = {STRUCTURE: STRUCTURES[cortex.side], **WRITTEN_BY_US}
        if len(geometry.cortices) == 1:
            metadata |= _ALONE
        arrays = [
            nib.gifti.GiftiDataArray(cortex.on_mesh(row[span]).astype(dtype), intent)
            for row in np.atleast_2d(values)
        ]
        image = nib.GiftiImage(meta=nib.gifti.GiftiMetaData(metadata), darrays=arrays)
        for key, (name, color) in to_stored(table).items() if table is not None else ():
            label: Any = nib.gifti.GiftiLabel(key, *color)
            label.label = name
            image.labeltable.labels.append(label)
        images.append(image)
    return images


def surface_image(values: np.ndarray, geometry: Greyordinates) -> SurfaceImage:
    """nilearn's image of a flat vector, or of frames x items."""
    from nilearn.surface import InMemoryMesh, SurfaceImage

    meshes, data = {}, {}
    for cortex, span in geometry.hemispheres():
        mesh, part = cortex.anatomy.mesh, SIDE_NAMES[cortex.side]
        meshes[part], data[part] = InMemoryMesh(mesh.points, mesh.faces), values[..., span].T
    return SurfaceImage(meshes, data)
