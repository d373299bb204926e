"""The leading components of many people's rows side by side, in fixed memory.

This is MIGP (Smith et al., NeuroImage 2014): each person is added, and the weakest are dropped.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

_SAMPLE = 20_000


def joined_components(people: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Items x `count`.

    Twice as many pass from each person to the next, as a weak one may gain from those who follow.
    """
    people = iter(people)
    rows = next(people)
    for own in people:
        step = max(1, len(rows) // _SAMPLE)
        sample = np.hstack([rows[::step], own[::step]])
        axes = np.linalg.eigh(sample.T @ sample)[1][:, : -2 * count - 1 : -1]
        earlier, added = np.split(np.ascontiguousarray(axes), [rows.shape[1]])
        rows = rows @ earlier
        rows += own @ added
    return np.ascontiguousarray(rows[:, :count])
