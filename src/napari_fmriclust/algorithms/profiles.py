"""Describe items by the places that they are most connected with.

A group's components differ most along smooth gradients, which many maps cut about equally well.
Networks stand out once a connection counts mainly as strong or weak.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

from .. import constants
from ..parallel import in_parallel
from ..progress import Progress, silent
from .features import rescale
from .networks import spread_sample

_SAMPLE, _BLOCK = 6000, 2000
_FEWEST = 6  # components, as the split into a few networks may not lie in the very first


def profile_components(
    rows: np.ndarray, n_networks: int, progress: Progress = silent
) -> np.ndarray:
    """One for each network, of how far each item is among the nearest to each of some seeds.

    A seed's nearest are as many as a network has on average.
    """
    random, units = np.random.default_rng(0), rows.copy()
    rescale(units)
    seeds = units[spread_sample(len(units), constants.PROFILE_SEEDS, random)]
    sample = units[spread_sample(len(units), _SAMPLE, random)]
    correlations = seeds @ sample.T
    levels = np.quantile(correlations, 1 - 1 / max(n_networks, 2), axis=1).astype(np.float32)
    spread = max(float(correlations.std()), 1e-6)

    def profiles(some: np.ndarray) -> np.ndarray:
        strong = np.tanh((some @ seeds.T - levels) / spread)
        return strong - strong.mean(axis=1, keepdims=True)

    known = profiles(sample)
    centre, count = known.mean(axis=0), min(max(n_networks, _FEWEST), *rows.shape)
    known -= centre
    leading = len(seeds) - count, len(seeds) - 1
    axes = eigh(known.T @ known, subset_by_index=leading)[1][:, ::-1].copy()
    blocks = np.split(units, range(_BLOCK, len(units), _BLOCK))
    found = in_parallel(
        lambda some, _: (profiles(some) - centre) @ axes, blocks, progress, "Finding profiles"
    )
    return np.vstack(found)
