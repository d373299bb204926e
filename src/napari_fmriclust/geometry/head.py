"""Find the brain in a volume."""

from __future__ import annotations

import numpy as np
import scipy  # which loads its parts on first use

# No human brain, with a generous margin, is larger: in litres, and in cm² across.
_LARGEST_VOLUME, _LARGEST_SECTION = 2.6, 280.0
# Scaled to its own mean, air varies at least this many times as much as the brain's core.
_AIR_NOISE = 4.0
_EDGE_MM = 4.0


def find_brain(level: np.ndarray, spread: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The brain, from each voxel's mean and range; nothing, if it cannot be told from the air.

    That is the bright part of a raw run, the quiet part of one scaled voxel by voxel, and the
    varying part of a masked or zero-mean one.
    """
    finite = np.isfinite(spread) & np.isfinite(level)
    varying = finite & (spread > 0)
    if not varying.any():
        return varying
    if _is_scaled_with_air(level, spread, varying, sides):
        steadiness = np.divide(1, spread, out=np.zeros_like(spread), where=varying)
        brain = _filled(_bright(steadiness, varying, 0.4)) & varying
    elif _has_a_level(level[varying], spread[varying], may_be_flat=not _too_large(varying, sides)):
        floor = min(0, np.percentile(level[finite], 2))
        brain = _bright(np.where(finite, level - floor, 0), varying, 0.4)
        return brain | _flaws(brain, ~varying)
    elif varying.mean() > 0.6 or _too_large(varying, sides):
        # Zero-mean with the air still in: tissue varies more than air does.
        brain, surely = (_bright(np.where(finite, spread, 0), varying, at) for at in (0.3, 0.6))
        if _too_large(varying, sides) and _filled(surely).sum() < 0.9 * brain.sum():
            return np.zeros_like(brain)  # it fades into the air
    else:
        brain = varying
    if _too_large(brain, sides):
        return np.zeros_like(brain)
    return brain | _flaws(brain, ~varying)


def find_edge(brain: np.ndarray, sides: np.ndarray) -> np.ndarray | None:
    """The brain's outer 4 mm, or outer voxel, and all beyond. The end of a slab is no edge.

    A run that was cut down to a ribbon of cortex is all edge, and so shows none.
    """
    solid = _filled(brain)
    if solid.all():
        return None
    depth = scipy.ndimage.distance_transform_edt(solid, sides)
    edge = (depth <= _EDGE_MM) | ~scipy.ndimage.binary_erosion(solid, border_value=1)
    return edge if 2 * (edge & brain).sum() < brain.sum() else None


def _has_a_level(level: np.ndarray, spread: np.ndarray, *, may_be_flat: bool) -> bool:
    """A flat one may be a constant that was added to a zero-mean run."""
    noise = 2 * np.percentile(spread, 90)
    if np.percentile(np.abs(level), 90) < noise:
        return False
    return may_be_flat or bool(np.ptp(np.percentile(level, [5, 95])) > noise / 2)


def _is_scaled_with_air(
    level: np.ndarray, spread: np.ndarray, varying: np.ndarray, sides: np.ndarray
) -> bool:
    """Whether many voxels have the mean of those at the centre, but vary far more."""
    voxels = np.flatnonzero(varying)
    voxels = voxels[:: 1 + len(voxels) // 50_000]
    indices = np.array(np.unravel_index(voxels, varying.shape))
    distances = sides**2 @ (indices - indices.mean(axis=1, keepdims=True)) ** 2
    level, spread = level.take(voxels), spread.take(voxels)
    core = distances <= np.percentile(distances, 5)
    air = spread > _AIR_NOISE * np.median(spread[core])
    if air.mean() < 0.15:
        return False
    return bool(abs(np.median(level[air]) - np.median(level[core])) < np.median(spread[air]) / 4)


def _too_large(region: np.ndarray, sides: np.ndarray) -> bool:
    voxel = sides.prod()
    sections = [region.sum(axis=((axis + 1) % 3, (axis + 2) % 3)).max() for axis in range(3)]
    widest = (np.array(sections) * voxel / sides).max()
    return bool(region.sum() * voxel > _LARGEST_VOLUME * 1e6 or widest > _LARGEST_SECTION * 100)


def _filled(region: np.ndarray) -> np.ndarray:
    return scipy.ndimage.binary_fill_holes(region.squeeze()).reshape(region.shape)


def _flaws(brain: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """Constant or NaN patches that border on the brain more than on air. They are to be counted."""
    patches = scipy.ndimage.label(dead, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(patches.ravel())
    on_brain, on_air = (
        np.bincount(patches[scipy.ndimage.binary_dilation(part)], minlength=len(sizes))
        for part in (brain, ~brain & ~dead)
    )
    return dead & ((on_brain > on_air) & (sizes < 0.2 * brain.sum()))[patches]


def _bright(image: np.ndarray, varying: np.ndarray, share: float) -> np.ndarray:
    """The large bright parts: above a share of the median of all that is above it."""
    values = image[varying]
    threshold = values.mean()
    for _ in range(4):
        threshold = share * np.median(values[values >= min(threshold, values.max())])
    bright = image >= threshold
    if (varying & ~bright).sum() < 0.1 * bright.sum():
        return varying  # there is no background to remove
    return _large_parts(bright) & varying


def _large_parts(region: np.ndarray) -> np.ndarray:
    # An opening cuts the thin bridges to scalp and eyes. The padding spares thin slabs.
    opened = scipy.ndimage.binary_opening(np.pad(region, 2, mode="edge"))[2:-2, 2:-2, 2:-2]
    parts = scipy.ndimage.label(opened if opened.any() else region)[0]
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    core = (sizes >= 0.1 * sizes.max())[parts]
    return scipy.ndimage.binary_dilation(core) & region
