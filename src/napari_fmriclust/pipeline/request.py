"""The one place where what a user asks for is opened, completed and checked."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from ..geometry.matching import Placed, require_match, sampling_notes
from ..io.cortices import with_meshes_of
from ..io.files import user_path
from ..io.image import BrainImage, MatrixImage
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike, open_volume
from ..io.tables import ConfoundsLike, Table
from ..io.volume import Volume
from ..methods import find_method
from ..methods.base import Method
from ..preprocess.stage import may_be_raw
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..results.probability_atlas import load_atlas
from ..results.record import Record
from ..results.settings_file import SettingsFile
from ..results.storage import MapLike, load, open_mask
from ..settings import Cleaning, Options, Settings
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs, Target
from ..signals.masks.masking import mask_on, require_in_brain
from ..signals.preparation import preprocessed
from ..signals.regression.timing import find_timing
from .job import Job, method_fitting
from .regions import as_mask, region_of

Runs = ImageLike | Sequence[ImageLike]
SettingsPath = str | os.PathLike[str] | None
MaskLabels = int | str | Sequence[int | str] | None
Kind = TypeVar("Kind", bound=Options)
_TARGET_NEEDS_MASK = "A target needs a mask: the region to divide by its connectivity."


@dataclass(frozen=True, kw_only=True)
class Request:
    """Runs, and all that goes with them. Nothing is opened until a method is called."""

    bold: Runs = ()
    # Where these are not given, they are those of the settings file.
    mask: MapLike | None = None
    mask_labels: MaskLabels = None  # which of the mask's labels count, if not all
    target: ImageLike | None = None  # or "brain"
    confounds: ConfoundsLike = None

    anatomy: ImageLike | None = None  # the person's T1, to which a raw run is registered
    surface: MeshPaths | None = None  # the left and the right mesh
    settings: SettingsPath | SettingsFile = None
    options: Mapping[str, Any] = field(default_factory=dict)  # these override the file's
    same_space: bool = False  # vouches that a map and runs of unknown space are in one
    confounds_required: bool = False  # as where the rest of a batch has fMRIPrep's
    # A raw run is registered at once where an atlas or a target must be checked against it.
    progress: Progress = silent
    cache: SeriesCache | None = None

    def clustering(self, method: str | None = None) -> Job:
        """Check all that can be checked without cleaning the data."""
        chosen, settings = self.choose(method)
        inputs = self._inputs(settings)
        if inputs.target and not inputs.mask:
            raise InputError(_TARGET_NEEDS_MASK)
        return Job(inputs, chosen, settings)

    def fitting(self, atlas: MapLike) -> Job:
        """The atlas sets the number of clusters. One made by connectivity is fitted by it."""
        settings = self._checked(Settings, n_clusters=1)
        atlas = load_atlas(atlas)
        inputs = _noting(self._with_map(self._inputs(settings, atlas), settings, atlas), atlas)
        if inputs.target and not inputs.mask:
            inputs = replace(inputs, mask=as_mask(atlas.values, atlas))
        return Job(inputs, method_fitting(atlas, inputs.runs[0].geometry), settings, atlas)

    def inspecting(self, parcellation: Parcellation) -> Inputs:
        """The inputs with the map's target, and with its confounds if these are its runs."""
        inputs, record = self._opened(parcellation), parcellation.record
        run, known = inputs.runs[0], parcellation.registration
        if known and may_be_raw(run) and record.position_of(run) == 0:
            inputs = replace(
                inputs, anatomy=known if run.geometry.same_as(Grid.of(known.run)) else None
            )
        cleaning = Cleaning.taken_from({**record.settings, **self.options})
        inputs = self._with_map(inputs, cleaning, parcellation)
        tables = inputs.confounds or _own_confounds(
            parcellation.title, record, parcellation.confounds, inputs.runs
        )
        return replace(inputs, confounds=tables, region=record.provenance.region)

    def check_files(self) -> None:
        """Refuse a mask, labels or a target that would serve no run."""
        mask, stored_mask = self._mask()[0], self.stored and self.stored.record.mask_file
        if self._target() and mask is None and not stored_mask:
            raise InputError(_TARGET_NEEDS_MASK)

    def choose(self, method: str | None = None) -> tuple[Method, Settings]:
        """The method and its settings: as given, else as in the file, else the defaults."""
        chosen = find_method(method or (self.stored and self.stored.record.method) or "modularity")
        return chosen, self._checked(chosen.settings)

    @cached_property
    def stored(self) -> SettingsFile | None:
        if self.settings is None or isinstance(self.settings, SettingsFile):
            return self.settings
        if isinstance(self.settings, Mapping):
            raise InputError("settings names a file; give single settings as keyword arguments.")
        return SettingsFile.read(user_path(self.settings))

    def _checked(self, kind: type[Kind], **fixed: Any) -> Kind:
        stored = self.stored.values_for(kind) if self.stored else {}
        return kind.checked(**{**stored, **self.options, **fixed})

    def _opened(self, lender: Parcellation | None = None) -> Inputs:
        """All that was given in so many words. Runs may take the meshes of a map."""
        mask, region = self._mask()
        lend = partial(_on_meshes_of, lender) if lender else None
        inputs = Inputs.open(self.bold, mask, self.confounds, self.surface, lend)
        inputs = replace(inputs, region=region, target=self._target(), anatomy=self._anatomy())
        # Only a file given by name is protected: a widget that took its settings from an open
        # map may save over that map, and over the mask and confounds that belong to it.
        if self.stored and self.stored is not self.settings:
            return replace(inputs, others=[self.stored.path, *self.stored.side_paths()])
        return inputs

    def _anatomy(self) -> Volume | None:
        if self.anatomy is None:
            return None
        volume = open_volume(self.anatomy)
        if volume.n_frames > 1:
            raise InputError(f"{volume.name} has {volume.n_frames} frames, and a T1 must have one.")
        return volume

    def _mask(self) -> tuple[BrainImage | None, str | None]:
        # As objects, numbers among names stay numbers.
        wanted = np.array([] if self.mask_labels is None else self.mask_labels, object).ravel()
        if wanted.size and self.mask is None:
            raise InputError("Mask labels need a mask: the atlas to choose them from.")
        if wanted.size and self.mask is not None:
            return region_of(load(self.mask), wanted.tolist())
        if isinstance(self.mask, Parcellation):
            return as_mask(self.mask.values, self.mask), None
        return None if self.mask is None else open_mask(self.mask, self.surface), None

    def _target(self) -> Target:
        if isinstance(self.target, str) and self.target == "brain":
            return "brain"
        return None if self.target is None else open_mask(self.target)

    def _inputs(self, settings: Cleaning, lender: Parcellation | None = None) -> Inputs:
        inputs = self._opened(lender)
        if self.confounds_required:
            inputs.require_confounds(inputs.companions(settings))
        if self.stored:
            inputs = _completed(inputs, self.stored, settings)
            if settings.t_r and "t_r" not in self.options:
                _require_t_r_fits(settings.t_r, self.stored, inputs.runs)
        if isinstance(inputs.target, BrainImage):
            inputs = preprocessed(inputs, settings, self.progress, self.cache)
        inputs = _noting(inputs, inputs.mask, inputs.target)
        return _with_target(inputs, inputs.target, settings.mask_threshold)

    def _with_map(self, inputs: Inputs, settings: Cleaning, found: Parcellation) -> Inputs:
        """Refuses a map that does not fit the runs. Its target serves where none is given."""
        inputs = preprocessed(inputs, settings, self.progress, self.cache)
        run, geometry = inputs.runs[0], found.geometry
        require_match(found.as_placed, Placed(run.name, run.geometry), vouched=self.same_space)
        inside = geometry.resample(found.values, run.geometry) > 0
        if not inside.any():
            raise InputError(f"{found.title} labels none of the {geometry.noun} of {run.name}.")
        if not geometry.same_as(run.geometry):
            require_in_brain(found.title, inside, run)
        inputs = _with_target(inputs, inputs.target or _target_of(found), None)
        return replace(inputs, others=[*inputs.others, *found.as_input])


def listed(given: Any) -> list[Any]:
    """Where an argument may be one thing or a list of them."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _on_meshes_of(lender: Parcellation, name: str, geometry: Greyordinates) -> Greyordinates:
    its_own = name in (run.name for run in lender.record.runs)
    return with_meshes_of(lender.geometry, name, geometry, its_own=its_own)


def _noting(inputs: Inputs, *images: Parcellation | Target) -> Inputs:
    """With a note for each volume that reaches only the runs' subcortex."""
    notes, geometry = list(inputs.notes), inputs.runs[0].geometry
    for image in images:
        if isinstance(image, Parcellation | BrainImage):
            name = image.title if isinstance(image, Parcellation) else image.name
            notes += sampling_notes(Placed(name, image.geometry), geometry)
    return replace(inputs, notes=notes)


def _completed(inputs: Inputs, stored: SettingsFile, settings: Cleaning) -> Inputs:
    """Add what the settings were used with, where nothing else is given."""
    name, record, runs = stored.path.name, stored.record, inputs.runs
    if inputs.mask is None and (mask := stored.stored_mask()):
        mask = _portable("mask", mask, stored, runs)
        inputs = replace(inputs, mask=mask, region=record.provenance.region)
    if inputs.target is None and (target := stored.stored_target()):
        if isinstance(target, BrainImage):
            target = _portable("target", target, stored, runs)
        inputs = replace(inputs, target=target)
    if inputs.confounds or not record.confounds_files:
        return inputs
    tables = _own_confounds(name, record, stored.stored_confounds(), runs)
    if not tables and not all(files.confounds for files in inputs.companions(settings)):
        raise InputError(
            f"{name} was saved with the confounds of other runs; give the confounds of these."
        )
    return replace(inputs, confounds=[replace(table, path=None) for table in tables])


def _require_t_r_fits(t_r: float, stored: SettingsFile, runs: Sequence[BrainImage]) -> None:
    """A TR that was typed for a map's runs does not overrule what another run states."""
    for run in runs if stored.record.runs else []:
        own = find_timing(run)
        differs = own.t_r and not math.isclose(own.t_r, t_r, rel_tol=1e-3)
        if differs and stored.record.position_of(run) is None:
            raise InputError(
                f"{stored.path.name} has a TR of {t_r:g} s that was typed for other runs, and "
                f"{run.name} has {own}; give the right one with --t-r (in Python, t_r=)."
            )


def _portable(
    role: str, image: BrainImage, stored: SettingsFile, runs: Sequence[BrainImage]
) -> BrainImage:
    """A mask in one person's own space serves only the runs that it was saved with."""
    run, space = runs[0], image.geometry.space
    portable = space.family != "native" and (space.family or image.geometry.same_as(run.geometry))
    if not portable and all(stored.record.position_of(each) is None for each in runs):
        raise InputError(
            f"{stored.path.name} was saved with a {role} in {space}, "
            f"which may not fit {run.name}; give a {role}."
        )
    image.paths = []
    return image


def _with_target(inputs: Inputs, target: Target, threshold: float | None) -> Inputs:
    if isinstance(target, BrainImage):
        run, paths = inputs.runs[0], target.paths
        inside = mask_on(run, target, "target", threshold).astype(np.uint8)
        target = replace(MatrixImage.of(inside, run.geometry, target.name), paths=paths)
    return replace(inputs, target=target)


def _target_of(parcellation: Parcellation) -> Target:
    if parcellation.record.target != "mask":
        return parcellation.record.target
    if parcellation.target_mask is None:
        raise InputError(
            f"The target saved with {parcellation.title} is missing or was changed; give a target."
        )
    return as_mask(parcellation.target_mask, parcellation)


def _own_confounds(
    title: str, record: Record, stored: Sequence[Table], runs: Sequence[BrainImage]
) -> list[Table]:
    """The stored tables of these runs, or none unless they are all runs of the record."""
    positions = []
    for run in runs if stored or record.confounds_files else []:
        if (position := record.position_of(run)) is None:
            return []
        positions.append(position)
    if positions and len(stored) != len(record.runs):
        raise InputError(
            f"The confounds saved with {title} are missing or were changed; give them."
        )
    return [stored[position] for position in positions]
