"""Save a map as a BIDS derivative, and open it again."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.bids import stem
from ..io.labels import read_labels
from ..io.reading import ImageLike, open_volume
from ..io.tables import read_text
from ..io.tsv import read_tsv, write_tsv
from ..io.volume import Volume
from ..io.writing import Writer, check_targets, write_together
from .parcellation import Parcellation
from .record import Record, read_record

MapLike = ImageLike | Parcellation


def beside(image: Path, ending: str) -> Path:
    return image.with_name(stem(image.name) + ending)


def companion(image: Path, suffix: str) -> Path:
    """`x_dseg.nii.gz` has `x_dseg_mask.nii.gz`, which cannot be the name of fMRIPrep's own."""
    return beside(image, f"_{suffix}")


def check_output(
    path: Path, inputs: Iterable[Path], overwrite: bool, others: Iterable[Path] = ()
) -> None:
    """Refuse a name under which a map cannot, or must not, be saved."""
    if not re.search(r".\.nii(\.gz)?$", path.name, re.I):
        raise InputError(f"The output's name must end in .nii.gz or .nii, unlike {path.name}.")
    inputs = list(inputs)
    protected = [*inputs, *(beside(source, end) for source in inputs for end in (".json", ".tsv"))]
    check_targets(
        [path, beside(path, ".tsv"), beside(path, ".json"), *others], protected, overwrite
    )


def save(parcellation: Parcellation, path: Path, overwrite: bool) -> list[Path]:
    grid = parcellation.grid
    record = parcellation.record.model_copy(
        update={"labels_checksum": parcellation.checksum, "space": grid.space}
    )
    record.mask_file, record.agreement_file, record.confounds_files = None, None, {}
    files: dict[Path, Writer] = {}

    def add(suffix: str, write: Writer) -> str:
        files[companion(path, suffix)] = write
        return companion(path, suffix).name

    if parcellation.mask is not None:
        record.mask_file = add(
            "mask.nii.gz", grid.image(parcellation.mask.astype(np.uint8)).to_filename
        )
    if agreement := parcellation.agreement_img:
        record.agreement_file = add("agreement.nii.gz", agreement.to_filename)
    for number, table in enumerate(parcellation.confounds, 1):
        write = partial(write_tsv, header=table.columns, rows=table.values.tolist())
        record.confounds_files[add(f"confounds{number}.tsv", write)] = table.name
    check_output(path, parcellation.inputs, overwrite, files)

    earlier = None
    with suppress(InputError):  # a damaged record can be replaced too
        earlier = read_record(beside(path, ".json"))
    rows = [
        (*cluster[:4], *(round(position, 2) for position in cluster.centre))
        for cluster in parcellation.clusters()
    ]
    header = ("index", "name", "color", "size", "x", "y", "z")
    files[beside(path, ".tsv")] = partial(write_tsv, header=header, rows=rows)
    files[beside(path, ".json")] = record.write
    # The labels come last, so where they are, the rest is too.
    files[path] = parcellation.labels_img.to_filename
    write_together(files)
    protected = {source.resolve() for source in parcellation.inputs}
    for name in earlier.companion_files if earlier else []:
        stale = path.with_name(name)
        if (
            stale not in files
            and name.startswith(stem(path.name) + "_")
            and stale.resolve() not in protected
        ):
            stale.unlink(missing_ok=True)
    return [path, beside(path, ".json"), beside(path, ".tsv"), *list(files)[:-3]]


def load(source: MapLike, names: str | os.PathLike[str] | None = None) -> Parcellation:
    """Open a label image, with the names, colours and settings saved beside it, if any.

    `names` is another file of names: a BIDS dseg.tsv, or one name on each line from label 1.
    """
    if not isinstance(source, Parcellation):
        volume = open_volume(source)
        source = from_volume(volume, read_labels(volume))
    if names is None:
        return source
    found, colors = _read_lookup(Path(names))
    if not found:
        lines = read_text(Path(names)).strip().splitlines()
        if len(lines) != source.labels.max():
            raise InputError(
                f"{Path(names).name} needs index and name columns, or one line for each of "
                f"labels 1 to {source.labels.max()}; it has {len(lines)} lines."
            )
        found = {label: line.strip() for label, line in enumerate(lines, 1)}
    return replace(source, names=found, colors=source.colors | colors)


def from_volume(volume: Volume, labels: np.ndarray) -> Parcellation:
    path = volume.path
    plain = Parcellation(labels, volume.grid, title=volume.name, path=path)
    if path is None:
        return plain
    names, colors = _read_lookup(beside(path, ".tsv"))
    record = read_record(beside(path, ".json"))
    if record is None:
        return replace(plain, names=names, colors=colors, inputs=[path])
    if record.labels_checksum != plain.checksum:
        record = record.unscored(edited=True)

    def stored(name: str | None) -> np.ndarray | None:
        if name is None or not path.with_name(name).is_file():
            return None
        image = open_volume(path.with_name(name))
        return image.grid.resample(image.frame(), volume.grid)

    tables = [path.with_name(name) for name in record.confounds_files]
    return replace(
        plain,
        grid=replace(volume.grid, space=record.space) if record.space.name else volume.grid,
        record=record,
        names=names,
        colors=colors,
        agreement=stored(record.agreement_file),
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
