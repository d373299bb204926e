"""Into the paper: a figure, and the report with its tables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QFileDialog

from ...figures.options import FigureSettings
from ...figures.report_maps import background_of
from ...io.image import BrainImage
from ...pipeline.drawing import FORMATS, figure
from ...pipeline.exporting import Extras, export, export_paths
from ...progress import Progress
from ..controls.form import Form
from ..controls.jobs import ask
from ..controls.parts import packed, text_label
from ..controls.pickers import named_layers, narrow_box
from ..layers.origin import files_of, is_anatomy, is_volume, origin_of
from ..layers.sources import source_of
from ..scene.showing import TEMPLATE
from .controller import Controller
from .inspected import InspectedMap
from .model import Update
from .section import Section


class ExportTab(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.anatomy = narrow_box(
            "Anatomy",
            "The background of slices. Automatic: the anatomy on the screen, or else the MNI "
            "template or the run.",
            lambda: [("automatic", None), *named_layers(controller.viewer.layers, is_volume)],
        )
        self.form = Form(FigureSettings)
        self.maps = CheckBox(
            text="With each cluster's connectivity map",
            tooltip="Its correlation with the whole brain, in the report and as an image.",
        )
        figure_button = self.button("Figure…", "As PNG, SVG or PDF.", self._draw)
        export_button = self.button(
            "Report and tables…",
            "An HTML report, time series, connectivity and lookup tables, with any comparison, "
            "fingerprints and sweep. Tests reliability first, if you have not.",
            self._export,
        )
        boxes = self.form.widgets
        self.append(packed(self.anatomy, boxes["layout"], boxes["cuts"], labels=True))
        self.row(boxes["width"], boxes["dpi"], figure_button, labels=True)
        self.row(self.maps, export_button).margins = (0, 12, 0, 0)
        self.append(
            text_label("To keep the map: select its layer, then File > Save Selected Layers.")
        )
        self.native.layout().addStretch()
        controller.choices.changed.connect(self.anatomy.reset_choices)
        controller.layer_changed.connect(self._on_layer)

    def _on_layer(self) -> None:
        found = origin_of(self.controller.layer).parcellation
        self.maps.value = bool(found and found.record.target)

    def _draw(self) -> None:
        options = dict(self.form.read())
        filters = {f"{ending.upper()} (*.{ending})": f".{ending}" for ending in FORMATS}
        name, kind = self._ask_name("Save the figure", "figure", ";;".join(filters))
        if not name:
            return
        has_ending = Path(name).suffix.lower() in filters.values()
        path = Path(name if has_ending else name + filters.get(kind, ".png"))
        if (overwrite := path.exists()) and not self._may_replace([path]):
            return
        anatomy, opened = self._anatomy(), self._opened_files()

        def work(inspected: InspectedMap, progress: Progress) -> Update:
            found = inspected.parcellation
            figure(
                replace(found, inputs=[*found.inputs, *opened]),
                path,
                anatomy=background_of(inspected.measured, anatomy(inspected)),
                same_space=inspected.chosen.same_space and options.get("layout") == "cortex",
                overwrite=overwrite,
                progress=progress,
                **options,
            )
            return Update(inspected, f"Wrote {path.name}.")

        self.controller.act(work)

    def _export(self) -> None:
        run = self.controller.choices.snapshot().run
        name, _ = self._ask_name("Export", "clusters_report.html", "HTML (*.html)")
        if not name:
            return
        prefix = Path(name.removesuffix(".html").removesuffix("_report"))
        shown = self.model.inspected
        extras = Extras(
            connectivity_maps=self.maps.value, fingerprints=bool(shown and shown.fingerprints)
        )
        targets = export_paths(prefix, run.placement.geometry, extras)
        existing = [target for target in targets if target.exists()]
        if existing and not self._may_replace(existing):
            return
        anatomy, opened, overwrite = self._anatomy(), self._opened_files(), bool(existing)

        def work(inspected: InspectedMap, progress: Progress) -> Update:
            inspected, files = export(
                inspected, prefix, extras, anatomy(inspected), opened, overwrite, progress
            )
            message = f"Wrote {prefix.name}_report.html, and {len(files) - 1} files beside it."
            return Update(inspected, message)

        self.controller.act(work)

    def _anatomy(self) -> Callable[[InspectedMap], BrainImage | None]:
        """For a worker. The library has the template itself, and knows where it fits."""
        shown = [
            layer
            for layer in self.viewer.layers
            if layer.visible and is_anatomy(layer) and layer.name != TEMPLATE
        ]
        layer = self.anatomy.value or (shown[-1] if shown else None)
        source = None if layer is None else source_of(layer)
        return lambda inspected: source.image(inspected.chosen.run) if source else None

    def _opened_files(self) -> list[Path]:
        """Those of any layer, and of the names of an atlas, are never replaced."""
        paths = [Path(layer.source.path) for layer in self.viewer.layers if layer.source.path]
        paths += files_of(self.viewer.layers)
        for origin in map(origin_of, self.viewer.layers):
            paths += origin.parcellation.as_input if origin.parcellation else []
        if self.model.inspected and (comparison := self.model.inspected.comparison):
            paths += comparison.second.as_input
        return paths

    def _ask_name(self, title: str, suggestion: str, filters: str) -> tuple[str, str]:
        # The files to be written are only known afterwards, and are asked about then.
        options = QFileDialog.Option.DontConfirmOverwrite
        return QFileDialog.getSaveFileName(self.native, title, suggestion, filters, options=options)

    def _may_replace(self, paths: list[Path]) -> bool:
        return ask(self.native, f"Replace {', '.join(path.name for path in paths)}?")
