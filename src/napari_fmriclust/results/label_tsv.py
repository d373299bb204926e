"""The table beside a map. We measure the sizes and centres, and all else in it is the user's."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..io.image import BrainImage
from ..io.label_tables import LabelTable, to_stored
from ..io.lookup import read_lookup
from ..io.sheet import distinct, parse_number
from ..io.surfaces import read_hemisphere
from ..io.tsv import write_tsv
from .labelmap import LabelMap, default_entry

Map = TypeVar("Map", bound=LabelMap)
_KINDS = "name", "color"
MEASURED_COLUMNS = {
    "size": {"Description": "The number of voxels or vertices."},
    **{
        axis: {"Description": f"The {axis} of the cluster's centre.", "Units": "mm"}
        for axis in "xyz"
    },
}
MNI_COLUMNS = {
    f"{axis}_mni": {"Description": f"The {axis} of the centre in MNI space.", "Units": "mm"}
    for axis in "xyz"
}


def with_table(parcellation: Map, path: Path, *, own: bool) -> Map:
    """The map with a table's entries. Of its `own`, the further rows and comments are kept too."""
    lookup = read_lookup(path, parcellation.numbers)
    measured = _measured(lookup.columns, MEASURED_COLUMNS)
    if parcellation.record.registration:
        measured += _measured(lookup.columns, MNI_COLUMNS)
    columns = {title: cells for title, cells in lookup.columns.items() if title not in measured}
    return replace(
        parcellation,
        names=parcellation.names | lookup.names,
        colors=parcellation.colors | lookup.colors,
        columns=parcellation.columns | columns,
        layout=lookup.layout if own else parcellation.layout,
    )


def _measured(columns: Mapping[str, Mapping[int, str]], ours: Iterable[str]) -> list[str]:
    """Ours are known as a whole set: an `x` by itself may well be a user's."""
    numeric = [
        title
        for title, cells in columns.items()
        if all(parse_number(cell) is not None for cell in cells.values())
    ]
    for spell in str.lower, str.upper, str.title:
        if set(titles := [*map(spell, ours)]) <= set(numeric):
            return titles
    return []


def with_inner_edits(listed: Map, image: BrainImage) -> Map:
    """The map as its TSV lists it, with what was changed inside a surface image since the save.

    Where two files were changed in different ways, the loser's text gets a column of the TSV.
    """
    saved = {label: listed.entry_as_saved(label) for label in listed.numbers}
    known = _as_stored(saved), _as_stored(listed.label_table), saved
    entries = dict(listed.names), dict(listed.colors)
    columns = {title: dict(cells) for title, cells in listed.columns.items()}
    for label, kind, text in _inner_entries(image):
        if label not in saved or any(text == table[label][kind].strip() for table in known):
            continue
        present = entries[kind].get(label) or saved[label][kind]
        if present == saved[label][kind]:
            entries[kind][label] = text
        elif present != text:
            title = f"{_KINDS[kind]}_in_image"
            columns.setdefault(title, {})[label] = text
            warnings.warn(
                f"Label {label} of {listed.title} was given two {_KINDS[kind]}s; {present!r} is "
                f"used, and {text!r} is kept in the column {title}.",
                stacklevel=2,
            )
    return replace(listed, names=entries[0], colors=entries[1], columns=columns)


def _as_stored(table: LabelTable) -> LabelTable:
    stored = to_stored(table)
    return {label: (stored[label][0], color) for label, (_, color) in table.items()}


def _inner_entries(image: BrainImage) -> Iterator[tuple[int, int, str]]:
    """Each label, which of the `_KINDS`, and its text. Each hemisphere has a table of its own."""
    for kind, texts in enumerate((image.label_names, image.label_colors)):
        yield from ((label, kind, text) for label, text in texts.items())
    for path in image.paths if len(image.paths) > 1 and image.label_names else []:
        for label, entry in (read_hemisphere(path).table or {}).items():
            yield from ((label, kind, text) for kind, text in enumerate(entry) if text)


def write_table(parcellation: LabelMap, path: Path) -> None:
    layout, theirs = parcellation.layout, parcellation.columns
    in_mni = parcellation.mni_centres()
    measured = [*MEASURED_COLUMNS, *(MNI_COLUMNS if in_mni else ())]
    unknown = [None] * (len(measured) - 1)
    rows: dict[int, tuple[object, ...]] = {
        label: (label, parcellation.name_of(label), parcellation.color_of(label), 0, *unknown)
        for label in layout.labels
        if label and _is_annotated(parcellation, label)
    }
    if layout.background:
        rows[0] = (0, *(cell or None for cell in layout.background), None, *unknown)
    for cluster in parcellation.clusters():
        centres = (*cluster.centre, *in_mni.get(cluster.label, ()))
        rows[cluster.label] = (*cluster[:4], *(round(position, 2) for position in centres))
    lines: list[str | tuple[object, ...]] = [*layout.heading]
    lines.append(tuple(distinct(["index", "name", "color", *measured, *theirs])))
    for label in sorted({*rows, *layout.comments}):
        lines += layout.comments.get(label, [])
        if label in rows:
            lines.append((*rows[label], *(cells.get(label) or None for cells in theirs.values())))
    write_tsv(path, None, [*lines, *layout.footing])


def _is_annotated(parcellation: LabelMap, label: int) -> bool:
    shown = parcellation.name_of(label), parcellation.color_of(label)
    cells = (column.get(label, "") for column in parcellation.columns.values())
    return shown != default_entry(label) or bool({*cells} - {"", "n/a"})
