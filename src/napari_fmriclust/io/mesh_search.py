"""Look for a hemisphere's mesh beside the data, and in the folders of templates."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import commonprefix
from pathlib import Path

from platformdirs import user_cache_dir

from ..geometry.greyordinates import Side
from ..geometry.mesh import Mesh
from ..geometry.space import SURFACE_TEMPLATES, Space
from .bids import entities
from .hemispheres import side_of
from .mesh_names import is_named_after, is_of_another, owner_of
from .meshes import fsaverage5_mesh, midway, read_mesh
from .surface_spaces import DENSITIES, FSAVERAGE5_VERTICES, stated_space

_BIDS_NAME = re.compile(r"([a-z]+-[A-Za-z0-9+]+_)+(midthickness|pial)\.surf\.gii")
# A run's name may lack these. Its side, its space and its number of vertices are tested instead.
_OF_THE_MESH = {"hemi", "space", "tpl", "den"}


@dataclass(frozen=True, eq=False)
class MeshSearch:
    """For one hemisphere of an image. Nothing is ever downloaded."""

    side: Side
    n_vertices: int
    name: str  # the image's
    space: Space
    path: Path | None = None

    def beside(self, fits: Callable[[int], bool]) -> Mesh | None:
        """One whose number of vertices `fits`, and which is no other person's."""
        paths = (path for folder in self._folders_beside() for path in self._of_this_person(folder))
        return _first_fitting(paths, fits)

    def of_template(self) -> Mesh | None:
        if (self.space.family, self.n_vertices) == ("fsaverage", FSAVERAGE5_VERTICES):
            return fsaverage5_mesh(self.side)
        paths = (path for folder in self.template_folders() for path in self._candidates(folder))
        mesh = _first_fitting(paths, self.n_vertices.__eq__)
        return mesh and replace(mesh, in_mni=self.space.family in SURFACE_TEMPLATES, standard=True)

    def inherited(self) -> Mesh | None:
        """One that applies by BIDS inheritance, from as far up as the data set's root."""
        own = entities(self.name)
        folders = self.path.parents[:3] if self.path else ()
        above = [at.parent for at in folders if f"sub-{own.get('sub')}" in at.parts[-3:]]

        def applies(path: Path) -> bool:
            theirs = entities(path.name)
            agrees = all(own.get(key) == theirs[key] for key in theirs.keys() - _OF_THE_MESH)
            return agrees and bool(_BIDS_NAME.fullmatch(path.name))

        paths = (path for folder in above for path in self._candidates(folder))
        return _first_fitting(filter(applies, paths), self.n_vertices.__eq__)

    @cached_property
    def why_none(self) -> str:
        """The cause and the remedy, where none was found."""
        strangers = [
            path
            for folder in self._folders_beside()
            for path in sorted(set(self._candidates(folder)) - set(self._of_this_person(folder)))
        ]
        passed_over = strangers and fitting_mesh(strangers[0], self.n_vertices.__eq__)
        why = f"{strangers[0].name} may be another person's, so " if passed_over else ""
        return (
            f"No mesh of {self.n_vertices:,} vertices was found for {self.name}; "
            f"{why}give {what_to_get(self.space, self.n_vertices)}, "
            "with --surface LEFT RIGHT (in Python, surface=; in napari, Meshes)."
        )

    def template_folders(self) -> Iterator[Path]:
        if (template := self.space.family) in (None, "native"):
            return
        stated = os.environ.get("TEMPLATEFLOW_HOME")
        # TemplateFlow used the second on every system before it asked platformdirs.
        for home in (
            [stated] if stated else [user_cache_dir("templateflow"), "~/.cache/templateflow"]
        ):
            yield Path(os.path.expanduser(home), f"tpl-{template}")  # noqa: PTH111
        if template == "fsaverage":
            subject, _ = DENSITIES.get(self.n_vertices, (str(self.space.name), None))
        elif template == "onavg":
            subject = f"onavg-ico{round((self.n_vertices / 10) ** 0.5)}"
        else:
            return
        for variable, inner in ("SUBJECTS_DIR", ""), ("FREESURFER_HOME", "subjects"):
            if folder := os.environ.get(variable):
                yield Path(folder, inner, subject, "surf")
        # fMRIPrep copies the templates that it used.
        for above in self.path.parents[2:4] if self.path else []:
            for subjects in above / "sourcedata" / "freesurfer", above.parent / "freesurfer":
                yield subjects / subject / "surf"

    def _folders_beside(self) -> Iterator[Path]:
        if self.path is None:
            return
        yield self.path.parent
        above = self.path.parents[1:3]
        for folder in above:
            # fMRIPrep's and XCP-D's, the HCP's, and FreeSurfer's.
            yield from (folder / "anat", *sorted(folder.glob("fsaverage_LR*k")), folder / "surf")
        for folder in above:
            yield from sorted(folder.glob("ses-*/anat"))

    def _candidates(self, folder: Path) -> list[Path]:
        """Those of this side that state no other template, the likeliest first."""
        own = self.path.name if self.path else ""

        def suits(name: str) -> bool:
            theirs = Space(stated_space(name)).family
            return (
                (name.endswith(".surf.gii") or name[3:] in ("pial", "midthickness"))
                and side_of(name) == self.side
                and (not self.space.named or theirs in (None, "MNI", self.space.family))
            )

        def unlikeness(path: Path) -> tuple[bool, bool, int, str]:
            other_registration = ("MSMAll" in path.name) != ("MSMAll" in own)
            shared = len(commonprefix([path.name, own]))  # noqa: RUF071
            return "midthickness" not in path.name, other_registration, -shared, path.name

        paths = {*folder.glob("*midthickness*"), *folder.glob("*pial*")}
        return sorted((path for path in paths if suits(path.name)), key=unlikeness)

    def _of_this_person(self, folder: Path) -> list[Path]:
        """The person's own meshes, and then a group's.

        One that is named after somebody serves data that names nobody only if it has no rival.
        """
        assert self.path
        data, owners = self.path, {path: owner_of(path.name) for path in self._candidates(folder)}
        people = set(owners.values()) - {""}
        own = {owner for owner in people if is_named_after(owner, data.name)}
        if not own:
            possible = {owner for owner in people if not is_of_another(data, owner)}
            own = possible if len(people) == 1 else possible.intersection(data.parent.parts)
        return [path for wanted in (own, {""}) for path in owners if owners[path] in wanted]


def _first_fitting(paths: Iterable[Path], fits: Callable[[int], bool]) -> Mesh | None:
    for path in paths:
        if mesh := fitting_mesh(path, fits):
            if "midthickness" in path.name:
                return mesh
            partner = path.with_name(path.name.replace("pial", "white"))
            white = fitting_mesh(partner, len(mesh.points).__eq__)
            return midway(white, mesh) if white else mesh
    return None


def fitting_mesh(path: Path, fits: Callable[[int], bool]) -> Mesh | None:
    # TemplateFlow leaves an empty file in place of each that it has not fetched.
    if not path.is_file() or not path.stat().st_size:
        return None
    mesh = read_mesh(path)[0]
    return mesh if fits(len(mesh.points)) else None


def what_to_get(space: Space, n_vertices: int) -> str:
    """The files of a template's mesh, or else of the person's own."""
    subject, density = DENSITIES.get(n_vertices, (None, None))
    if space.family == "fsaverage" and density:
        files = f"FreeSurfer's {subject}/surf/lh.pial and rh.pial"
        flow = f"TemplateFlow's tpl-fsaverage_hemi-L_den-{density}_pial.surf.gii"
        return files if subject == "fsaverage3" else f"{flow} and its hemi-R partner, or {files}"
    if (space.family, density) == ("fsLR", "32k"):
        return "TemplateFlow's tpl-fsLR_den-32k_hemi-L_midthickness.surf.gii and its hemi-R partner"
    if space.family in (None, "native"):
        return "this person's two midthickness.surf.gii files"
    # TemplateFlow has only the spheres of these.
    name = f"tpl-{space.name}_hemi-L{f'_den-{density}' if density else ''}_midthickness.surf.gii"
    return f"the template's two midthickness meshes, named like {name}"
