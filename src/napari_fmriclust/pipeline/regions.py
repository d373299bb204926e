"""A region chosen from an atlas."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from operator import index

import numpy as np

from ..analysis.naming import network_of
from ..errors import InputError
from ..io.image import BrainImage, MatrixImage
from ..results.parcellation import Parcellation

_MOST_LISTED = 6


def as_mask(values: np.ndarray, source: Parcellation) -> BrainImage:
    mask = MatrixImage.of((values > 0).astype(np.uint8), source.geometry, source.title)
    mask.paths = source.as_input
    return mask


def region_of(atlas: Parcellation, wanted: Sequence[int | str]) -> tuple[BrainImage, str]:
    """A mask of the labels with these numbers or names, and what to call it."""
    present = atlas.numbers
    labels = sorted({label for each in wanted for label in _labels_of(each, atlas, present)})
    mask = as_mask(np.isin(atlas.values, labels), atlas)
    listed = [f"{at} ({atlas.names[at]})" if at in atlas.names else str(at) for at in labels]
    if len(listed) > _MOST_LISTED:
        listed = list(map(str, labels))
    return mask, f"{'labels' if labels[1:] else 'label'} {', '.join(listed)} of {atlas.title}"


def _labels_of(wanted: int | str, atlas: Parcellation, present: list[int]) -> list[int]:
    if isinstance(wanted, str) and not wanted.strip().isdecimal():
        names = {label: atlas.name_of(label) for label in present}
        for spelled in str, network_of:  # "Default" also finds "Default (4)" and "Default (6)"
            typed = wanted.strip().casefold()
            if found := [at for at in present if spelled(names[at]).casefold() == typed]:
                return found
        like = get_close_matches(wanted, names.values(), 1) if atlas.names else []
        hint = f"did you mean {like[0]}?" if like else "give its number."
        raise InputError(f"{atlas.title} has no label named {wanted}; {hint}")
    try:
        label = int(wanted) if isinstance(wanted, str) else index(wanted)
    except TypeError:
        raise InputError(f"A mask's label is a whole number or a name, unlike {wanted}.") from None
    if label not in present:
        raise InputError(f"{atlas.title} has no label {label}.")
    return [label]
