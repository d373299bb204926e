"""A study's folder: the group's map, and the table of people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import Container, FileEdit
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtGui import QStandardItem

from ...errors import InputError
from ...geometry.greyordinates import Greyordinates
from ...io.bids import stem
from ...io.cortices import with_meshes_of
from ...io.image import BrainImage
from ...io.reading import open_image
from ...io.sheet import is_missing, parse_number
from ...io.tsv import Row
from ...pipeline.discovery import registered_anatomy
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...results.storage import load
from ...study.index import StudyIndex
from ..controls.jobs import JobBar
from ..controls.table import SortableTable, cells
from ..files.opening import show_views
from ..layers.making import image_layers, map_layers, placement_in_world
from ..layers.sources import source_of
from ..scene.aligning import is_in_mni, place_atlases
from ..scene.session import session_of
from ..scene.showing import TEMPLATE, bring_into_view, give_backdrop

# Of the table's columns.
_FIRST = ("participant_id", "mean_fd", "minutes_kept", "group_dice", "reliability")
_ROUNDED = *_FIRST[1:], "homogeneity"
_WIDEST = 160


@dataclass(frozen=True)
class _Shown:
    """A map's layers, above those of its T1 and runs."""

    parcellation: Parcellation  # as it was opened
    layers: list[Layer]
    message: str

    @property
    def is_edited(self) -> bool:
        now, then = source_of(self.layers[-1]).parcellation(), self.parcellation
        return now.label_table != then.label_table or not np.array_equal(now.values, then.values)


class StudyWidget(Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._session = session_of(napari_viewer)
        self._index: StudyIndex | None = None
        self._groups: dict[Path, _Shown] = {}
        self._person: _Shown | None = None
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY, tooltip="The folder that fmriclust batch wrote."
        )
        self.jobs, self.table = JobBar("Group map", self._show_group), SortableTable()
        self.table.setSelectionMode(SortableTable.SelectionMode.SingleSelection)
        super().__init__(widgets=[self.folder, self.jobs], labels=False)
        self.native.layout().insertWidget(1, self.table, 1)
        self.jobs.status.value = "Choose the folder of a batch."
        self.folder.changed.connect(self._on_folder)
        self.table.chosen.connect(self._show_person)

    def open(self, folder: Path) -> None:
        """Also bring the dock to the front, which napari does only for a new one."""
        with self.folder.changed.blocked():
            self.folder.value = folder
        self.native.parent().show()
        self.native.parent().raise_()
        self.jobs.attempt(partial(self._read, folder))

    def _on_folder(self) -> None:
        if (folder := self.folder.value) and isinstance(folder, Path) and folder.is_dir():
            self.jobs.attempt(partial(self._read, folder))

    def _read(self, folder: Path) -> None:
        self._index = StudyIndex.read(folder)
        _list_people(self.table, self._index.people)
        self._show_group()

    def _show_group(self) -> None:
        if (index := self._index) is None:
            return
        chosen = [index.people[at] for at in self.table.selected()]
        row = next(iter(chosen or index.people), {})
        self.table.clearSelection()
        if not (file := index.group_maps.get(str(row.get("analysis")))):
            self.jobs.status.value = "These maps lie in no common space. Choose a person."
            return
        path = index.folder / file
        known = self._groups.get(path)
        if known and known.layers[-1] in self._session.viewer.layers:
            self.jobs.cancel()
            self.jobs.status.value = self._show(known)
            return

        def show(shown: _Shown) -> str:
            self._groups[path] = shown
            return self._show(shown)

        self.jobs.start(partial(_open, index, path, "Choose a person to see their map."), show)

    def _show_person(self, chosen: list[int]) -> None:
        if not (self._index and chosen):
            return
        row = self._index.people[chosen[0]]
        person = row.get("participant_id")
        if (file := row.get("file", "n/a")) == "n/a":
            self.jobs.cancel()
            self._put_away()
            self.jobs.status.value = f"{person} is left out. {row.get('note')}"
            return

        def show(shown: _Shown) -> str:
            message, self._person = self._show(shown), shown
            self._session.choices.choose_runs_of(shown.parcellation)
            return message

        path = self._index.folder / str(file)
        self.jobs.start(partial(_open, self._index, path, f"This is {person}."), show)

    def _show(self, shown: _Shown) -> str:
        viewer, earlier, layer = self._session.viewer, self._person, shown.layers[-1]
        place = viewer.dims.point[-3:]  # napari moves it when a larger image is closed
        added = [] if layer in viewer.layers else shown.layers
        # Added first, as a viewer that is left with no surface forgets its view.
        viewer.layers.extend(added)
        self._put_away(keep=shown.layers)
        if is_in_mni(layer):  # the last person's T1 has drawn the group's map into its world
            place_atlases(viewer.layers, np.eye(4))
        give_backdrop(viewer, [layer])
        if TEMPLATE in viewer.layers:
            viewer.layers[TEMPLATE].visible = is_in_mni(layer)
        if len(place) == 3:
            viewer.dims.point = (*viewer.dims.point[:-3], *place)
        bring_into_view(viewer, layer)
        show_views(self._session, added)
        viewer.layers.selection.active = layer
        if earlier and earlier.layers[-1] in viewer.layers:
            return f"{shown.message} The map that you edited stays open."
        return shown.message

    def _put_away(self, keep: Sequence[Layer] = ()) -> None:
        """Close the last person's layers, unless their map was edited. Hide the groups' maps."""
        layers, person, self._person = self._session.viewer.layers, self._person, None
        for shown in filter(None, [person, *self._groups.values()]):
            closing = shown is person and not shown.is_edited
            for layer in shown.layers:
                if closing and layer in layers:
                    layers.remove(layer)
                else:
                    layer.visible = layer in keep


def _open(index: StudyIndex, path: Path, message: str, progress: Progress) -> _Shown:
    """The map lies on the template if it is in MNI space, else on its T1, else on its first run."""
    progress("Opening the map", 0)
    found, below = load(path), list[Layer]()
    layers = map_layers(
        found, placement_in_world(found.geometry), stem(found.title), open_image(path)
    )
    try:
        for image in _images_under(found, index) if "sub-" in path.name else []:
            progress("Opening the runs", 0)
            opened = image_layers(image, stem(image.name))
            opened[-1].visible = not (below or is_in_mni(layers[-1]))
            below += opened
    except InputError as error:
        message = f"{message} {error}"
    return _Shown(source_of(layers[-1]).parcellation(), [*below, *layers], message)


def _images_under(found: Parcellation, index: StudyIndex) -> Iterator[BrainImage]:
    """The T1 that a map was registered to, if that is still there, and then its runs."""
    paths = [index.run(run.name) for run in found.record.runs]
    if paths and (t1 := registered_anatomy(found.geometry, paths[0])):
        yield t1
    for image in map(open_image, paths):
        if isinstance(image.geometry, Greyordinates):
            image.geometry = with_meshes_of(
                found.geometry, image.name, image.geometry, its_own=True
            )
        yield image


def _list_people(table: SortableTable, people: Sequence[Row]) -> None:
    """Columns that are empty are left out. A row's key is its place among the `people`."""
    titles = [
        title
        for title in dict.fromkeys([*_FIRST, *(people[0] if people else [])])
        if title != "file" and not all(is_missing(str(row.get(title, ""))) for row in people)
    ]
    headings = [at.removesuffix("_id").replace("_", "\n", 1).replace("_", " ") for at in titles]
    table.put(headings, [_column(title, people) for title in titles], range(len(people)))
    table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
    table.resizeColumnsToContents()
    for column in range(len(titles)):
        table.setColumnWidth(column, min(table.columnWidth(column), _WIDEST))


def _column(title: str, people: Sequence[Row]) -> list[QStandardItem]:
    """Each row's `outlier` names the columns to mark."""
    texts = [str(row.get(title, "")) for row in people]
    numbers = [inf if is_missing(text) else parse_number(text) for text in texts]
    shown = [
        f"{number:.2f}" if number is not None and "." in text and title in _ROUNDED else text
        for text, number in zip(texts, numbers, strict=True)
    ]
    marks = [str(row.get("outlier", "n/a")) for row in people]
    marked = [title in at.split() or (title == _FIRST[0] and not is_missing(at)) for at in marks]
    return cells(shown, texts if None in numbers else numbers, marked)
