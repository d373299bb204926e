"""Which voxels to cluster. Masks are boolean arrays in the RAS order of the run's grid."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..errors import InputError
from ..geometry.grid import Grid, require_same_space
from ..io.bids import Companions
from ..io.labels import looks_like_labels
from ..io.reading import open_volume
from ..io.volume import Volume

GREY_THRESHOLD = 0.3
_FIRST_FRAMES = 12


def choose_mask(
    runs: Sequence[Volume],
    given: Volume | None,
    found: Sequence[Companions],
    threshold: float | None,
) -> tuple[np.ndarray, str]:
    """The mask that was given, else fMRIPrep's, else an automatic one; and which it was."""
    grid = runs[0].grid.ras
    if given:
        return _given_mask(given, runs[0], threshold), "the given mask"
    masks = [
        read_mask(open_volume(files.brain_mask), grid) if files.brain_mask else automatic_mask(run)
        for run, files in zip(runs, found, strict=True)
    ]
    source = "fMRIPrep's brain mask" if found[0].brain_mask else "an automatic brain mask"
    if found[0].grey_matter:
        masks.append(read_mask(open_volume(found[0].grey_matter), grid, threshold))
        level = GREY_THRESHOLD if threshold is None else threshold
        source = f"fMRIPrep's grey matter (probability over {level:g})"
    mask = np.logical_and.reduce(masks)
    if not mask.any():
        raise InputError(f"No brain was found in {runs[0].name}; give a mask.")
    return mask, source


def read_mask(image: Volume, grid: Grid, threshold: float | None = None) -> np.ndarray:
    """A binary, label or probability image on any grid, as a mask on `grid`."""
    values = image.frame()
    for frame in islice(image.frames(), 1, None) if image.n_frames > 1 else ():
        if not np.array_equal(frame, values.ravel(order="F"), equal_nan=True):
            raise InputError(f"The mask {image.name} has {image.n_frames} frames that differ.")
    values = np.where(np.isfinite(values), values, 0)
    positive = values[values > 0]
    if not positive.size:
        raise InputError(f"The mask {image.name} is empty.")
    binary = positive.min() == positive.max()
    if binary or (threshold is None and looks_like_labels(image, values)):
        inside = (values > 0).astype(np.uint8)
        return image.grid.resample(inside, grid) > 0
    if threshold is None and positive.max() > 1.5:
        raise InputError(
            f"The mask {image.name} is neither labels nor probabilities, with values up to "
            f"{positive.max():g}; set mask_threshold."
        )
    level = GREY_THRESHOLD if threshold is None else threshold
    return image.grid.resample(values.astype(np.float64), grid, order=1) > level


def _given_mask(image: Volume, run: Volume, threshold: float | None) -> np.ndarray:
    require_same_space(f"The mask {image.name}", image.grid, run.name, run.grid)
    mask = read_mask(image, run.grid.ras, threshold)
    if not mask.any():
        raise InputError(
            f"The mask {image.name} leaves no voxel of {run.name}: it lies in another space, "
            "or the threshold is too high."
        )
    if not image.grid.same_voxels(run.grid):
        brain = automatic_mask(run)
        if (mask & brain).sum() < 0.5 * min(mask.sum(), brain.sum()):
            raise InputError(
                f"The mask {image.name} mostly misses the brain in {run.name}, "
                "so it seems to be in another space."
            )
    return mask


def automatic_mask(run: Volume) -> np.ndarray:
    """The bright voxels of a raw run, or the varying ones of a masked or zero-mean run."""
    first = np.array(list(islice(run.frames(), _FIRST_FRAMES)))
    with np.errstate(invalid="ignore", over="ignore"):
        spread = first.max(axis=0).astype(np.float64) - first.min(axis=0)
        level = first.mean(axis=0, dtype=np.float64)
    spread, level = (
        np.ascontiguousarray(run.grid.to_ras(flat.reshape(run.grid.shape, order="F")))
        for flat in (spread, level)
    )
    finite = np.isfinite(spread) & np.isfinite(level)
    varying = finite & (spread > 0)
    if not varying.any():
        return varying
    if np.percentile(np.abs(level[varying]), 90) >= 2 * np.percentile(spread[varying], 90):
        floor = min(0, np.percentile(level[finite], 2))
        brain = _bright(np.where(finite, level - floor, 0), varying, 0.4)
    elif varying.mean() > 0.6:
        # Zero-mean with the air still in: tissue varies more than air does.
        brain = _bright(np.where(finite, spread, 0), varying, 0.3)
    else:
        brain = varying
    return brain | _flaws(brain, ~varying)


def _flaws(brain: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """Constant or NaN patches in the brain, too small to be background. They are to be counted."""
    from scipy import ndimage

    patches = ndimage.label(dead, np.ones((3, 3, 3)))[0]
    touching = np.zeros(patches.max() + 1, bool)
    touching[patches[ndimage.binary_dilation(brain)]] = True
    return dead & (touching & (np.bincount(patches.ravel()) < 0.2 * brain.sum()))[patches]


def _bright(image: np.ndarray, varying: np.ndarray, share: float) -> np.ndarray:
    """The large bright parts: above a share of the median of all that is above it."""
    from scipy import ndimage

    values = image[varying]
    threshold = values.mean()
    for _ in range(4):
        threshold = share * np.median(values[values >= min(threshold, values.max())])
    bright = image >= threshold
    if (varying & ~bright).sum() < 0.1 * bright.sum():
        return varying  # there is no background to remove
    # An opening cuts the thin bridges to scalp and eyes. The padding spares thin slabs.
    opened = ndimage.binary_opening(np.pad(bright, 2, mode="edge"))[2:-2, 2:-2, 2:-2]
    parts = ndimage.label(opened if opened.any() else bright)[0]
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    core = (sizes >= 0.1 * sizes.max())[parts]
    return ndimage.binary_dilation(core) & bright & varying
