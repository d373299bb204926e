"""The table of clusters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QTableView

from ...results.labelmap import Cluster

_ROLE = Qt.ItemDataRole
_NAME = 1
# Each column's title, width and tooltip.
_COLUMNS = (
    ("#", 52, "Label and colour"),
    ("Name", 92, "Double-click to rename"),
    ("Voxels", 56, "Size in voxels"),
    ("Centre", 88, "x, y, z in mm"),
    ("Hom.", 48, "Homogeneity: the mean correlation between two voxels of the cluster"),
    ("Rel.", 44, "Reliability: Dice between the cluster's matches in two halves of the run"),
    ("Dice", 44, "Overlap with the best match in the atlas or other map"),
)
HOMOGENEITY, RELIABILITY, DICE = 4, 5, 6


class ClusterModel(QAbstractTableModel):
    renamed = Signal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self.clusters: list[Cluster] = []
        self.digits = 0  # of a centre
        self.scores: dict[int, Mapping[int, float]] = {}  # by column, then by label

    def rowCount(self, parent: Any = None) -> int:
        return len(self.clusters)

    def columnCount(self, parent: Any = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Any, role: int = _ROLE.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, _, tooltip = _COLUMNS[section]
        return (
            title if role == _ROLE.DisplayRole else tooltip if role == _ROLE.ToolTipRole else None
        )

    def flags(self, index: Any) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == _NAME else flags

    def data(self, index: Any, role: int = _ROLE.DisplayRole) -> Any:
        cluster, column = self.clusters[index.row()], index.column()
        if role == _ROLE.DecorationRole and column == 0:
            return QColor(cluster.color)
        if role not in (_ROLE.DisplayRole, _ROLE.EditRole):
            return None
        value = self.value(cluster, column)
        if isinstance(value, tuple):
            return ", ".join(f"{position:z.{self.digits}f}" for position in value)
        return ("" if np.isinf(value) else f"{value:.2f}") if isinstance(value, float) else value

    def value(self, cluster: Cluster, column: int) -> Any:
        if column < HOMOGENEITY:
            return (cluster.label, cluster.name, cluster.size, cluster.centre)[column]
        score = float(self.scores.get(column, {}).get(cluster.label, np.nan))
        return -np.inf if np.isnan(score) else score

    def setData(self, index: Any, value: Any, role: int = _ROLE.EditRole) -> bool:
        cluster = self.clusters[index.row()]
        name = str(value).strip() or f"cluster {cluster.label}"
        self.clusters[index.row()] = cluster._replace(name=name)
        self.dataChanged.emit(index, index)
        self.renamed.emit(cluster.label, name)
        return True

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        descending = order == Qt.SortOrder.DescendingOrder
        self.clusters.sort(
            key=lambda cluster: self.value(cluster, max(column, 0)), reverse=descending
        )
        self.endResetModel()


class ClusterTable(QTableView):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows = ClusterModel()
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setSortingEnabled(True)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setStyleSheet("QTableView, QHeaderView::section { font-size: 11px; }")
        side: Any = self.verticalHeader()
        side.hide()
        side.setMinimumSectionSize(18)
        side.setDefaultSectionSize(19)
        self._header = cast(Any, self.horizontalHeader())
        self._header.setMinimumSectionSize(30)
        self._selection = cast(Any, self.selectionModel())
        for column, (_, width, _) in enumerate(_COLUMNS):
            self.setColumnWidth(column, width)
        self._selection.selectionChanged.connect(self._on_selection)
        self.fill([], {})

    @property
    def label(self) -> int | None:
        rows = self._selection.selectedRows()
        return self.rows.clusters[rows[0].row()].label if rows else None

    def fill(self, clusters: Sequence[Cluster], scores: dict[int, Mapping[int, float]]) -> None:
        self.rows.beginResetModel()
        self.rows.clusters, self.rows.scores = list(clusters), scores
        self.rows.endResetModel()
        self.rows.sort(self._header.sortIndicatorSection(), self._header.sortIndicatorOrder())
        for column in RELIABILITY, DICE:
            self.setColumnHidden(column, column not in scores)

    def add_scores(self, column: int, scores: Mapping[int, float]) -> None:
        self.fill(self.rows.clusters, {**self.rows.scores, column: scores})

    def select(self, label: int) -> None:
        """Select a cluster's row without saying that the user chose it."""
        labels = [cluster.label for cluster in self.rows.clusters]
        if label in labels:
            self.blockSignals(True)
            self.selectRow(labels.index(label))
            self.blockSignals(False)

    def _on_selection(self) -> None:
        if self.label is not None:
            self.chosen.emit(self.label)
