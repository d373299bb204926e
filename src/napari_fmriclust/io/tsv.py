"""Tab-separated tables in which a user's text stays text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .tables import read_text

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"['\s]*[=+\-@]"


def write_tsv(path: Path, header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        for row in [header, *rows] if header else rows:
            writer.writerow([_cell(value) for value in row])


def read_tsv(path: Path) -> list[dict[str, str]]:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t", restval="")
    return [
        {key: re.sub(f"^'(?={_FORMULA})", "", text) for key, text in row.items() if key}
        for row in rows
    ]


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A line break inside a cell could start a new one.
        text = re.sub(r"[\t\r\n]+", " ", value)
        return "'" + text if re.match(_FORMULA, text) else text
    missing = value is None or (isinstance(value, float | np.floating) and np.isnan(value))
    return "n/a" if missing else value
