"""Settings kept in a file: a saved map's JSON, a widget's, or one written by hand."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, warn_of
from ..io.image import BrainImage
from ..io.text import read_json, write_json
from ..io.writing import Writer, check_targets, write_together
from ..methods import METHODS
from ..settings import Options, Settings
from ..signals.inputs import Target
from ..signals.masks.masking import read_mask
from .migration import RETIRED
from .record import Record, SideFile, read_record
from .saving import add_side_image, replaceable_side_files
from .side_files import SideFiles


class SettingsFile(SideFiles):
    @classmethod
    def read(cls, path: Path) -> SettingsFile:
        record = read_record(path)
        if record is None:
            values = read_json(path)
            record = Record(method=str(values.pop("method", None) or "") or None)
            if values.get("target") == "brain":
                record.target = values.pop("target")
            record.settings = values
        return cls(path.absolute(), record)

    def values_for(self, kind: type[Options]) -> dict[str, Any]:
        """Another method's own settings are passed over. An unknown one stays, to be refused."""
        known = {name for method in METHODS.values() for name in method.settings.model_fields}
        foreign = (known - kind.model_fields.keys()) | RETIRED.keys()
        for name, always in RETIRED.items():
            if self.record.settings.get(name, always) != always:
                warn_of([f"{self.path.name} sets {name}, which is now always {always}."])
        return {name: value for name, value in self.record.settings.items() if name not in foreign}

    def stored_mask(self) -> BrainImage | None:
        mask = self.image(self.record.mask_file)
        if self.record.mask_file and not mask:
            raise InputError(
                f"The mask saved with {self.path.name} is missing or was changed; give a mask."
            )
        return mask

    def stored_target(self) -> Target:
        if self.record.target != "mask":
            return self.record.target
        if target := self.image(self.record.target_file):
            return target
        raise InputError(
            f"The target saved with {self.path.name} is missing or was changed; give a target."
        )

    def amended(self, **changes: object) -> SettingsFile:
        return replace(self, record=self.record.model_copy(update=changes))


def save_settings(
    path: Path,
    method: str,
    settings: Settings,
    mask: BrainImage | None = None,
    target: Target = None,
) -> None:
    """Write settings for later runs, with the masks beside them. Replaces only earlier settings."""
    earlier = read_record(path)
    record = Record(method=method, settings=settings.model_dump(), seed=settings.seed)
    files: dict[Path, Writer] = {}

    def add(role: str, image: BrainImage) -> SideFile:
        inside = read_mask(image, image.geometry, settings.mask_threshold).astype(np.uint8)
        return add_side_image(files, path, role, inside, image.geometry)

    if mask:
        record.mask_file, record.coordinate_space = add("mask", mask), mask.geometry.space
    if isinstance(target, BrainImage):
        record.target, record.target_file = "mask", add("target", target)
    elif target:
        record.target = target
    keys = {"format_version", "package", "version", *record.model_fields_set}
    files[path] = partial(write_json, content=record.model_dump(mode="json", include=keys))
    overwrite = earlier is not None and earlier.labels_checksum is None
    check_targets(files, [], overwrite)
    if isinstance(image := mask or target, BrainImage):
        replaceable_side_files(path, record, image.geometry, [])
    write_together(files, overwrite=overwrite)
