"""A simulated run with known networks, on the fsaverage5 mesh that nilearn ships."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .io.surfaces import surface_image
from .io.templates import fsaverage5

if TYPE_CHECKING:
    from nilearn.surface import SurfaceImage

_PATCHES, _NOISE_FWHM = 28, 5.0


@dataclass(frozen=True)
class SurfaceSimulation:
    bold: SurfaceImage  # zero on the medial wall
    networks: SurfaceImage  # the truth


def simulate_surface(
    n_frames: int = 150, n_networks: int = 7, *, noise: float = 2.5, seed: int = 0
) -> SurfaceSimulation:
    """Simulate a run on the cortex, with mirrored networks, a global signal and smooth noise.

    Parameters
    ----------
    n_frames, n_networks : int
    noise : float
        The noise's standard deviation over a network signal's.
    seed : int

    Returns
    -------
    SurfaceSimulation
        `bold` and the true `networks`, as nilearn surface images on fsaverage5.

    Examples
    --------
    >>> result = cluster(simulate_surface().bold)  # doctest: +SKIP
    """
    geometry = fsaverage5()
    everywhere = np.ones(geometry.size)
    cortex = geometry.select(geometry.find_brain(everywhere, everywhere))
    random = np.random.default_rng(seed)

    # Laid out on the inflated mesh, so that no patch jumps a sulcus.
    points = [each.anatomy.inflated.points for each in geometry.cortices]
    points = [
        (each - each.mean(axis=0)) * [sign, 1, 1]
        for each, sign in zip(points, (-1, 1), strict=True)
    ]
    mirrored = cortex.gather(np.vstack(points))
    centres = random.choice(mirrored, max(_PATCHES, 3 * n_networks), replace=False)
    truth = KDTree(centres).query(mirrored)[1] % n_networks

    courses = ndimage.gaussian_filter1d(random.standard_normal((n_networks + 1, n_frames)), 1.5)
    courses /= courses.std(axis=1, keepdims=True)
    white, thermal = random.standard_normal((2, cortex.size, n_frames), np.float32)
    smooth = cortex.smooth(white, _NOISE_FWHM)
    series = courses[truth] + 0.7 * courses[-1] + noise * (smooth / smooth.std() + thermal) / 2**0.5
    frames = np.zeros((n_frames, geometry.size), np.float32)
    frames[:, cortex.mask] = 1000 + 5 * series.T
    networks = cortex.scatter(truth.astype(np.int32) + 1)
    return SurfaceSimulation(surface_image(frames, geometry), surface_image(networks, geometry))
