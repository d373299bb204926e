"""Find and read a hemisphere's mesh: as given, beside the data, or a template's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os.path import commonpath
from pathlib import Path

import nibabel as nib
import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES, Side
from ..geometry.mesh import Mesh
from ..geometry.space import Space
from .bids import entities
from .files import reading, user_path
from .hemispheres import side_of
from .shipped import fsaverage5_path

MeshPaths = Sequence[str | os.PathLike[str]]
FSAVERAGE5_VERTICES = 10242
# By the number of vertices: the usual template, and TemplateFlow's name for the density.
_TEMPLATES = {
    FSAVERAGE5_VERTICES: ("fsaverage5", "10k"),
    32492: ("fsLR", "32k"),
    40962: ("fsaverage6", "41k"),
    59292: ("fsLR", "59k"),
}
# nilearn ships no medial wall. The patch thinner than this, and a ring, is three quarters of it.
_THINNEST_MM = 1.0


def surface_space(name: str, n_vertices: int) -> Space:
    """The space in a file's name, or else the usual one of so many vertices."""
    named = entities(name)
    usual = _TEMPLATES[n_vertices][0] if n_vertices in _TEMPLATES else None
    return Space(named.get("space", usual), named.get("sub"), "space" in named)


def read_mesh(path: Path) -> tuple[Mesh, Side | None]:
    """A GIFTI or FreeSurfer mesh, and the side that it says it is of."""
    with reading(path, "a GIFTI or FreeSurfer mesh"):
        if ".gii" not in path.name.lower():
            (points, faces), metadata = nib.freesurfer.read_geometry(path), {}
        else:
            image = nib.GiftiImage.from_filename(path)
            arrays = [image.get_arrays_from_intent(kind) for kind in ("pointset", "triangle")]
            if not all(arrays):
                raise InputError(f"{path.name} holds no mesh; give a .surf.gii file.")
            points, faces = (found[0].data for found in arrays)
            metadata = {**image.meta, **arrays[0][0].meta}
        if not np.isfinite(points).all() or faces.min() < 0 or faces.max() >= len(points):
            raise InputError(f"The mesh {path.name} has vertices that are missing or not finite.")
    return Mesh(np.asarray(points, float), np.asarray(faces, np.int32)), side_of(
        path.name, metadata
    )


def distortion_notes(paths: MeshPaths | None) -> list[str]:
    """What is to be said of meshes that are not of the brain's own shape."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths or []
    return [
        f"The mesh {name} distorts distances, and so the smoothing; give the midthickness."
        for name in (Path(path).name for path in paths)
        if re.search(r"(?<![a-z])(inflated|infl|sphere|flat)(?![a-z])", name.lower())
    ]


def given_meshes(paths: MeshPaths, sides: Sequence[Side]) -> dict[Side, tuple[Mesh, Path]]:
    """The user's meshes: left and right, or the one of a single hemisphere."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    wanted: Sequence[Side] = ("L", "R") if len(paths) == 2 else sides
    if len(paths) != len(wanted):
        raise InputError("Give two meshes: the left hemisphere's, and then the right one's.")
    meshes = {}
    for side, path in zip(wanted, map(user_path, paths), strict=True):
        mesh, stated = read_mesh(path)
        if stated and stated != side:
            raise InputError(
                f"The mesh {path.name} is of the {SIDE_NAMES[stated]} hemisphere, and was given "
                f"for the {SIDE_NAMES[side]}; the hemispheres seem to be swapped."
            )
        meshes[side] = mesh, path
    if len(meshes) == 2 and meshes["L"][0].points[:, 0].min() > meshes["R"][0].points[:, 0].mean():
        raise InputError("The left mesh lies on the right; the hemispheres seem to be swapped.")
    return meshes


@dataclass(frozen=True, eq=False)
class HemisphereFiles:
    """The `Anatomy` of one hemisphere of an image. Nothing is ever downloaded."""

    side: Side
    n_vertices: int
    name: str  # the image's
    path: Path | None = None
    given: tuple[Mesh, Path | None] | None = None

    def __post_init__(self) -> None:
        if self.given and (count := len(self.given[0].points)) != self.n_vertices:
            raise InputError(
                f"The {SIDE_NAMES[self.side]} mesh has {count:,} vertices, and {self.name} is on "
                f"one of {self.n_vertices:,}; give a mesh of that density."
            )

    @property
    def mesh(self) -> Mesh:
        if self._found is None:
            raise InputError(self._what_to_get())
        return self._found[0]

    @cached_property
    def inflated(self) -> Mesh:
        source = self._found and self._found[1]
        for kind in "midthickness", "pial", "white":
            if source and kind in source.name:
                path = source.with_name(source.name.replace(kind, "inflated"))
                if mesh := self._fitting(path):
                    return mesh
        return self._shipped("infl") if self._is_fsaverage5 else self.mesh.inflated()

    @cached_property
    def medial_wall(self) -> np.ndarray | None:
        source = self._found and self._found[1]
        folders = [source.parent] if source else []
        for folder in *folders, self._templateflow:
            for path in *folder.glob("*atlasroi*.gii"), *folder.glob("*desc-nomedialwall*.gii"):
                with suppress(InputError), reading(path, "GIFTI"):
                    cortex = nib.GiftiImage.from_filename(path).darrays[0].data
                    if side_of(path.name) == self.side and len(cortex) == self.n_vertices:
                        return cortex == 0
        return self._thin_patch() if self._is_fsaverage5 else None

    @cached_property
    def _found(self) -> tuple[Mesh, Path | None] | None:
        if self.given:
            return self.given
        for folder in self._folders_beside():
            if found := self._search(folder):
                return found
        if self._is_fsaverage5:
            return _midway(self._shipped("white"), self._shipped("pial")), None
        return self._search(self._templateflow)

    @property
    def _template(self) -> str:
        name = surface_space(self.name, self.n_vertices).name or "fsnative"
        return "fsaverage" if name.startswith("fsaverage") else name

    @property
    def _is_fsaverage5(self) -> bool:
        return self.n_vertices == FSAVERAGE5_VERTICES and self._template == "fsaverage"

    @property
    def _templateflow(self) -> Path:
        home = os.environ.get("TEMPLATEFLOW_HOME") or os.path.expanduser("~/.cache/templateflow")  # noqa: PTH111
        return Path(home, f"tpl-{self._template}")

    def _folders_beside(self) -> Iterator[Path]:
        if self.path is None:
            return
        yield self.path.parent
        above = self.path.parents[1:3]
        for folder in above:
            # fMRIPrep's and XCP-D's, the HCP's, and FreeSurfer's.
            yield from (folder / "anat", *folder.glob("fsaverage_LR*k"), folder / "surf")
        for folder in above:
            yield from sorted(folder.glob("ses-*/anat"))

    def _search(self, folder: Path) -> tuple[Mesh, Path] | None:
        for path in self._candidates(folder, "*midthickness*"):
            if mesh := self._fitting(path):
                return mesh, path
        for path in self._candidates(folder, "*pial*"):
            if pial := self._fitting(path):
                white = self._fitting(path.with_name(path.name.replace("pial", "white")))
                return _midway(white or pial, pial), path
        return None

    def _candidates(self, folder: Path, pattern: str) -> list[Path]:
        """Those of this side, person and template, the likeliest first."""

        def suits(name: str) -> bool:
            theirs, subject = entities(name), entities(self.name).get("sub")
            return (
                (name.endswith(".surf.gii") or name[3:] in ("pial", "midthickness"))
                and side_of(name) == self.side
                and (subject is None or theirs.get("sub", subject) == subject)
                and theirs.get("space", self._template).startswith(self._template)
            )

        def unlikeness(path: Path) -> tuple[bool, int, str]:
            other_registration = ("MSMAll" in path.name) != ("MSMAll" in self.name)
            return other_registration, -len(commonpath([path.name, self.name])), path.name

        return sorted((path for path in folder.glob(pattern) if suits(path.name)), key=unlikeness)

    def _fitting(self, path: Path) -> Mesh | None:
        # TemplateFlow leaves an empty file in place of each that it has not fetched.
        if not path.is_file() or not path.stat().st_size:
            return None
        mesh = read_mesh(path)[0]
        return mesh if len(mesh.points) == self.n_vertices else None

    def _shipped(self, kind: str) -> Mesh:
        return read_mesh(fsaverage5_path(kind, self.side))[0]

    def _thin_patch(self) -> np.ndarray:
        from scipy.sparse.csgraph import connected_components

        thickness = (
            nib.GiftiImage.from_filename(fsaverage5_path("thick", self.side)).darrays[0].data
        )
        edges = self.mesh.edges

        def largest_piece(flags: np.ndarray) -> np.ndarray:
            pieces = connected_components(edges * flags[:, None] * flags > 0)[1]
            return pieces == np.bincount(pieces).argmax()

        thin = largest_piece(thickness < _THINNEST_MM)
        return ~largest_piece(edges @ thin == 0)

    def _what_to_get(self) -> str:
        opening = f"No mesh of {self.n_vertices:,} vertices was found for {self.name}; "
        option = "--surface LEFT RIGHT (in Python, surface=)"
        if self._template not in ("fsLR", "fsaverage"):
            return f"{opening}give this person's two midthickness.surf.gii files with {option}."
        density = _TEMPLATES.get(self.n_vertices, ("", "164k"))[1]
        wanted = (
            f"tpl-fsLR_den-{density}_hemi-L_midthickness.surf.gii"
            if self._template == "fsLR"
            else f"tpl-fsaverage_hemi-L_den-{density}_pial.surf.gii"
        )
        return (
            f"{opening}get TemplateFlow's {wanted} and its hemi-R partner, and give them "
            f"with {option} or keep them in your TemplateFlow folder."
        )


def _midway(white: Mesh, pial: Mesh) -> Mesh:
    return Mesh((white.points + pial.points) / 2, pial.faces)
