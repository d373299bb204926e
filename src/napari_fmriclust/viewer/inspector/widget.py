"""The inspector's frame: which map and run, the table, and the jobs that its tabs start."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from magicgui.widgets import Container
from qtpy.QtWidgets import QTabWidget

from ...errors import InputError
from ...pipeline.inspecting import Inspection
from ...pipeline.inspection import measure
from ...pipeline.request import Request
from ...progress import Progress
from ...results.parcellation import Parcellation
from ..jobs import CACHE, Jobs
from ..layers import origin_of
from ..orientation import orient
from ..pickers import RunPicker, is_map, layer_box, unwrapped, watch_layers
from ..placement import Placement
from ..showing import bring_into_view, label_at
from ..sources import Source
from .counting import CountTab
from .exporting import ExportTab
from .naming import NamesTab
from .quality import QualityTab
from .signal import SignalTab
from .table import HOMOGENEITY, ClusterTable


@dataclass(frozen=True)
class Subject:
    """What is being inspected, as it was when a job last looked."""

    layer: Any
    inspection: Inspection
    run: Source
    placement: Placement  # for maps on the run's grid
    map_placement: Placement
    key: Any


class InspectorWidget(Container):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        napari_viewer = unwrapped(napari_viewer)
        self.viewer, self.runs = napari_viewer, RunPicker(napari_viewer)
        self.subject: Subject | None = None
        self._joined_for: Any = None
        self.map = layer_box(
            napari_viewer,
            "Map",
            is_map,
            "Any Labels layer: a result, an atlas, or one that you edited.",
        )
        self.jobs, self.table, self.tabs = Jobs("Inspect"), ClusterTable(), QTabWidget()
        choices = Container(widgets=[self.map, self.runs.run, self.runs.time_axis])
        self.extend([choices, self.jobs])
        self.margins, choices.margins = (4, 2, 4, 2), (0, 0, 0, 0)
        self.signal, self.naming, self.quality = SignalTab(self), NamesTab(self), QualityTab(self)
        self.counting, self.exporting = CountTab(self), ExportTab(self)
        self.pages = [self.signal, self.naming, self.quality, self.counting, self.exporting]
        for page in self.pages:
            self.tabs.addTab(page.native, page.title)
        self._runs_page = Container(widgets=[self.runs.more, self.runs.confounds])
        self.tabs.addTab(self._runs_page.native, "Runs")
        self.table.setMinimumHeight(90)
        self.native.setMinimumWidth(445)
        self.native.layout().setSpacing(4)
        self.native.layout().addWidget(self.table, 2)
        self.native.layout().addWidget(self.tabs, 3)

        self.jobs.run_button.clicked.connect(
            lambda: self.act(lambda subject, _: subject.inspection.summary(), str)
        )
        self.table.chosen.connect(self._go_to)
        self.table.rows.renamed.connect(lambda label, name: self.rename({label: name}))
        self.map.changed.connect(self._on_choice)
        self.runs.run.changed.connect(self._on_choice)
        orient(napari_viewer)
        watch_layers(napari_viewer, self._on_layers)
        self._on_layers()
        _listen_for_clicks(napari_viewer, self)

    def act(
        self, work: Callable[[Subject, Progress], Any], show: Callable[[Any], str | None]
    ) -> None:
        """Do `work` in the background on the map as it is now, inspected afresh if it changed."""
        self.jobs.attempt(lambda: self._start(work, show))

    def _start(
        self, work: Callable[[Subject, Progress], Any], show: Callable[[Any], str | None]
    ) -> None:
        layer, earlier = self.map.value, self.subject
        if layer is None:
            raise InputError("Open or make a Labels layer first.")
        run, open_inputs = self.runs.opener()
        source = Source(layer, run.time_axis)

        def job(progress: Progress) -> tuple[Subject, Any]:
            parcellation, inputs = source.parcellation(run), open_inputs()
            key = (
                (parcellation.checksum, parcellation.geometry.key),
                [each.identity(progress) for each in inputs.runs],
                [table.values.tobytes() for table in inputs.confounds],
            )
            if earlier and earlier.layer is layer and earlier.key == key:
                subject = earlier
                subject.inspection.measured = subject.inspection.measured.renamed(parcellation)
            else:
                request = Request(
                    bold=inputs.runs, confounds=inputs.confounds or None, same_space=True
                )
                inputs = request.inspecting(parcellation)
                inspection = Inspection(measure(parcellation, inputs, {}, progress, CACHE))
                subject = Subject(
                    layer,
                    inspection,
                    run,
                    run.placement_for_results(),
                    source.placement_for_results(),
                    key,
                )
            return subject, work(subject, progress)

        def finish(done: tuple[Subject, Any]) -> str | None:
            subject, result = done
            if subject.layer is not self.map.value:
                return "The map was changed or removed meanwhile."
            self._adopt(subject)
            return show(result)

        self.jobs.start(job, finish)

    def _adopt(self, subject: Subject | None) -> None:
        fresh, self.subject = subject is not self.subject, subject
        if subject is None:
            self.table.fill([], {})
        else:
            inspection = subject.inspection
            homogeneity = dict(
                zip(inspection.measured.numbers.tolist(), inspection.homogeneity, strict=True)
            )
            self.table.fill(
                inspection.clusters, {HOMOGENEITY: homogeneity} if fresh else self.table.rows.scores
            )
            self.table.rows.digits = int(inspection.parcellation.geometry.spacing < 1)
            subject.layer.events.paint.connect(self._on_paint)
        for page in self.pages if fresh else []:
            page.reset()

    def rename(self, names: dict[int, str]) -> None:
        """Names live in the layer's features, where napari shows them and the writer finds them."""
        assert self.subject
        inspection = self.subject.inspection
        renamed = replace(inspection.parcellation, names=inspection.parcellation.names | names)
        inspection.measured = inspection.measured.renamed(renamed)
        set_names(self.subject.layer, inspection.parcellation, inspection.measured.numbers.tolist())

    def _on_layers(self, _: Any = None) -> None:
        self.runs.refresh()
        self.map.reset_choices()
        self.naming.other.reset_choices()
        self.exporting.anatomy.reset_choices()
        self._on_choice()

    def _on_choice(self) -> None:
        subject = self.subject
        if subject and (
            subject.layer is not self.map.value
            or self.runs.run.value is None
            or subject.run.layer_id
            not in [layer.unique_id for layer in (self.runs.run.value, *self.runs.more.value)]
        ):
            self._adopt(None)
        self._join_the_maps_runs()

    def _join_the_maps_runs(self) -> None:
        """Choose the runs that the map was made from, where they are open."""
        origin = self.map.value and origin_of(self.map.value)
        if not (origin and origin.parcellation) or self.map.value is self._joined_for:
            return
        self._joined_for = self.map.value
        by_name = {}
        for layer in filter(None, self.runs.run.choices):
            found = origin_of(layer)
            by_name[found.volume.name if found and found.volume else layer.name] = layer
        layers = [
            by_name[run.name] for run in origin.parcellation.record.runs if run.name in by_name
        ]
        if layers:
            self.runs.run.value = layers[0]
            self.runs.more.value = [layer for layer in layers[1:] if layer is not layers[0]]

    def _on_paint(self, _: Any = None) -> None:
        if not self.jobs.busy:
            self.jobs.status.value = "The map was edited. Press Inspect to update the figures."

    def _go_to(self, label: int) -> None:
        assert self.subject
        layer = self.subject.layer
        bring_into_view(self.viewer, layer, label)
        layer.selected_label = label
        self.jobs.attempt(lambda: self.signal.show_cluster(label))

    def on_click(self, position: tuple[float, ...]) -> None:
        if self.subject is None or self.viewer.dims.ndisplay != 2:
            return
        label = label_at(self.subject.layer, position)
        self.table.select(label)
        self.jobs.attempt(lambda: self.signal.show_cluster(label, position))


def set_names(layer: Any, parcellation: Parcellation, labels: list[int]) -> None:
    """Other columns of the layer's features stay."""
    features = layer.features
    if "index" not in features:
        features = features.assign(index=features.index)
    features = features.set_index("index").reindex(sorted({*features["index"], *labels}))
    features["name"] = [parcellation.name_of(label) for label in features.index]
    layer.features = features.reset_index()


def _listen_for_clicks(viewer: Any, inspector: InspectorWidget) -> None:
    reference = weakref.ref(inspector)

    def on_press(_: Any, event: Any) -> Iterator[None]:
        start, position = np.array(event.pos), event.position
        yield
        while event.type == "mouse_move":
            yield
        active, widget = viewer.layers.selection.active, reference()
        painting = active is not None and active.mode != "pan_zoom"
        if widget and not painting and np.abs(event.pos - start).max() < 4:
            widget.on_click(position)

    viewer.mouse_drag_callbacks.append(on_press)
    inspector.native.destroyed.connect(lambda: viewer.mouse_drag_callbacks.remove(on_press))
