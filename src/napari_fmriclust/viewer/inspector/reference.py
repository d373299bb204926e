"""Choose the atlas or map to compare with: an open layer, or a well-known atlas by name."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog

from ...analysis.atlases import ATLASES, fetch_atlas
from ...errors import InputError
from ...geometry.base import Geometry
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...results.probability_atlas import load_atlas
from ...results.storage import load
from ..controls.pickers import named_layers, narrow_box
from ..layers.making import map_layers, placement_in_world
from ..layers.origin import is_map, is_run, origin_of
from ..layers.sources import source_of
from . import history
from .controller import Controller
from .inspected import InspectedMap
from .section import Section


class ReferencePicker(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.margins = (0, 0, 0, 0)
        self.box = narrow_box(
            "Atlas or map",
            "An open map or 4D atlas of probabilities, of the same space and on any grid. Yeo's "
            "and Schaefer's atlases are downloaded by nilearn when you first use them.",
            self._entries,
        )
        self._names: Path | None = None
        self._state: tuple[object, ...] = ()  # of the layer, when it was last used
        self.names_button = self.button(
            "Its names…", "From a table, if the atlas came with none.", self._choose_names
        )
        self.open_button = self.button("Open", "Add this atlas as a layer.", self._open)
        self.row(self.box, self.names_button, self.open_button, labels=True)
        self.box.changed.connect(self._on_chosen)
        controller.choices.changed.connect(self.box.reset_choices)
        controller.followed.connect(self._notice_changes)
        self._on_chosen()

    def opener(self) -> Callable[[InspectedMap, Progress], Parcellation]:
        """For a worker."""
        chosen, names = self.box.value, self._names
        if chosen is None:
            raise InputError("Choose an atlas or another map in the Atlas tab.")
        if isinstance(chosen, str):
            return lambda inspected, step: _fetch(chosen, inspected.measured.series.geometry, step)
        self._notice_changes()
        source, self._state = source_of(chosen), history.state_of(chosen)
        if not is_map(chosen):
            return lambda inspected, _: load_atlas(source.origin.image or source.run(), names)
        return lambda inspected, _: load(source.parcellation(inspected.chosen.run), names)

    def _entries(self) -> list[tuple[str, Layer | str | None]]:
        by_name = [(_title(name), name) for name in ATLASES]
        return [("choose…", None), *named_layers(self.viewer.layers, self._may_be_atlas), *by_name]

    def _may_be_atlas(self, layer: Layer) -> bool:
        """A published atlas of probabilities opens as a run does."""
        in_use = layer in self.controller.choices.runs
        return is_map(layer) or origin_of(layer).is_probabilities or (is_run(layer) and not in_use)

    def _on_chosen(self) -> None:
        self.names_button.visible = isinstance(self.box.value, Layer)
        self.open_button.visible = isinstance(self.box.value, str)
        self._set_names(None)
        # On the cortex, an atlas hides the user's map by being opened.
        left = self.controller.stage.left
        if self.box.value is self.controller.layer and left and left in self.viewer.layers:
            self.controller.show(left)

    def _set_names(self, path: Path | None) -> None:
        self._names, self._state = path, ()
        self.controller.forget_comparisons()

    def _choose_names(self) -> str | None:
        path = QFileDialog.getOpenFileName(self.native, "The names of the atlas's labels")[0]
        if not path:
            return None
        self._set_names(Path(path))
        return f"The names of {self.box.value.name} will be read from {Path(path).name}."

    def _notice_changes(self) -> None:
        if self._state and self._state != history.state_of(self.box.value):
            self._state = ()
            self.controller.forget_comparisons()

    def _open(self) -> None:
        """On the run's own mesh, if it has one. It can then be inspected, or give a region."""
        name, run = self.box.value, self.controller.choices.run
        source = None if run is None else source_of(run)

        def work(progress: Progress) -> list[Layer]:
            atlas = _fetch(name, source.placement.geometry if source else None, progress)
            return map_layers(atlas, placement_in_world(atlas.geometry), atlas.title)

        def show(layers: list[Layer]) -> str:
            self.controller.stage.add_map(layers)
            return f"Opened {layers[-1].name}."

        self.jobs.start(work, show)


def _title(name: str) -> str:
    return re.sub(r"(?=\d)", " ", name, count=1).capitalize()


def _fetch(name: str, like: Geometry | None, progress: Progress) -> Parcellation:
    progress(f"Fetching {_title(name)}", 0)
    return replace(fetch_atlas(name, like=like), title=_title(name))
