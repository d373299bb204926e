"""What is it? Time course, connectivity and correlation maps."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QHBoxLayout

from ...analysis.measuring import MeasuredMap
from .controller import Controller
from .correlation import CorrelationOverlay
from .panel import Panel
from .plot import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SignalTab(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.overlay = CorrelationOverlay(controller)
        self.append(self.overlay)
        self.course, self.matrix = Plot(self.viewer), Plot(self.viewer, "Connectivity")
        side_by_side = QHBoxLayout()
        side_by_side.addWidget(self.course, 5)
        side_by_side.addWidget(self.matrix, 6)
        self.native.layout().addLayout(side_by_side, 1)
        self.model.selected.connect(self._show_course)

    def refresh(self) -> None:
        self._show_course()
        subject = self.model.subject
        self.matrix.plot(partial(_draw_matrix, subject.measured) if subject else None)

    def _show_course(self) -> None:
        subject, labels = self.model.subject, self.model.selection.labels
        self.course.plot(partial(_draw_course, subject.measured, labels) if subject else None)


def _draw_matrix(measured: MeasuredMap, figure: Figure) -> None:
    from ...figures.plots import draw_connectivity

    draw_connectivity(figure, measured.connectivity, measured.clusters)


def _draw_course(measured: MeasuredMap, labels: tuple[int, ...], figure: Figure) -> None:
    from ...figures.plots import draw_time_course

    column = int(np.searchsorted(measured.numbers, labels[-1])) if labels else 0
    draw_time_course(figure, measured.time_series[:, column], measured.clusters[column])
