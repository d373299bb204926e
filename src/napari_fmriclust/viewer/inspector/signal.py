"""What is it? Time course, connectivity and correlation maps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import ComboBox
from napari.layers import Layer
from nibabel.affines import apply_affine
from qtpy.QtWidgets import QHBoxLayout

from ...errors import InputError
from ...figures import plots
from ...progress import Progress
from ..layers import (
    clear_at_zero,
    map_layer,
)
from .canvas import Plot
from .tab import Tab

if TYPE_CHECKING:
    from .widget import InspectorWidget, Subject


class SignalTab(Tab):
    title = "Signal"

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(inspector)
        self.seed = ComboBox(
            choices=["off", "the clicked voxel", "the clicked cluster"],
            label="Correlation map of",
            tooltip="Show the whole brain's correlation with what you click.",
        )
        self.row(self.seed, labels=True)
        self.course, self.matrix = Plot(self.viewer), Plot(self.viewer, delay_ms=200)
        side_by_side = QHBoxLayout()
        side_by_side.addWidget(self.course, 1)
        side_by_side.addWidget(self.matrix, 1)
        self.native.layout().addLayout(side_by_side, 1)
        self._layer: Any = None
        self._ready: Subject | None = None
        self.seed.changed.connect(self._prepare)

    def reset(self) -> None:
        subject = self.inspector.subject
        if subject is None:
            self.course.plot(None)
            self.matrix.plot(None)
            return
        inspection = subject.inspection
        self.matrix.plot(plots.draw_connectivity, inspection.connectivity, inspection.clusters)
        self.show_cluster(int(inspection.measured.numbers[0]), mapped=False)

    def _prepare(self) -> None:
        def work(subject: Subject, progress: Progress) -> tuple[Subject, Layer]:
            geometry = subject.inspection._brain.geometry
            blank = geometry.to_array(np.zeros(geometry.size, np.float32))
            look = {"colormap": clear_at_zero(signed=True), "contrast_limits": (-0.8, 0.8)}
            made = map_layer(blank, subject.placement, "correlation", visible=False, **look)
            return subject, Layer.create(*made)

        def show(done: tuple[Subject, Layer]) -> str:
            if self._ready is not done[0] or self._layer not in self.viewer.layers:
                self._ready, self._layer = done[0], self.viewer.add_layer(done[1])
            return "Click the brain, or choose a row."

        if self.seed.value != "off":
            self.inspector.act(work, show)
        elif self._layer in self.viewer.layers:
            self._layer.visible = False
            if self.inspector.subject:
                self.inspector.subject.layer.visible = True

    def show_cluster(
        self, label: int, position: tuple[float, ...] | None = None, mapped: bool = True
    ) -> str | None:
        subject, message = self.inspector.subject, None
        assert subject
        inspection = subject.inspection
        if mapped and self.seed.value != "off":
            if self._ready is subject and self._layer in self.viewer.layers:
                message = self._show_correlation(subject, label, position)
            elif not self.inspector.jobs.busy:
                self._prepare()
        if label in inspection.measured.numbers:
            column = int(np.searchsorted(inspection.measured.numbers, label))
            self.course.plot(
                plots.draw_time_course,
                inspection.time_series[:, column],
                inspection.clusters[column],
            )
        return message

    def _show_correlation(
        self, subject: Subject, label: int, position: tuple[float, ...] | None
    ) -> str:
        try:
            if position is None or self.seed.value == "the clicked cluster":
                values = subject.inspection.correlation_map(label=label or -1)
                what = subject.inspection.parcellation.name_of(label)
            else:
                time = subject.placement.time
                viewed = np.delete(position[-4:], time[0]) if time else np.array(position[-3:])
                point = apply_affine(np.linalg.inv(subject.placement.view), viewed[::-1])
                values = subject.inspection.correlation_map(position=point)
                what = "the voxel at {:z.0f}, {:z.0f}, {:z.0f} mm".format(*point)
        except InputError:
            return "There is no signal to map there."
        self._layer.data = subject.placement.to_layer(values.astype(np.float32, copy=False))
        self.reveal(self._layer)
        return f"Correlation with {what}."
