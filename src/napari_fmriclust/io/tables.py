"""Read a table of numbers as people save it."""

from __future__ import annotations

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

# A line that starts with # but is no spreadsheet's error value; Excel's hint; FSL's /NumWaves.
_COMMENT = r"\s*#(?!N/A|[A-Z/0]+[!?])|sep=.$|/[A-Z]"
_MISSING = {"", "n/a", "na", "nan", "#n/a"}


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: list[str] | None  # None where there is no header
    values: np.ndarray  # rows x columns, NaN where missing
    path: Path | None = None

    def named(self) -> dict[str, np.ndarray]:
        return dict(zip(self.keys, self.values.T, strict=False))

    @property
    def keys(self) -> list[str]:
        """The columns' names as fMRIPrep would spell them."""
        between_words = r"[\s.-]+|(?<=[a-z])(?=[A-Z])"
        return [re.sub(between_words, "_", name.strip()).lower() for name in self.columns or []]


def as_table(source: Any) -> Table:
    """A table from a file, a data frame or an array."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return read_table(Path(source))
    try:
        values = np.array(source, np.float64)
        values = values.reshape(len(values), -1)
    except (TypeError, ValueError) as error:
        raise InputError("Confounds must be a file, or a table of numbers.") from error
    columns = [str(name) for name in source.columns] if hasattr(source, "columns") else None
    return Table("the confounds table", columns, values)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not plain text in UTF-8; export it as that.") from error


def read_table(path: Path) -> Table:
    lines = {
        number: line
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip(" \t,;\x1a") and not re.match(_COMMENT, line)
    }
    if len(lines) < 2:
        raise InputError(f"{path.name} needs one row for each frame, and has {len(lines)}.")
    rows = _split(path.name, lines)
    first = next(iter(rows))
    header = rows.pop(first) if _is_header(rows[first]) else None
    for number, row in rows.items():
        for cell in row:
            if _number(cell) is None:
                raise InputError(f"Line {number} of {path.name} has {cell[:30]!r}, not a number.")
    values = np.array([[_number(cell) for cell in row] for row in rows.values()])
    # An empty column comes from a trailing separator, and a nameless first one numbers the rows.
    keep = ~np.isnan(values).all(axis=0)
    if header:
        keep[0] &= header[0] != ""
        keep |= np.array(header) != ""
        header = [name for name, kept in zip(header, keep, strict=True) if kept]
    return Table(path.name, header, values[:, keep], path.absolute())


def _is_header(cells: list[str]) -> bool:
    """Names and no numbers, or the 0, 1, 2... with which pandas heads columns that have none."""
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    counting = len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
    return counting or (bool(filled) and all(_number(cell) is None for cell in filled))


def _split(name: str, lines: dict[int, str]) -> dict[int, list[str]]:
    """Each line's cells. The last line decides the separator, as it holds only numbers."""
    first, last = lines[min(lines)], lines[max(lines)].strip()
    separator = next((mark for mark in "\t;" if mark in last), " ")
    # Commas separate, unless they are decimal commas between spaces.
    if separator == " " and "," in first and "," in last and not re.search(r"\d +[-+]?\d", last):
        separator = ","
        pairs = [
            re.fullmatch(r"[-+]?\d+,(\d+([eE][-+]?\d+)?)", at.strip()) for at in lines.values()
        ]
        if all(pairs) and any(pair and len(pair[1]) > 1 for pair in pairs):
            raise InputError(
                f"{name} may be two columns, or one with decimal commas; give it a header."
            )
    rows = {}
    for number, line in lines.items():
        line = line.strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        rows[number] = [cell.strip() for cell in cells]
    width = len(rows[max(rows)])
    header, *body = rows.values()
    numbered = all(row[0] == str(number) for number, row in enumerate(body, 1))
    if numbered and len(header) == width - 1:  # R heads its row numbers with nothing
        header.insert(0, "")
    for number, row in rows.items():
        spare = row[width:] + rows[max(rows)][len(row) :]
        if any(spare):
            raise InputError(
                f"Line {number} of {name} has {len(row)} columns, and the last line has {width}."
            )
        rows[number] = (row + [""] * width)[:width]
    return rows


def _number(cell: str) -> float | None:
    if cell.lower() in _MISSING:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
