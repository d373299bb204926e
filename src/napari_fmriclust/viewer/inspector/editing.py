"""The buttons under the table: merge, split, discard, undo and redo."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from textwrap import shorten

from magicgui.widgets import ComboBox, Container, SpinBox

from ...analysis import editing
from ...analysis.measuring import MeasuredMap
from ...errors import InputError
from ...methods import METHODS
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...settings import MAX_CLUSTERS
from .controller import Controller
from .inspected import InspectedMap
from .model import Selection, Update
from .section import Section


class EditBar(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.margins = (0, 0, 0, 0)
        self.parts = SpinBox(value=2, min=2, max=MAX_CLUSTERS, label="Into")
        self.method = ComboBox(choices=list(METHODS), value="modularity", label="by")
        self.row(
            self.button(
                "Merge", "Join the chosen rows. Ctrl-click to choose several.", self._merge
            ),
            self.button(
                "Split…", "Divide the chosen cluster.", lambda: self._offer(self.splitting)
            ),
            self.button(
                "Discard…", "Remove the chosen clusters.", lambda: self._offer(self.discarding)
            ),
            self.button(
                "Undo", "An edit, a name, or painting (Ctrl+Z).", partial(controller.step, "undo")
            ),
            self.button("Redo", "Ctrl+Shift+Z", partial(controller.step, "redo")),
        )
        self.splitting = self.row(
            self.parts,
            self.method,
            self.button("Split", "Cluster the chosen cluster's own signal.", self._split),
            labels=True,
        )
        self.discarding = self.row(
            self.button("Leave it out", "Its place stays unlabelled.", self._discard),
            self.button(
                "Give it to the others",
                "Each part goes to the cluster that it correlates with best.",
                partial(self._discard, to_others=True),
            ),
        )
        self._offer(None)
        self.refresh()

    def refresh(self) -> None:
        # It stays through a failed measurement, which Undo can then mend.
        if self.model.inspected or not self.native.parent():
            self.visible = self.model.inspected is not None

    def _offer(self, row: Container | None) -> None:
        for each in self.splitting, self.discarding:
            each.visible = each is row and not each.visible

    def _merge(self) -> None:
        labels = self.model.selection.labels
        if len(labels) < 2:
            raise InputError("Choose two or more rows to merge, with Ctrl or Shift held.")

        def merged(measured: MeasuredMap, _: Progress) -> Parcellation:
            found = measured.parcellation
            # The first keeps its name, so one that has a name comes first.
            return editing.merge(found, sorted(labels, key=lambda at: not found.names.get(at)))

        self._edit(merged)

    def _split(self) -> None:
        labels, count, method = self.model.selection.labels, self.parts.value, self.method.value
        if len(labels) != 1:
            raise InputError("Choose the one row to split.")

        self._edit(lambda measured, step: editing.split(measured, labels[0], count, method, step))

    def _discard(self, *, to_others: bool = False) -> None:
        if not (labels := self.model.selection.labels):
            raise InputError("Choose the rows to discard.")
        if to_others:
            self._edit(lambda measured, progress: editing.reassign(measured, labels, progress))
        else:
            self._edit(lambda measured, _: editing.discard(measured.parcellation, labels))

    def _edit(self, change: Callable[[MeasuredMap, Progress], Parcellation]) -> None:
        def work(inspected: InspectedMap, progress: Progress) -> Update:
            edited = change(inspected.measured, progress)
            if edited.record.edits == inspected.parcellation.record.edits:
                return Update(inspected, "That changed nothing.")
            edit = edited.record.edits[-1]
            return Update(
                inspected.derived(edited, progress),
                shorten(f"{str(edit)[:1].upper()}{str(edit)[1:]}.", 140, placeholder=" …"),
                change="labels",
                selection=Selection(() if edit.kind == "discard" else edit.into),
            )

        self._offer(None)
        self.controller.act(work)
