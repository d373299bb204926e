"""The map that is inspected, with all that has been found out about it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...analysis.artefacts import find_artefacts
from ...analysis.findings import Findings
from ...analysis.halves import with_count
from ...analysis.measuring import MeasuredMap
from ...pipeline.map_runs import measure, read_brain
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...settings import Cleaning
from ..layers.origin import Placement
from ..scene.choices import CACHE, Chosen

_REMEDY = Cleaning.model_fields["remove_pulsation"].title


class Walk(NamedTuple):
    """The map whose tree a layer shows one level of."""

    root: Parcellation
    layer_id: Hashable


@dataclass(frozen=True, eq=False, kw_only=True)
class InspectedMap(Findings):
    """Never changed: a worker that finds out more makes another."""

    chosen: Chosen
    placement: Placement  # of the map
    data_key: tuple[object, ...]  # differs if the runs or their cleaning do
    walk: Walk | None = None

    @property
    def parcellation(self) -> Parcellation:
        return self.measured.parcellation

    @property
    def run_placement(self) -> Placement:
        """Of values at the run's items."""
        return self.chosen.run.placement_for_results

    def showing(self, parcellation: Parcellation) -> InspectedMap:
        """The same labels, with the names and colours of `parcellation`."""
        # The slider would replace what the user has named.
        walk = self.walk if parcellation.label_table == self.parcellation.label_table else None
        return replace(self, measured=self.measured.renamed(parcellation), walk=walk)

    def renamed(self, names: Mapping[int, str]) -> InspectedMap:
        return self.showing(replace(self.parcellation, names={**self.parcellation.names, **names}))

    def derived(self, parcellation: Parcellation, progress: Progress) -> InspectedMap:
        """Another map, on the same runs."""
        return examine(parcellation, self.placement, self.chosen, [self], progress)

    def with_brain(self, progress: Progress) -> InspectedMap:
        """With the series of the whole brain."""
        return replace(self, brain=self.brain or read_brain(self.measured, progress, CACHE))

    def summary(self) -> str:
        marked = np.count_nonzero(self.artefacts.likely)
        warning = f" ⚠ marks {marked} of the clusters as likely artefacts." if marked else ""
        if self.artefacts.pulsing.any():
            warning += f" To regress pulse and breathing, cluster again with {_REMEDY}."
        return self.measured.summary() + warning


def examine(
    parcellation: Parcellation,
    placement: Placement,
    chosen: Chosen,
    earlier: Sequence[InspectedMap],
    progress: Progress,
) -> InspectedMap:
    """Measure a map, and keep whatever still holds of the `earlier` ones."""
    record = parcellation.record
    # A map is inspected with the cleaning that it was made with.
    options = {} if record.runs else chosen.cleaning
    inputs = chosen.request(options, progress).inspecting(parcellation)
    masks = parcellation.mask, parcellation.target_mask
    data_key = (
        [(run.identity(progress), run.geometry.key) for run in inputs.runs],
        [table.values.tobytes() for table in inputs.confounds],
        [None if mask is None else np.packbits(mask > 0).tobytes() for mask in masks],
        record.target,
        options,
    )
    alike = [each for each in earlier if each.data_key == data_key]
    for each in alike:
        if _same_map(each.parcellation, parcellation):
            return replace(each.showing(parcellation), chosen=chosen, placement=placement)
    measured = measure(parcellation, inputs, options, progress, CACHE)
    inspected = InspectedMap(
        measured=measured,
        artefacts=find_artefacts(measured),
        chosen=chosen,
        placement=placement,
        data_key=data_key,
    )
    for each in alike:
        if _same_series(each.measured, measured):
            return replace(inspected, sweep=each.sweep, brain=each.brain)
    return inspected


def _same_map(first: Parcellation, second: Parcellation) -> bool:
    return (
        first.geometry.key == second.geometry.key
        and first.record == second.record
        and np.array_equal(first.values, second.values)
    )


def _same_series(first: MeasuredMap, second: MeasuredMap) -> bool:
    """A sweep and the brain's series depend on which items are labelled, but not on how."""
    return np.array_equal(first.series.domain.mask, second.series.domain.mask) and (
        with_count(first.settings, 2) == with_count(second.settings, 2)
    )
