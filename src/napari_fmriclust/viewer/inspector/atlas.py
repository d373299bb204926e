"""What is it called? Atlases and other maps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from magicgui.widgets import PushButton

from ...analysis.comparison import compare
from ...analysis.fingerprints import fingerprints
from ...errors import InputError
from ...figures.plots import draw_fingerprints, draw_overlap
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...settings import Cleaning
from ..layers.making import map_layers, overlay_layers
from ..scene.choices import CACHE
from .controller import Controller
from .inspected import InspectedMap
from .model import Update, new_result
from .plot import Plot
from .reference import ReferencePicker
from .section import Section

Question = Callable[[InspectedMap, Parcellation, Progress], Update]
_DIFFERENT = {"name": "different", "colors": [(1, 0, 0, 0), (1, 0.1, 0.1, 1)]}


class AtlasTab(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.other = ReferencePicker(controller)
        self.append(self.other)
        self.row(
            self._asking("Compare", "ARI, NMI, each cluster's match, and the overlap.", _compare),
            self._asking("Name clusters", "Each after what holds most of it, if any does.", _name),
            self._asking("Where they differ", "Add a layer of where they disagree.", _differences),
        )
        self.row(
            self._asking(
                "Fingerprints", "How each cluster correlates with each network.", _fingerprints
            ),
            self._asking(
                "Renumber to match", "Add a copy with the other's numbers and colours.", _renumber
            ),
            self._asking("Fit atlas to run", "Add it, with borders moved to fit this run.", _fit),
        )
        self.plot = Plot(self.viewer, "Atlas", "Choose an atlas or another map, and press Compare.")
        self.native.layout().addWidget(self.plot, 1)
        self._fingerprints_last = False
        self.model.selected.connect(self._on_selected)

    def refresh(self) -> None:
        inspected = self.model.inspected
        prints = inspected and inspected.fingerprints
        if inspected and prints and (self._fingerprints_last or not inspected.comparison):
            clusters, labels = inspected.measured.clusters, self.model.selection.labels
            shown = [each for each in clusters if each.label in labels] or clusters
            self.plot.plot(partial(draw_fingerprints, fingerprints=prints, clusters=shown))
        elif inspected and inspected.comparison:
            found = replace(inspected.comparison, first=inspected.parcellation)
            self.plot.plot(partial(draw_overlap, comparison=found))
        else:
            self.plot.plot(None)

    def _on_selected(self) -> None:
        if self._fingerprints_last:
            self.refresh()

    def _asking(self, text: str, tooltip: str, question: Question) -> PushButton:
        def ask() -> None:
            open_other, itself = self.other.opener(), self.other.box.value is self.controller.layer
            if itself and question not in (_fingerprints, _fit):
                raise InputError("That is the inspected map itself; choose yours under Map.")
            self._fingerprints_last = question is _fingerprints
            self.controller.act(
                lambda inspected, progress: question(
                    inspected, open_other(inspected, progress), progress
                )
            )

        return self.button(text, tooltip, ask)


def _compare(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    progress("Comparing", 0)
    found = compare(inspected.parcellation, other, same_space=inspected.chosen.same_space)
    message = f"{found}, over the {found.first.geometry.noun} that both label."
    if outside := len(inspected.measured.numbers) - len(found.shares):
        message += f" {other.title} wholly misses {outside} of the clusters."
    return Update(replace(inspected, comparison=found), message)


def _name(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    inspected = _compare(inspected, other, progress).inspected
    assert inspected.comparison
    message = f"Named after {other.title}. Undo brings the old names back."
    if unmatched := len(inspected.measured.numbers) - len(inspected.comparison.namings):
        message += f" It has no match for {unmatched} of the clusters."
    return Update(inspected.showing(inspected.comparison.named()), message, change="names")


def _differences(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    inspected = _compare(inspected, other, progress).inspected
    assert inspected.comparison
    different, own = inspected.comparison.differences() > 0, inspected.parcellation
    name = f"{own.title.removesuffix('_dseg')}_differences"
    layers = overlay_layers(different, inspected.placement, name, colormap=_DIFFERENT)
    share = different.sum() / inspected.comparison.overlap.counts.sum()
    message = f"Red: the {share:.0%} of their common {own.geometry.noun} where the maps disagree."
    return Update(inspected, message, overlay=layers)


def _fingerprints(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    inspected = inspected.with_brain(progress)
    assert inspected.brain
    same_space = inspected.chosen.same_space
    found = fingerprints(inspected.measured, inspected.brain, other, same_space=same_space)
    message = "Choose rows to see only theirs. The report will hold them all."
    return Update(replace(inspected, fingerprints=found), message)


def _renumber(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    found = compare(inspected.parcellation, other, same_space=inspected.chosen.same_space)
    name = f"{inspected.parcellation.title.removesuffix('_dseg')}_renumbered_dseg"
    copy = inspected.derived(replace(found.renumbered(), title=name), progress)
    layers = map_layers(copy.parcellation, copy.placement, name)
    message = f"Added a copy with the numbers and colours of {other.title}."
    if alone := len(inspected.measured.numbers) - len(found.partners):
        message += f" It has no partner for {alone} of the clusters, which get new ones."
    return Update(_compare(copy, other, progress).inspected, message, new_map=layers)


def _fit(inspected: InspectedMap, other: Parcellation, progress: Progress) -> Update:
    """The run is cleaned as it was for the inspected map."""
    chosen = replace(inspected.chosen, target=None)
    cleaning = dict(Cleaning.taken_from(inspected.measured.settings))
    request = chosen.clustering_request(cleaning, progress)
    request = replace(request, confounds=inspected.measured.inputs.confounds or None)
    made = new_result(inspected, request.fitting(other).run(progress, CACHE), progress)
    within = f", within the mask {chosen.region}" if chosen.region else ""
    return replace(made, message=f"Fitted {other.title} to the run{within}.")
