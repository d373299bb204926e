"""The inspector's frame: which map and run, the table, and the tabs."""

from __future__ import annotations

from functools import partial

from magicgui.widgets import Container, PushButton
from napari import Viewer
from napari.layers import Labels
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import (
    QApplication,
    QGridLayout,
    QHBoxLayout,
    QSizePolicy,
    QSplitter,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ..controls.jobs import JobBar
from ..controls.parts import packed, scrolling
from ..controls.pickers import RunPicker, named_layers, narrow_box
from ..layers.origin import is_map, layers_of
from ..scene.docking import share_dock
from ..scene.picking import Click
from ..scene.session import session_of
from .atlas import AtlasTab
from .controller import Controller
from .counting import CountTab
from .editing import EditBar
from .exporting import ExportTab
from .history import Direction
from .options import OptionsTab
from .pointing import Pointer
from .quality import QualityTab
from .signal import SignalTab
from .table import ClusterTable

_FOLLOW_MS = 150


class InspectorWidget(Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        session = session_of(napari_viewer)
        self.viewer, self.jobs = (
            session.viewer,
            JobBar("Inspect", lambda: self.controller.inspect()),
        )
        self.controller = controller = Controller(session, self.jobs)
        self.model, self.pointer = controller.model, Pointer(controller)
        maps = partial(named_layers, self.viewer.layers, is_map)
        self.map = narrow_box("Map", "A result, an atlas, or any Labels layer.", maps)
        self.runs = RunPicker(session.choices)
        self.show_button = PushButton(text="Show the map")
        self.table, self.editing = ClusterTable(self.model), EditBar(controller)
        self.signal, self.atlas = SignalTab(controller), AtlasTab(controller)
        self.quality, self.counting = QualityTab(controller), CountTab(controller)
        self.exporting, self.choosing = ExportTab(controller), OptionsTab(controller, self.runs)
        self._lay_out()

        self.show_button.clicked.connect(self._on_map_chosen)
        self.table.chosen.connect(self.pointer.choose)
        # Queued, so that the cell's editor has closed before the table is filled again.
        self.table.renamed.connect(controller.rename, Qt.ConnectionType.QueuedConnection)
        self.map.changed.connect(self._on_map_chosen)
        controller.layer_changed.connect(self._list_maps)
        session.choices.changed.connect(self._list_maps)
        session.clicked.connect(self._on_click)
        QShortcut(QKeySequence("Ctrl+Z"), self.native).activated.connect(self._undo)
        QShortcut(QKeySequence("Ctrl+Shift+Z"), self.native).activated.connect(self._redo)
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._follow)
        self._timer.start(_FOLLOW_MS)
        self.runs.refresh()
        controller.follow()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        for title, page in (
            ("Signal", self.signal.native),
            ("Matrix", self.signal.matrix),
            ("Atlas", self.atlas.native),
            ("Quality", self.quality.native),
            ("How many", self.counting.native),
            ("Export", self.exporting.native),
            ("Options", scrolling(self.choosing, least_height=90)),
        ):
            self.tabs.addTab(page, title)
        self._boxes = packed(self.map, self.runs.run, self.runs.time_axis, labels=True)
        top = QGridLayout()
        top.addWidget(self._boxes.native, 0, 0, 2, 1)
        top.addWidget(self.jobs.run_button.native, 0, 1)
        top.addWidget(self.jobs.cancel_button.native, 1, 1)
        top.setColumnStretch(0, 1)
        self.margins = (4, 2, 4, 2)
        self.native.setMinimumWidth(450)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        layout = self.native.layout()
        layout.setSpacing(4)
        layout.addLayout(top)
        layout.addWidget(self._table_over_tabs(), 1)
        # Last, so that a message or a progress bar moves no row from under the mouse.
        bottom = QHBoxLayout()
        bottom.addWidget(self.jobs.native, 1)
        bottom.addWidget(self.show_button.native)
        layout.addLayout(bottom)
        self.jobs.status.min_height, self.show_button.visible = 32, False
        share_dock(self.native)

    def _table_over_tabs(self) -> QSplitter:
        upper, splitter = QWidget(), QSplitter(Qt.Orientation.Vertical)
        column = QVBoxLayout(upper)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self.table, 1)
        column.addWidget(self.editing.native)
        splitter.addWidget(upper)
        splitter.addWidget(self.tabs)
        splitter.setChildrenCollapsible(False)
        splitter.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        splitter.setSizes([2300, 3400])
        return splitter

    def _list_maps(self) -> None:
        with self.map.changed.blocked():
            self.map.reset_choices()
            if self.controller.layer in self.map.choices:
                self.map.value = self.controller.layer

    def _on_map_chosen(self) -> None:
        if (layer := self.map.value) is not None:
            self.controller.show(layer)

    @property
    def _open(self) -> bool:
        """napari may keep a closed widget alive, which must then leave the viewer alone."""
        return self.native.parent() is not None and self.native.isVisibleTo(self.native.window())

    def _follow(self) -> None:
        if self._open:
            self.jobs.attempt(self.controller.follow)
            layer = self.controller.layer
            self.show_button.visible = bool(self.model.inspected and layer and not layer.visible)

    def _on_click(self, click: Click) -> None:
        if self._open:
            self.pointer.pick(click)

    def _undo(self) -> None:
        self._step("undo")

    def _redo(self) -> None:
        self._step("redo")

    def _step(self, direction: Direction) -> None:
        """The keys stay napari's while the user works on another Labels layer, such as a mask."""
        active, own = self.viewer.layers.selection.active, self.controller.layer
        is_other = isinstance(active, Labels) and (own is None or active not in layers_of(own))
        if is_other and not self.native.isAncestorOf(QApplication.focusWidget()):
            getattr(active, direction)()
        else:
            self.jobs.attempt(partial(self.controller.step, direction))
