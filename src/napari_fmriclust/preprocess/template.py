"""Fit a head to the MNI152 template, and refuse a fit that is not plainly right."""

from __future__ import annotations

from functools import cache

import numpy as np
import scipy

from ..geometry.registration import TEMPLATE_SPACE, Alignment, Box, as_matrix
from ..geometry.space import Space
from ..io.reading import open_volume
from ..io.shipped import mni_template_path
from ..parallel import in_parallel
from ..progress import Progress
from .fitting import COARSE, FINE, STAGE, Fitter, starts_between
from .heads import Head, Picture

# The template's volume over an adult brain's. An infant's or an animal's is beyond these.
_SIZE_RATIOS = 0.8, 2.1
_USUAL_SCALE = 1.1
# With less of the template in view, a fit's height and pitch are not held.
_LEAST_COVERED = 0.8
_LEAST_OVERLAP, _LEAST_MARGIN = 0.88, 1.2
# Detail correlates so well only where two brains lie within a few mm of each other.
_IN_PLACE = 0.15
_WRONG_WAYS = {
    "front and back": (-1, -1, 1),
    "top and bottom": (-1, 1, -1),
    "front and back, and top and bottom,": (1, -1, -1),
}


class NoFit(Exception):
    """Says why, as a clause."""


@cache
def template(kind: str = "t1") -> Picture:
    """The template, or its "gm", from 0 to 1."""
    path = mni_template_path()
    image = open_volume(path.with_name(path.name.replace("_t1_", f"_{kind}_")))
    values = image.frame_array()
    picture = Picture.of(values, image.geometry)
    return Picture(picture.values / np.float32(values.max()), picture.grid)


def template_box() -> Box:
    grid = open_volume(mni_template_path()).geometry
    return Box(grid.shape, as_matrix(grid.affine), Space(TEMPLATE_SPACE, named=True))


@cache
def template_brain() -> Picture:
    picture = template()
    return Picture(
        scipy.ndimage.binary_fill_holes(picture.values > 0.1).astype(np.float32), picture.grid
    )


def lies_in_template(head: Head) -> bool:
    """Whether the head was brought there already, though its file does not say so."""
    if not np.allclose(head.grid.affine[:3, :3], np.diag(head.grid.voxel_size), atol=1e-3):
        return False
    here = np.eye(4)
    return _overlap(head, here)[0] > _LEAST_OVERLAP and head.likeness(template(), here) > _IN_PLACE


def require_size(head: Head) -> None:
    litres, whole = head.litres(head.brain), template_brain()
    if litres < whole.litres(whole.values) * _LEAST_COVERED / _SIZE_RATIOS[1]:
        raise NoFit(f"it shows {litres:.2g} litres of brain, too little for an adult's whole brain")


def fit_template(head: Head, progress: Progress) -> Alignment:
    """An affine fit. It must beat those that start from the head turned the wrong way round."""
    target, near = template(), scipy.ndimage.binary_dilation(head.brain, iterations=3)
    centres = head.centre_of(head.brain), target.centre_of(template_brain().values)
    coarse = Fitter(head.bare, near, target, COARSE, rigid=False)
    right, *wrong = in_parallel(
        lambda signs, step: coarse.best_of(
            starts_between(*centres, _USUAL_SCALE * np.diag(signs)), step
        ),
        [(1, 1, 1), *_WRONG_WAYS.values()],
        progress,
        STAGE,
    )
    rival, exchanged = max(zip((fit.information for fit in wrong), _WRONG_WAYS, strict=True))
    if rival > _LEAST_MARGIN * right.information:
        raise NoFit(f"its header seems to have {exchanged} exchanged")
    matrix = Fitter(head.bare, near, target, FINE, rigid=False)(right.matrix, progress).matrix
    (overlap, covered), ratio = _overlap(head, matrix), np.linalg.det(matrix)
    if covered < _LEAST_COVERED:
        raise NoFit(f"it covers only about {covered:.0%} of the brain")
    if not _SIZE_RATIOS[0] < ratio < _SIZE_RATIOS[1]:
        raise NoFit(f"its brain has {1 / ratio:.0%} of the template's volume, unlike an adult's")
    if overlap < _LEAST_OVERLAP or right.information < _LEAST_MARGIN * rival:
        raise NoFit("it does not fit an adult human brain that lies as its header says")
    margin = round(right.information / max(rival, 1e-3), 2)
    return Alignment(as_matrix(matrix), template_box(), "MNI152 template", margin)


def _overlap(head: Head, matrix: np.ndarray) -> tuple[float, float]:
    """The two brains' Dice within the field of view, and the template's share that lies there."""
    whole = template_brain()
    seen = whole.seen_from(head.grid, matrix) > 0.5
    dice = 2 * (seen & head.brain).sum() / (seen.sum() + head.brain.sum())
    return float(dice), head.litres(seen) * np.linalg.det(matrix) / whole.litres(whole.values)
