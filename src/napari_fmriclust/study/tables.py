"""The study's tidy tables, each with a JSON that describes its columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..io.sheet import distinct
from ..io.text import write_json
from ..io.tsv import write_tsv
from .checks import OUTLYING
from .gathering import Analysis
from .participants import FILE, KEY, Participants
from .person import Person

Columns = dict[str, dict[str, Any]]


def _about(text: str, units: str = "") -> dict[str, Any]:
    return {"Description": text} | ({"Units": units} if units else {})


_PERSON = {KEY: _about("The participant.")}
_ANALYSIS = {"analysis": _about("The task, space and method. Labels mean the same within one.")}
_LABEL = (
    "The network. An individual map has its atlas's labels. The clusters of a person's own map are "
    "matched one to one with the group's or the most typical person's; n/a for one with no match."
)
_SIZES = {
    "label": _about(_LABEL),
    "name": _about("The network's name."),
    "items": _about("The number of its voxels or vertices."),
    "area_mm2": _about("Its area on the mesh that the map was made with.", "mm^2"),
    "volume_mm3": _about("The volume of its voxels, in the map's own space.", "mm^3"),
    "share": _about("Its share of the person's labelled items, from 0 to 1."),
    "own_label": _about("Its label in the person's map and time series."),
    "dice": _about("Its Dice overlap with the reference's network, where both maps have labels."),
}
_CONNECTIVITY = {
    "label_a": _about(f"{_LABEL} Each pair is listed once, the lower label first."),
    "label_b": _about("The other network, or the same."),
    "name_a": _about("The name of label_a."),
    "name_b": _about("The name of label_b."),
    "kind": _about("between two networks, or within one."),
    "r": _about(
        "Between: Pearson's correlation of the networks' mean cleaned series. "
        "Within: the mean correlation of two of the network's items."
    ),
    "own_label_a": _about("label_a in the person's map and time series."),
    "own_label_b": _about("label_b in the person's map and time series."),
}
QUALITY = {
    "runs": _about("The number of runs that were joined."),
    "frames": _about("Their frames."),
    "frames_kept": _about("The frames left after dropping and censoring."),
    "minutes_kept": _about("The duration of those.", "min"),
    "mean_fd": _about("Mean framewise displacement, over the runs whose motion is known.", "mm"),
    "degrees_of_freedom": _about("Those left after cleaning."),
    "registration_margin": _about(
        "For raw runs, how many times as well as a wrong fit the fit to the template matches."
    ),
    "registration_failure": _about("Why a raw run has no fit to the template."),
    "reliability": _about(
        "The split-half ARI. An individual map's halves are both fitted with its atlas, which "
        "raises it, and it is 0 unless they beat that. Other maps have it with --reliability."
    ),
    "atlas_gain": _about("How much higher than its atlas's the map's DCBC is in held-out frames."),
    "homogeneity": _about("The mean correlation within the map's clusters."),
    "group_dice": _about("The mean Dice overlap of the map's clusters with the reference's."),
    "outlier": _about(
        f"The figures that are over {OUTLYING} robust standard deviations worse than the median."
    ),
    "file": _about("The map, from the batch's folder; n/a if it is left out of the other tables."),
    "note": _about("Why the person, or a part of their results, is left out or in doubt."),
}


def write_tables(folder: Path, analyses: Sequence[Analysis], participants: Participants) -> None:
    for name, columns, rows_of in (
        ("sizes", _SIZES, _sizes),
        ("connectivity", _CONNECTIVITY, _connectivity),
        ("quality", QUALITY, _quality),
    ):
        rows = (
            (person.participant, *row, analysis.roster.name, *participants.of(person.participant))
            for analysis in analyses
            for person in analysis.people
            for row in rows_of(analysis, person)
        )
        _write(folder / f"{name}.tsv", _PERSON | columns | _ANALYSIS, participants, rows)
    if participants.descriptions:
        own = ([person, *cells] for person, cells in sorted(participants.rows.items()))
        _write(folder / FILE, _PERSON, participants, own)


def _write(
    path: Path, ours: Columns, participants: Participants, rows: Iterator[Sequence[object]]
) -> None:
    header = distinct([*ours, *participants.descriptions])
    write_tsv(path, header, rows)
    descriptions = [*ours.values(), *participants.descriptions.values()]
    write_json(path.with_suffix(".json"), dict(zip(header, descriptions, strict=True)))


def _named(analysis: Analysis, person: Person) -> list[tuple[int, int | None, str | None]]:
    """Each cluster's place, label and name, by label."""
    order = sorted(enumerate(person.labels), key=lambda pair: pair[1] or np.inf)
    return [(at, label, analysis.table[label][0] if label else None) for at, label in order]


def _sizes(analysis: Analysis, person: Person) -> Iterator[Sequence[object]]:
    for at, label, name in _named(analysis, person):
        sizes = (column[at].item() for column in person.sizes.values())
        yield label, name, *sizes, person.own_labels[at], _rounded(person.dice[at])
    if analysis.individual and person.path:
        for label in sorted(analysis.table.keys() - {*person.labels}):
            nothing = (0 * column[0].item() for column in person.sizes.values())
            yield label, analysis.table[label][0], *nothing, label, None


def _connectivity(analysis: Analysis, person: Person) -> Iterator[Sequence[object]]:
    if (matrix := person.connectivity) is None:
        return
    named, own, between = _named(analysis, person), person.own_labels, matrix.ndim == 2
    for start, (a, label_a, name_a) in enumerate(named):
        for b, label_b, name_b in named[start : None if between else start + 1]:
            kind, r = "within" if a == b else "between", matrix[a, b] if between else matrix[a]
            yield label_a, label_b, name_a, name_b, kind, r, own[a], own[b]


def _quality(_: Analysis, person: Person) -> Iterator[Sequence[object]]:
    yield [_rounded(person.quality.get(name)) for name in QUALITY]


def _rounded(value: object) -> object:
    return round(float(value), 5) if isinstance(value, float) else value
