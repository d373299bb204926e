"""A table with a row for each person."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from qtpy.QtCore import Qt
from qtpy.QtGui import QStandardItem

from ...io.sheet import is_missing, parse_number
from ...io.tsv import Row
from .table import Table, cells

_FIRST = ("participant_id", "mean_fd", "minutes_kept", "group_dice", "reliability")
_ROUNDED = *_FIRST[1:], "homogeneity"
_WIDEST = 160


def list_people(table: Table, people: Sequence[Row]) -> None:
    """Columns that are empty are left out. A row's key is its place among the `people`."""
    titles = [
        title
        for title in dict.fromkeys([*_FIRST, *(people[0] if people else [])])
        if title != "file" and not all(is_missing(str(row.get(title, ""))) for row in people)
    ]
    headings = [at.removesuffix("_id").replace("_", "\n", 1).replace("_", " ") for at in titles]
    table.put(headings, [_column(title, people) for title in titles], range(len(people)))
    table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    table.resizeColumnsToContents()
    for column in range(len(titles)):
        table.setColumnWidth(column, min(table.columnWidth(column), _WIDEST))


def _column(title: str, people: Sequence[Row]) -> list[QStandardItem]:
    """Each row's `outlier` names the columns to mark."""
    texts = [str(row.get(title, "")) for row in people]
    numbers = [inf if is_missing(text) else parse_number(text) for text in texts]
    shown = [
        f"{number:.2f}" if number is not None and "." in text and title in _ROUNDED else text
        for text, number in zip(texts, numbers, strict=True)
    ]
    marks = [str(row.get("outlier", "n/a")) for row in people]
    marked = [title in at.split() or (title == _FIRST[0] and not is_missing(at)) for at in marks]
    return cells(shown, texts if None in numbers else numbers, marked)
