"""A table whose rows are chosen whole, and sort by any column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QItemSelection, QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor, QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QAbstractItemView, QTableView

_RANK, _KEY = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_MARK = QColor("#e07b00")


def cells(
    texts: Sequence[str], values: Sequence[Any], marked: Sequence[bool]
) -> list[QStandardItem]:
    """A column that shows `texts`, and sorts by `values`."""
    items = list(map(QStandardItem, texts))
    ranks = {value: rank for rank, value in enumerate(sorted(values))}
    for item, value, is_marked in zip(items, values, marked, strict=True):
        item.setData(ranks[value], _RANK)
        item.setEditable(False)
        if is_marked:
            item.setForeground(_MARK)
    return items


class SortableTable(QTableView):
    chosen = Signal(list)  # the keys of the chosen rows, the latest last

    def __init__(self) -> None:
        super().__init__()
        self.rows = QStandardItemModel(self)
        self.setSortingEnabled(True)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setStyleSheet("QTableView, QHeaderView::section { font-size: 11px; }")
        header, side = self.horizontalHeader(), self.verticalHeader()
        assert header is not None and side is not None
        self.header = header
        header.setMinimumSectionSize(30)
        header.setHighlightSections(False)
        side.setMinimumSectionSize(18)
        side.setDefaultSectionSize(19)
        side.hide()

    def put(
        self, titles: list[str], columns: list[list[QStandardItem]], keys: Sequence[int]
    ) -> None:
        """Replace all the rows at once, so that the table stays where it was scrolled to."""
        self.rows.deleteLater()
        self.rows = QStandardItemModel(self)
        self.rows.setSortRole(_RANK)
        for column in columns:
            self.rows.appendColumn(column)
        for row, key in enumerate(keys):
            columns[0][row].setData(key, _KEY)
        self.rows.setHorizontalHeaderLabels(titles)
        with QSignalBlocker(self):  # the user has not dropped the rows that were chosen
            self.setModel(self.rows)

    def key_of(self, row: int) -> int:
        return self.rows.index(row, 0).data(_KEY)

    def selected(self) -> list[int]:
        return [self.key_of(cell.row()) for cell in self.selectedIndexes() if cell.column() == 0]

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        self.chosen.emit(self.selected())
