"""The leading components of many people's rows side by side, in fixed memory.

This is MIGP (Smith et al., NeuroImage 2014): each person is added, and the weakest are dropped.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from ..parallel import in_parallel

_SAMPLE, _BLOCK = 20_000, 4000


def joined_components(people: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Items x `count`.

    Twice as many pass from each person to the next, as a weak one may gain from those who follow.
    """
    return np.ascontiguousarray(reduce(partial(_joined, count=2 * count), people)[:, :count])


def _joined(rows: np.ndarray, own: np.ndarray, count: int) -> np.ndarray:
    step = max(1, len(rows) // _SAMPLE)
    sample = np.hstack([rows[::step], own[::step]])
    axes = np.linalg.eigh(sample.T @ sample)[1][:, : -count - 1 : -1].copy()
    joined = np.empty((len(rows), axes.shape[1]), np.float32)
    in_parallel(
        lambda some, _: np.matmul(np.hstack([rows[some], own[some]]), axes, out=joined[some]),
        (slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)),
    )
    return joined
