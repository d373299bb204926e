"""The JSON saved beside a map, which also serves as a settings file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from .. import __version__
from ..errors import InputError
from ..geometry.space import Space
from ..io.bids import read_json
from ..io.tables import Table, read_table
from ..signals.series import RunReport

FORMAT_VERSION = 1
_SCORES = ("modularity", "homogeneity", "anmi")
# A bare name, so that a record can only point at files in its own folder.
FileName = Annotated[str, Field(pattern=r"^[^/\\]+$")]


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    package: str = "napari-fmriclust"
    version: str = __version__
    method: str | None = None  # None for a map that came from elsewhere
    settings: dict[str, Any] = {}
    seed: int | None = None
    space: Space = Space()
    runs: list[RunReport] = []
    mask_source: str = ""
    left_out: dict[str, int] = {}
    figures: dict[str, Any] = {}  # what ran, and the scores of the labels as it made them
    description: str = ""
    references: list[str] = []
    notes: list[str] = []
    splits: list[tuple[int, int]] = []  # (parent, child) labels, in the order that they divide
    edited: bool = False
    labels_checksum: str | None = None
    batch_key: str | None = None
    mask_file: FileName | None = None
    agreement_file: FileName | None = None
    confounds_files: dict[FileName, str] = {}  # each copy, with the name that it was given under

    def write(self, path: Path, *, only_given: bool = False) -> None:
        always = {"format_version", "package", "version"}
        include = always | self.model_fields_set if only_given else None
        path.write_text(self.model_dump_json(indent=2, include=include) + "\n", encoding="utf-8")

    def unscored(self, **changes: Any) -> Record:
        """This record for labels that have changed since, so that its scores no longer hold."""
        figures = {key: value for key, value in self.figures.items() if key not in _SCORES}
        return self.model_copy(update={"figures": figures, "splits": [], **changes})

    def read_confounds(self, folder: Path) -> list[Table]:
        copies = self.confounds_files.items()
        return [replace(read_table(folder / copy), name=name) for copy, name in copies]

    @property
    def companion_files(self) -> list[str]:
        return [
            name for name in (self.mask_file, self.agreement_file, *self.confounds_files) if name
        ]


def read_record(path: Path) -> Record | None:
    """The record in a file, or None if the file is absent or another program's."""
    content = read_json(path) if path.is_file() else {}
    if content.get("package") != "napari-fmriclust":
        return None
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path.name} has format version {content.get('format_version')}, and this "
            f"napari-fmriclust reads version {FORMAT_VERSION}; upgrade it."
        )
    try:
        return Record.model_validate(content)
    except ValidationError as error:
        raise InputError(
            f"{path.name} has a bad entry for {error.errors()[0]['loc'][0]}."
        ) from None
