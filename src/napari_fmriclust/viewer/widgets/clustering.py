"""What the clustering widgets share."""

from __future__ import annotations

import html
from collections.abc import Sequence
from copy import copy
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox, Container
from napari import Viewer
from napari.layers import Layer
from napari.utils.events import Event
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog

from ...errors import InputError
from ...io.image import BrainImage
from ...methods import METHODS
from ...pipeline.regions import region_of
from ...progress import Progress
from ...results.settings_file import SettingsFile, save_settings
from ...results.side_files import beside
from ...settings import Cleaning
from ..controls.form import Form
from ..controls.jobs import JobBar
from ..controls.options import GroupedOptions, idle_options, lay_out_form, preview
from ..controls.parts import packed, text_label
from ..controls.pickers import RunPicker
from ..controls.regions import RegionPicker
from ..layers.making import result_layers
from ..layers.origin import KEY, is_made_here, origin_of
from ..layers.sources import source_of
from ..scene.aligning import unaligned_anatomy
from ..scene.choices import CACHE
from ..scene.session import session_of
from ..scene.showing import add_hidden_mask, add_layers, bring_into_view


class ClusteringWidget(Container):
    """Each subclass names its method. A method without one is offered by all of them."""

    method_name: str

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(labels=False)
        session = session_of(napari_viewer)
        self.viewer, self.choices = session.viewer, session.choices
        self.found, self.jobs = text_label(), JobBar("Run", self._start)
        self.runs = RunPicker(self.choices)
        self.region = RegionPicker(session, self.jobs)
        self.mask = self.region.mask
        listed = {widget.method_name for widget in ClusteringWidget.__subclasses__()}
        self.method = ComboBox(
            choices=[self.method_name, *sorted(METHODS.keys() - listed)], label="Method"
        )
        self.saved_confounds = CheckBox(text="Use the confounds saved with the settings")
        self._last_run = self.choices.run
        self._lay_out()
        self._build_form()
        self.method.changed.connect(self._build_form)
        self.saved_confounds.changed.connect(lambda use: self.choices.set(restored_confounds=use))
        self.choices.changed.connect(self._on_choices)
        self.viewer.layers.events.inserted.connect(self._on_opened)
        self.runs.refresh()
        self.region.refresh()
        self._on_choices()
        for layer in reversed(self.viewer.layers):
            if self._restore_from(layer):
                break

    def _lay_out(self) -> None:
        runs, region = self.runs, self.region
        self.basics = packed(self.method, runs.run, runs.time_axis, runs.anatomy, labels=True)
        self.basics.extend([region.mask, region.labels, region.brush, region.target])
        self.method.visible = len(self.method.choices) > 1
        self.of_the_run = packed(self.basics, self.saved_confounds, self.found)
        files = packed(
            self.jobs.button(
                "Load settings…", "From a map's or a widget's JSON.", self._load_settings
            ),
            self.jobs.button(
                "Save settings…", "For --settings, and for a batch.", self._save_settings
            ),
            across=True,
        )
        self.settings_box = GroupedOptions()
        folded = packed(self.settings_box, files)
        folded.native.layout().insertWidget(0, self.settings_box.tabs)
        self.settings_box.margins = (0, 0, 4, 0)
        self.append(self.of_the_run)
        self.fold = lay_out_form(self, folded, self.jobs)

    def _build_form(self) -> None:
        if "n_clusters" in [widget.name for widget in self.basics]:
            self.basics.remove("n_clusters")
        self.form = Form(METHODS[self.method.value].settings)
        others = [widget for name, widget in self.form.widgets.items() if name != "n_clusters"]
        self.basics.append(self.form.widgets["n_clusters"])
        self.settings_box.clear()
        self.settings_box.extend([self.runs.more, self.runs.confounds, *others])
        self.form.show(self.choices.cleaning)
        for widget in self.form.widgets.values():
            widget.changed.connect(self._on_form)

    def _on_form(self) -> None:
        values = self.form.values()
        self.choices.set(
            cleaning={key: values[key] for key in Cleaning.model_fields if key in values}
        )
        self._describe()

    def _on_choices(self) -> None:
        restored = self.choices.restored
        if self.choices.run not in (self._last_run, None) and not self.jobs.busy:
            self._last_run, self.jobs.status.value = self.choices.run, ""  # it was another's
        self.form.show(self.choices.cleaning)
        self.saved_confounds.value = self.choices.restored_confounds
        self.saved_confounds.visible = bool(restored and restored.record.confounds_files)
        self._describe()

    def _describe(self) -> None:
        """Show what a run would use, from its header and the files beside it."""
        changed = self.form.changed()
        self.fold.setText(f"More options ({len(changed)} changed)" if changed else "More options")
        self.fold.setToolTip(", ".join(self.form.widgets[name].label for name in changed))
        self.settings_box.hide_only(self._hidden_options())
        try:
            lines, pairs = preview(self.choices.snapshot(), self.form.read())
        except InputError as error:
            lines, pairs = [str(error)], []
        more = [f"and {len(pairs) - 2} more (hover to see them)"] if pairs[2:] else []
        self.found.value = "\n".join(lines + pairs[:2] + more)
        self.found.tooltip = "".join(f"<p>{html.escape(pair)}</p>" for pair in pairs)

    def _hidden_options(self) -> set[str]:
        return idle_options(self.choices, self.form.values()).difference(self.form.changed())

    def _start(self) -> None:
        method, settings, chosen = self.method.value, self.form.read(), self.choices.snapshot()
        used = [*self.choices.runs, self.choices.mask, self.choices.target]

        def work(progress: Progress) -> list[Layer]:
            job = chosen.clustering_request(dict(settings), progress).clustering(method)
            result = job.run(progress, CACHE)
            return result_layers(result, chosen.run.placement_for_results, method, chosen.region)

        self.jobs.start(work, partial(self._show, used), chosen.vouch)

    def _show(self, used: Sequence[object], layers: list[Layer]) -> str:
        for scan in unaligned_anatomy(self.viewer.layers, layers[-1]):
            scan.visible &= scan is not self.choices.anatomy  # the summary says why it is no match
        first = not any(each.visible and is_made_here(each) for each in self.viewer.layers)
        add_layers(self.viewer, layers, covering=used)
        bring_into_view(self.viewer, layers[-1], centre=first)
        return layers[-1].metadata[KEY].parcellation.summary()

    def _on_opened(self, event: Event) -> None:
        if self.native.isVisible():
            self._restore_from(event.value)

    def _restore_from(self, layer: Layer) -> bool:
        """Take the settings of a map of this method that was opened from its file."""
        origin = origin_of(layer)
        if not (origin.image and (found := origin.parcellation) and found.path):
            return False
        if found.record.method != self.method.value or self.jobs.busy:
            return False
        stored = SettingsFile(beside(found.path, ".json"), found.record)
        QTimer.singleShot(0, lambda: self.jobs.attempt(lambda: self.restore(stored)))
        return True

    def restore(self, stored: SettingsFile) -> str:
        self.form.show(dict(self.form.kind.checked(**stored.values_for(self.form.kind))))
        self._on_form()
        choices, name = self.choices, stored.path.stem
        again = stored == choices.restored  # as by another widget
        mask, target = (choices.restored_mask, choices.restored_target) if again else (None, None)
        choices.set(restored=stored, restored_confounds=True, mask=None)
        if mask is None and (image := stored.stored_mask()):
            mask = add_hidden_mask(self.viewer, image, f"{name}_mask")
        if target is None and isinstance(found := stored.stored_target(), BrainImage):
            target = add_hidden_mask(self.viewer, found, f"{name}_target")
        choices.set(restored_mask=mask, mask=mask, restored_target=target)
        choices.set(target="brain" if stored.record.target == "brain" else target)
        return f"Restored the settings in {stored.path.name}."

    def _load_settings(self) -> str | None:
        path = QFileDialog.getOpenFileName(self.native, "Load settings", filter="JSON (*.json)")[0]
        return self.restore(SettingsFile.read(Path(path))) if path else None

    def _save_settings(self) -> str | None:
        settings, choices = self.form.read(), self.choices
        path = QFileDialog.getSaveFileName(
            self.native, "Save settings", "settings.json", "JSON (*.json)"
        )[0]
        if not path:
            return None
        mask = None if choices.mask is None else self._to_save(choices.mask, choices.mask_labels)
        given = choices.target
        target = self._to_save(given, ()) if isinstance(given, Layer) else given
        save_settings(Path(path), self.method.value, settings, mask, target)
        return f"Saved the settings in {Path(path).name}."

    def _to_save(self, layer: Layer, labels: Sequence[int]) -> BrainImage:
        """A mask of unknown space is in that of the run on which it is seen."""
        run = self.choices.snapshot().run if self.choices.run else None
        source = source_of(layer, self.choices.time_axis)
        mask = region_of(source.parcellation(run), labels)[0] if labels else copy(source.image(run))
        if run and mask.geometry.space.name is None:
            mask.geometry = mask.geometry.in_space(run.placement.geometry.space)
        return mask
