"""How many? The tree of splits, and a sweep."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from magicgui.widgets import Slider, SpinBox
from napari.layers import Layer
from qtpy.QtCore import QTimer

from ...analysis.sweep import counts_between, sweep, usual_counts
from ...figures.plots import draw_sweep
from ...pipeline.map_runs import map_at
from ...progress import Progress
from ...settings import MAX_CLUSTERS
from ..layers.making import map_layers
from .controller import Controller
from .inspected import InspectedMap, Walk
from .model import Update, new_result
from .plot import Plot
from .section import Section


class CountTab(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.level = Slider(
            min=1, max=2, label="Tree", tooltip="Walk the tree of splits that ends in this map."
        )
        self._usual = 2, 25  # the range that the boxes were given, and not by the user
        self.fewest, self.most = (
            SpinBox(value=count, min=2, max=MAX_CLUSTERS, label=label, tooltip="Clusters.")
            for label, count in zip(("From", "to"), self._usual, strict=True)
        )
        sweep_button = self.button(
            "Sweep", "Plot reliability against the number of clusters, beside noise's.", self._sweep
        )
        self.row(self.level, labels=True)
        self.row(self.fewest, self.most, sweep_button, labels=True)
        hint = "Sweep shows at which numbers of clusters the two halves of the run agree."
        self.curve = Plot(self.viewer, "Sweep", hint)
        self.native.layout().addWidget(self.curve, 1)
        self._pause = QTimer(self.native)
        self._pause.setSingleShot(True)
        self._pause.setInterval(60)
        self._pause.timeout.connect(self._walk)
        self.level.changed.connect(lambda: self._pause.start())
        self.curve.clicked.connect(self._show_count)
        self.refresh()

    @property
    def _range(self) -> tuple[int, int]:
        return self.fewest.value, self.most.value

    def refresh(self) -> None:
        inspected = self.model.inspected
        found = inspected and inspected.sweep
        self.curve.plot(partial(draw_sweep, sweep=found) if found else None)
        if inspected and self._range == self._usual:
            counts = usual_counts(inspected.measured.settings, inspected.measured.series.n_voxels)
            self._usual = self.fewest.value, self.most.value = counts[0], counts[-1]
        if self._pause.isActive() or self.model.updating:
            return
        count = len(inspected.measured.numbers) if inspected else 1
        walk = inspected and _walk_of(inspected, self.controller.layer)
        highest = len(walk.root.record.splits) + 1 if walk else count
        self.level.enabled = highest > 1
        with self.level.changed.blocked():
            self.level.max, self.level.value = max(2, highest), count

    def _walk(self) -> None:
        """Only a layer that the slider made is changed by it."""
        count, layer = self.level.value, self.controller.layer
        if self.jobs.busy:
            self._pause.start()
            return

        def work(inspected: InspectedMap, progress: Progress) -> Update:
            walk = _walk_of(inspected, layer)
            root = walk.root if walk else inspected.measured.with_tree()
            level = root.cut(count)
            name = f"{root.title.removesuffix('_dseg')}_tree_dseg"
            cut = inspected.derived(replace(level, title=name), progress)
            message = f"The tree at {count} clusters." if count > 1 else "The root of the tree."
            if walk:
                return Update(replace(cut, walk=walk), message, change="level")
            layers = map_layers(cut.parcellation, cut.placement, name)
            walk = Walk(root, layers[-1].unique_id)
            return Update(replace(cut, walk=walk), message, new_map=layers)

        self.controller.act(work)

    def _sweep(self) -> None:
        counts = None if self._range == self._usual else counts_between(*self._range)

        def work(inspected: InspectedMap, progress: Progress) -> Update:
            found = sweep(inspected.measured, counts, progress)
            message = f"{found.headline.rstrip('.')}. Click the plot for the map of any count."
            return Update(replace(inspected, sweep=found), message)

        self.controller.act(work)

    def _show_count(self, near: float) -> None:
        found = self.model.inspected and self.model.inspected.sweep
        if not found or self.jobs.busy:
            return
        count = int(found.counts[np.abs(found.counts - near).argmin()])

        def work(inspected: InspectedMap, progress: Progress) -> Update:
            made = new_result(inspected, map_at(inspected.measured, count, progress), progress)
            return replace(made, inspected=replace(made.inspected, sweep=found))

        self.controller.act(work)


def _walk_of(inspected: InspectedMap, layer: Layer | None) -> Walk | None:
    walk = inspected.walk
    return walk if walk and layer and walk.layer_id == layer.unique_id else None
