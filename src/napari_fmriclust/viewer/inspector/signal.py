"""What is it? Time course, connectivity, and the whole brain's correlation as a layer."""

from __future__ import annotations

from functools import partial

import numpy as np
from magicgui.widgets import ComboBox, FloatSpinBox
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from ...analysis.correlation import correlation_map
from ...errors import InputError
from ...figures.plots import draw_connectivity, draw_time_course
from ..layers.making import overlay_layers
from ..layers.updating import set_values
from ..layers.volume_placement import VolumePlacement
from .controller import Controller
from .inspected import InspectedMap
from .model import Update
from .plot import Plot
from .section import Section

OFF, CLUSTER, POINT = "nothing", "the chosen cluster", "the clicked point"
_BRIGHTEST = 0.8


class SignalTab(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.seed = ComboBox(
            choices=[OFF, CLUSTER, POINT],
            label="Correlate with",
            tooltip="Show how the whole brain correlates with what you choose or click.",
        )
        self.threshold = FloatSpinBox(
            value=0.2,
            min=0,
            max=0.95,
            step=0.05,
            label="|r| ≥",
            tooltip="Weaker correlations are not drawn. A saved layer has them all.",
        )
        self.threshold.max_width = 90
        self.threshold.native.setKeyboardTracking(False)
        self.row(self.seed, self.threshold, labels=True)
        self.course, self.matrix = Plot(self.viewer), Plot(self.viewer, "Connectivity")
        # The matrix has a tab of its own, as a time course needs the dock's whole width.
        self.native.layout().addWidget(self.course, 1)
        self.layer: Layer | None = None  # of correlations
        self._run: object = None  # whose items that layer has
        self._waiting = False  # for the brain's series
        self.seed.changed.connect(self._on_seed)
        self.threshold.changed.connect(self._apply_threshold)
        self.model.selected.connect(self._show_course)
        self.model.selected.connect(self._correlate)

    def refresh(self) -> None:
        """After an edit the map is shown, and no correlations until the user chooses again."""
        self._show_course()
        if not (inspected := self.model.inspected):
            return self.matrix.plot(None)
        found = inspected.measured
        self.matrix.plot(lambda on: draw_connectivity(on, found.connectivity, found.clusters))
        if self._waiting:
            self._correlate()

    def _show_course(self) -> None:
        if not (inspected := self.model.inspected):
            return self.course.plot(None)
        found, labels = inspected.measured, self.model.selection.labels
        at = int(np.searchsorted(found.numbers, labels[-1])) if labels else 0
        course, cluster = found.time_series[:, at], found.clusters[at]
        self.course.plot(partial(draw_time_course, course=course, cluster=cluster))

    def _on_seed(self) -> None:
        if self.seed.value == OFF and not self.jobs.busy:
            self.jobs.status.value = ""
        self._correlate()

    def _correlate(self) -> None:
        inspected = self.model.inspected
        self._waiting = self.seed.value != OFF and not (inspected and inspected.brain)
        if self.seed.value == OFF:
            self._hide()
        elif inspected and inspected.brain:
            self.jobs.attempt(partial(self._show_correlations, inspected))
        elif not self.jobs.busy:
            self.controller.act(lambda found, progress: Update(found.with_brain(progress)))

    def _show_correlations(self, inspected: InspectedMap) -> str:
        labels, item = self.model.selection
        try:
            values, seed = _correlations(
                inspected, labels, item if self.seed.value == POINT else None
            )
        except InputError as problem:
            self._hide()
            return str(problem)
        stage, run = self.controller.stage, inspected.chosen.run.layer_id
        if self.layer in self.viewer.layers and self._run == run:
            set_values(self.layer, values)
            stage.reuse_overlay(self.layer)
        else:
            colors = _colormap(self.threshold.value)
            layers = overlay_layers(values, inspected.run_placement, "correlation", colors, (-1, 1))
            self.layer, self._run = layers[-1], run
            self.layer.colorbar.visible = True
            stage.add_overlay(layers, self.controller.layer)
        return f"Correlation with {seed}."

    def _hide(self) -> None:
        if self.layer is not None and self.layer.visible:
            self.controller.stage.retire_overlays(self.controller.layer)

    def _apply_threshold(self) -> None:
        if self.layer is not None:
            self.layer.colormap = _colormap(self.threshold.value)


def _colormap(threshold: float) -> Colormap:
    """From -1 to 1, and clear below the threshold, so that the colour bar shows that too."""
    weakest = max(threshold, 0.002)
    levels = np.array([weakest - 0.001, weakest, max(_BRIGHTEST, weakest + 0.01), 1])
    warm = np.array([(0.8, 0, 0, 0), (0.8, 0, 0, 0.9), (1, 1, 0.2, 1), (1, 1, 0.8, 1)])
    cold = np.array([(0, 0.2, 0.9, 0), (0, 0.2, 0.9, 0.9), (0.3, 1, 1, 1), (0.8, 1, 1, 1)])
    return Colormap(
        name=f"correlation over {threshold:.2f}",
        colors=np.vstack([cold[::-1], warm]),
        controls=(1 + np.concatenate([-levels[::-1], levels])) / 2,
    )


def _correlations(
    inspected: InspectedMap, labels: tuple[int, ...], item: int | None
) -> tuple[np.ndarray, str]:
    """With an item, or else with the last of the clusters. Also says which."""
    measured, brain = inspected.measured, inspected.brain
    assert brain
    if item is not None:
        run = inspected.run_placement  # a raw run is shown in its T1's world, or the template's
        shown = run.seen if isinstance(run, VolumePlacement) else brain.geometry
        position = shown.positions(np.array([item]))[0]
        name = "the point at {:z.0f}, {:z.0f}, {:z.0f} mm".format(*position)
        return correlation_map(measured, brain, item=item), name
    if not labels:
        raise InputError("Click the brain, or choose a row.")
    name = inspected.parcellation.name_of(labels[-1])
    return correlation_map(measured, brain, label=labels[-1]), name
