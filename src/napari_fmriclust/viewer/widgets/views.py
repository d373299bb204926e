"""Three linked planes with the position in millimetres, and the sides of the cortex."""

from __future__ import annotations

import html
import re
from functools import partial
from pathlib import Path

import numpy as np
from napari import Viewer
from napari.layers import Labels
from napari.utils.events import Event
from napari.utils.notifications import show_error
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMainWindow,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...errors import InputError
from ...figures.names import shortened
from ...geometry.greyordinates import Greyordinates
from ...io.cortices import with_meshes_of
from ...results.labelmap import default_name
from ..layers.meshes import read_cortex
from ..layers.origin import is_map, origin_of
from ..layers.sources import label_colors, label_names
from ..scene.picking import Click
from ..scene.planes import Plane, volumes_shown
from ..scene.session import session_of
from ..scene.surfaces import VIEWS

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_LOWEST, _TALLEST = 72, 10_000
_MOST_ENTRIES = 20  # of the legend
# Qt would wrap a name at these.
_UNBROKEN = str.maketrans({" ": "&nbsp;"} | {at: at + "\N{WORD JOINER}" for at in "-/|…"})
# The events of a layer after which it looks different.
_LOOKS = {
    *("visible", "opacity", "data", "set_data", "paint", "labels_update"),
    *("colormap", "contrast_limits", "gamma", "scale", "translate", "affine"),
    *("features", "properties", "metadata"),
    *("inserted", "removed", "reordered"),
}


class ViewsWidget(QWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._session = session = session_of(napari_viewer)
        self.viewer = viewer = session.viewer
        session.views_were_opened = True
        self.planes = [Plane(viewer, axis) for axis in (-1, -2, -3)]
        self.position, self.go_to = QLabel(), QLineEdit()
        self.go_to.setPlaceholderText("Go to x, y, z")
        self.go_to.setToolTip("Millimetres to the right, the front and the top. Press Enter.")
        self.go_to.setMaximumWidth(150)
        self.mesh = QComboBox()
        self.mesh.addItems(["Inflated", "Anatomical"])
        self.buttons = {view: QPushButton(view.capitalize()) for view in VIEWS}
        self.meshes_button = QPushButton("Meshes…")
        self.meshes_button.setToolTip("Give the run and the shown map other midthickness meshes.")
        self._empty = QLabel("Open a brain image with the napari-fmriclust reader.")
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setWordWrap(True)
        self.legend.setStyleSheet("font-size: 11px")
        self._volume_rows = [_row(*self.planes), _row(self.position, self.go_to)]
        self._cortex_row = _row(*self.buttons.values(), self.mesh, self.meshes_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 4, 0)
        layout.setSpacing(2)
        for row in self._empty, self.legend, self._cortex_row, *self._volume_rows:
            layout.addWidget(row, int(row is self._volume_rows[0]))
            row.hide()

        # Many events come together, and the main view draws first.
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._refresh)
        for plane in self.planes:
            plane.clicked.connect(session.click)
        for view, button in self.buttons.items():
            button.clicked.connect(partial(session.surfaces.look, view))
        self.go_to.returnPressed.connect(self._go)
        self.mesh.activated.connect(self._on_mesh)
        self.meshes_button.clicked.connect(self._choose_meshes)
        viewer.dims.events.point.connect(self._schedule)
        viewer.layers.events.connect(self._on_layers)

    def showEvent(self, event: QShowEvent | None) -> None:
        # The docks at the sides keep their height, which the layer list and the widgets need.
        if isinstance(window := self.window(), QMainWindow):
            window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self._timer.start(0)

    def _on_layers(self, event: Event) -> None:
        if event.type in _LOOKS:
            self._schedule()

    def _schedule(self) -> None:
        if self.isVisible() and not self._timer.isActive():
            self._timer.start(25)

    def _refresh(self) -> None:
        volumes, surfaces = volumes_shown(self.viewer), self._session.surfaces
        self._empty.setVisible(not (volumes or surfaces.placements))
        self._cortex_row.setMinimumHeight(0 if volumes else _LOWEST)  # for the dock's own buttons
        self._cortex_row.setVisible(bool(surfaces.placements))
        self.mesh.setCurrentIndex(0 if surfaces.pose.inflated else 1)
        for row in self._volume_rows:
            row.setVisible(bool(volumes))
        self.legend.setText(_legend_of(self.viewer))
        self.legend.setMinimumHeight(0)
        self.legend.setMinimumHeight(max(0, self.legend.heightForWidth(self.width())))
        self.legend.setVisible(bool(self.legend.text()))
        self.setMaximumHeight(_TALLEST if volumes else _LOWEST + 50 * bool(self.legend.text()))
        for plane in self.planes:
            plane.cut(volumes)
        if volumes:
            dims = self.viewer.dims
            digits = int(min(each.step for each in dims.range[-3:]) < 0.5)
            parts = zip("xyz", reversed(dims.point), strict=False)
            text = "    ".join(f"{axis} = {at:z.{digits}f}" for axis, at in parts)
            self.position.setText(f"{text} mm")

    def _go(self) -> None:
        typed, dims = self.go_to.text().replace("\N{MINUS SIGN}", "-"), self.viewer.dims
        place = [float(number) for number in reversed(re.findall(_NUMBER, typed))]
        if len(place) != 3:
            show_error("Type x, y and z in millimetres, as in 0, -52, 26.")
        elif any(
            not low <= at <= high for at, (low, high, _) in zip(place, dims.range[-3:], strict=True)
        ):
            show_error(f"{typed} is outside the images.")
        else:
            self._session.click(Click((*dims.point[:-3], *place)))
            self.go_to.clear()

    def _on_mesh(self, index: int) -> None:
        surfaces = self._session.surfaces
        surfaces.set_pose(surfaces.pose._replace(inflated=index == 0))

    def _choose_meshes(self) -> None:
        paths = QFileDialog.getOpenFileNames(self, "The left and right midthickness meshes")[0]
        surfaces, runs = self._session.surfaces, self._session.choices.runs
        try:
            given = Greyordinates(tuple(read_cortex(Path(path)) for path in paths))
        except InputError as error:
            return show_error(str(error))
        takers = {
            layer: meshed
            for layer, own in surfaces.placements.items()
            if layer.visible or layer in runs
            if (meshed := with_meshes_of(given, "", own.geometry, its_own=True)) is not own.geometry
        }
        for layer, geometry in takers.items():
            surfaces.give_meshes(layer, geometry)
        if paths and not takers:
            show_error("These meshes have another number of vertices than the data.")


def _legend_of(viewer: Viewer) -> str:
    """Of the top map, as rich text. Hundreds of parcels get none: the cursor tells their names."""
    layer = next((at for at in reversed(viewer.layers) if at.visible and is_map(at)), None)
    found = origin_of(layer).parcellation
    table = found.label_table if found else {}
    if not table or len(table) > _MOST_ENTRIES:
        return ""
    names, colors = label_names(layer), {label: color for label, (_, color) in table.items()}
    if isinstance(layer, Labels):
        colors = label_colors(layer.colormap, np.array(list(table), layer.dtype))
    entries = (
        f'<span style="color: {html.escape(colors[label])}">■</span>&nbsp;'
        + html.escape(shortened(names.get(label) or default_name(label), 40)).translate(_UNBROKEN)
        for label in table
    )
    return " &nbsp; ".join(entries)


def _row(*widgets: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2)
    for widget in widgets:
        layout.addWidget(widget)
    return row
