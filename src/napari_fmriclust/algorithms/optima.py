"""Local optima of size-normalised modularity, and the most typical of them.

On a correlation graph the objective is that of k-means. These moves are Lloyd's, without
scikit-learn, whose import alone takes 1 s; a whole clustering at 3 mm takes 0.1 to 0.2 s.
"""

from __future__ import annotations

import numpy as np

from ..parallel import in_parallel
from ..progress import Progress, silent
from .compiling import compiled
from .consensus import search_consensus
from .sums import weighted_means

_FEWEST_OPTIMA, _MOST_OPTIMA, _PASSES = 16, 100, 15
_ITEMS = 3000
# With more clusters than this, the luck of single ones evens out.
MOST_CLUSTERS = 40
# Where this much of the difference between two fits is on one side, it is no chance.
_ONE_SIDED = 0.5


def spread_sample(n_items: int, size: int, random: np.random.Generator) -> np.ndarray:
    """One item from each of `size` stretches. Items in a row are alike, so that beats chance."""
    if size >= n_items:
        return np.arange(n_items)
    bounds = np.arange(size + 1) * n_items // size
    return random.integers(bounds[:-1], bounds[1:])


def relax(
    rows: np.ndarray, labels: np.ndarray, passes: int, progress: Progress = silent
) -> np.ndarray:
    """Move all items to their nearest mean, for as long as that empties no cluster."""
    return _descend(rows, weighted_means(rows, labels)[0], labels, passes, progress)


def central_optimum(
    rows: np.ndarray,
    labels: np.ndarray,
    random: np.random.Generator,
    progress: Progress = silent,
    *,
    brief: bool = False,
) -> np.ndarray:
    """The map that agrees best with many local optima, unless `labels` clearly fits better.

    Real networks blend into each other, so many maps fit about equally well, and noise decides
    which is the best. What they have in common is repeated far better by other frames.
    """
    count = int(labels.max()) + 1
    if not 1 < count <= MOST_CLUSTERS:
        return labels
    few = rows[spread_sample(len(rows), _ITEMS, random)]
    wanted = _FEWEST_OPTIMA if brief else min(_FEWEST_OPTIMA * _ITEMS // len(few), _MOST_OPTIMA)
    optima = in_parallel(
        lambda starts, _: _descend(few, starts, np.zeros(len(few), np.int32), _PASSES, silent),
        [few[random.choice(len(few), count, replace=False)] for _ in range(wanted)],
        progress,
        "Comparing optima",
    )
    means = weighted_means(few, search_consensus(np.column_stack(optima), max_iter=3).labels)[0]
    central = _descend(rows, means, labels, 1, silent) if len(means) == count else labels
    lead = _explained(rows, labels) - _explained(rows, central)
    return labels if np.trace(lead) > _ONE_SIDED * np.linalg.norm(lead) else central


def _explained(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The scatter between the clusters, as a components x components matrix."""
    means, sizes = weighted_means(rows, labels)
    return (means.T * sizes) @ means


def _descend(
    rows: np.ndarray, means: np.ndarray, labels: np.ndarray, passes: int, progress: Progress
) -> np.ndarray:
    for done in range(passes):
        progress("Moving voxels", done / passes)
        moved, means, smallest = _step(rows, means @ rows.T, means)
        if not smallest:
            break
        labels, earlier = moved, labels
        if np.count_nonzero(labels != earlier) <= len(labels) // 1000:
            break
    return labels


@compiled(fastmath=True)
def _step(
    rows: np.ndarray, products: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's nearest mean, the new means, and the size of the smallest cluster."""
    labels, best = np.zeros(len(rows), np.int32), np.full(len(rows), -1e30, np.float32)
    for label in range(len(means)):
        offset = np.float32(0)
        for value in means[label]:
            offset += value * value / np.float32(2)
        for item in range(len(rows)):
            score = products[label, item] - offset
            labels[item] = label if score > best[item] else labels[item]
            best[item] = max(score, best[item])
    sums, sizes = np.zeros(means.shape, np.float32), np.zeros(len(means), np.int32)
    for item in range(len(rows)):
        label = labels[item]
        sizes[label] += 1
        for column in range(rows.shape[1]):
            sums[label, column] += rows[item, column]
    smallest = len(rows)
    for label in range(len(means)):
        smallest = min(smallest, sizes[label])
        for column in range(rows.shape[1]):
            sums[label, column] /= max(sizes[label], 1)
    return labels, sums, smallest
