"""How many? The tree of splits, and a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import Slider
from napari.layers import Layer

from ...analysis.sweep import Sweep
from ...figures import plots
from ...progress import Progress
from ...results.parcellation import Parcellation
from ..layers import (
    labels_layer,
    result_layers,
)
from .canvas import Plot
from .tab import Tab

if TYPE_CHECKING:
    from .widget import InspectorWidget, Subject


class CountTab(Tab):
    title = "How many"

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(inspector)
        self.level = Slider(
            min=1, max=2, label="Tree", tooltip="Walk the tree of splits that ends in this map."
        )
        self.sweep_button = self.button(
            "Sweep", "Plot reliability and fit against the number of clusters.", self._sweep
        )
        self.row(self.level, self.sweep_button, labels=True)
        self.curve = Plot(self.viewer)
        self.native.layout().addWidget(self.curve, 1)
        self._layer: Any = None
        self._shown = np.zeros(0)  # to tell whether the user has painted on that layer since
        self._sweep_found: Sweep | None = None
        self.level.enabled = False
        self.level.changed.connect(lambda: inspector.jobs.attempt(self._walk))
        self.curve.mpl_connect("button_press_event", self._on_click)

    def reset(self) -> None:
        subject, self._layer, self._sweep_found = self.inspector.subject, None, None
        self.curve.plot(None)
        count = len(subject.inspection.measured.numbers) if subject else 1
        with self.level.changed.blocked():
            self.level.max = max(2, count)
            self.level.value = count
        self.level.enabled = count > 1

    def _walk(self) -> str:
        subject = self.inspector.subject
        assert subject
        cut = subject.inspection.with_tree().cut(self.level.value)
        data, options, _ = labels_layer(cut, subject.map_placement, "tree_dseg")
        if self._layer in self.viewer.layers and np.array_equal(self._layer.data, self._shown):
            self._layer.data, self._layer.metadata, self._layer.features = (
                data,
                options["metadata"],
                options["features"],
            )
        else:
            options["colormap"] = subject.layer.colormap
            self._layer = self.viewer.add_layer(
                Layer.create(data, {**options, "visible": False}, "labels")
            )
        self.reveal(self._layer)
        self._shown = data.copy()
        return f"The tree at {self.level.value} clusters."

    def _sweep(self) -> None:
        def show(found: Sweep) -> str:
            self._sweep_found = found
            self.curve.plot(plots.draw_sweep, found)
            return "Click the plot to see that map."

        self.inspector.act(
            lambda subject, progress: subject.inspection.sweep(progress=progress), show
        )

    def _on_click(self, event: Any) -> None:
        if self._sweep_found is None or event.xdata is None or self.inspector.jobs.busy:
            return
        counts = self._sweep_found.counts
        count = int(counts[np.abs(counts - event.xdata).argmin()])

        def work(subject: Subject, progress: Progress) -> tuple[Parcellation, list[Layer]]:
            result = subject.inspection.map_at(count, progress)
            return result, result_layers(result, subject.placement, "modularity")

        self.inspector.act(work, self.show_result)
