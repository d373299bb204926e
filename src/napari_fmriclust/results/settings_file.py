"""Settings kept in a file: a saved map's JSON, a widget's, or one written by hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.bids import read_json
from ..io.image import BrainImage
from ..io.outputs import image_files, usual_ending
from ..io.reading import open_image
from ..io.tables import Table
from ..io.writing import Writer, check_targets, write_together
from ..methods import METHODS
from ..settings import Cleaning, Options, Settings
from ..signals.inputs import Inputs
from ..signals.masking import read_mask
from .record import Record, read_record


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    record: Record

    @classmethod
    def read(cls, path: Path) -> SettingsFile:
        record = read_record(path)
        if record is None:
            values = read_json(path)
            record = Record(method=str(values.pop("method", "")) or None, settings=values)
        return cls(path.absolute(), record)

    def values_for(self, kind: type[Options]) -> dict[str, Any]:
        """Another method's own settings are passed over. An unknown one stays, to be refused."""
        known = {name for method in METHODS.values() for name in method.settings.model_fields}
        foreign = known - kind.model_fields.keys()
        return {name: value for name, value in self.record.settings.items() if name not in foreign}

    def stored_mask(self) -> BrainImage | None:
        if not self.record.mask_file:
            return None
        mask = open_image(self.path.with_name(self.record.mask_file))
        if self.record.space.name:
            mask.geometry = mask.geometry.in_space(self.record.space)
        return mask

    def confounds(self, runs: Sequence[BrainImage]) -> list[Table]:
        return confounds_for(self.record, self.record.read_confounds(self.path.parent), runs)

    def complete(self, inputs: Inputs) -> Inputs:
        """Add the mask and the confounds that the settings were used with, if none are given."""
        mask, tables = inputs.mask, inputs.confounds
        if mask is None and (mask := self.stored_mask()):
            run, family = inputs.runs[0], mask.geometry.space.family
            portable = family != "native" and (family or mask.geometry.same_as(run.geometry))
            if not portable and _position(self.record, run) is None:
                raise InputError(
                    f"{self.path.name} was saved with a mask in {mask.geometry.space}, "
                    f"which may not fit {run.name}; give a mask."
                )
        if not tables and self.record.confounds_files:
            tables = self.confounds(inputs.runs)
            found = inputs.companions(Cleaning.taken_from(self.record.settings))
            if not tables and not all(files.confounds for files in found):
                raise InputError(
                    f"{self.path.name} was saved with the confounds of other runs; "
                    "give the confounds of these."
                )
        return replace(inputs, mask=mask, confounds=tables)


def confounds_for(
    record: Record, stored: Sequence[Table], runs: Sequence[BrainImage]
) -> list[Table]:
    """The stored tables of these runs, or none unless they are all runs of the record."""
    positions = [_position(record, run) for run in runs] if stored else [None]
    return [] if None in positions else [stored[at] for at in positions if at is not None]


def _position(record: Record, run: BrainImage) -> int | None:
    return next(
        (at for at, known in enumerate(record.runs) if run.has_fingerprint(known.fingerprint)), None
    )


def save_settings(
    path: Path, method: str, settings: Settings, mask: BrainImage | None = None
) -> None:
    """Write settings for later runs, with the mask beside them. Replaces only earlier settings."""
    earlier = read_record(path)
    record = Record(method=method, settings=settings.model_dump(), seed=settings.seed)
    files: dict[Path, Writer] = {}
    if mask:
        inside = read_mask(mask, mask.geometry, settings.mask_threshold).astype(np.uint8)
        record.mask_file = f"{path.stem}_mask{usual_ending(mask.geometry, labels=False)}"
        record.space = mask.geometry.space
        files |= image_files(path.with_name(record.mask_file), inside, mask.geometry)
    files[path] = lambda target: record.write(target, only_given=True)
    check_targets(files, [], overwrite=earlier is not None and earlier.labels_checksum is None)
    write_together(files)
