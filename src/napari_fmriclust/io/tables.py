"""Read a table of numbers as people save it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, warn_of
from .files import user_path
from .sheet import Rows, Sheet, is_missing, parse_number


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


# A file, a data frame or an array, or a list with one of them for each run.
ConfoundsLike = str | os.PathLike[str] | ArrayLike | Table | Sequence[Any] | None


def as_table(source: Any) -> Table:
    """A table from a file, a data frame or an array."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return read_table(user_path(source))
    try:
        values = np.array(source, np.float64)
        values = values.reshape(len(values), -1)
    except (TypeError, ValueError) as error:
        raise InputError("Confounds must be a file, or a table of numbers.") from error
    # Saved as it is, a header of numbers would be read as a row of data.
    names = map(str, getattr(source, "columns", []))
    columns = [name if parse_number(name) is None else f"column {name}" for name in names]
    return Table("the confounds table", columns or None, values)


def read_table(path: Path) -> Table:
    rows = Sheet.read(path).rows()
    if len(rows) < 2:
        raise InputError(f"{path.name} needs one row for each frame, and has {len(rows)}.")
    rows = _of_one_width(path.name, _without_title(rows))
    first = next(iter(rows))
    header = rows.pop(first) if _is_header(rows[first]) else None
    if header:
        header, rows = _without_remarks(path.name, header, rows)
    numbers = {line: [parse_number(cell) for cell in row] for line, row in rows.items()}
    for line, row in numbers.items():
        if None in row:
            cell = rows[line][row.index(None)]
            raise InputError(f"Line {line} of {path.name} has {cell[:30]!r}, not a number.")
    values = np.array(list(numbers.values()), float)
    # An empty column comes from a trailing separator, and a nameless first one numbers the rows.
    keep = ~np.isnan(values).all(axis=0)
    if header:
        keep[0] &= header[0] != ""
        keep |= np.array(header) != ""
        header = [name for name, kept in zip(header, keep, strict=True) if kept]
    return Table(path.name, header, values[:, keep], path.absolute())


def _is_header(cells: list[str]) -> bool:
    """Names and no numbers, or the 0, 1, 2... with which pandas heads columns that have none."""
    filled = [cell for cell in cells if not is_missing(cell)]
    counting = len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
    return counting or (bool(filled) and all(parse_number(cell) is None for cell in filled))


def _without_remarks(name: str, header: list[str], rows: Rows) -> tuple[list[str], Rows]:
    """Leave out columns of words. One with a digit in it may be of numbers that are misspelt."""
    texts = [
        "".join(cell for cell in cells if not is_missing(cell))
        for cells in zip(*rows.values(), strict=True)
    ]
    worded = [at for at, text in enumerate(texts) if re.fullmatch(r"[^\d#]+", text)]
    if not worded or len(worded) == len(header):
        return header, rows
    listed = ", ".join(repr(header[at]) for at in worded)
    warn_of([f"Columns of words were left out of {name}: {listed}."])

    def without(cells: list[str]) -> list[str]:
        return [cell for at, cell in enumerate(cells) if at not in worded]

    return without(header), {line: without(cells) for line, cells in rows.items()}


def _without_title(rows: Rows) -> Rows:
    """A title is text above the header and narrower than it, or far narrower than the numbers."""
    headings = list(takewhile(lambda line: _is_header(rows[line]), list(rows)[:-1]))
    widths = {line: sum(map(bool, rows[line])) for line in headings}
    titles = [line for line in headings[:-1] if widths[line] < max(2, widths[headings[-1]])]
    if headings and 2 * widths[headings[-1]] < sum(map(bool, rows[max(rows)])):
        titles = headings
    return {line: row for line, row in rows.items() if line not in titles}


def _of_one_width(name: str, rows: Rows) -> Rows:
    last = rows[max(rows)]
    header, *body = rows.values()
    numbered = all(row[0] == str(number) for number, row in enumerate(body, 1))
    if numbered and len(header) == len(last) - 1:  # R heads its row numbers with nothing
        header.insert(0, "")
    for line, row in rows.items():
        if any(row[len(last) :] + last[len(row) :]):
            raise InputError(
                f"Line {line} of {name} has {len(row)} columns, and the last line has {len(last)}."
            )
    return {line: (row + [""] * len(last))[: len(last)] for line, row in rows.items()}
