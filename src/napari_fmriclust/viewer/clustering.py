"""What the clustering widgets share."""

from __future__ import annotations

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container, PushButton
from napari.layers import Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QFrame, QScrollArea
from superqt import QCollapsible

from ..errors import InputError
from ..io.reading import open_volume
from ..methods import METHODS
from ..pipeline.request import Request
from ..progress import Progress
from ..results.parcellation import Parcellation
from ..results.settings_file import SettingsFile, save_settings
from ..results.side_files import beside
from .form import Form
from .jobs import CACHE, Jobs, text_label
from .layers import origin_of, result_layers, volume_layer
from .libraries import load_libraries
from .orientation import orient
from .pickers import RunPicker, is_map, is_volume, layer_box, unwrapped, watch_layers
from .preview import preview
from .showing import add_layers, bring_into_view
from .sources import Source


def scrolling(widget: Any) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(widget.native)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    return area


class ClusteringWidget(Container):
    """Each subclass names its method. A method without one is offered by all of them."""

    method_name: str

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        napari_viewer = unwrapped(napari_viewer)
        self.viewer, self.runs = napari_viewer, RunPicker(napari_viewer)
        self.mask = layer_box(
            napari_viewer,
            "Mask",
            lambda layer: is_map(layer) or is_volume(layer),
            "Labels, a painted region or a grey-matter probability map, on any grid.",
            nothing="automatic",
        )
        listed = {widget.method_name for widget in ClusteringWidget.__subclasses__()}
        self.method = ComboBox(
            choices=[self.method_name, *sorted(METHODS.keys() - listed)], label="Method"
        )
        self.found, self.jobs = text_label(), Jobs("Run")
        self.load_button = PushButton(
            text="Load settings…", tooltip="From a map's or a widget's JSON."
        )
        self.save_button = PushButton(
            text="Save settings…", tooltip="For --settings, and for a batch."
        )
        self.basics = Container(
            widgets=[self.method, self.runs.run, self.runs.time_axis, self.mask]
        )
        self.method.visible = len(self.method.choices) > 1
        files = Container(
            widgets=[self.load_button, self.save_button], layout="horizontal", labels=False
        )
        self.settings_box: Container[Any] = Container()
        folded = Container(widgets=[self.settings_box, files], labels=False)
        self.margins = (4, 4, 4, 4)
        for box in self.basics, files, folded, self.settings_box:
            box.margins = (0, 0, 4, 0)
        self.extend([self.basics, self.found, self.jobs])
        self.fold = QCollapsible()
        area = scrolling(folded)
        area.setMinimumHeight(200)
        area.setMaximumHeight(300)
        self.fold.addWidget(area)
        for layout in filter(None, (self.fold.layout(), self.fold.content().layout())):
            layout.setContentsMargins(0, 0, 0, 0)
        self.native.layout().insertWidget(2, self.fold)
        self.native.layout().addStretch()
        self.native.setMinimumWidth(330)

        self._restored: SettingsFile | None = None
        self._build_form()
        self.method.changed.connect(self._build_form)
        self.jobs.run_button.clicked.connect(lambda: self.jobs.attempt(self._start))
        self.load_button.clicked.connect(lambda: self.jobs.attempt(self._load_settings))
        self.save_button.clicked.connect(lambda: self.jobs.attempt(self._save_settings))
        for choice in (
            self.runs.run,
            self.runs.time_axis,
            self.mask,
            self.runs.more,
            self.runs.confounds,
        ):
            choice.changed.connect(self._describe)
        orient(napari_viewer)
        watch_layers(napari_viewer, self._on_layers)
        self._on_layers()
        napari_viewer.layers.events.inserted.connect(self._on_opened)
        for layer in reversed(napari_viewer.layers):
            if self._restore_from(layer):
                break

    def _build_form(self) -> None:
        if "n_clusters" in [widget.name for widget in self.basics]:
            self.basics.remove("n_clusters")
        self.form = Form(METHODS[self.method.value].settings)
        first, *others = (
            widget for name, widget in self.form.widgets.items() if name != "n_clusters"
        )
        self.basics.append(self.form.widgets["n_clusters"])
        self.settings_box.clear()
        self.settings_box.extend([first, self.runs.more, self.runs.confounds, *others])
        for widget in self.form.widgets.values():
            widget.changed.connect(self._describe)

    def _on_layers(self, _: Any = None) -> None:
        self.runs.refresh()
        self.mask.reset_choices()
        self._describe()

    def _describe(self) -> None:
        """Show what a run would use, from its header and the files beside it."""
        changed = self.form.changed()
        self.fold.setText(f"More options ({len(changed)} changed)" if changed else "More options")
        self.fold.setToolTip(", ".join(changed))
        try:
            lines, pairs = preview(
                self.runs, self.form.read(), bool(self.mask.value), self._restored
            )
        except InputError as error:
            lines, pairs = [str(error)], []
        more = [f"and {len(pairs) - 2} more (hover to see them)"] if pairs[2:] else []
        self.found.value = "\n".join(lines + pairs[:2] + more)
        self.found.tooltip = "".join(f"<p>{html.escape(pair)}</p>" for pair in pairs)

    def _start(self) -> None:
        method, settings, restored = METHODS[self.method.value], self.form.read(), self._restored
        run, open_inputs = self.runs.opener(self.mask.value)
        used = [self.runs.run.value, *self.runs.more.value, self.mask.value]

        def work(progress: Progress) -> tuple[Parcellation, list[Layer]]:
            filtering = bool(settings.high_pass or settings.low_pass)
            load_libraries(progress, torch=settings.trains_a_network, nilearn=filtering)
            inputs = open_inputs()
            request = Request(
                bold=inputs.runs,
                mask=inputs.mask,
                confounds=inputs.confounds or None,
                settings=restored.without_mask() if restored else None,
                options=dict(settings),
            )
            result = request.clustering(method.name).run(progress, CACHE)
            return result, result_layers(result, run.placement_for_results(), method.name)

        self.jobs.start(work, lambda done: self._show(done[0], done[1], used))

    def _show(self, result: Parcellation, layers: list[Layer], used: list[Any]) -> str:
        def steps() -> Iterator[None]:
            yield from add_layers(self.viewer, layers, covering=used)
            bring_into_view(self.viewer, layers[-1])

        self.jobs.stagger(steps())
        return result.summary()

    def _on_opened(self, event: Any) -> None:
        if self.native.isVisible():
            self._restore_from(event.value)

    def _restore_from(self, layer: Any) -> bool:
        """Take the settings of a map of this method that was opened from its file."""
        origin = origin_of(layer)
        if not (origin and origin.parcellation and origin.volume and (path := origin.volume.path)):
            return False
        if origin.parcellation.record.method != self.method.value or self.jobs.busy:
            return False
        stored = SettingsFile(beside(path, ".json"), origin.parcellation.record)
        QTimer.singleShot(0, lambda: self.jobs.attempt(lambda: self.restore(stored)))
        return True

    def restore(self, stored: SettingsFile) -> str:
        self.form.show(self.form.kind.checked(**stored.values_for(self.form.kind)))
        self._restored, self.mask.value = stored, None
        if mask := stored.stored_mask():
            data, options, _ = volume_layer(open_volume(mask), mask.name.removesuffix(".nii.gz"))
            active = self.viewer.layers.selection.active
            self.mask.value = self.viewer.add_labels(data, **options, visible=False)
            self.viewer.layers.selection.active = active
        self._describe()
        return f"Restored the settings in {stored.path.name}."

    def _load_settings(self) -> str | None:
        path = QFileDialog.getOpenFileName(self.native, "Load settings", filter="JSON (*.json)")[0]
        return self.restore(SettingsFile.read(Path(path))) if path else None

    def _save_settings(self) -> str | None:
        settings = self.form.read()
        run = self.runs.sources()[0] if self.runs.run.value else None
        mask = (
            Source(self.mask.value, run.time_axis if run else None).image(run)
            if self.mask.value
            else None
        )
        path = QFileDialog.getSaveFileName(
            self.native, "Save settings", "settings.json", "JSON (*.json)"
        )[0]
        if not path:
            return None
        if mask and run and mask.geometry.space.name is None:
            mask.geometry = mask.geometry.in_space(run.placement.grid.space)
        save_settings(Path(path), self.method.value, settings, mask)
        return f"Saved the settings in {Path(path).name}."
