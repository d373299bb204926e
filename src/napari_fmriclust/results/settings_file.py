"""Settings kept in a file: a saved map's JSON, a widget's, or one written by hand."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.image import BrainImage
from ..io.tables import Table
from ..io.text import read_json, write_json
from ..io.writing import Writer, check_targets, write_together
from ..methods import METHODS
from ..settings import Options, Settings
from ..signals.masking import read_mask
from .record import Record, read_record
from .saving import replaceable_side_files, side_image
from .side_files import SideFiles


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    record: Record

    @classmethod
    def read(cls, path: Path) -> SettingsFile:
        record = read_record(path)
        if record is None:
            values = read_json(path)
            record = Record(method=str(values.pop("method", None) or "") or None, settings=values)
        return cls(path.absolute(), record)

    def values_for(self, kind: type[Options]) -> dict[str, Any]:
        """Another method's own settings are passed over. An unknown one stays, to be refused."""
        known = {name for method in METHODS.values() for name in method.settings.model_fields}
        foreign = known - kind.model_fields.keys()
        return {name: value for name, value in self.record.settings.items() if name not in foreign}

    def stored_mask(self) -> BrainImage | None:
        mask = SideFiles(self.path, self.record).image(self.record.mask_file)
        if self.record.mask_file and not mask:
            raise InputError(
                f"The mask saved with {self.path.name} is missing or was changed; give a mask."
            )
        return mask

    def stored_confounds(self) -> list[Table]:
        return SideFiles(self.path, self.record).confounds()

    def side_paths(self) -> list[Path]:
        return SideFiles(self.path, self.record).paths()

    def without_mask(self) -> SettingsFile:
        return replace(self, record=self.record.model_copy(update={"mask_file": None}))

    def without_confounds(self) -> SettingsFile:
        return replace(self, record=self.record.model_copy(update={"confounds_files": []}))


def save_settings(
    path: Path, method: str, settings: Settings, mask: BrainImage | None = None
) -> None:
    """Write settings for later runs, with the mask beside them. Replaces only earlier settings."""
    earlier = read_record(path)
    record = Record(method=method, settings=settings.model_dump(), seed=settings.seed)
    files: dict[Path, Writer] = {}
    if mask:
        inside = read_mask(mask, mask.geometry, settings.mask_threshold).astype(np.uint8)
        record.mask_file, files = side_image(path, "mask", inside, mask.geometry)
        record.coordinate_space = mask.geometry.space
    keys = {"format_version", "package", "version", *record.model_fields_set}
    files[path] = partial(write_json, content=record.model_dump(mode="json", include=keys))
    overwrite = earlier is not None and earlier.labels_checksum is None
    check_targets(files, [], overwrite)
    if mask:
        replaceable_side_files(path, record, mask.geometry, [])
    write_together(files, overwrite=overwrite)
