"""Open a map, with all that was saved beside it."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.image import BrainImage
from ..io.labels import read_labels
from ..io.reading import ImageLike, open_image
from ..io.tables import read_text
from ..io.tsv import read_tsv
from .parcellation import Parcellation
from .record import Record, read_record
from .saving import beside

MapLike = ImageLike | Parcellation


def load(source: MapLike, names: str | os.PathLike[str] | None = None) -> Parcellation:
    """Open a label image, with the names, colours and settings saved beside it, if any.

    `names` is another file of names: a BIDS dseg.tsv, or one name on each line from label 1.
    """
    if not isinstance(source, Parcellation):
        volume = open_image(source)
        source = from_volume(volume, read_labels(volume))
    if names is None:
        return source
    found, colors = _read_lookup(Path(names))
    if not found:
        lines = read_text(Path(names)).strip().splitlines()
        if len(lines) != source.values.max():
            raise InputError(
                f"{Path(names).name} needs index and name columns, or one line for each of "
                f"labels 1 to {source.values.max()}; it has {len(lines)} lines."
            )
        found = {label: line.strip() for label, line in enumerate(lines, 1)}
    return replace(source, names=found, colors=source.colors | colors)


def from_volume(volume: BrainImage, labels: np.ndarray) -> Parcellation:
    path = volume.path
    plain = Parcellation(
        labels,
        volume.geometry,
        title=volume.name,
        names=volume.label_names,
        colors=volume.label_colors,
        path=path,
    )
    if path is None:
        return plain
    names, colors = _read_lookup(beside(path, ".tsv"))
    names, colors = plain.names | names, plain.colors | colors
    record = read_record(beside(path, ".json"))
    if record is None:
        return replace(plain, names=names, colors=colors, inputs=volume.paths)
    if record.labels_checksum != plain.checksum:
        record = record.unscored(edited=True)

    def stored(name: str | None) -> np.ndarray | None:
        if name is None or not path.with_name(name).is_file():
            return None
        image = open_image(path.with_name(name))
        return image.geometry.resample(image.frame(), volume.geometry)

    tables = [path.with_name(name) for name in record.confounds_files]
    return replace(
        plain,
        geometry=volume.geometry.in_space(record.space) if record.space.name else volume.geometry,
        record=record,
        names=names,
        colors=colors,
        agreement_values=stored(record.agreement_file),
        mask=stored(record.mask_file),
        confounds=record.read_confounds(path.parent) if all(map(Path.is_file, tables)) else [],
    )


def _read_lookup(path: Path) -> tuple[dict[int, str], dict[int, str]]:
    rows = read_tsv(path) if path.is_file() else []
    numbered = {int(row["index"]): row for row in rows if row.get("index", "").strip().isdecimal()}
    names = {label: row["name"] for label, row in numbered.items() if row.get("name")}
    colors = {
        label: row["color"]
        for label, row in numbered.items()
        if re.fullmatch(r"#[0-9a-fA-F]{6}", row.get("color", ""))
    }
    return names, colors


def is_result(path: Path) -> bool:
    return isinstance(read_record(beside(path, ".json")), Record)
