"""From the head's poses to regressors, censored frames and a figure for the summary."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.grid import Grid
from ...preprocess.realignment import out_of_reach, reach
from ...preprocess.tracking import Poses, distances_from_median
from .cleaning import nuisance_basis

# Estimates that vary this many times as much as their error show that the head moved.
MOVED = 6.0
# Censoring mends this share of frames that are out of reach.
_MOST_BEYOND = 0.25
# Products of the poses matter from this size, in voxels squared. So many of them are enough.
_CURVED, _MOST_PRODUCTS = 0.003, 12


@dataclass(frozen=True)
class HeadMotion:
    """How far the head moved in a run, in mm, with turns as arcs on a 50 mm sphere."""

    farthest: float  # from its median position
    mean_displacement: float  # framewise
    estimated: bool  # from the frames themselves, and not taken from a table

    @classmethod
    def of(cls, poses: np.ndarray, *, estimated: bool) -> HeadMotion:
        steps = framewise_displacement(poses)[1:]
        farthest = distances_from_median(poses).max()
        return cls(round(float(farthest), 3), round(float(steps.mean()), 3), estimated)


def framewise_displacement(poses: np.ndarray) -> np.ndarray:
    """That of Power et al. (2012), from frames x 6 in mm."""
    return np.abs(np.diff(poses, axis=0, prepend=poses[:1])).sum(axis=1)


def distant_frames(name: str, poses: Poses, grid: Grid) -> np.ndarray:
    """Flag the frames too far off for regression, in a run that was not realigned."""
    beyond = out_of_reach(poses, grid)
    if beyond.mean() > _MOST_BEYOND:
        raise InputError(
            f"The head moves up to {poses.distances.max():.1f} mm in {name}, and regression mends "
            f"about {reach(grid):.1f} mm. Realignment needs preprocess, and more than a few slices."
        )
    return beyond


def sure_displacement(poses: Poses) -> np.ndarray:
    """Framewise displacement less its standard error, so that a noisy estimate censors nothing."""
    errors = np.diff(poses.errors, axis=1, prepend=poses.errors[:, :1])
    return framewise_displacement(poses.values) - np.linalg.norm(errors, axis=0).sum(axis=1)


def motion_regressors(poses: np.ndarray, errors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The courses of motion in some rows of `Poses`, if any stands above the estimate's own error.

    In a still run the estimate is made of brain signal, which must not be regressed. What the
    `known` regressors explain is no evidence. The clearest course comes first.
    """
    explained = nuisance_basis(known, detrend=True)
    values, errors = (each - explained @ (explained.T @ each) for each in (poses, errors))
    sizes, axes = np.linalg.eigh(sum(patch.T @ patch for patch in errors))
    # A single slice says nothing of three directions.
    seen = sizes > 1e-8 * sizes.max()
    whitening = axes[:, seen] / np.sqrt(sizes[seen])
    _, ratios, directions = np.linalg.svd(values @ whitening, full_matrices=False)
    courses = poses @ whitening @ directions.T
    return courses if (ratios**2 > MOVED).any() else courses[:, :0]


def with_products(courses: np.ndarray, shifts: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The courses and, if `shifts` in voxels are too large to act linearly, their main products."""
    if not courses.size:
        return courses
    products = np.einsum("fa,fb->fab", shifts, shifts).reshape(len(shifts), -1)
    explained = nuisance_basis(np.column_stack([known, courses]), detrend=True)
    products -= explained @ (explained.T @ products)
    main, sizes, _ = np.linalg.svd(products, full_matrices=False)
    count = min(int((sizes > _CURVED * np.sqrt(len(shifts))).sum()), _MOST_PRODUCTS)
    return np.column_stack([courses, main[:, :count]])
