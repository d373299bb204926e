"""Widgets that choose layers: one, a run with its time axis, or several with weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, ComboBox, Container, FileEdit, FloatSpinBox, Select
from napari.components import LayerList
from napari.layers import Image, Layer
from qtpy.QtWidgets import QComboBox

from ...preprocess.stage import may_be_raw
from ..layers.origin import is_map, is_run, is_volume, origin_of
from ..layers.sources import Source, known_time_axis, source_of
from ..scene.choices import Choices, is_own_anatomy
from .form import ChoiceBox
from .parts import packed


def named_layers(layers: LayerList, accepts: Callable[[Layer], bool]) -> list[tuple[str, Layer]]:
    """The top layer comes first."""
    return [(layer.name, layer) for layer in reversed(layers) if accepts(layer)]


def narrow_box(label: str, tooltip: str, entries: Callable[[], list]) -> ComboBox:
    """A long entry does not widen the dock."""
    box = ChoiceBox(entries, label=label, tooltip=tooltip)
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.native.setMinimumContentsLength(12)
    return box


class SharedBoxes:
    """Boxes that each show one of the shared choices, and set it."""

    def __init__(self, choices: Choices, boxes: dict[str, ComboBox]) -> None:
        self.choices, self._boxes = choices, boxes
        for name, box in boxes.items():
            box.changed.connect(partial(self._on_box, name))
        choices.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        for name, box in self._boxes.items():
            with box.changed.blocked():
                box.native.clear()  # or new entries would come last
                box.reset_choices()
                if (value := getattr(self.choices, name)) in box.choices:
                    box.value = value

    def _on_box(self, name: str, value: object) -> None:
        self.choices.set(**{name: value})


class RunPicker(SharedBoxes):
    """A run, its time axis where that is not known, its T1, and any further runs and confounds."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.run = narrow_box(
            "BOLD run", "A 4D image, or a run on the cortex.", partial(self._runs, but=None)
        )
        self.time_axis = narrow_box(
            "Time axis", "This layer does not say which of its axes is time.", self._axes
        )
        self.anatomy = narrow_box(
            "T1",
            "The person's own anatomy. A raw run is registered to it, and its labels lie on it.",
            lambda: [("none", None), *named_layers(choices.layers, is_volume)],
        )
        self.more = Select(
            choices=lambda _: self._runs(but=choices.run)[::-1],
            name="joined",
            label="Join runs",
            tooltip="More runs of the same person, on the same grid or mesh unless raw.",
        )
        self.confounds = FileEdit(
            mode=FileDialogMode.EXISTING_FILES,
            name="confounds",
            label="Confounds",
            tooltip="One table for each run. Both are paired in the order of their paths.",
        )
        self.confounds.choose_btn.text = "…"
        self.confounds.line_edit.min_width = 60
        self.more.changed.connect(lambda layers: choices.set(joined=tuple(layers)))
        self.confounds.changed.connect(lambda: choices.set(confounds=self._tables()))
        super().__init__(
            choices, {"run": self.run, "time_axis": self.time_axis, "anatomy": self.anatomy}
        )

    def refresh(self) -> None:
        super().refresh()
        run, joined = self.choices.run, self.choices.joined
        with self.more.changed.blocked(), self.confounds.changed.blocked():
            self.more.reset_choices()
            if {*self.more.value} != {*joined}:
                self.more.value = list(joined)
            if self._tables() != self.choices.confounds:
                self.confounds.line_edit.value = ", ".join(map(str, self.choices.confounds))
        self.more.max_height = 22 * min(4, max(1, len(self.more.choices))) + 4
        asked = run is not None and known_time_axis(run) is None
        # A widget that is shown before it has a parent opens as a window.
        for box, wanted in (self.time_axis, asked), (self.anatomy, self._may_register()):
            if not wanted or box.native.parent():
                box.visible = wanted

    def _may_register(self) -> bool:
        image = origin_of(self.choices.run).image
        is_raw = image is None or may_be_raw(image)
        scans = (layer for layer in self.choices.layers if is_volume(layer))
        return is_raw and any(is_own_anatomy(at) or not origin_of(at).placement for at in scans)

    def _runs(self, but: Layer | None) -> list[tuple[str, Layer]]:
        return named_layers(self.choices.layers, lambda layer: is_run(layer) and layer is not but)

    def _axes(self) -> list[tuple[str, int | None]]:
        run = self.choices.run
        shape = run.level_shapes[0] if isinstance(run, Image) else []
        axes = [(f"axis {axis} ({length} frames)", axis) for axis, length in enumerate(shape)]
        return [("choose…", None), *axes]

    def _tables(self) -> tuple[Path, ...]:
        typed = self.confounds.line_edit.value.strip()
        return cast(tuple[Path, ...], self.confounds.value) if typed else ()


class WeightedMaps(Container):
    """Every map, with a tick and a weight."""

    def __init__(self, layers: LayerList) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self._layers = layers
        self.rows: dict[Layer, Container] = {}

    def refresh(self) -> None:
        maps = [layer for layer in self._layers if is_map(layer)]
        for layer in [layer for layer in self.rows if layer not in maps]:
            self.remove(self.rows.pop(layer))
        for layer in maps:
            if layer not in self.rows:
                weight = FloatSpinBox(
                    value=1, min=0, max=1000, step=0.1, tooltip="This map's weight."
                )
                weight.max_width = 90
                self.rows[layer] = packed(CheckBox(), weight, across=True)
                self.append(self.rows[layer])
            self.rows[layer][0].text = layer.name.replace("&", "&&")

    def chosen(self) -> list[tuple[Source, float]]:
        return [
            (source_of(layer), weight.value)
            for layer, (tick, weight) in self.rows.items()
            if tick.value
        ]
