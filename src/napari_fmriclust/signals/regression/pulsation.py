"""Find the courses of pulse and breathing, as spatial patterns that change too fast for BOLD."""

from __future__ import annotations

import numpy as np

from .components import left_by
from .drift import USUAL_TR

# The BOLD response passes little above this many Hz.
_FASTEST_BOLD = 0.1
# A pattern counts if its fast part is so many times as strong as noise's, and if its power
# there is at least this share of that at slow frequencies.
_STANDS_OUT, AS_FAST = 1.6, 0.7
_MOST_PATTERNS, _MOST_FREQUENCIES = 15, 400


def first_fast_cosine(n_frames: int, t_r: float | None) -> int:
    return int(n_frames * min(2 * (t_r or USUAL_TR) * _FASTEST_BOLD, 0.5))


def find_pulsation(sample: np.ndarray, regressors: np.ndarray, t_r: float | None) -> np.ndarray:
    """Frames x n: what `regressors` leave of it in a frames x items sample, the strongest first.

    A pattern's course is taken at all frequencies, since slow sampling folds part of it among the
    brain's own.
    """
    from scipy.fft import dct

    sample = left_by(regressors, sample)
    first_fast = first_fast_cosine(len(sample), t_r)
    fast = dct(sample, axis=0, norm="ortho")[first_fast :: 1 + len(sample) // _MOST_FREQUENCIES]
    strengths, directions = np.linalg.eigh(fast @ fast.T)
    count = min(int((strengths > _STANDS_OUT * np.median(strengths)).sum()), _MOST_PATTERNS)
    patterns = fast.T @ directions[:, ::-1][:, :count]
    courses = np.linalg.qr(sample @ patterns)[0]
    power = dct(courses, axis=0, norm="ortho") ** 2
    slow = power[: max(first_fast, 1)].mean(axis=0)
    speeds = power[first_fast:].mean(axis=0) / np.maximum(slow, 1e-30)
    return courses[:, speeds > AS_FAST]
