"""Data with a file for each hemisphere: GIFTI, and FreeSurfer's overlays, .annot and .label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES, Cortex, Greyordinates, Side
from ..geometry.mesh import Mesh
from ..geometry.space import Space
from ..memory import require_memory
from ..settings import LONGEST_TR
from .bids import differing_entity
from .cortices import HemisphereFiles, in_space_of_meshes
from .files import reading
from .freesurfer import read_annot, read_label
from .hemispheres import STRUCTURE, STRUCTURES, pair_path, partner_path, side_of
from .image import MatrixImage
from .label_tables import (
    WRITTEN_BY_US,
    LabelTable,
    StoredTable,
    from_stored,
    is_ours,
    labelled,
    to_stored,
)
from .labels import are_numbered_apart, numbered_after
from .mesh_search import MeshSearch
from .meshes import MeshPaths, given_meshes, lies_in_mni
from .sheet import parse_number
from .surface_spaces import DENSITIES, surface_space
from .volume_formats import header_t_r

if TYPE_CHECKING:
    from nilearn.surface import SurfaceImage

# In a file of ours that has no partner, so that another map's is not taken for it.
_ALONE = {"Hemispheres": "one"}
_LEAST_NATIVE = 60_000


@dataclass(frozen=True, eq=False)
class Hemisphere:
    name: str
    side: Side | None
    matrix: np.ndarray  # frames x vertices
    path: Path | None = None
    table: LabelTable | None = None  # for labels: of those in use
    stored: StoredTable = field(default_factory=dict)  # and the whole of it
    map_names: Sequence[str] = ()  # of its arrays, if it has several
    t_r: float | None = None
    mesh: Mesh | None = None
    listed: np.ndarray | None = None  # the vertices of the columns, if the file lists them
    ours: bool = False
    alone: bool = False


def is_surface_file(path: Path) -> bool:
    return bool(re.search(r"\.(gii(\.gz)?|annot|label)$", path.name, re.I))


def read_hemisphere(path: Path) -> Hemisphere:
    with reading(path, "surface data"):
        if path.suffix.lower() not in (".annot", ".label"):
            return as_hemisphere(nib.load(path), path.absolute())
        found = Hemisphere(path.name, side_of(path.name), np.zeros(0), path.absolute())
        if path.suffix.lower() == ".label":
            listed, names = np.unique(read_label(path)), {1: (pair_path(path).stem, "")}
            return replace(found, matrix=np.ones((1, len(listed)), int), table=names, listed=listed)
        keys, stored = read_annot(path)
    labels, table = from_stored(keys, stored, {})
    return replace(found, matrix=labels[None], table=table, stored=stored)


def as_hemisphere(image: Any, path: Path | None) -> Hemisphere:
    name = path.name if path else "The image"
    if not isinstance(image, nib.GiftiImage):
        frames = image.shape[3] if len(image.shape) > 3 else 1
        matrix = np.asarray(image.dataobj).reshape(-1, frames, order="F").T
        t_r = header_t_r(image) if frames > 1 else None
        return Hemisphere(name, side_of(name), matrix, path, t_r=t_r)
    if image.get_arrays_from_intent("pointset"):
        raise InputError(f"{name} is a mesh, and not data; give a mesh with --surface.")
    indices = image.get_arrays_from_intent("node index")
    if not (arrays := [array for array in image.darrays if array not in indices]):
        raise InputError(f"{name} holds no data.")
    metadata = {**image.darrays[0].meta, **arrays[0].meta, **image.meta}
    matrix = np.vstack([array.data.reshape(len(array.data), -1).T for array in arrays])
    found = Hemisphere(
        name,
        side_of(name, metadata),
        matrix,
        path,
        map_names=[array.meta.get("Name", "") for array in arrays] if arrays[1:] else (),
        t_r=_time_step(metadata) if len(matrix) > 1 else None,
        listed=_node_indices(name, indices[0].data, matrix.shape[1]) if indices else None,
        ours=is_ours(metadata),
        alone=_ALONE.items() <= metadata.items(),
    )
    if arrays[0].intent != nib.nifti1.intent_codes.code["label"]:
        return found
    stored = {each.key: (getattr(each, "label", ""), each.rgba) for each in image.labeltable.labels}
    labels, table = from_stored(matrix, stored, metadata)
    return replace(found, matrix=labels, table=table, stored=stored)


def _time_step(metadata: dict[str, str]) -> float | None:
    """In seconds. GIFTI has no unit for it: FreeSurfer writes ms, and others seconds."""
    step = parse_number(metadata.get("TimeStep", ""))
    if not (step and step > 0):
        return None
    return round(step / 1000 if step > LONGEST_TR else step, 6)


def _node_indices(name: str, indices: np.ndarray, count: int) -> np.ndarray:
    vertices = indices.ravel().astype(int)
    if not len(vertices) == len(np.unique(vertices[vertices >= 0])) == count:
        raise InputError(f"{name} is damaged: it does not list one vertex for each of its values.")
    return vertices


def hemispheres_of(image: Any) -> list[Hemisphere]:
    found = []
    for side, part in SIDE_NAMES.items():
        if (values := image.data.parts.get(part)) is not None:
            shape = image.mesh.parts[part]
            points, matrix = np.asarray(shape.coordinates, float), values.reshape(len(values), -1).T
            in_mni = lies_in_mni(points)
            mesh = Mesh(points, np.asarray(shape.faces), "the image's own", in_mni=in_mni)
            found.append(Hemisphere("The image", side, matrix, mesh=mesh))
    return found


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
    cortices, spaces, matrices = [], [], []
    for side, part in zip(sides, parts, strict=True):
        mesh = given.get(side) or part.mesh
        matrix, open_ended = _on_whole_mesh(part, side, mesh)
        count = matrix.shape[1]
        matrices.append(matrix)
        spaces.append(surface_space(part.name, count))
        anatomy = HemisphereFiles(side, count, part.name, spaces[-1], part.path, mesh)
        cortices.append(Cortex(side, count, np.arange(count), anatomy, open_ended))
    if spaces[0].name != spaces[-1].name and (first.listed is None or spaces[0].named):
        raise InputError(f"{first.name} is in {spaces[0]}, and {last.name} in {spaces[-1]}.")
    geometry = Greyordinates(tuple(cortices), spaces[0])
    foreign = parts[1:] and first.table is not None and not (first.ours or last.ours)
    right_table = last.table or {}
    if foreign and are_numbered_apart((first.matrix, last.matrix), (first.stored, last.stored)):
        matrices[1], shift = numbered_after(matrices[1], first.matrix), int(first.matrix.max())
        right_table = {key + shift: entry for key, entry in right_table.items()}
    matrix = np.hstack(matrices)
    image = MatrixImage(
        name=name,
        geometry=in_space_of_meshes(geometry) if given or first.mesh else geometry,
        n_frames=len(matrix),
        paths=[part.path for part in parts if part.path],
        header_t_r=first.t_r,
        label_names={label: name for label, name in enumerate(first.map_names, 1) if name},
        matrix=matrix.astype(matrix.dtype.newbyteorder("="), copy=False),
    )
    return image if first.table is None else labelled(image, {**first.table, **right_table})


def _on_whole_mesh(part: Hemisphere, side: Side, mesh: Mesh | None) -> tuple[np.ndarray, bool]:
    """Frames x vertices, zero on those not listed, and whether the mesh may have more vertices."""
    if part.listed is None:
        return part.matrix, False
    least, space = int(part.listed.max()) + 1, surface_space(part.name, 0)
    mesh = mesh or MeshSearch(side, least, part.name, space, part.path).beside(least.__le__)
    counts = [len(mesh.points)] if mesh else []
    for count, (usual, _) in DENSITIES.items():
        # Most of a template's vertices, up to its last few. A person's own mesh has more.
        fills = count <= min(2 * len(part.listed), 1.01 * least, _LEAST_NATIVE)
        if least <= count and (fills or space.name in (usual, Space(usual).family)):
            counts.append(count)
    size = max([least, *counts[:1]])
    require_memory(8.0 * size * (len(part.matrix) + 2), part.name)
    whole = np.zeros((len(part.matrix), size), part.matrix.dtype)
    whole[:, part.listed] = part.matrix
    return whole, not counts


def gifti_images(
    values: np.ndarray, geometry: Greyordinates, table: LabelTable | None, names: Sequence[str] = ()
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
        for array, name in zip(arrays, names, strict=False):
            array.meta["Name"] = name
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
