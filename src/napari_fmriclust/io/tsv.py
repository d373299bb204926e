"""Tab-separated tables in which a user's text stays text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from .sheet import Sheet

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"['\s]*[=+\-@]"


def write_tsv(path: Path, header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        for row in [header, *rows] if header else rows:
            writer.writerow([_cell(value) for value in row])


def read_tsv(path: Path, key: str) -> list[dict[str, str]]:
    """The rows below the header, which is the first line that has a column named `key`."""
    rows = list(Sheet.read(path).rows().values())
    for at, header in enumerate(rows):
        if key in map(str.lower, header):
            cells = ([*map(unguarded, row), *[""] * len(header)] for row in rows[at + 1 :])
            return [dict(zip(header, row, strict=False)) for row in cells]
    raise InputError(f"{path.name} has no column named {key}.")


def unguarded(cell: str) -> str:
    """A cell's text as it was before `write_tsv` kept spreadsheets from running it."""
    return re.sub(f"^'(?={_FORMULA})", "", cell)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A line break inside a cell could start a new one.
        text = re.sub(r"[\t\r\n]+", " ", value)
        return "'" + text if re.match(_FORMULA, text) else text
    missing = value is None or (isinstance(value, float | np.floating) and np.isnan(value))
    return "n/a" if missing else value
