"""The one place where what a user asks for is opened, completed and checked."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError
from ..geometry.matching import require_same_space
from ..geometry.space import require_known_spaces
from ..io.image import BrainImage
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike
from ..io.tables import ConfoundsLike, Table
from ..methods import find_method
from ..methods.base import Method
from ..results.parcellation import Parcellation
from ..results.record import Record
from ..results.settings_file import SettingsFile
from ..results.storage import MapLike, load
from ..settings import Cleaning, Options, Settings
from ..signals.inputs import Inputs
from ..signals.masking import require_in_brain
from .fitting import Fitting
from .job import Job

Runs = ImageLike | Sequence[ImageLike]
SettingsPath = str | os.PathLike[str] | None
Kind = TypeVar("Kind", bound=Options)


@dataclass(frozen=True, kw_only=True)
class Request:
    """Runs, and all that goes with them. Nothing is opened until a method is called."""

    bold: Runs
    mask: ImageLike | None = None  # without one, that of the settings file
    confounds: ConfoundsLike = None  # likewise
    surface: MeshPaths | None = None  # the left and the right mesh
    settings: SettingsPath | SettingsFile = None
    options: Mapping[str, Any] = field(default_factory=dict)  # these override the file's
    same_space: bool = False  # vouches that a map and runs of unknown space are in one
    confounds_required: bool = False  # as where the rest of a batch has fMRIPrep's

    def clustering(self, method: str | None = None) -> Job:
        """Check all that can be checked without cleaning the data."""
        chosen, settings = self.choose(method)
        return Job(self._inputs(settings), chosen, settings)

    def fitting(self, atlas: MapLike) -> Fitting:
        """The atlas sets the number of clusters."""
        settings = self._checked(Settings, n_clusters=1)
        inputs, atlas = self._inputs(settings), load(atlas)
        self._require_fit(atlas, inputs.runs[0])
        return Fitting(inputs, atlas, settings)

    def inspecting(self, parcellation: Parcellation) -> Inputs:
        """The inputs with the confounds that the map was made with, if these are its runs."""
        inputs, record = self._opened(), parcellation.record
        self._require_fit(parcellation, inputs.runs[0])
        inputs = replace(inputs, others=[*inputs.others, *parcellation.as_input])
        if inputs.confounds:
            return inputs
        tables = _own_confounds(parcellation.title, record, parcellation.confounds, inputs.runs)
        return replace(inputs, confounds=tables)

    def choose(self, method: str | None = None) -> tuple[Method, Settings]:
        """The method and its settings: as given, else as in the file, else the defaults."""
        chosen = find_method(method or (self.stored and self.stored.record.method) or "modularity")
        return chosen, self._checked(chosen.settings)

    @cached_property
    def stored(self) -> SettingsFile | None:
        if self.settings is None or isinstance(self.settings, SettingsFile):
            return self.settings
        return SettingsFile.read(Path(self.settings))

    def _checked(self, kind: type[Kind], **fixed: Any) -> Kind:
        stored = self.stored.values_for(kind) if self.stored else {}
        return kind.checked(**{**stored, **self.options, **fixed})

    def _opened(self) -> Inputs:
        inputs = Inputs.open(self.bold, self.mask, self.confounds, self.surface)
        # Only a file given by name is protected: a widget that took its settings from an open
        # map may save over that map, and over the mask and confounds that belong to it.
        if self.stored and self.stored is not self.settings:
            return replace(inputs, others=[self.stored.path, *self.stored.side_paths()])
        return inputs

    def _inputs(self, settings: Cleaning) -> Inputs:
        inputs = self._opened()
        found = inputs.companions(settings)
        if self.confounds_required:
            inputs.require_confounds(found)
        if (stored := self.stored) is None:
            return inputs
        name, record = stored.path.name, stored.record
        if inputs.mask is None:
            inputs = replace(inputs, mask=_portable_mask(stored, inputs.runs))
        if inputs.confounds or not record.confounds_files:
            return inputs
        tables = _own_confounds(name, record, stored.stored_confounds(), inputs.runs)
        if not tables and not all(files.confounds for files in found):
            raise InputError(
                f"{name} was saved with the confounds of other runs; give the confounds of these."
            )
        return replace(inputs, confounds=[replace(table, path=None) for table in tables])

    def _require_fit(self, parcellation: Parcellation, run: BrainImage) -> None:
        title, geometry = parcellation.title, parcellation.geometry
        require_same_space(run.name, run.geometry, title, geometry)
        if geometry.same_as(run.geometry):
            return
        if not self.same_space:
            require_known_spaces({run.name: run.geometry.space, title: geometry.space})
        inside = geometry.resample(parcellation.values, run.geometry) > 0
        if not inside.any():
            raise InputError(f"{title} labels none of the {geometry.noun} of {run.name}.")
        require_in_brain(title, inside, run)


def _portable_mask(stored: SettingsFile, runs: Sequence[BrainImage]) -> BrainImage | None:
    """A mask in one person's own space serves only the runs that it was saved with."""
    if (mask := stored.stored_mask()) is None:
        return None
    run, space = runs[0], mask.geometry.space
    portable = space.family != "native" and (space.family or mask.geometry.same_as(run.geometry))
    if not portable and all(stored.record.position_of(each) is None for each in runs):
        raise InputError(
            f"{stored.path.name} was saved with a mask in {space}, "
            f"which may not fit {run.name}; give a mask."
        )
    mask.paths = []
    return mask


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
