"""The inspector's frame: which map and run, the table, and the tabs."""

from __future__ import annotations

from functools import partial

from magicgui.widgets import Container, PushButton
from napari import Viewer
from napari.layers import Labels
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QApplication, QSizePolicy, QSplitter, QTabWidget

from ...analysis.cores import core_of
from ..controls.jobs import JobBar
from ..controls.parts import packed, scrolling
from ..controls.pickers import RunPicker, named_layers, narrow_box
from ..layers.origin import is_map, layers_of
from ..scene.picking import Click
from ..scene.session import session_of
from ..scene.showing import go_to
from .atlas import AtlasTab
from .controller import Controller
from .counting import CountTab
from .editing import EditBar
from .exporting import ExportTab
from .history import Direction
from .model import Selection
from .options import OptionsTab
from .quality import QualityTab
from .signal import SignalTab
from .table import ClusterTable

_FOLLOW_MS = 150


class InspectorWidget(Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        session = session_of(napari_viewer)
        self.viewer = session.viewer
        self.jobs = JobBar("Inspect", lambda: self.controller.inspect())
        self.controller = controller = Controller(session, self.jobs)
        self.model = controller.model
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
        self.table.chosen.connect(self.choose)
        # Queued, so that the cell's editor has closed before the table is filled again.
        self.table.renamed.connect(controller.rename, Qt.ConnectionType.QueuedConnection)
        self.map.changed.connect(self._on_map_chosen)
        controller.layer_changed.connect(self._list_maps)
        session.choices.changed.connect(self._list_maps)
        session.clicked.connect(self._on_click)
        QShortcut(QKeySequence("Ctrl+Z"), self.native, partial(self._step, "undo"))
        QShortcut(QKeySequence("Ctrl+Shift+Z"), self.native, partial(self._step, "redo"))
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
        boxes = packed(self.map, self.runs.run, self.runs.time_axis, labels=True)
        top = packed(boxes, packed(self.jobs.run_button, self.jobs.cancel_button), across=True)
        # Last, so that a message or a progress bar moves no row from under the mouse.
        bottom = packed(self.jobs, self.show_button, across=True)
        for row in top, bottom:
            row.native.layout().setStretch(0, 1)
        self.extend([top, bottom])
        self.native.layout().insertWidget(1, self._table_over_tabs(), 1)
        self.native.layout().setSpacing(4)
        self.margins = (4, 2, 4, 2)
        self.native.setMinimumWidth(450)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.jobs.status.min_height, self.show_button.visible = 32, False

    def _table_over_tabs(self) -> QSplitter:
        upper, splitter = packed(self.editing), QSplitter(Qt.Orientation.Vertical)
        upper.native.layout().insertWidget(0, self.table, 1)
        splitter.addWidget(upper.native)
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
            covered = layer is not None and self.controller.stage.is_covered(layer)
            self.show_button.visible = covered and self.model.inspected is not None

    def choose(self, labels: list[int]) -> None:
        """Select clusters, and move the crosshair to the core of the last."""
        self.model.select(Selection(tuple(labels)))
        if labels and (inspected := self.model.inspected):
            go_to(self.viewer, inspected.placement, core_of(inspected.parcellation, labels[-1]))
            if isinstance(layer := self.controller.layer, Labels):
                layer.selected_label = labels[-1]

    def _on_click(self, click: Click) -> None:
        """Choose the clicked cluster. With Ctrl held, it joins those already chosen."""
        if not (self._open and (inspected := self.model.inspected)):
            return
        item = click.item(inspected.placement)
        label = 0 if item is None else int(inspected.parcellation.values[item])
        adding = QApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier
        kept = [each for each in self.model.selection.labels if adding and each != label]
        labels = (*kept, label) if label else tuple(kept)
        self.model.select(Selection(labels, click.item(inspected.run_placement)))

    def _step(self, direction: Direction) -> None:
        """The keys stay napari's while the user works on another Labels layer, such as a mask."""
        active, own = self.viewer.layers.selection.active, self.controller.layer
        is_other = isinstance(active, Labels) and (own is None or active not in layers_of(own))
        if is_other and not self.native.isAncestorOf(QApplication.focusWidget()):
            getattr(active, direction)()
        else:
            self.jobs.attempt(partial(self.controller.step, direction))
