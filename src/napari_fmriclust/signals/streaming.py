"""One pass over a run: the items to cluster, and a survey that depends on no mask."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.motion import MotionTracker, Poses
from ..io.image import BrainImage
from ..progress import Progress
from .repeats import is_blank

_CANDIDATES, _SAMPLE = 10_000, 4000


@dataclass(frozen=True, eq=False)
class Survey:
    """What decides how a run is cleaned."""

    sample: np.ndarray  # frames x some of the head's items, all finite but in blank frames
    blank: np.ndarray  # flags the frames that another tool has zeroed
    tracker: MotionTracker | None

    def poses(self, kept: np.ndarray) -> Poses | None:
        return self.tracker.poses(np.flatnonzero(kept)) if self.tracker else None


class _Rows:
    """Fills a float32 matrix with frames, less the first and over a unit.

    So nothing is lost to a large baseline, and nothing overflows at an odd scale.
    """

    def __init__(self, out: np.ndarray) -> None:
        self.out, self.filled, self.unit = out, 0, 1.0

    def add(self, frame: np.ndarray) -> None:
        if not self.filled:
            finite = np.where(np.isfinite(frame), frame, 0)
            self.baseline = finite.astype(np.result_type(frame.dtype, np.float32))
            if (typical := np.abs(self.baseline[finite != 0])).size:
                self.unit = float(2 ** np.round(np.log2(np.median(typical))))
        row = self.out[self.filled]
        with np.errstate(invalid="ignore", over="ignore"):
            np.multiply(frame - self.baseline, 1 / self.unit, out=row, casting="same_kind")
        self.filled += 1


def read_run(
    run: BrainImage,
    mask: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
    *,
    track: bool,
    progress: Progress,
) -> tuple[Survey, float]:
    """Fill `out` with the mask's items in the kept frames. Gives their unit too."""
    items, candidates = np.flatnonzero(mask), _candidates(run)
    tracker = run.motion_tracker() if track else None
    rows, sample = _Rows(out), _Rows(np.empty((run.n_frames, len(candidates)), np.float32))
    blank = np.zeros(run.n_frames, bool)
    for index, frame in enumerate(run.frames(np.concatenate([items, candidates]), tracker)):
        progress("Reading", index / run.n_frames)
        surveyed = frame[len(items) :]
        blank[index] = is_blank(surveyed)
        sample.add(surveyed)
        if kept[index]:
            rows.add(frame[: len(items)])
    blank &= not blank.all()
    return Survey(_of_the_head(sample, blank), blank, tracker), rows.unit


def _candidates(run: BrainImage) -> np.ndarray:
    first = run.frame()
    filled = np.flatnonzero(np.isfinite(first) & (first != 0))
    items = filled if len(filled) > 1 else np.arange(len(first))
    return np.sort(np.random.default_rng(0).choice(items, min(len(items), _CANDIDATES), False))


def _of_the_head(sample: _Rows, blank: np.ndarray) -> np.ndarray:
    """The brighter items. In a run with no mean, that is a fair share of them."""
    with np.errstate(invalid="ignore", over="ignore"):
        change = sample.out.mean(axis=0, where=~blank[:, None])
    finite = np.flatnonzero(np.isfinite(change))
    level = np.abs(change + sample.baseline / sample.unit)[finite]
    bright = finite[level * len(level) >= level.sum() / 2]
    return sample.out.take(bright[:: 1 + len(bright) // _SAMPLE], axis=1)
