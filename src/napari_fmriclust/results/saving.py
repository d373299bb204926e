"""Save a map as a BIDS derivative."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..io.bids import stem
from ..io.outputs import image_files, output_paths, usual_ending
from ..io.tsv import write_tsv
from ..io.writing import Writer, check_targets, write_together
from .labelmap import LabelMap
from .record import read_record


def beside(image: Path, ending: str) -> Path:
    return image.with_name(stem(image.name) + ending)


def companion(image: Path, suffix: str) -> Path:
    """`x_dseg.nii.gz` has `x_dseg_mask.nii.gz`, which cannot be the name of fMRIPrep's own."""
    return beside(image, f"_{suffix}")


def check_output(
    path: Path,
    inputs: Iterable[Path],
    overwrite: bool,
    others: Iterable[Path] = (),
    geometry: Geometry | None = None,
) -> None:
    """Refuse a name under which a map cannot, or must not, be saved."""
    images, inputs = output_paths(path, geometry) if geometry else [path], list(inputs)
    protected = [*inputs, *(beside(source, end) for source in inputs for end in (".json", ".tsv"))]
    check_targets(
        [*images, beside(path, ".tsv"), beside(path, ".json"), *others], protected, overwrite
    )


def save(parcellation: LabelMap, path: Path, overwrite: bool) -> list[Path]:
    geometry = parcellation.geometry
    record = parcellation.record.model_copy(
        update={"labels_checksum": parcellation.checksum, "space": geometry.space}
    )
    record.mask_file, record.agreement_file, record.confounds_files = None, None, {}
    files: dict[Path, Writer] = {}

    def add(suffix: str, write: Writer) -> str:
        files[companion(path, suffix)] = write
        return companion(path, suffix).name

    def add_image(suffix: str, values: np.ndarray) -> str:
        target = companion(path, suffix + usual_ending(geometry, labels=False))
        files.update(image_files(target, values, geometry))
        return target.name

    if parcellation.mask is not None:
        record.mask_file = add_image("mask", parcellation.mask.astype(np.uint8))
    if parcellation.agreement_values is not None:
        record.agreement_file = add_image("agreement", parcellation.agreement_values)
    for number, table in enumerate(parcellation.confounds, 1):
        write = partial(write_tsv, header=table.columns, rows=table.values.tolist())
        record.confounds_files[add(f"confounds{number}.tsv", write)] = table.name
    check_output(path, parcellation.inputs, overwrite, files, geometry)
    companions = list(files)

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
    images = image_files(path, parcellation.values, geometry, parcellation.label_table)
    write_together(files | images)
    protected = {source.resolve() for source in parcellation.inputs}
    for name in earlier.companion_files if earlier else []:
        stale = path.with_name(name)
        if (
            stale not in files
            and name.startswith(stem(path.name) + "_")
            and stale.resolve() not in protected
        ):
            stale.unlink(missing_ok=True)
    return [*images, beside(path, ".json"), beside(path, ".tsv"), *companions]
