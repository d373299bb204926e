"""Refuse images that do not belong together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from ..errors import InputError, UnknownSpace
from .base import Geometry
from .greyordinates import Cortex, Greyordinates
from .grid import Grid
from .mesh import Mesh
from .space import SURFACE_TEMPLATES, Space
from .vertex_order import SHARED_COUNTS, labels_follow


class Placed(NamedTuple):
    name: str
    geometry: Geometry
    labels: np.ndarray | None = None  # a run has none, and is checked against its mesh when read


def require_match(source: Placed, target: Placed, *, vouched: bool) -> None:
    """Refuse to lay a map on an image that is, or may be, in another space."""
    ours, theirs = source.geometry, target.geometry
    if type(ours) is not type(theirs):
        pair = (target, source) if isinstance(ours, Greyordinates) else (source, target)
        return _require_samplable(*pair, vouched=vouched)
    require_same_space(target.name, theirs, source.name, ours)
    if vouched:
        return
    if not have_one_order(source, target):
        raise UnknownSpace(
            f"{_on_other_meshes(source, target)} or confirm that they are in the same space."
        )
    if not ours.same_as(theirs) and not _are_linked(ours, theirs):
        other = "the other map" if source.name == target.name else source.name
        _require_known_spaces((target.name, theirs.space), (other, ours.space))


def _require_known_spaces(*spaces: tuple[str, Space]) -> None:
    """For images on different grids, given by their names."""
    names = " and ".join(name for name, _ in spaces)
    for name, space in spaces:
        if space.family is None:
            raise UnknownSpace(
                f"The space of {name} is not known; confirm that {names} are in the same space."
            )


def _require_samplable(volume: Placed, surface: Placed, *, vouched: bool) -> None:
    space, geometry = volume.geometry.space, surface.geometry
    assert isinstance(geometry, Greyordinates)
    if space.family:
        _require_mni(volume.name, volume.geometry, surface.name, geometry)
    elif not (vouched or _is_subcortex_of(geometry, volume.geometry)):
        _require_known_spaces((volume.name, space), ("the MNI template", Space("MNI")))
    for cortex, span in [] if vouched or not _is_presumed(geometry) else geometry.hemispheres():
        if (mesh := cortex.known_mesh) and not _Half(surface, cortex, span).follows(mesh):
            raise UnknownSpace(
                f"The labels of {surface.name} seem to be on another mesh than {mesh.name}; "
                "give its own meshes, or confirm that they are in the same space."
            )


def require_same_space(name: str, geometry: Geometry, other_name: str, other: Geometry) -> None:
    if isinstance(geometry, Greyordinates) and not isinstance(other, Greyordinates):
        return _require_mni(other_name, other, name, geometry)
    if isinstance(other, Greyordinates) and not isinstance(geometry, Greyordinates):
        return _require_mni(name, geometry, other_name, other)
    if _is_presumed(geometry) or _is_presumed(other):
        return  # `have_one_order` asks the data
    if _are_linked(geometry, other):
        return
    _require_usable_registration(name, geometry, other_name, other)
    _require_usable_registration(other_name, other, name, geometry)
    _require_no_conflict(name, geometry, other_name, other)


def _are_linked(geometry: Geometry, other: Geometry) -> bool:
    return isinstance(geometry, Grid) and geometry.route_to(other) is not None


def _require_usable_registration(name: str, raw: Geometry, mni_name: str, mni: Geometry) -> None:
    """Say why a raw run or its map, which has no route to an image in MNI space, has none."""
    if not isinstance(raw, Grid) or raw.registration is None or mni.space.family != "MNI":
        return
    if raw.to_template is None and raw.space.family and not raw.same_as(mni):
        raise InputError(
            f"{mni_name} is in {mni.space}, and {name} could not be registered there: "
            f"{raw.registration.failure}."
        )


def require_mask_fits(name: str, mask: Geometry, run_name: str, run: Geometry) -> None:
    """As `require_same_space`, where an identical grid does not settle what the headers dispute.

    A mask that was resampled from MNI space, and not registered, has the run's very voxels.
    """
    require_same_space(name, mask, run_name, run)
    if not (isinstance(run, Grid) and run.same_as(mask) and mask.space.family == "MNI"):
        return
    if run.to_template is not None:
        disputed = _moves_the_brain(run.to_template)
    else:  # ITK's tools write the scanner's code also on a template's grid
        disputed = run.space.family == "native" and not run.fills_a_template_box()
    if disputed:
        raise InputError(
            f"{name} lies on the voxels of {run_name}, which is in the scanner's space, yet its "
            "header says MNI. Give the original in MNI space or, if it was made for this run, put "
            "space-orig in its name; if the run is in MNI space, put space-MNI152 in that name."
        )


def _moves_the_brain(matrix: np.ndarray) -> bool:
    """By more than a registration errs, at 50 mm from the middle of the template."""
    points = np.vstack([np.eye(3), -np.eye(3)]) * 50 + [0, -18, 18]
    return bool(np.linalg.norm(apply_affine(matrix, points) - points, axis=1).mean() > 5)


def _require_no_conflict(name: str, geometry: Geometry, other_name: str, other: Geometry) -> None:
    if geometry.space.conflicts(other.space, geometry.same_as(other)):
        both_native = geometry.space.family == other.space.family == "native"
        remedy = "a template's space" if both_native else "one space"
        raise InputError(
            f"{name} is in {geometry.space} and {other_name} is in {other.space}; bring them into "
            f"{remedy}, or, if a header is wrong, put the right space-<label> in the file's name."
        )


def _is_subcortex_of(surface: Greyordinates, volume: Geometry) -> bool:
    return bool(surface.volume and surface.volume.same_as(volume))


def _require_mni(name: str, volume: Geometry, surface_name: str, surface: Greyordinates) -> None:
    """A volume serves surface data only by way of MNI space, or on the subcortex's own grid."""
    family = volume.space.family
    if _is_subcortex_of(surface, volume) and not volume.space.named:
        return
    if family != "MNI":
        raise InputError(
            f"{name} is in {volume.space}, and volumes and surfaces cannot be mixed but in MNI "
            "space; give a surface file or, if it is in MNI space, put space-MNI152 in its name."
        )
    if not surface.volume and (cause := surface.why_not_in_mni()):
        raise InputError(f"{name} cannot be mixed with {surface_name}: {cause}.")
    if surface.volume and surface.space.family not in (None, "MNI", *SURFACE_TEMPLATES):
        raise InputError(
            f"{name} is in {volume.space} and {surface_name} is in {surface.space}; "
            "give a CIFTI file of that space."
        )


def sampling_notes(source: Placed, target: Geometry) -> list[str]:
    """What is to be said of a volume that reaches only a subcortex."""
    if isinstance(source.geometry, Greyordinates) or not isinstance(target, Greyordinates):
        return []
    cause = target.volume and target.why_not_in_mni()
    return [f"{source.name} was applied to the subcortex alone: {cause}."] if cause else []


def confirmed(geometry: Geometry, other: Geometry) -> Geometry:
    """A volume of unknown space, once the user has vouched that it is in the other's template."""
    unknown = isinstance(geometry, Grid) and not (geometry.space.family or geometry.registration)
    if not unknown or other.space.family != "MNI":
        return geometry
    return geometry.in_space(replace(other.space, subject=geometry.space.subject, named=False))


def meeting_place(geometry: Geometry) -> Geometry:
    """Where people like this one meet: raw runs in the template, on voxels about as large."""
    if isinstance(geometry, Grid) and geometry.registration:
        fit, step = geometry.registration.template, max(1, round(geometry.spacing))
        return Grid.of(fit.target).coarsened(step) if fit else replace(geometry, registration=None)
    return geometry


def _is_presumed(geometry: Geometry) -> bool:
    """Whether only a number of vertices, which several templates have, tells its space."""
    return (
        isinstance(geometry, Greyordinates)
        and not geometry.space.named
        and any(cortex.n_vertices in SHARED_COUNTS for cortex in geometry.cortices)
    )


def require_same_order(first: Placed, second: Placed, *, if_in_doubt: bool = False) -> None:
    if not have_one_order(first, second, if_in_doubt=if_in_doubt):
        raise InputError(
            f"{_on_other_meshes(first, second)} or, if they are on one, put its space-<label> in "
            "both names."
        )


def _on_other_meshes(first: Placed, second: Placed) -> str:
    return (
        f"{first.name} and {second.name} have as many vertices, but seem to be on different "
        "meshes; resample them to one"
    )


def have_one_order(first: Placed, second: Placed, *, if_in_doubt: bool = False) -> bool:
    """Where names do not say that two surfaces have one order of vertices, the labels must.

    With `if_in_doubt`, as for a mask of any shape, they are not asked where both seem to be on
    fsaverage, the usual template of so many vertices.
    """
    ours, theirs = first.geometry, second.geometry
    if not (isinstance(ours, Greyordinates) and isinstance(theirs, Greyordinates)):
        return True
    if ours.space.named and theirs.space.named:
        return True
    presumed = _is_presumed(ours) or _is_presumed(theirs)
    other_space = presumed and ours.space.family != theirs.space.family
    ask = presumed and not (if_in_doubt and theirs.space.family == "fsaverage")
    halves = {cortex.side: _Half(second, cortex, span) for cortex, span in theirs.hemispheres()}
    for cortex, span in ours.hemispheres():
        one, other = _Half(first, cortex, span), halves.get(cortex.side)
        if other is None or other.cortex.n_vertices != cortex.n_vertices:
            continue
        if not _in_one_order(one, other, other_space, ask=ask):
            return False
    return True


class _Half(NamedTuple):
    image: Placed
    cortex: Cortex
    span: slice

    def follows(self, mesh: Mesh) -> bool:
        if self.image.labels is None:
            return mesh.has_order_of(self.cortex.anatomy.mesh)
        return labels_follow(mesh, self.cortex, self.image.labels[self.span])


def _in_one_order(one: _Half, other: _Half, other_space: bool, *, ask: bool) -> bool:
    meshes = [(half, mesh) for half in (one, other) if (mesh := half.cortex.known_mesh)]
    alike = len(meshes) < 2 or meshes[0][1].has_order_of(meshes[1][1])
    # A SurfaceImage holds its own mesh, and a map shares that of its run or of what was sampled.
    own = len(meshes) == 2 and not any(mesh.path or mesh.standard for _, mesh in meshes)
    own |= one.cortex.anatomy is other.cortex.anatomy and not any(at.standard for _, at in meshes)
    if alike and (own or not (other_space or ask)):
        return True
    both = False
    for half, mesh in meshes:
        if (followed := one.follows(mesh)) != other.follows(mesh):
            return False
        # It bears out the template that was presumed, and the other's name states another.
        stated = [each.image.geometry.space.named for each in (half, one, other)]
        if followed and other_space and mesh.standard and not stated[0] and any(stated):
            return False
        both |= followed
    return both or (alike and not other_space)


def require_same_items(named: Sequence[tuple[str, Geometry]]) -> None:
    name, geometry = next((entry for entry in named if entry[1].space.named), named[0])
    for other_name, other in named:
        if type(geometry) is not type(other):
            raise InputError(
                f"{name} holds {geometry.noun} and {other_name} holds {other.noun}; "
                "volumes and surfaces cannot be mixed."
            )
        require_same_space(name, geometry, other_name, other)
        if isinstance(geometry, Grid):  # which a registration may link, yet not voxel by voxel
            _require_no_conflict(name, geometry, other_name, other)
        if not geometry.same_as(other):
            raise InputError(
                f"{name} ({geometry.describe()}) and {other_name} ({other.describe()}) "
                "are on different grids."
            )
