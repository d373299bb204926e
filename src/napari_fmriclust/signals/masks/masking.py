"""Which voxels to cluster. Masks are flat boolean vectors of the run's geometry."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...geometry.base import Geometry
from ...geometry.greyordinates import Greyordinates
from ...geometry.grid import Grid
from ...geometry.matching import Placed, require_mask_fits, require_same_order
from ...io.bids import Companions
from ...io.image import BrainImage, is_blank
from ...io.labels import looks_like_labels
from ...io.reading import open_image
from ...preprocess.tissue import GREY_THRESHOLD, grey_matter

# The blur, in spacings, and the level of it, that reach about two items beyond the brain.
_MARGIN_FWHM, _MARGIN_LEVEL = 3.0, 0.05
# The brain is found in so many frames, of which the first few may not be steady yet.
_FIRST_FRAMES, _SETTLING = 12, 3
_PROBED = 30_000


class Mask(NamedTuple):
    items: np.ndarray
    source: str
    automatic: bool = False


class MaskChoice:
    """The mask that was given, else fMRIPrep's, else the template's grey matter, else the brain."""

    def __init__(
        self,
        runs: Sequence[BrainImage],
        given: BrainImage | None,
        found: Sequence[Companions],
        threshold: float | None,
        all_tissue: Callable[[np.ndarray], bool],
    ) -> None:
        """`all_tissue` reads the items of a mask, and says whether nearly all share a signal."""
        self._all_tissue = all_tissue
        self._runs, self._found, self._threshold = runs, found, threshold
        self._given = mask_on(runs[0], given, "mask", threshold) if given else None

    def key(self) -> Hashable:
        """Tells masks of the same runs apart, without the cost of finding the brain."""
        if self._given is not None:
            return np.packbits(self._given).tobytes()
        paths = [path for files in self._found for path in (files.brain_mask, files.grey_matter)]
        return tuple(open_image(path).identity() if path else None for path in paths)

    def choose(self, fallback: np.ndarray | None = None) -> Mask:
        """`fallback` serves where no brain is found."""
        if self._given is not None:
            return Mask(self._given, "the given mask")
        first, geometry = self._found[0], self._runs[0].geometry
        masks = [
            read_mask(open_image(files.brain_mask), geometry)
            if files.brain_mask
            else automatic_mask(run)
            for run, files in zip(self._runs, self._found, strict=True)
        ]
        source = "fMRIPrep's brain mask" if first.brain_mask else "an automatic brain mask"
        level = GREY_THRESHOLD if self._threshold is None else self._threshold
        if first.grey_matter:
            masks.append(read_mask(open_image(first.grey_matter), geometry, self._threshold))
            source = f"fMRIPrep's grey matter (probability over {level:g})"
        automatic = not (first.brain_mask or first.grey_matter)
        if isinstance(geometry, Grid) and geometry.registration and geometry.registration.template:
            masks.append(grey_matter(geometry, level))
            source, automatic = f"the template's grey matter (probability over {level:g})", False
        items = np.logical_and.reduce(masks)
        if items.any():
            return Mask(items, source, automatic)
        if automatic and self._has_no_air():
            return Mask(np.ones(geometry.size, bool), source, automatic=True)
        if fallback is not None:
            return Mask(fallback, "the given mask")
        raise InputError(
            f"No brain was found in {self._runs[0].name}, or none that can be told from the air; "
            "give a mask."
        )

    def _has_no_air(self) -> bool:
        """A run with no contrast may be all tissue, as a simulated block is. Its middle tells."""
        frame = self._runs[0].frame()
        middle = np.abs(np.arange(len(frame)) - len(frame) // 2) < _PROBED // 2
        return not is_blank(frame[middle]) and self._all_tissue(middle)


def read_mask(image: BrainImage, geometry: Geometry, threshold: float | None = None) -> np.ndarray:
    """A binary, label or probability image on any grid, as a mask on `geometry`."""
    values = image.frame()
    for frame in islice(image.frames(), 1, None) if image.n_frames > 1 else ():
        if not np.array_equal(frame, values, equal_nan=True):
            raise InputError(f"The mask {image.name} has {image.n_frames} frames that differ.")
    values = np.where(np.isfinite(values), values, 0)
    # Resampling leaves rounding error, such as 1e-15, where there was 0.
    values = np.where(values > 1e-6 * min(values.max(), 1), values, 0)
    positive = values[values > 0]
    if not positive.size:
        raise InputError(f"The mask {image.name} is empty.")
    binary = positive.min() == positive.max()
    if binary or (threshold is None and looks_like_labels(image, values)):
        inside = (values > (0 if binary else 0.5)).astype(np.uint8)
        return image.geometry.resample(inside, geometry) > 0
    if threshold is None and positive.max() > 1.5:
        raise InputError(
            f"The mask {image.name} is neither labels nor probabilities, with values up to "
            f"{positive.max():g}; set mask_threshold."
        )
    level = GREY_THRESHOLD if threshold is None else threshold
    return image.geometry.resample(values.astype(np.float64), geometry, linear=True) > level


def mask_on(run: BrainImage, image: BrainImage, role: str, threshold: float | None) -> np.ndarray:
    """The user's mask or target on the run's items, unless it does not belong there."""
    name = f"The {role} {image.name}"
    require_mask_fits(name, image.geometry, run.name, run.geometry)
    if isinstance(image.geometry, Greyordinates):
        placed = Placed(image.name, image.geometry, image.frame() > 0)
        require_same_order(placed, Placed(run.name, run.geometry), if_in_doubt=True)
    mask = read_mask(image, run.geometry, threshold)
    if not mask.any():
        raise InputError(
            f"{name} leaves none of the {run.geometry.noun} of {run.name}: it lies in another "
            "space, is smaller than those, or the threshold is too high."
        )
    if not image.geometry.same_as(run.geometry):
        require_in_brain(name, mask, run)
    return mask


def require_in_brain(name: str, inside: np.ndarray, run: BrainImage) -> None:
    """For a mask or a map that was brought onto the run's geometry from another."""
    brain = automatic_mask(run)
    needed = 0.5 * min(inside.sum(), brain.sum())
    if (inside & brain).sum() < needed and run.geometry.find_edge(brain) is None:
        brain = with_margin(brain, run.geometry)  # a ribbon of cortex is thinner than a region
    if (inside & brain).sum() < needed:
        raise InputError(
            f"{name} mostly misses the brain in {run.name}, so it seems to be in another space."
        )


def with_margin(brain: np.ndarray, geometry: Geometry) -> np.ndarray:
    """The brain, and the items around it that an atlas's regions often take in."""
    everything = geometry.select(np.ones(geometry.size, bool))
    blurred = everything.smooth(brain[:, None].astype(np.float32), _MARGIN_FWHM * geometry.spacing)
    return brain | (blurred[:, 0] > _MARGIN_LEVEL)


def automatic_mask(run: BrainImage) -> np.ndarray:
    """The brain in a run's first frames. It is empty if that cannot be told from the air."""
    frames = list(islice(filterfalse(is_blank, run.frames()), _FIRST_FRAMES))
    first = np.array(frames or [run.frame()])
    with np.errstate(invalid="ignore", over="ignore"):
        steady = first[_SETTLING - _FIRST_FRAMES :]
        spread = steady.max(axis=0).astype(np.float64) - steady.min(axis=0)
        level = first.mean(axis=0, dtype=np.float64)
    return run.geometry.find_brain(level, spread)
