"""A chosen row moves the crosshair, and a click on the brain chooses a row."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future

from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from ...analysis.cores import core_of
from ..runner import Runner
from ..scene.picking import Click
from ..scene.showing import go_to
from .controller import Controller
from .model import Selection


class Pointer:
    def __init__(self, controller: Controller) -> None:
        self.controller, self.model = controller, controller.model
        self.runner = Runner(controller.jobs.native)
        self.model.changed.connect(self._on_changed)

    def choose(self, labels: Sequence[int]) -> None:
        """Select clusters, and move to the core of the last."""
        self.model.select(Selection(tuple(labels)))
        if labels and (inspected := self.model.inspected):
            parcellation, layer = inspected.parcellation, self.controller.layer
            self.runner.start(lambda _: core_of(parcellation, labels[-1]), self._arrive)
            if isinstance(layer, Labels):
                layer.selected_label = labels[-1]

    def pick(self, click: Click) -> None:
        """With Ctrl held, the cluster joins those already chosen."""
        if not (inspected := self.model.inspected):
            return
        self.runner.cancel()
        item = click.item(inspected.placement)
        label = 0 if item is None else int(inspected.parcellation.values[item])
        adding = QApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier
        kept = [each for each in self.model.selection.labels if adding and each != label]
        labels = (*kept, label) if label else tuple(kept)
        self.model.select(Selection(labels, click.item(inspected.run_placement)))

    def _on_changed(self) -> None:
        if self.model.inspected is None:
            self.runner.cancel()

    def _arrive(self, core: Future[int]) -> None:
        if inspected := self.model.inspected:
            viewer, placement = self.controller.viewer, inspected.placement
            self.controller.jobs.attempt(lambda: go_to(viewer, placement, core.result()))
