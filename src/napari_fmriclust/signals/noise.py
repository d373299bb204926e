"""Noise as smooth as a run, in space and in time, but with no structure of its own."""

from __future__ import annotations

import numpy as np
from scipy import fft

from ..geometry.voxels import VoxelDomain
from ..memory import require_memory
from ..progress import Progress, silent
from .series import Series

_FRAMES = 48


class NoiseModel:
    """A stationary Gaussian field with a run's mean autocorrelation in space and in time."""

    def __init__(self, series: Series, progress: Progress = silent) -> None:
        self.series = series
        assert isinstance(series.domain, VoxelDomain)
        box, sides = series.domain.box, series.domain.sides
        # What correlates further apart than this counts as structure, not as smoothness.
        reach = (np.array(box.shape) * sides).max() / 2
        padding = np.minimum(np.ceil(0.75 * reach / sides).astype(int), np.array(box.shape) - 1)
        self.shape = tuple(fft.next_fast_len(int(n), real=True) for n in box.shape + padding)
        self._cells = np.ravel_multi_index(np.nonzero(box), self.shape)

        frames = series.values[:: max(1, len(series.values) // _FRAMES)]
        power = np.zeros(1, np.float32)
        for index, frame in enumerate(frames):
            progress("Measuring smoothness", index / len(frames))
            power = power + self._power(frame - frame.mean())
        pairs = fft.irfftn(self._power(np.ones(series.n_voxels)), self.shape)
        covariance = fft.irfftn(power, self.shape) / np.maximum(pairs, 0.02 * series.n_voxels)
        lags = np.ix_(
            *(fft.fftfreq(n, 1 / n) * side for n, side in zip(self.shape, sides, strict=True))
        )
        distance = np.sqrt(sum(lag**2 for lag in lags)) / reach
        taper = np.cos(np.pi * np.clip(distance - 0.5, 0, 0.5)) ** 2
        correlation = covariance * taper / max(covariance.flat[0], 1e-30)
        self._spatial = np.maximum(fft.rfftn(correlation).real, 0).astype(np.float32)

        sample = series.values[:, :: max(1, series.n_voxels // 2000)]
        self._temporal = (np.abs(fft.rfft(sample, axis=0)) ** 2).mean(axis=1)

    @property
    def independent_frames(self) -> float:
        return 2 * float(self._temporal.sum() ** 2 / (self._temporal**2).sum())

    def variance(self, pattern: np.ndarray) -> float:
        """The variance of a weighted sum of voxels, if each had variance 1."""
        return float(fft.irfftn(self._spatial * self._power(pattern), self.shape).flat[0])

    def simulate(self, seed: int, progress: Progress = silent) -> Series:
        require_memory(self.series.n_bytes, "Simulating noise")
        random = np.random.default_rng(seed)
        values = np.empty_like(self.series.values)
        amplitude = np.sqrt(self._spatial)
        for index in range(len(values)):
            progress("Simulating noise", index / len(values))
            white = random.standard_normal((*amplitude.shape, 2), np.float32).view(np.complex64)
            spectrum = white[..., 0] * amplitude
            # The inverse of a real transform drops half the power of the zero plane.
            spectrum[..., 0] *= np.float32(np.sqrt(2))
            values[index] = fft.irfftn(spectrum, self.shape, workers=-1).take(self._cells)
        colour = np.sqrt(self._temporal)[:, None]
        for block in self.series.blocks():
            progress("Simulating noise", 1)
            values[:, block] = fft.irfft(
                fft.rfft(values[:, block], axis=0) * colour, len(values), axis=0
            )
        return self.series.with_values(values)

    def _power(self, values: np.ndarray) -> np.ndarray:
        box = np.zeros(self.shape, np.float32)
        box.flat[self._cells] = values
        return np.abs(fft.rfftn(box, workers=-1)) ** 2
