"""The whole brain's correlation with a cluster or a point, as a layer."""

from __future__ import annotations

from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from magicgui.widgets import ComboBox, FloatSpinBox
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from ...analysis.correlation import correlation_map
from ...errors import InputError
from ...progress import Progress
from ..background.runner import Runner
from ..layers.making import overlay_layers
from ..layers.updating import set_values
from .controller import Controller
from .inspected import InspectedMap
from .model import Selection
from .section import Section
from .update import Update

OFF, CLUSTER, POINT = "nothing", "the chosen cluster", "the clicked point"
_HINT = "Click the brain, or choose a row."
_BRIGHTEST = 0.8


class Correlations(NamedTuple):
    inspected: InspectedMap
    values: np.ndarray
    seed: str
    layers: list[Layer]  # if there were none to show them in


class CorrelationOverlay(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.margins = (0, 0, 0, 0)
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
        self.layer: Layer | None = None
        self.runner = Runner(self.native)
        self._inspected: InspectedMap | None = None  # of the values that are shown, or on their way
        self._run: object = None  # whose items the layer has
        self._waiting = False  # for the brain's series
        self.seed.changed.connect(self._on_seed)
        self.threshold.changed.connect(self._apply_threshold)
        self.model.selected.connect(self._update)

    def refresh(self) -> None:
        """After an edit the map is shown, until the user chooses again."""
        inspected = self.model.inspected
        if not (inspected and inspected.has_labels_of(self._inspected)):
            self._hide()
        if inspected and self._waiting:
            self._update()

    def _hide(self) -> None:
        self.runner.cancel()
        self._inspected = None
        layer = self.layer
        if layer is not None and layer.visible and layer in self.viewer.layers:
            layer.visible = False
            under = self.controller.layer
            if under is not None and not self.controller.stage.shown_maps():
                under.visible = True

    def _on_seed(self) -> None:
        if not self.controller.jobs.busy:
            self.controller.jobs.status.value = "" if self.seed.value == OFF else _HINT
        self._update()

    def _update(self) -> None:
        inspected, (labels, item) = self.model.inspected, self.model.selection
        self._waiting = self.seed.value != OFF and not (inspected and inspected.brain)
        seed = Selection(labels, item if self.seed.value == POINT else None)
        if self._waiting:
            if not self.controller.jobs.busy:
                self.controller.act(_read_brain)
        elif self.seed.value == OFF or inspected is None or seed == Selection():
            self._hide()
        else:
            self._inspected = inspected
            reusable = (
                self.layer in self.viewer.layers and self._run == inspected.chosen.run.layer_id
            )
            colors = None if reusable else _colormap(self.threshold.value)
            self.runner.start(lambda _: _correlate(inspected, seed, colors), self._on_found)

    def _on_found(self, future: Future[Correlations]) -> None:
        jobs = self.controller.jobs
        if isinstance(problem := future.exception(), InputError):
            self._hide()
            jobs.status.value = str(problem)
        else:
            jobs.attempt(lambda: self._show(future.result()))

    def _show(self, found: Correlations) -> str | None:
        stage, under = self.controller.stage, self.controller.layer
        if found.layers and under is not None:
            self.layer, self._run = found.layers[-1], found.inspected.chosen.run.layer_id
            stage.add_overlay(found.layers, under)
        elif self.layer is not None:
            set_values(self.layer, found.values)
            stage.uncover(self.layer)
        return f"Correlation with {found.seed}."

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


def _read_brain(inspected: InspectedMap, progress: Progress) -> Update:
    return Update(inspected.with_brain(progress), _HINT)


def _correlate(inspected: InspectedMap, seed: Selection, colors: Colormap | None) -> Correlations:
    """With `colors`, new layers are made."""
    measured, brain = inspected.measured, inspected.brain
    assert brain
    if seed.item is None:
        values = correlation_map(measured, brain, label=seed.labels[-1])
        name = inspected.parcellation.name_of(seed.labels[-1])
    else:
        values = correlation_map(measured, brain, item=seed.item)
        position = brain.geometry.positions(np.array([seed.item]))[0]
        name = "the point at {:z.0f}, {:z.0f}, {:z.0f} mm".format(*position)
    if colors is None:
        return Correlations(inspected, values, name, [])
    layers = overlay_layers(
        values, inspected.run_placement, "correlation", colormap=colors, limits=(-1, 1)
    )
    layers[-1].colorbar.visible = True
    return Correlations(inspected, values, name, layers)
