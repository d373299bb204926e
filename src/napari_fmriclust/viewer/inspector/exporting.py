"""Into the paper: the report and its tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog

from ...analysis.quality import Quality
from ...pipeline.exporting import export_paths
from ...progress import Progress
from ..jobs import text_label
from ..pickers import is_volume, layer_box
from ..sources import Source
from .tab import Tab, ask

if TYPE_CHECKING:
    from .widget import InspectorWidget, Subject


class ExportTab(Tab):
    title = "Export"

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(inspector)
        self.anatomy = layer_box(
            self.viewer,
            "Anatomy",
            is_volume,
            "The report's background.",
            nothing="the MNI template, or the run",
        )
        self.export_button = self.button(
            "Export report and tables…", "Tests reliability first, if you have not.", self._export
        )
        note = text_label()
        note.value = (
            "Writes an HTML report, and the time series and connectivity as TSV. "
            "To save the map itself, use File > Save Selected Layers."
        )
        self.row(self.anatomy, labels=True)
        self.extend([self.export_button, note])
        self.native.layout().addStretch()

    def reset(self) -> None:
        opened = [
            layer for layer in self.anatomy.choices if layer and layer.visible and layer.source.path
        ]
        if self.anatomy.value is None and opened:
            self.anatomy.value = opened[0]

    def _export(self) -> None:
        path = QFileDialog.getSaveFileName(
            self.native,
            "Export",
            "clusters_report.html",
            "HTML (*.html)",
            options=QFileDialog.Option.DontConfirmOverwrite,
        )[0]
        if not path:
            return
        prefix = Path(path.removesuffix(".html").removesuffix("_report"))
        existing = [target.name for target in export_paths(prefix) if target.exists()]
        if existing and not ask(self.native, f"Replace {', '.join(existing)}?"):
            return
        anatomy = self.anatomy.value and Source(self.anatomy.value)

        def work(subject: Subject, progress: Progress) -> Quality | None:
            background = anatomy.image(subject.run) if anatomy else None
            subject.inspection.export(
                prefix, anatomy=background, overwrite=bool(existing), progress=progress
            )
            return subject.inspection.quality

        def show(quality: Quality | None) -> str:
            if quality:
                self.inspector.quality.show_quality(quality)
            return f"Wrote {export_paths(prefix)[3].name} and its tables."

        self.inspector.act(work, show)
