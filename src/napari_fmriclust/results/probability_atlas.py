"""Open an atlas to fit: any label image, a saved map's probseg, or a published 4D atlas."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.bids import sidecars
from ..io.files import user_path
from ..io.hemispheres import pair_path
from ..io.image import BrainImage
from ..io.outputs import usual_ending
from ..io.reading import open_image
from ..io.text import read_json
from .parcellation import Parcellation
from .probabilities import ProbabilityMaps
from .probability_files import PROBSEG
from .side_files import SideFiles, beside
from .storage import MapLike, load, with_names

# Of the highest sum of probabilities: below it lie the tails that blurring left outside the brain.
_LEAST_SUM = 0.05
_ROUNDING = 0.01
_MOST_SUM = 1.05  # each of several labels may have been rounded up


def load_atlas(source: MapLike, names: str | os.PathLike[str] | None = None) -> Parcellation:
    """As `load`, but an image with a map of probabilities for each label is opened too."""
    if isinstance(source, Parcellation) or (image := open_image(source)).n_frames == 1:
        return load(source, names)
    path = image.path and (pair_path(image.path) if image.paths[1:] else image.path)
    found = (path and _saved_with(image, path)) or _published(image, path, named=bool(names))
    found = replace(found, inputs=[*found.inputs, *image.paths])
    return with_names(found, user_path(names)) if names else found


def sums_as_probabilities(image: BrainImage, first: np.ndarray) -> bool:
    """Whether its frames share out at most 1, or 100%, at each item, as no run's frames do.

    A run gives itself away in its `first` frame or the next few, so it is not read through.
    """
    sums, highest, whole = np.zeros(image.geometry.size, np.float32), 0.0, 1
    for frame in map(np.nan_to_num, chain([first], islice(image.frames(), 1, None))):
        sums += frame
        highest = max(highest, float(frame.max()))
        whole = 1 if highest <= 1 + _ROUNDING else 100
        if frame.min() < -_ROUNDING or sums.max() > _MOST_SUM * whole:
            return False
    return highest >= whole / 2


def _saved_with(image: BrainImage, path: Path) -> Parcellation | None:
    """The map of ours that this is a file of, if both are as they were saved."""
    files = SideFiles.that_hold(path) or SideFiles.that_hold(pair_path(path))
    if files is None:
        return None
    labels = files.path.with_suffix(usual_ending(image.geometry, labels=True))
    unzipped = labels.suffix == ".gz" and not labels.exists()
    with suppress(InputError):
        found = load(labels.with_suffix("") if unzipped else labels)
        return found if found.probability_maps else None
    return None


def _published(image: BrainImage, path: Path | None, *, named: bool) -> Parcellation:
    """Map i is of label i + 1. Each item's probabilities are scaled to a sum of 1."""
    sums = _checked_sums(image)
    inside = sums >= _LEAST_SUM * sums.max()
    frames = image.frames(np.flatnonzero(inside))
    shares = (np.nan_to_num(frame) / sums[inside] for frame in frames)
    maps = ProbabilityMaps.of_maps(inside, enumerate(shares, 1))
    labels = np.take_along_axis(maps.labels, maps.values.argmax(axis=1)[:, None], 1)[:, 0]
    # A label that is nowhere the likeliest still starts from its peak.
    for label in np.setdiff1d(maps.labels[maps.values > 0], labels):
        labels[(maps.column(label) * (np.bincount(labels)[labels] > 1)).argmax()] = label
    is_soft = ((maps.values > 0) & (maps.values < 1)).any()
    found = Parcellation(
        labels[maps.rows],
        image.geometry,
        title=image.name,
        names=image.label_names,
        probability_maps=maps if is_soft else None,
        path=path,
    )
    return found if named or not path else _with_names_beside(found, path, image.n_frames)


def _checked_sums(image: BrainImage) -> np.ndarray:
    sums, highest = np.zeros(image.geometry.size, np.float32), 0.0
    refusal = (
        f"{image.name} has {image.n_frames} frames, and is no atlas: that has one of labels, or "
        "one for each label with its probabilities, from 0 to 1 or in per cent."
    )
    for frame in map(np.nan_to_num, image.frames()):
        highest = max(highest, float(frame.max()))
        if frame.min() < -_ROUNDING * max(highest, 1) or highest > 100 * (1 + _ROUNDING):
            raise InputError(refusal)
        sums += frame.clip(0)
    whole = 1 if highest <= 1 + _ROUNDING else 100
    # Labels may overlap, but not as the frames of a run do. Low numbers are labels or statistics.
    if not highest or np.median(sums[sums > 0]) > 2 * whole or 1 + _ROUNDING < highest < 50:
        raise InputError(refusal)
    return sums


def _with_names_beside(found: Parcellation, path: Path, count: int) -> Parcellation:
    """From BIDS's LabelMap, or else from a table of the same name or of its dseg."""
    as_labels = path.with_name(path.name.replace(PROBSEG, "_dseg"))
    tables = [*filter(Path.exists, [beside(path, ".tsv")]), *sidecars(as_labels, "dseg", ".tsv")]
    sidecar = beside(path, ".json")
    listed = read_json(sidecar).get("LabelMap") if sidecar.exists() else None
    if isinstance(listed, list) and len(listed) == count:
        return replace(found, names=dict(enumerate(map(str, listed), 1)))
    return with_names(found, tables[0]) if tables else found
