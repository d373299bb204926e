"""The masks, agreement map and confounds saved beside a record, and how they are known."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from isal import isal_zlib

from ..errors import InputError
from ..io.bids import stem
from ..io.image import BrainImage
from ..io.reading import open_image, open_runs
from ..io.tables import Table, read_table
from .record import Record, SideFile, read_record

_ROLE = re.compile(r"_(mask|target|agreement|confounds\d+)(\.[a-z]+)+$")


def beside(image: Path, ending: str) -> Path:
    return image.with_name(stem(image.name) + ending)


def checksum(values: np.ndarray) -> str:
    """Of values and not of bytes, which a change of line endings would alter."""
    finite = np.asarray(values[np.isfinite(values)], "<f4")
    return f"{isal_zlib.crc32(finite.tobytes()):08x}"


def _open(path: Path) -> BrainImage:
    """A name that tells a hemisphere is of that one alone. The other is another result's."""
    return open_runs([path])[0] if path.is_file() else open_image(path)


def checksum_of_file(path: Path) -> str | None:
    with suppress(InputError):
        is_table = path.suffix == ".tsv"
        return checksum(read_table(path).values if is_table else _open(path).frame())
    return None


@dataclass(frozen=True)
class SideFiles:
    """Files may have been renamed, and their old names may be another result's by now."""

    path: Path  # of the record
    record: Record

    def find(self, entry: SideFile) -> Path | None:
        """Where the file is now, if it is still what was saved."""
        for path in self._candidates(entry):
            found = checksum_of_file(path)
            if found and entry.checksum in (None, found):
                return path
        return None

    def _candidates(self, entry: SideFile) -> Iterator[Path]:
        role = _ROLE.search(entry.name)
        if role is None:
            return
        yield self.path.with_name(self.path.stem + role[0])
        if entry.checksum or self._has_no_other_owner(entry.name[: role.start()]):
            yield self.path.with_name(entry.name)

    def _has_no_other_owner(self, old_stem: str) -> bool:
        old = self.path.with_name(f"{old_stem}.json")
        with suppress(InputError):
            return not old.exists() or read_record(old) == read_record(self.path)
        return False

    def image(self, entry: SideFile | None) -> BrainImage | None:
        path = self.find(entry) if entry else None
        if path is None:
            return None
        image = _open(path)
        image.geometry = self.record.placed(image.geometry)
        return image

    def confounds(self) -> list[Table]:
        """The table of each run, or none unless they are all there."""
        tables = []
        for entry in self.record.confounds_files:
            if (path := self.find(entry)) is None:
                return []
            tables.append(replace(read_table(path), name=entry.given_as or entry.name))
        return tables

    def paths(self) -> list[Path]:
        record = self.record
        entries = (
            record.mask_file,
            record.target_file,
            record.agreement_file,
            *record.confounds_files,
        )
        return [path for entry in entries if entry and (path := self.find(entry))]
