"""Choose what to cluster: a mask, some of its labels, and what to divide it by."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from magicgui.widgets import LineEdit, PushButton, Select, SpinBox
from napari.layers import Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QAbstractItemView, QFileDialog

from ...results.storage import with_names
from ..layers.origin import KEY, is_map, is_mask, origin_of, surface_placement
from ..layers.sources import known_time_axis, label_names, source_of
from ..layers.updating import set_map
from ..scene.picking import Click
from ..scene.session import Session
from .jobs import JobBar
from .painting import BRUSH_MM, add_blank_region, dab
from .parts import packed
from .pickers import SharedBoxes, named_layers, narrow_box

_PAINT = "paint a region…"
# Looking through more voxels than this for labels would hold the window up.
_MOST_SEARCHED = 20_000_000


class RegionPicker(SharedBoxes):
    """Only `mask` shows until one is chosen."""

    def __init__(self, session: Session, jobs: JobBar) -> None:
        self.choices, self._viewer = session.choices, session.viewer
        self.mask = narrow_box(
            "Mask",
            "An atlas, a painted region or a grey-matter probability map, on any grid.",
            self._masks,
        )
        self.target = narrow_box(
            "Divide by",
            "Group the mask's voxels by their own time series, or by how each is connected to "
            "the rest of the brain or to another mask.",
            self._targets,
        )
        self.search = LineEdit(tooltip="Show only the labels with this in their name.")
        self.search.native.setPlaceholderText("Find…")
        self.pick_button = PushButton(
            text="Click", tooltip="While this is down, a click on the brain adds or drops a label."
        )
        self.pick_button.native.setCheckable(True)
        names_button = jobs.button(
            "Names…", "Name the labels from a TSV, a lookup table or FSL's XML.", self._load_names
        )
        self._names: dict[int, str] = {}
        self.list = Select(
            choices=lambda _: [(f"{at}  {name}", at) for at, name in self._names.items()],
            tooltip="Click the labels that make the region. With none, it is all of them.",
        )
        self.list.native.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.list.native.setUniformItemSizes(True)
        self.list.native.setFixedHeight(84)
        self.search.min_width = 50
        row = packed(self.search, self.pick_button, names_button, across=True)
        self.labels = packed(row, self.list)
        self.labels.label = "Region"
        self.brush = SpinBox(
            value=BRUSH_MM,
            min=1,
            max=100,
            label="Brush (mm)",
            tooltip="Click the cortex to paint a disc of this width, or on paint to erase one.",
        )
        self._listed: Layer | None = None
        # A stroke of the brush is many events.
        self._timer = QTimer(self.mask.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._list_labels)
        self.search.changed.connect(self._filter)
        self.list.changed.connect(lambda at: session.choices.set(mask_labels=tuple(sorted(at))))
        self.pick_button.clicked.connect(self._show_mask)
        session.clicked.connect(self._on_click)
        self.choices.layers.events.connect(self._on_layers)
        super().__init__(session.choices, {"mask": self.mask, "target": self.target})

    def refresh(self) -> None:
        super().refresh()
        mask = self.choices.mask
        if mask is not self._listed:
            self._listed, self.search.value = mask, ""
            self.pick_button.native.setChecked(False)
            self._list_labels()
        else:
            self._show_choice()

    def _masks(self) -> list[tuple[str, Layer | str | None]]:
        run = self.choices.run
        can_paint = run is not None and known_time_axis(run) is not None
        painting = [(_PAINT, _PAINT)] if can_paint else []
        return [("automatic", None), *named_layers(self.choices.layers, is_mask), *painting]

    def _targets(self) -> list[tuple[str, Layer | str | None]]:
        masks = named_layers(self.choices.layers, is_mask)
        return [
            ("its own time series", None),
            ("connectivity to the rest of the brain", "brain"),
            *((f"connectivity to {name}", at) for name, at in masks if at is not self.choices.mask),
        ]

    def _on_box(self, name: str, value: object) -> None:
        if value == _PAINT:
            placement = source_of(self.choices.runs[0]).placement_for_results
            value = add_blank_region(self._viewer, placement)
        super()._on_box(name, value)

    def _on_layers(self, event: Event) -> None:
        if event.type in ("paint", "data", "features") and self.choices.mask in event.sources:
            self._timer.start(300)

    def _list_labels(self) -> None:
        mask = self.choices.mask
        self._names = _labels_in(mask) if mask is not None and is_map(mask) else {}
        with self.list.changed.blocked():
            self.list.reset_choices()
        self._filter()
        self._show_choice()

    def _show_choice(self) -> None:
        mask, chosen = self.choices.mask, self.choices.mask_labels
        if unlisted := {*chosen} - self._names.keys():
            self._names |= dict.fromkeys(unlisted, "")
        with self.list.changed.blocked():
            if unlisted:
                self.list.reset_choices()
            if {*self.list.value} != {*chosen}:
                self.list.value = list(chosen)
        if self.mask.native.parent():  # without one, each would open as a window
            self.labels.visible = len(self._names) > 1 or bool(chosen)
            self.target.visible = mask is not None
            self.brush.visible = self._paints_the_cortex

    @property
    def _paints_the_cortex(self) -> bool:
        mask = self.choices.mask
        return origin_of(mask).is_painted and surface_placement(mask) is not None

    def _filter(self) -> None:
        words, rows = self.search.value.casefold().split(), self.list.native
        for row in range(rows.count()):
            text = rows.item(row).text().casefold()
            rows.setRowHidden(row, not all(word in text for word in words))

    def _load_names(self) -> None:
        path = QFileDialog.getOpenFileName(self.mask.native, "The names of the mask's labels")[0]
        if path and (mask := self.choices.mask) is not None:
            set_map(mask, with_names(source_of(mask).parcellation(), Path(path)), undoable=False)
            self._list_labels()

    def _show_mask(self) -> None:
        if self.choices.mask is not None and self.pick_button.native.isChecked():
            self.choices.mask.visible = True

    def _on_click(self, click: Click) -> None:
        mask = self.choices.mask
        if mask is None or not self.mask.native.isVisible():
            return
        if self._paints_the_cortex:
            if click.vertex and mask.visible and click.claim():
                dab(mask, click.vertex, self.brush.value)
        elif self.pick_button.native.isChecked() and (label := _label_at(mask, click)):
            if click.claim():
                self.choices.set(mask_labels=tuple(sorted({*self.choices.mask_labels} ^ {label})))
            self.list.native.scrollToItem(self.list.native.item(list(self._names).index(label)))


def _labels_in(layer: Layer) -> dict[int, str]:
    names = label_names(layer)
    if not isinstance(layer, Labels):
        labels = layer.metadata[KEY].parcellation.numbers
    elif layer.multiscale or layer.data.size > _MOST_SEARCHED:
        labels = list(names)
    else:
        import pandas as pd

        labels = pd.unique(np.ravel(layer.data, order="K")).tolist()
    return {label: names.get(label, "") for label in sorted(labels) if label > 0}


def _label_at(layer: Layer, click: Click) -> int:
    if not isinstance(layer, Labels):
        origin = layer.metadata[KEY]
        item = click.item(origin.placement)
        return 0 if item is None else int(origin.parcellation.values[item])
    if click.point is None:
        return 0
    data = layer.data[0] if layer.multiscale else layer.data
    index = np.rint(layer.world_to_data(click.point)).astype(int)
    return int(data[tuple(index)]) if ((index >= 0) & (index < data.shape)).all() else 0
