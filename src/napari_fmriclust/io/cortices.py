"""The shapes of an image's hemispheres, which are read only when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import scipy

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import SIDE_NAMES, Cortex, Greyordinates, Side
from ..geometry.mesh import Mesh
from ..geometry.space import SURFACE_TEMPLATES, Space
from .files import reading
from .freesurfer import read_label
from .hemispheres import side_of
from .mesh_names import is_named_after, is_of_another
from .mesh_search import MeshSearch, fitting_mesh, what_to_get
from .meshes import fsaverage5_mesh, shipped_mesh
from .shipped import fsaverage5_path
from .surface_spaces import FSAVERAGE5_VERTICES, stated_space

# nilearn ships no medial wall. The patch thinner than this, and a ring, is three quarters of it.
_THINNEST_MM = 1.0
_WALL_FILES = ("*atlasroi*.gii", "*desc-nomedialwall*.gii", "*desc-cortex_dparc*.gii")


@dataclass(frozen=True, eq=False)
class HemisphereFiles(MeshSearch):
    """The `Anatomy` of one hemisphere of an image."""

    given: Mesh | None = None
    # In place of a search beside the image: the mesh that a map was saved with, if it is there.
    saved: Callable[[], Mesh | None] | None = None

    def __post_init__(self) -> None:
        if self.given and (count := len(self.given.points)) != self.n_vertices:
            raise InputError(
                f"The {SIDE_NAMES[self.side]} mesh has {count:,} vertices, and {self.name} is on "
                f"one of {self.n_vertices:,}; give a mesh of that density."
            )

    @property
    def mesh(self) -> Mesh:
        if self._found is None:
            raise InputError(self.why_none)
        return self._found

    @cached_property
    def mni_mesh(self) -> Mesh:
        own = self._found
        if own and own.in_mni:
            return own
        template = self.of_template()
        if template and template.in_mni and (own is None or own.has_order_of(template)):
            return template
        cause = (
            f"its mesh, {own.name}, is not known to be in MNI space" if own else "it has no mesh"
        )
        remedy = "give a surface file instead"
        if self.space.family in SURFACE_TEMPLATES and not template:
            wanted = what_to_get(self.space, self.n_vertices)
            remedy += f", or put {wanted} in TemplateFlow's or FreeSurfer's folder"
        raise InputError(f"{cause}; {remedy}.")

    @cached_property
    def inflated(self) -> Mesh:
        source = self.mesh.path
        for kind in "midthickness", "pial", "white":
            if source and kind in source.name:
                path = source.with_name(source.name.replace(kind, "inflated"))
                if mesh := fitting_mesh(path, self.n_vertices.__eq__):
                    return mesh
        return shipped_mesh("infl", self.side) if self._is_fsaverage5 else self.mesh.inflated()

    @cached_property
    def medial_wall(self) -> np.ndarray | None:
        for cortex in self._cortex_files():
            if len(cortex) == self.n_vertices:
                return cortex == 0
        return self._thin_patch() if self._is_fsaverage5 else None

    @cached_property
    def _found(self) -> Mesh | None:
        chosen = self.given or (self.saved() if self.saved else None)
        return (
            chosen or self.beside(self.n_vertices.__eq__) or self.of_template() or self.inherited()
        )

    @property
    def _is_fsaverage5(self) -> bool:
        return self.n_vertices == FSAVERAGE5_VERTICES and self.mesh.has_order_of(
            fsaverage5_mesh(self.side)
        )

    def _cortex_files(self) -> Iterator[np.ndarray]:
        """The masks of the cortex that lie beside the mesh or the template."""
        source = self._found and self._found.path
        folders = [source.parent] if source else []
        if self.space.named or self._found is None or self._found.standard:
            folders += self.template_folders()
        for folder in folders:
            for path in (path for pattern in _WALL_FILES for path in sorted(folder.glob(pattern))):
                with suppress(InputError), reading(path, "GIFTI"):
                    if side_of(path.name) == self.side:
                        yield nib.GiftiImage.from_filename(path).darrays[0].data
            label = folder.parent / "label" / f"{self.side.lower()}h.cortex.label"
            if folder.name == "surf" and label.is_file():
                yield np.bincount(read_label(label), minlength=self.n_vertices)

    def _thin_patch(self) -> np.ndarray:
        thickness = nib.GiftiImage.from_filename(fsaverage5_path("thick", self.side)).agg_data()
        edges = self.mesh.edges

        def largest_piece(flags: np.ndarray) -> np.ndarray:
            pieces = scipy.sparse.csgraph.connected_components(edges * flags[:, None] * flags > 0)[
                1
            ]
            return pieces == np.bincount(pieces).argmax()

        thin = largest_piece(thickness < _THINNEST_MM)
        return ~largest_piece(edges @ thin == 0)


def with_meshes_of(
    lender: Geometry, name: str, geometry: Greyordinates, *, its_own: bool = False
) -> Greyordinates:
    """The geometry of the image `name`, with the lender's meshes where it lacks one that they suit.

    A run takes the meshes of `its_own` map in any case, as these were checked against it.
    """
    if not isinstance(lender, Greyordinates):
        return geometry
    offered = {(each.side, each.n_vertices): each for each in lender.cortices}
    families = {each.space.family for each in (lender, geometry)} - {None}

    def on_best(cortex: Cortex) -> Cortex:
        theirs = offered.get((cortex.side, cortex.n_vertices))
        if not (theirs and (mesh := theirs.known_mesh)):
            return cortex
        if its_own:
            takes = not mesh.standard
        else:
            owner, path = mesh.owner, _files(cortex).path or Path(name)
            stranger = owner and not is_named_after(owner, name) and is_of_another(path, owner)
            other_space = len(families) > 1 and geometry.space.named and lender.space.named
            presumed = mesh.standard and len(families) > 1
            takes = not (cortex.known_mesh or stranger or other_space or presumed)
        return _with_files(cortex, given=mesh) if takes else cortex

    cortices = tuple(map(on_best, geometry.cortices))
    return geometry if cortices == geometry.cortices else replace(geometry, cortices=cortices)


def with_saved_meshes(
    geometry: Greyordinates, space: Space, saved: Mapping[Side, Callable[[], Mesh | None]]
) -> Greyordinates:
    """A map's geometry in the space and on the meshes that it was saved with."""
    cortices = (_with_files(at, space=space, saved=saved.get(at.side)) for at in geometry.cortices)
    return replace(geometry, cortices=tuple(cortices), space=space)


def in_space_of_meshes(geometry: Greyordinates) -> Greyordinates:
    """Where a name states no space, the mesh says more than the number of vertices."""
    space, cortex = geometry.space, next(iter(geometry.cortices), None)
    if space.named or cortex is None or not (mesh := cortex.known_mesh) or mesh.standard:
        return geometry
    stated = stated_space(mesh.name)
    name = stated if Space(stated).family in SURFACE_TEMPLATES else space.name
    if cortex.n_vertices == FSAVERAGE5_VERTICES and Space(name).family in ("fsaverage", None):
        name = "fsaverage5" if mesh.has_order_of(fsaverage5_mesh(cortex.side)) else None
    if name == space.name:
        return geometry
    space = replace(space, name=name)
    cortices = (_with_files(at, space=space, given=at.known_mesh) for at in geometry.cortices)
    return replace(geometry, cortices=tuple(cortices), space=space)


def _files(cortex: Cortex) -> HemisphereFiles:
    assert isinstance(cortex.anatomy, HemisphereFiles)
    return cortex.anatomy


def _with_files(cortex: Cortex, **changes: Any) -> Cortex:
    return replace(cortex, anatomy=replace(_files(cortex), **changes))
