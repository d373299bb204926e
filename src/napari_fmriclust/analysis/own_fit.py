"""What an individual map says of its person: how much better than its atlas it fits other frames.

The fit is the DCBC. Homogeneity would not do: in smooth noise it rises as clusters get rounder.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..parallel import one_blas_thread
from ..progress import Progress, silent
from ..signals.features.weighting import Weighting
from ..signals.series import Series
from .boundaries import BinnedPairs, Score
from .overlap import Overlap

NO_GAIN = "it fits held-out frames no better than its atlas, so it says nothing of this person"
_STANDARD_ERRORS, _PAIRS = 2.0, 100_000


def beats_atlas(figures: Mapping[str, float | None]) -> bool:
    gain, error = figures.get("atlas_gain") or 0, figures.get("atlas_gain_error") or 0
    return gain > _STANDARD_ERRORS * error


@one_blas_thread()
def gain_over(
    atlas: np.ndarray, maps: Sequence[np.ndarray], series: Series, progress: Progress = silent
) -> dict[str, float | None]:
    """The figures of an atlas's fits to the two halves of the frames, which are -1 off a sample."""
    used = maps[0] >= 0
    sample, atlas, maps = series.restricted(used), atlas[used], [each[used] for each in maps]
    pairs = BinnedPairs.of(sample.domain, _PAIRS)
    if not pairs.used.any():
        return dict.fromkeys(["atlas_gain", "atlas_gain_error", "split_half_ari"], 0.0)
    before, blocks = pairs.matched_contrast(atlas), []
    for half, labels in zip(sample.restricted(pairs.used).halves(), reversed(maps), strict=True):
        products = pairs.products(_evened(half), progress)
        blocks.append((pairs.matched_contrast(labels) - before) @ products)
    gain = Score.of(blocks)
    figures: dict[str, float | None] = {"atlas_gain": gain.value, "atlas_gain_error": gain.error}
    # The halves of a copy agree perfectly, and so do those of noise that leaves the atlas as it is.
    return figures | {"split_half_ari": Overlap(*maps).ari() if beats_atlas(figures) else 0.0}


def _evened(half: Series) -> Series:
    """Or a few slow swings would decide the score, and its error be too large to tell a gain."""
    if half.targets is not None:
        return half
    weighting = Weighting.of(half.values, half.run_lengths)
    return half.with_values(weighting(half.values).astype(np.float32))
