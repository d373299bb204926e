"""What the inspector shows, and how a worker changes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

from napari.layers import Layer
from psygnal import Signal

from ...progress import Progress
from ...results.parcellation import Parcellation
from ..layers.making import result_layers
from .inspected import InspectedMap


class Selection(NamedTuple):
    labels: tuple[int, ...] = ()  # in the order in which they were chosen
    item: int | None = None  # of the run, if the brain was clicked


@dataclass(frozen=True)
class Update:
    """Shown all at once, so that the canvas, the table and the plots agree."""

    inspected: InspectedMap
    message: str | None = None
    _: KW_ONLY
    # What of the map is to be put on the layer. A level of a tree is not undone.
    change: Literal["labels", "names", "level"] | None = None
    selection: Selection | None = None
    new_map: Sequence[Layer] = ()  # to add, and to inspect from now on: `inspected` is of it
    overlay: Sequence[Layer] = ()  # to add, and to show until the labels change


def new_result(inspected: InspectedMap, result: Parcellation, progress: Progress) -> Update:
    """A map made from the inspected map's runs, to be added and inspected in its place."""
    layers = result_layers(result, inspected.run_placement, result.record.method or "map")
    on_run = replace(inspected, placement=inspected.run_placement)
    made = on_run.derived(replace(result, title=layers[-1].name), progress)
    return Update(made, result.summary().splitlines()[0], new_map=layers)


class InspectorModel:
    """The table and the tabs listen to this, and not to each other."""

    changed = Signal()  # the map, and with it perhaps the selection
    selected = Signal()  # the selection alone, by the user

    def __init__(self) -> None:
        self.inspected: InspectedMap | None = None
        self.selection = Selection()
        #: Whether a map is on its way, so that the table can keep its place meanwhile.
        self.updating = False

    def show(self, inspected: InspectedMap, selection: Selection | None = None) -> None:
        labels, item = selection or self.selection
        known = set(inspected.measured.numbers.tolist())
        self._set(inspected, Selection(tuple(each for each in labels if each in known), item))

    def clear(self) -> None:
        self._set(None, Selection())

    def outdate(self) -> None:
        self._set(None, self.selection, updating=True)

    def select(self, selection: Selection) -> None:
        self.selection = selection
        self.selected.emit()

    def _set(
        self, inspected: InspectedMap | None, selection: Selection, updating: bool = False
    ) -> None:
        self.inspected, self.selection, self.updating = inspected, selection, updating
        self.changed.emit()
