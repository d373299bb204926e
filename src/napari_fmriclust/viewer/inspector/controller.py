"""Keep the model true of the layer on the screen, and run the jobs that change it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from napari.layers import Layer
from psygnal import Signal

from ...errors import InputError
from ...progress import Progress
from ...settings import Cleaning
from ..controls.jobs import JobBar
from ..layers.origin import origin_of
from ..layers.sources import SurfaceSource, source_of
from ..layers.updating import set_map
from ..scene.session import Session
from . import history
from .inspected import InspectedMap, examine
from .model import InspectorModel, Selection, Update
from .stage import Stage

Work = Callable[[InspectedMap, Progress], Update]


class Controller:
    layer_changed = Signal()
    followed = Signal()

    def __init__(self, session: Session, jobs: JobBar) -> None:
        self.viewer, self.choices, self.jobs = session.viewer, session.choices, jobs
        self.model, self.stage = InspectorModel(), Stage(session.viewer)
        self.layer: Layer | None = None
        self._recent: list[InspectedMap] = []  # so that undoing an edit costs nothing
        self._state: tuple[object, ...] = ()  # of the layer, when it was last looked at
        self._runs: object = None  # likewise, of the choices
        self._keeping_up = False  # as the user has asked for a map's figures
        self._due = False  # to be measured again
        self._renames: dict[int, str] = {}  # made while a job runs

    def choose(self, layer: Layer | None) -> None:
        """Turn to another map, and inspect it if one was being inspected."""
        if layer is self.layer:
            return
        self._clear("")
        if self.layer not in self.viewer.layers:
            self._recent = []
        if found := origin_of(layer).parcellation:
            self.choices.choose_runs_of(found)
        self._turn_to(layer)
        if layer and self._keeping_up:
            self._outdate()

    def show(self, layer: Layer) -> None:
        """Inspect a map, and show it in place of any other."""
        self.stage.reveal(layer)
        self.choose(layer)
        self.viewer.layers.selection.active = layer

    def follow(self) -> None:
        """Catch up with what was done in napari. Called several times a second."""
        self.choose(self.stage.map_to_inspect(self.layer))
        if self._keeping_up and not self._notice_changes():
            if self._due:  # as the painting has paused
                self.act(_summarise, asked=False)
            elif self.model.updating and not self.jobs.busy:  # cancelled, or failed
                self.model.clear()
        self.followed.emit()

    def inspect(self) -> None:
        self.act(_summarise)

    def act(self, work: Work, *, asked: bool = True) -> None:
        """Do `work` in the background on the map as it is now, measured afresh if it changed.

        Only what the user `asked` for may put a question about spaces, or complain of no run.
        """
        if asked or self.choices.runs:
            self.jobs.attempt(lambda: self._start(work, asked))
        else:
            self._clear("")

    def rename(self, label: int, name: str) -> None:
        self._notice_changes()
        if self.layer and (before := self.model.inspected):
            self._renames[label] = name
            inspected = before.renamed({label: name})
            history.rename(self.layer, before.parcellation, inspected.parcellation)
            self._adopt(self.layer, inspected)

    def step(self, direction: history.Direction) -> str | None:
        if not (self.layer and history.step(self.layer, direction)):
            return f"There is nothing to {direction}."
        self.stage.uncover(self.layer)
        if self._keeping_up:
            done = "Undone." if direction == "undo" else "Redone."
            self.act(lambda inspected, _: Update(inspected, done), asked=False)
        return None

    def forget_comparisons(self) -> None:
        """For when the other map has changed."""
        self._recent = [replace(each, comparison=None, fingerprints=None) for each in self._recent]
        if self.model.inspected:
            self.model.show(self._recent[0])

    def _notice_changes(self) -> bool:
        if self.layer is None:
            return False
        if self._runs != (runs := self._chosen_runs()):
            self._runs = runs
            self.stage.retire_overlays(self.layer)
            self._clear("The run or its cleaning was changed. Press Inspect.")
        elif self._state != (state := history.state_of(self.layer)):
            self._state = state
            self.stage.retire_overlays(self.layer)
            self._outdate()
        else:
            return False
        return True

    def _clear(self, message: str) -> None:
        self.jobs.cancel()
        self._due, self.jobs.status.value = False, message
        self.model.clear()

    def _outdate(self) -> None:
        self.jobs.cancel()
        self._due, self.jobs.status.value = True, "Updating…"
        self.model.outdate()

    def _turn_to(self, layer: Layer | None) -> None:
        self.stage.retire_overlays(None)
        self.layer = layer
        self._state, self._runs = history.state_of(layer) if layer else (), self._chosen_runs()
        self.layer_changed.emit()

    def _chosen_runs(self) -> object:
        found, choices = origin_of(self.layer).parcellation, self.choices
        cleaning = None if found and found.record.runs else dict(Cleaning()) | choices.cleaning
        return choices.run, choices.joined, choices.confounds, choices.time_axis, cleaning

    def _start(self, work: Work, asked: bool) -> None:
        self._due = False
        self.choose(self.stage.map_to_inspect(self.layer))
        if (layer := self.layer) is None:
            raise InputError("Cluster a run, or open a map or an atlas, first.")
        self._notice_changes()
        self._due, self._keeping_up, self._renames = False, True, {}
        chosen, earlier = self.choices.snapshot(), list(self._recent)
        source = source_of(layer, chosen.run.time_axis)
        if isinstance(chosen.run, SurfaceSource) and not isinstance(source, SurfaceSource):
            raise InputError(
                f"{layer.name} is a volume, whose layer cannot show a map of a surface run; "
                "inspect a surface map, and choose this one in its Atlas tab."
            )

        def job(progress: Progress) -> tuple[InspectedMap, Update]:
            parcellation = source.parcellation(chosen.run)
            placement = source.placement_for_results
            inspected = examine(parcellation, placement, chosen, earlier, progress)
            return inspected, work(inspected, progress)

        vouch = chosen.vouch if asked else None
        self.jobs.start(job, lambda done: self._finish(layer, *done), vouch)

    def _finish(self, layer: Layer, before: InspectedMap, update: Update) -> str | None:
        if layer not in self.viewer.layers or self._notice_changes():
            return "The map or its run was changed meanwhile."
        if update.new_map:
            self.model.outdate()
            self.stage.add_map(update.new_map)
            self._turn_to(update.new_map[-1])
            self._adopt(update.new_map[-1], update.inspected, Selection())
            return update.message
        inspected = update.inspected
        if self._renames:
            before, inspected = before.renamed(self._renames), inspected.renamed(self._renames)
        if update.change == "names":
            history.rename(layer, before.parcellation, inspected.parcellation)
        elif update.change:
            undoable = update.change == "labels"
            history.note(layer, before.parcellation)
            set_map(layer, inspected.parcellation, undoable=undoable, before=before.parcellation)
            self.stage.retire_overlays(layer)
        if update.change and self.stage.is_covered(layer):
            self.show(layer)
        if update.overlay:
            self.stage.add_overlay(update.overlay, layer)
        self._adopt(layer, inspected, update.selection)
        return update.message

    def _adopt(
        self, layer: Layer, inspected: InspectedMap, selection: Selection | None = None
    ) -> None:
        self._state = history.state_of(layer)
        history.note(layer, inspected.parcellation)
        scores = inspected.measured.scores  # which naming, or finding out more, leaves the same
        others = [each for each in self._recent if each.measured.scores is not scores]
        self._recent = [inspected, *others[:1]]
        self.model.show(inspected, selection)


def _summarise(inspected: InspectedMap, _: Progress) -> Update:
    return Update(inspected, inspected.summary())
