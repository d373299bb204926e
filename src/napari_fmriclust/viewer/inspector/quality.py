"""Is it real? Reliability and confidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari.layers import Layer

from ...analysis.quality import Quality
from ...progress import Progress
from ..jobs import text_label
from ..layers import (
    LayerData,
    map_layer,
)
from .tab import Tab
from .table import RELIABILITY

if TYPE_CHECKING:
    from .widget import InspectorWidget, Subject


class QualityTab(Tab):
    title = "Quality"

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(inspector)
        self.assess_button = self.button(
            "Test reliability",
            "Cluster each half of the run, and noise of the same smoothness.",
            self._assess,
        )
        self.confidence_button = self.button(
            "Confidence layer",
            "Each voxel's chance of fitting its own cluster best.",
            self._confidence,
        )
        self.figures = text_label()
        self.row(self.assess_button, self.confidence_button)
        self.append(self.figures)
        self.native.layout().addStretch()

    def reset(self) -> None:
        self.figures.value = ""

    def _assess(self) -> None:
        self.inspector.act(
            lambda subject, progress: subject.inspection.assess(progress), self.show_quality
        )

    def show_quality(self, quality: Quality) -> str:
        assert self.inspector.subject
        labels = self.inspector.subject.inspection.measured.numbers.tolist()
        self.inspector.table.add_scores(
            RELIABILITY, dict(zip(labels, quality.cluster_reliability, strict=True))
        )
        self.figures.value = f"{quality}\nThe halves were clustered by {quality.method}."
        return ""

    def _confidence(self) -> None:
        def work(subject: Subject, progress: Progress) -> LayerData:
            return map_layer(
                subject.inspection.confidence(progress), subject.placement, "confidence"
            )

        def show(made: LayerData) -> str:
            self.add([Layer.create(*made)])
            return (
                "Yellow voxels surely fit their cluster best, and blue ones are a toss-up. "
                "Press Test reliability to compare their mean with that of noise."
            )

        self.inspector.act(work, show)
