"""Open a map, with all that was saved beside it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError, warn_of
from ..io.bids import has_surface_ending, sidecars
from ..io.files import user_path
from ..io.hemispheres import pair_path, partner_path
from ..io.image import BrainImage
from ..io.labels import read_labels
from ..io.lookup import NoLookupTable
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike, open_image, open_runs
from .label_tsv import with_inner_edits, with_table
from .parcellation import Parcellation
from .record import Record, SideFile, read_record
from .side_files import SideFiles, beside

MapLike = ImageLike | Sequence[ImageLike] | Parcellation  # a sequence is of two hemispheres


def load(
    source: MapLike,
    names: str | os.PathLike[str] | None = None,
    *,
    surface: MeshPaths | None = None,
) -> Parcellation:
    """Open a label image, with the names, colours and settings saved beside it, if any.

    Parameters
    ----------
    source : path, image or Parcellation
        A saved map, or any atlas. Two hemispheres may be given as `[left, right]`.
    names : path, optional
        A lookup table to use in place of the one beside the image: a BIDS TSV, FreeSurfer's,
        FSLeyes's, a Schaefer order file, FSL's XML, or one name on each line from label 1.
    surface : two paths, optional
        The left and the right mesh of a surface map.

    Returns
    -------
    Parcellation

    Raises
    ------
    InputError
        If the image holds no labels, or a file that belongs to it cannot be read.

    Examples
    --------
    >>> atlas = load("aparc+aseg.mgz", names="FreeSurferColorLUT.txt")  # doctest: +SKIP
    >>> atlas.names[17]  # doctest: +SKIP
    'Left-Hippocampus'
    """
    if isinstance(source, Parcellation):
        return source if names is None else with_names(source, user_path(names))
    # A hemisphere that was saved by itself is not joined with the other.
    if isinstance(source, str | os.PathLike) and _is_hemisphere_with_record(user_path(source)):
        image = open_runs([source], surface)[0]
    else:
        image = open_image(source, surface)
    warn_of(image.notes if has_surface_ending(image.name) else [])
    return from_volume(image, read_labels(image), None if names is None else user_path(names))


def load_labels(path: Path) -> Parcellation:
    """A batch's map without its probabilities, masks and confounds, which take longest to read."""
    image = open_image(path)
    return from_volume(image, read_labels(image), whole=False)


def with_names(parcellation: Parcellation, table: Path, *, own: bool = False) -> Parcellation:
    """The map with the names and colours of a lookup table, which no result then replaces."""
    named = with_table(parcellation, table, own=own)
    return replace(named, inputs=[*named.inputs, table.absolute()])


def from_volume(
    image: BrainImage, labels: np.ndarray, names: Path | None = None, *, whole: bool = True
) -> Parcellation:
    path = _saved_as(image)
    found = Parcellation(
        labels,
        image.geometry,
        title=path.name if path and path != image.path else image.name,
        names=image.label_names,
        colors=image.label_colors,
        path=path,
    )
    if path and (files := _files_of_map(path)):
        _require_both_halves(image, path, files.record)
        found = _with_record(found, files, whole)
        if os.path.lexists(table := beside(path, ".tsv")):
            found = with_inner_edits(with_table(found, table, own=True), image)
    elif path:
        found = replace(found, inputs=list(image.paths))
        if not names and (tables := sidecars(path, "dseg", ".tsv")):
            try:
                found = with_names(found, tables[0], own=tables[0] == beside(path, ".tsv"))
            except NoLookupTable as error:
                warn_of([f"{found.title} was opened without names: {error}"])
    return with_names(found, names) if names else found


def open_mask(
    source: ImageLike | Sequence[ImageLike], surface: MeshPaths | None = None
) -> BrainImage:
    """Open any image. A saved map or its side file gets the space that its header cannot name."""
    image = open_image(source, surface)
    if image is not source and (path := _saved_as(image)):
        with suppress(InputError):  # a mask needs no sidecar
            if files := SideFiles.that_hold(path) or _files_of_map(path):
                image.geometry = files.placed(image.geometry)
    return image


def _files_of_map(path: Path) -> SideFiles | None:
    """Those of the map whose record stands beside this name."""
    record = read_record(sidecar := beside(path, ".json"))
    return SideFiles(sidecar, record) if record and record.labels_checksum else None


def is_result(path: Path) -> bool:
    """Whether a map's record stands beside this name."""
    return _files_of_map(path) is not None


def _is_hemisphere_with_record(path: Path) -> bool:
    # Reading the record finishes any killed save, which may be what brings the file.
    return path.suffix == ".gii" and is_result(path) and path.is_file()


def _saved_as(image: BrainImage) -> Path | None:
    """The name that the map's other files share, which for GIFTI may be that of the pair."""
    path = image.path
    if path is None or path.suffix != ".gii" or _is_hemisphere_with_record(path):
        return path
    return pair_path(path) if len(image.paths) > 1 or is_result(pair_path(path)) else path


def _require_both_halves(image: BrainImage, saved_as: Path, record: Record) -> None:
    alone = saved_as != image.path and len(image.paths) == 1
    if alone and image.path and (record.n_items or 0) > image.geometry.size:
        partner = partner_path(image.path)
        if partner and not partner.exists():
            raise InputError(
                f"{image.path.name} is half of a map whose other half, {partner.name}, is "
                "missing; put that back, or copy this half to another folder to use it alone."
            )


def _with_record(plain: Parcellation, files: SideFiles, whole: bool) -> Parcellation:
    as_saved = files.record.labels_checksum == plain.checksum
    record = _as_it_holds(files.record, plain) if as_saved else files.record.unscored(edited=True)
    found = replace(plain, geometry=files.placed(plain.geometry), record=record)
    if not whole:
        return found

    def stored(entry: SideFile | None) -> np.ndarray | None:
        # Those of a map that was warped since would no longer lie under it.
        image = files.image(entry) if record.n_items in (None, plain.geometry.size) else None
        return image.geometry.resample(image.frame(), plain.geometry) if image else None

    return replace(
        found,
        agreement_values=stored(record.agreement_file),
        probability_maps=files.probabilities(plain.values, plain.geometry) if as_saved else None,
        mask=stored(record.mask_file),
        target_mask=stored(record.target_file),
        confounds=files.stored_confounds(),
    )


def _as_it_holds(record: Record, plain: Parcellation) -> Record:
    if not {label for split in record.splits for label in split} <= set(plain.numbers):
        note = "The saved tree of splits has labels that the map lacks, and was left out."
        return record.model_copy(update={"splits": [], "notes": [*record.notes, note]})
    return record
