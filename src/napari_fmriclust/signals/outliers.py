"""Find the frames that would decide a map by themselves."""

from __future__ import annotations

import numpy as np

_SAMPLE = 4000


def outlier_frames(raw: np.ndarray) -> np.ndarray:
    """Flag non-steady first frames and spikes in a frames x voxels matrix."""
    sample = raw[:, :: max(1, raw.shape[1] // _SAMPLE)].astype(np.float64)
    flagged = np.zeros(len(sample), bool)
    # The second round fits the drift without the frames that the first one found.
    for _ in range(2):
        trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(sample)), 2)
        residuals = sample - trend @ (np.linalg.pinv(trend[~flagged]) @ sample[~flagged])
        spread = np.median(np.abs(residuals), axis=0)
        varying = spread > 1e-6 * np.abs(residuals).max(axis=0)
        if not varying.any():
            break
        scaled = residuals[:, varying] / spread[varying]
        energy = (scaled**2).mean(axis=1)
        spikes = (energy > 2 * np.median(energy)) & (_robust_z(energy) > 8)
        # Magnetisation settles from above, and from the very first frame.
        flagged = spikes | np.logical_and.accumulate(_robust_z(scaled.mean(axis=1)) > 4)
    return flagged


def _robust_z(values: np.ndarray) -> np.ndarray:
    deviations = values - np.median(values)
    return deviations / max(1.4826 * float(np.median(np.abs(deviations))), 1e-3)
