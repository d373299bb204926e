"""Widgets that choose layers: one, a run with its time axis, or several with weights."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, ComboBox, Container, FileEdit, FloatSpinBox, Select
from napari.layers import Image, Labels
from qtpy.QtWidgets import QComboBox

from ..errors import InputError
from ..signals.inputs import Inputs
from .sources import Source, known_time_axis


def is_run(layer: Any) -> bool:
    return (
        isinstance(layer, Image) and layer.ndim == 4 and not layer.rgb and not is_map_image(layer)
    )


def is_map_image(layer: Any) -> bool:
    """One of our own 3D images, which has a time axis only to lie beside its run."""
    origin = layer.metadata.get("fmriclust")
    return origin is not None and origin.volume is None


def is_map(layer: Any) -> bool:
    return isinstance(layer, Labels) and layer.ndim in (3, 4)


def is_volume(layer: Any) -> bool:
    return (
        isinstance(layer, Image)
        and not layer.rgb
        and (layer.ndim == 3 or (layer.ndim == 4 and not is_run(layer)))
    )


def unwrapped(viewer: Any) -> Any:
    """napari hands plugins a proxy that wraps each layer anew, so none is ever the same object."""
    return getattr(viewer, "__wrapped__", viewer)


def watch_layers(viewer: Any, refresh: Callable[..., None]) -> None:
    """`refresh` must be a bound method: napari then lets go of it with its widget."""
    events = viewer.layers.events
    for event in events.inserted, events.removed, events.renamed:
        event.connect(refresh)


def layer_box(
    viewer: Any, label: str, accepts: Callable[[Any], bool], tooltip: str, nothing: str = ""
) -> ComboBox:
    """The top layer comes first, after the choice of `nothing` if there is one."""

    def choices(_: Any) -> list[tuple[str, Any]]:
        layers = [(layer.name, layer) for layer in reversed(viewer.layers) if accepts(layer)]
        return [(nothing, None)] * bool(nothing) + layers

    box = ComboBox(choices=choices, label=label, tooltip=tooltip)
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.native.setMinimumContentsLength(12)
    return box


class RunPicker:
    """A run, its time axis where that is not known, and any further runs and confounds."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.run = layer_box(viewer, "BOLD run", is_run, "A 4D image layer.")
        self.time_axis = ComboBox(
            choices=self._axes,
            label="Time axis",
            tooltip="This layer does not say which of its axes is time.",
        )
        self.more = Select(
            choices=self._others,
            label="Join runs",
            tooltip="More runs of the same person, on the same grid.",
        )
        self.confounds = FileEdit(
            mode=FileDialogMode.EXISTING_FILES,
            label="Confounds",
            tooltip="One table for each run. Both are paired in the order of their paths.",
        )
        self.confounds.choose_btn.text = "…"
        self.confounds.line_edit.min_width = 60
        self._chosen: Any = None
        self.run.changed.connect(self.refresh)

    def _axes(self, _: Any = None) -> list[tuple[str, int | None]]:
        shape = self.run.value.level_shapes[0] if self.run.value else []
        return [("choose…", None)] + [
            (f"axis {axis} ({length} frames)", axis) for axis, length in enumerate(shape)
        ]

    def _others(self, _: Any = None) -> list[tuple[str, Any]]:
        return [
            (layer.name, layer)
            for layer in self.viewer.layers
            if is_run(layer) and layer is not self.run.value
        ]

    def refresh(self) -> None:
        for box in self.run, self.time_axis, self.more:
            box.reset_choices()
        layer = self.run.value
        if layer is not self._chosen:
            # Both belong to the run that they were chosen for.
            self._chosen, self.time_axis.value = layer, None
            self.confounds.line_edit.value = ""
        self.more.max_height = 22 * min(4, max(1, len(self.more.choices))) + 4
        self.time_axis.visible = layer is not None and known_time_axis(layer) is None

    def sources(self) -> list[Source]:
        if self.run.value is None:
            raise InputError("Open a 4D run first, or File > Open Sample > napari-fmriclust.")
        joined = [
            layer for _, layer in self._others() if any(layer is each for each in self.more.value)
        ]
        for layer in self.run.value, *joined:
            if known_time_axis(layer) is None and self.time_axis.value is None:
                raise InputError(f"Choose {layer.name} as the run, and say which axis is time.")
        sources = [Source(layer, self.time_axis.value) for layer in (self.run.value, *joined)]
        return sorted(sources, key=lambda source: _naturally(source.path or source.name))

    def tables(self) -> list[Any] | None:
        paths: Any = self.confounds.value
        return sorted(paths, key=_naturally) if self.confounds.line_edit.value.strip() else None

    def opener(self, mask: Any = None) -> tuple[Source, Callable[[], Inputs]]:
        """The first run, and a function for a worker that opens all that is chosen now."""
        runs, tables = self.sources(), self.tables()
        masking = Source(mask, runs[0].time_axis) if mask else None
        return runs[0], lambda: Inputs.open(
            [run.run() for run in runs], masking.image(runs[0]) if masking else None, tables
        )


def _naturally(path: object) -> str:
    """A key by which run-2 comes before run-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(path).lower())


class WeightedMaps(Container):
    """Every Labels layer, with a tick and a weight."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self._viewer = viewer
        self.rows: dict[Any, Container] = {}

    def refresh(self) -> None:
        maps = [layer for layer in self._viewer.layers if is_map(layer)]
        for layer in [layer for layer in self.rows if layer not in maps]:
            self.remove(self.rows.pop(layer))
        for layer in maps:
            if layer not in self.rows:
                weight = FloatSpinBox(
                    value=1, min=0, max=1000, step=0.1, tooltip="This map's weight."
                )
                weight.max_width = 90
                self.rows[layer] = Container(
                    widgets=[CheckBox(), weight], layout="horizontal", labels=False
                )
                self.rows[layer].margins = (0, 0, 0, 0)
                self.append(self.rows[layer])
            self.rows[layer][0].text = layer.name.replace("&", "&&")

    def chosen(self) -> list[tuple[Source, float]]:
        return [
            (Source(layer), weight.value)
            for layer, (tick, weight) in self.rows.items()
            if tick.value
        ]
