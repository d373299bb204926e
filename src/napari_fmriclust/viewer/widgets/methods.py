"""The three clustering widgets."""

from __future__ import annotations

from functools import partial

from magicgui.widgets import ComboBox
from napari import Viewer
from napari.layers import Layer

from ...analysis.group import combine
from ...errors import InputError
from ...methods.consensus import CombineSettings
from ...progress import Progress
from ..controls.parts import scrolling
from ..controls.pickers import WeightedMaps
from ..layers.making import result_layers
from ..scene.session import session_of
from .clustering import ClusteringWidget


class ModularityWidget(ClusteringWidget):
    method_name = "modularity"


class DMoNWidget(ClusteringWidget):
    method_name = "dmon"


class ConsensusWidget(ClusteringWidget):
    method_name = "consensus"

    def __init__(self, napari_viewer: Viewer) -> None:
        self.maps = WeightedMaps(session_of(napari_viewer).viewer.layers)
        self.mode = ComboBox(
            choices=[("Combine resamples of a run", False), ("Combine open maps", True)],
            tooltip="Cluster resamples of a run and combine those, or combine maps that you have.",
        )
        super().__init__(napari_viewer)
        self._maps_area = scrolling(self.maps, least_height=130)
        self._maps_area.setMaximumHeight(130)
        self.insert(0, self.mode)
        self.native.layout().insertWidget(1, self._maps_area, 1)
        self.mode.changed.connect(self._on_mode)
        self._on_mode()

    def _on_choices(self) -> None:
        super()._on_choices()
        self.maps.refresh()

    def _on_mode(self) -> None:
        combining = self.mode.value
        self._maps_area.setVisible(combining)
        self.of_the_run.visible = not combining
        self._describe()

    def _hidden_options(self) -> set[str]:
        if not self.mode.value:
            return super()._hidden_options()
        return {widget.name for widget in self.settings_box}.difference(
            CombineSettings.model_fields
        )

    def _start(self) -> None:
        if not self.mode.value:
            return super()._start()
        chosen, options = self.maps.chosen(), dict(CombineSettings.taken_from(self.form.values()))
        if len(chosen) < 2:
            raise InputError("Tick at least two maps.")
        sources, weights = zip(*chosen, strict=True)

        def work(progress: Progress) -> list[Layer]:
            maps = [source.parcellation(sources[0]) for source in sources]
            result = combine(maps, weights, progress=progress, **options)
            return result_layers(result, sources[0].placement_for_results, "combined")

        self.jobs.start(work, partial(self._show, list(self.maps.rows)))
