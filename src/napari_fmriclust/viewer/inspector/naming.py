"""What is it called? Atlases and other maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from magicgui.widgets import Container, FileEdit
from napari.layers import Layer

from ...analysis.comparison import Comparison, compare
from ...errors import InputError, UnknownSpace
from ...pipeline.fitting import Fitting
from ...pipeline.request import Request
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...results.storage import load
from ...settings import Settings
from ..jobs import CACHE, text_label
from ..layers import (
    labels_layer,
    result_layers,
)
from ..pickers import is_map, layer_box
from ..sources import Source
from .tab import Tab, ask
from .table import DICE

if TYPE_CHECKING:
    from .widget import InspectorWidget, Subject


class NamesTab(Tab):
    title = "Atlas"

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(inspector)
        self.other = layer_box(
            self.viewer,
            "Atlas or map",
            is_map,
            "Any Labels layer of the same space, on any grid.",
            nothing="choose…",
        )
        self.scores = text_label()
        self.compare_button = self.button(
            "Compare",
            "ARI, NMI, and each cluster's best Dice.",
            lambda: self._compare(lambda *_: None),
        )
        self.name_button = self.button(
            "Name clusters",
            "Name each cluster after its best match.",
            lambda: self._compare(self._name),
        )
        self.renumber_button = self.button(
            "Renumber to match",
            "Add a copy with the other's numbers and colours.",
            lambda: self._compare(self._renumber),
        )
        self.fit_button = self.button(
            "Fit atlas to run",
            "Add the atlas with its borders moved to fit this person.",
            self._fit,
        )
        self.names = FileEdit(
            label="Its names", tooltip="Optional: a dseg.tsv, or one name on each line."
        )
        self.names.choose_btn.text = "…"
        self.other.changed.connect(lambda: self.names.line_edit.native.clear())
        self.append(Container(widgets=[self.other, self.names]))
        self[-1].margins = (0, 0, 0, 0)
        self.row(self.compare_button, self.name_button)
        self.row(self.renumber_button, self.fit_button)
        self.append(self.scores)
        self.native.layout().addStretch()
        self._vouched: set[tuple[int, int]] = set()

    def reset(self) -> None:
        self.scores.value = ""

    def _opener(self) -> Callable[[Source], Parcellation]:
        if self.other.value is None:
            raise InputError("Open an atlas or another map, and choose it in the Atlas tab.")
        source, names = Source(self.other.value), self.names.line_edit.value.strip()
        return lambda run: load(source.parcellation(run), names or None)

    def _compare(self, then: Any) -> None:
        other = self._opener()
        pair = self.inspector.map.value and (
            self.inspector.map.value.unique_id,
            self.other.value.unique_id,
        )

        def work(subject: Subject, progress: Progress) -> Comparison | UnknownSpace:
            try:
                return compare(
                    subject.inspection.parcellation,
                    other(subject.run),
                    same_space=pair in self._vouched,
                )
            except UnknownSpace as doubt:
                return doubt

        def show(found: Comparison | UnknownSpace) -> str | None:
            if isinstance(found, UnknownSpace):
                if not ask(self.native, f"{found} Are they?"):
                    return "Nothing was compared."
                self._vouched.add(pair)
                self._compare(then)
                return None
            then(found)
            self.inspector.table.add_scores(
                DICE, {label: match.dice for label, match in found.matches.items()}
            )
            self.scores.value = (
                f"{found}, over the voxels that both label. The table has each cluster's Dice."
            )
            return ""

        self.inspector.act(work, show)

    def _name(self, found: Comparison) -> None:
        self.inspector.rename(found.named().names)
        assert self.inspector.subject
        self.inspector.table.fill(
            self.inspector.subject.inspection.clusters, self.inspector.table.rows.scores
        )
        self.inspector.signal.reset()

    def _renumber(self, found: Comparison) -> None:
        layer = self.inspector.map.value
        made = labels_layer(
            found.renumbered(), Source(layer).placement_for_results(), f"renumbered {layer.name}"
        )
        self.add([Layer.create(*made)], self.other.value)

    def _fit(self) -> None:
        inspector, atlas = self.inspector, self._opener()
        run, open_inputs = inspector.runs.opener()
        own = inspector.map.value and Source(inspector.map.value)

        def work(progress: Progress) -> tuple[Parcellation, list[Layer]]:
            inputs, settings = open_inputs(), Settings()
            if own:  # clean the runs as they were for the inspected map
                made = own.parcellation(run)
                inputs, settings = (
                    Request(bold=inputs.runs, confounds=inputs.confounds or None).inspecting(made),
                    Settings.taken_from({**made.record.settings, "n_clusters": 1}),
                )
            result = Fitting(inputs, atlas(run), settings).run(progress, CACHE)
            return result, result_layers(result, run.placement_for_results(), "individual")

        def show(done: tuple[Parcellation, list[Layer]]) -> str:
            if self.other.value:
                self.other.value.visible = False
            return self.show_result(done)

        inspector.jobs.start(work, show)
