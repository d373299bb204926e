"""The figures in the table of clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.comparison import Comparison
from .inspected import InspectedMap

LABEL, NAME = 0, 1
Value = int | float | str | tuple[float, ...]


class Column(NamedTuple):
    title: str
    width: int
    tooltip: str
    values: Sequence[Value]  # in the order of the clusters' labels


def columns_of(inspected: InspectedMap) -> list[Column]:
    """What was asked for last stands next to the names, where it is seen without scrolling."""
    clusters, labels = inspected.measured.clusters, inspected.measured.numbers.tolist()
    columns = [
        Column("#", 46 if max(labels) < 100 else 60, "Label and colour", labels),
        Column("Name", 84, "Double-click to rename", [each.name for each in clusters]),
    ]
    if inspected.comparison:
        columns += _matches(inspected.comparison, labels)
    if inspected.quality:
        tooltip = "Reliability: how well the cluster is found again in each half of the run (Dice)"
        columns.append(Column("Rel.", 40, tooltip, inspected.quality.cluster_reliability.tolist()))
    own = [
        Column(header, 80, "From the map's own table", [texts.get(label, "") for label in labels])
        for header, texts in inspected.parcellation.columns.items()
    ]
    return [*columns, *_measurements(inspected), *own]


def _measurements(inspected: InspectedMap) -> list[Column]:
    measured, artefacts = inspected.measured, inspected.artefacts
    clusters, noun = measured.clusters, inspected.parcellation.geometry.noun
    columns = [Column("Size", 48, f"In {noun}", [each.size for each in clusters])]
    tooltip = f"Homogeneity: the mean correlation between two of the cluster's {noun}"
    columns.append(Column("Hom.", 44, tooltip, measured.homogeneity.tolist()))
    tooltip = "The share of the cluster's signal, before cleaning, that follows motion and drift"
    columns.append(Column("Motion", 52, tooltip, artefacts.motion.tolist()))
    tooltip = "The share of the cluster that lies on the brain's edge"
    columns.append(Column("Edge", 42, tooltip, artefacts.edge.tolist()))
    columns = [each for each in columns if not np.isnan(each.values).all()]
    if artefacts.pulsing.any():
        tooltip = "The share of the cluster's signal above 0.1 Hz, as of pulse and breathing"
        columns.append(Column("Fast", 42, tooltip, artefacts.fast.tolist()))
    if measured.coverage_note:
        tooltip = f"The share of the cluster's {noun} that have a signal"
        columns.append(Column("Signal", 48, tooltip, measured.coverage.tolist()))
    if in_mni := inspected.parcellation.mni_centres():
        return [*columns, Column("MNI", 78, "The centre's x, y, z in MNI mm", [*in_mni.values()])]
    return [*columns, Column("Centre", 78, "x, y, z in mm", [each.centre for each in clusters])]


def _matches(comparison: Comparison, labels: list[int]) -> list[Column]:
    found = [comparison.namings.get(label) for label in labels]
    overlap = comparison.overlap
    cells = overlap.cells(list(comparison.shares), [at.label for at in comparison.shares.values()])
    dice = dict(zip(comparison.shares, overlap.dice()[cells].tolist(), strict=True))
    return [
        Column(
            "Match",
            104,
            "What holds most of this cluster in the atlas or other map, if anything does",
            [each.name if each else "" for each in found],
        ),
        Column(
            "Share",
            46,
            "The share of the cluster that lies inside its match",
            [each.share if each else np.nan for each in found],
        ),
        Column(
            "Dice",
            40,
            "The overlap of the cluster and the one label that holds most of it",
            [dice.get(label, np.nan) for label in labels],
        ),
    ]
