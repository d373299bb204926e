"""The table of clusters."""

from __future__ import annotations

import html

import numpy as np
from qtpy.QtCore import QItemSelection, QModelIndex, QSignalBlocker, Qt, Signal
from qtpy.QtCore import QItemSelectionModel as Selecting
from qtpy.QtGui import QColor, QIcon, QPainter, QPaintEvent, QPixmap, QStandardItem
from qtpy.QtWidgets import QLineEdit

from ..controls.table import SortableTable, cells
from .columns import LABEL, NAME, Column, Value, columns_of
from .inspected import InspectedMap
from .model import InspectorModel
from .plot import paint_hint

_WARNING, _ARTEFACT = "⚠ ", "Likely an artefact: see its Motion, Edge and Fast."
_HINT = "Choose a map and its run, and press Inspect."


class ClusterTable(SortableTable):
    """A row's key is its label."""

    renamed = Signal(int, str)

    def __init__(self, model: InspectorModel) -> None:
        super().__init__()
        self._model, self._sorted_by = model, "#"
        self.columns: list[Column] = []
        self.sortByColumn(LABEL, Qt.SortOrder.AscendingOrder)
        self.setMinimumHeight(90)
        self.header.sortIndicatorChanged.connect(self._on_sorted)
        model.changed.connect(self._fill)
        model.selected.connect(self._select)

    def _fill(self) -> None:
        if self._model.updating:  # the rows keep their place, and are not drawn
            return self.reset()
        inspected, typing = self._model.inspected, self._being_typed()
        self.columns = columns_of(inspected) if inspected else []
        if inspected is None:
            return self.put([], [], [])
        titles, labels = [each.title for each in self.columns], inspected.measured.numbers.tolist()
        self.put(titles, _items(self.columns, inspected), labels)
        self.rows.itemChanged.connect(self._on_edited)
        for index, column in enumerate(self.columns):
            self.setColumnWidth(index, column.width)
            self.rows.setHeaderData(
                index, Qt.Orientation.Horizontal, column.tooltip, Qt.ItemDataRole.ToolTipRole
            )
        scroll_bar = 16 if len(labels) > 9 else 0
        spare = self.contentsRect().width() - scroll_bar - self.header.length()
        longest = max((each.name for each in inspected.measured.clusters), key=len)
        lacking = self.fontMetrics().horizontalAdvance(longest) + 10 - self.columnWidth(NAME)
        self.setColumnWidth(NAME, self.columnWidth(NAME) + max(0, spare, min(lacking, 80)))
        sorted_by = titles.index(self._sorted_by) if self._sorted_by in titles else LABEL
        self.sortByColumn(sorted_by, self.header.sortIndicatorOrder())
        self._select()
        if typing and typing[0] in labels:
            self._resume(*typing)

    def _on_edited(self, item: QStandardItem) -> None:
        self.renamed.emit(self.key_of(item.row()), item.text().removeprefix(_WARNING).strip())

    def _on_sorted(self, column: int) -> None:
        if 0 <= column < len(self.columns):
            self._sorted_by = self.columns[column].title

    def _being_typed(self) -> tuple[int, str] | None:
        cell = self.currentIndex()
        editor = self.indexWidget(cell)
        return (self.key_of(cell.row()), editor.text()) if isinstance(editor, QLineEdit) else None

    def _resume(self, label: int, text: str) -> None:
        """A job that ends must not take away a name that is half typed."""
        cell = self._name_cells()[label]
        if selecting := self.selectionModel():
            selecting.setCurrentIndex(cell, Selecting.SelectionFlag.NoUpdate)
        self.edit(cell)
        if isinstance(editor := self.indexWidget(cell), QLineEdit):
            editor.setText(text)

    def _name_cells(self) -> dict[int, QModelIndex]:
        return {self.key_of(row): self.rows.index(row, NAME) for row in range(self.rows.rowCount())}

    def _select(self) -> None:
        selecting, wanted = self.selectionModel(), self._model.selection.labels
        if selecting is None or set(wanted) == set(self.selected()):
            return
        selection, flag = QItemSelection(), Selecting.SelectionFlag
        for cell in filter(None, map(self._name_cells().get, wanted)):
            selection.select(cell, cell)
            selecting.setCurrentIndex(cell, flag.NoUpdate)  # which scrolls to it
        with QSignalBlocker(self):  # the user has not chosen them here
            selecting.select(selection, flag.ClearAndSelect | flag.Rows)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self._model.inspected:
            super().paintEvent(event)
        elif not self._model.updating and (area := self.viewport()):
            with QPainter(area) as painter:
                paint_hint(painter, area, _HINT)


def _items(columns: list[Column], inspected: InspectedMap) -> list[list[QStandardItem]]:
    likely = inspected.artefacts.likely.tolist()
    digits = 1 if inspected.parcellation.geometry.spacing < 1 else 0  # of a centre
    items = []
    for column in columns:
        # NaN, which alone differs from itself, sorts first.
        order = [value if value == value else -np.inf for value in column.values]
        items.append(cells([_text(value, digits) for value in column.values], order, likely))
        for item, value, is_artefact in zip(items[-1], column.values, likely, strict=True):
            if isinstance(value, str):
                item.setToolTip(f"<p>{html.escape(value)}</p>{_ARTEFACT if is_artefact else ''}")
    for row, cluster in enumerate(inspected.measured.clusters):
        items[LABEL][row].setIcon(_swatch(cluster.color))
        items[NAME][row].setEditable(True)
        if likely[row]:
            items[NAME][row].setText(_WARNING + cluster.name)
    return items


def _text(value: Value, digits: int) -> str:
    if isinstance(value, tuple):
        return "" if np.isnan(value).any() else ", ".join(f"{at:z.{digits}f}" for at in value)
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:z.2f}"
    return str(value)


def _swatch(color: str) -> QIcon:
    """Qt would tint the colour of a chosen row."""
    square = QPixmap(14, 14)
    square.fill(QColor(color))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon
