"""Which voxels to cluster. Masks are flat boolean vectors of the run's geometry."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.matching import require_same_space
from ..io.bids import Companions
from ..io.image import BrainImage
from ..io.labels import looks_like_labels
from ..io.reading import open_image

GREY_THRESHOLD = 0.3
_FIRST_FRAMES = 12


def choose_mask(
    runs: Sequence[BrainImage],
    given: BrainImage | None,
    found: Sequence[Companions],
    threshold: float | None,
) -> tuple[np.ndarray, str]:
    """The mask that was given, else fMRIPrep's, else an automatic one; and which it was."""
    geometry = runs[0].geometry
    if given:
        return _given_mask(given, runs[0], threshold), "the given mask"
    masks = [
        read_mask(open_image(files.brain_mask), geometry)
        if files.brain_mask
        else automatic_mask(run)
        for run, files in zip(runs, found, strict=True)
    ]
    source = "fMRIPrep's brain mask" if found[0].brain_mask else "an automatic brain mask"
    if found[0].grey_matter:
        masks.append(read_mask(open_image(found[0].grey_matter), geometry, threshold))
        level = GREY_THRESHOLD if threshold is None else threshold
        source = f"fMRIPrep's grey matter (probability over {level:g})"
    mask = np.logical_and.reduce(masks)
    if not mask.any():
        raise InputError(f"No brain was found in {runs[0].name}; give a mask.")
    return mask, source


def read_mask(image: BrainImage, geometry: Geometry, threshold: float | None = None) -> np.ndarray:
    """A binary, label or probability image on any grid, as a mask on `geometry`."""
    values = image.frame()
    for frame in islice(image.frames(), 1, None) if image.n_frames > 1 else ():
        if not np.array_equal(frame, values, equal_nan=True):
            raise InputError(f"The mask {image.name} has {image.n_frames} frames that differ.")
    values = np.where(np.isfinite(values), values, 0)
    positive = values[values > 0]
    if not positive.size:
        raise InputError(f"The mask {image.name} is empty.")
    binary = positive.min() == positive.max()
    if binary or (threshold is None and looks_like_labels(image, values)):
        inside = (values > 0).astype(np.uint8)
        return image.geometry.resample(inside, geometry) > 0
    if threshold is None and positive.max() > 1.5:
        raise InputError(
            f"The mask {image.name} is neither labels nor probabilities, with values up to "
            f"{positive.max():g}; set mask_threshold."
        )
    level = GREY_THRESHOLD if threshold is None else threshold
    return image.geometry.resample(values.astype(np.float64), geometry, linear=True) > level


def _given_mask(image: BrainImage, run: BrainImage, threshold: float | None) -> np.ndarray:
    require_same_space(f"The mask {image.name}", image.geometry, run.name, run.geometry)
    mask = read_mask(image, run.geometry, threshold)
    if not mask.any():
        raise InputError(
            f"The mask {image.name} leaves no voxel of {run.name}: it lies in another space, "
            "or the threshold is too high."
        )
    if not image.geometry.same_as(run.geometry):
        require_in_brain(f"The mask {image.name}", mask, run)
    return mask


def require_in_brain(name: str, inside: np.ndarray, run: BrainImage) -> None:
    """For a mask or a map that was brought onto the run's geometry from another."""
    brain = automatic_mask(run)
    if (inside & brain).sum() < 0.5 * min(inside.sum(), brain.sum()):
        raise InputError(
            f"{name} mostly misses the brain in {run.name}, so it seems to be in another space."
        )


def automatic_mask(run: BrainImage) -> np.ndarray:
    first = np.array(list(islice(run.frames(), _FIRST_FRAMES)))
    with np.errstate(invalid="ignore", over="ignore"):
        spread = first.max(axis=0).astype(np.float64) - first.min(axis=0)
        level = first.mean(axis=0, dtype=np.float64)
    return run.geometry.find_brain(level, spread)
