"""Tell label images from others, and read them."""

from __future__ import annotations

import re

import numpy as np

from ..errors import InputError
from ..geometry.greyordinates import Greyordinates
from .bids import stem
from .image import BrainImage
from .label_tables import StoredTable

# No atlas has more networks than this. More labels on each side are parcels.
_MOST_NETWORKS = 25
# A few parcels are lost when an atlas is resampled.
_LEAST_USED = 0.9


def whole_numbers(values: np.ndarray) -> np.ndarray | None:
    """The values as labels, with NaN as 0, or None if they are not labels."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), 0, values)
        if not np.isfinite(values).all() or not _are_nearly_whole(values):
            return None
        values = values.round()
    if values.min() < 0 or values.max() > np.iinfo(np.int32).max:
        return None
    return values.astype(np.int32)


def _are_nearly_whole(values: np.ndarray) -> bool:
    """Labels saved as scaled integers come back off by up to half a step of that integer type."""
    error = np.abs(values - values.round()).max()
    if error <= 0.01:
        return True
    steps = np.ptp(values) / np.array([2**7 - 1, 2**8 - 1, 2**15 - 1, 2**16 - 1])
    if not ((steps < 1) & (error <= 0.501 * steps)).any():
        return False
    distinct = np.unique(values)
    return len(distinct) == len(np.unique(distinct.round()))


def read_labels(image: BrainImage) -> np.ndarray:
    labels = whole_numbers(image.only_frame("a label image"))
    if labels is None:
        raise InputError(f"{image.name} is not a label image: it must hold whole numbers from 0.")
    geometry = image.geometry
    # For a pair of hemispheres with tables, this was settled as they were read.
    if isinstance(geometry, Greyordinates) and image.paths[1:] and not image.marked_as_labels:
        left, right = np.split(labels, [geometry.spans[0].stop])
        if are_numbered_apart((left, right), ({}, {})):
            return np.concatenate([left, numbered_after(right, left)])
    return labels


def are_numbered_apart(
    labels: tuple[np.ndarray, np.ndarray], tables: tuple[StoredTable, StoredTable]
) -> bool:
    """Schaefer's atlas counts from 1 on each side, where Yeo's means one network by one number.

    The names tell. Where they only repeat the numbers, or there are none, the counts do.
    """
    used = [set(np.unique(side).tolist()) - {0} for side in labels]
    names = [{key: name for key, (name, _) in table.items()} for table in tables]
    common = used[0] & used[1]
    if any(names[0][key] != names[1][key] for key in common & names[0].keys() & names[1].keys()):
        return True
    if len(common) < 2 or len({re.sub(r"\d+", "", names[0].get(key, "")) for key in common}) > 1:
        return False
    if any(len(own) < _LEAST_USED * (max(own) - min(own) + 1) for own in used):
        return False
    # Each side's table lists its own labels and no more, unlike one that both share.
    own_tables = used[0] != used[1] and all(
        max(table, default=0) == max(own) for table, own in zip(tables, used, strict=True)
    )
    return len(common) > _MOST_NETWORKS or (own_tables and max(used[0]) != max(used[1]))


def numbered_after(right: np.ndarray, left: np.ndarray) -> np.ndarray:
    return np.where(right > 0, right + int(left.max()), 0)


def looks_like_labels(image: BrainImage, values: np.ndarray) -> bool:
    """Whole numbers that are marked or named as labels, or that lie in flat patches."""
    array = image.geometry.to_array(values)
    middle = array[..., :: max(1, array.shape[-1] // 16)] if array.ndim > 1 else array
    if image.n_frames > 1 or whole_numbers(middle) is None:
        return False
    named = stem(image.name).lower().endswith(("dseg", "mask"))
    inside = (middle[1:] > 0) & (middle[:-1] > 0)
    flat = np.count_nonzero(inside & (middle[1:] == middle[:-1])) > 0.55 * inside.sum()
    return (image.marked_as_labels or named or flat) and whole_numbers(values) is not None
