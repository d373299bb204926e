"""Packed and mixed rows, against plain arrays."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import pdist

from napari_fmriclust.algorithms.noise_floor import denoised, noise_floor, prominence
from napari_fmriclust.algorithms.rows import MixedRows, PackedRows, rescale


def smooth(rows):
    return gaussian_filter1d(rows, 1.5, axis=0)


def test_packed_rows_keep_the_weak_beside_the_strong():
    random, size = np.random.default_rng(0), 9000
    rows = random.standard_normal((size, 10), np.float32)
    rows *= np.geomspace(1e-6, 1, size, dtype=np.float32)[:, None]
    rows[:20] = 0
    rows[30, 1:] = 0
    packed, exact = PackedRows.smoothing(rows, smooth), smooth(rows)
    errors = np.linalg.norm(packed[:] - exact, axis=1)
    assert (errors <= 1e-3 * np.linalg.norm(exact, axis=1)).all()
    some = random.choice(size, 9)
    np.testing.assert_array_equal(packed[some], packed[:][some])
    assert 2 * packed.levels.nbytes == rows.nbytes
    np.testing.assert_allclose(rescale(packed, each=True), rescale(exact, each=True), rtol=1e-3)
    np.testing.assert_allclose(packed[:], exact, atol=1e-3)


@pytest.mark.parametrize("unit", [False, True])
def test_mixed_rows_are_those_of_the_product(unit):
    rows, mix = np.split(np.random.default_rng(0).standard_normal((106, 6)), [100])
    exact = rows @ mix
    exact /= np.linalg.norm(exact, axis=1, keepdims=True) if unit else 1
    np.testing.assert_allclose(MixedRows(rows, mix, unit)[10:40], exact[10:40])


def test_the_noise_floor_is_that_of_neither_signals_nor_empty_components():
    variances = np.repeat([9.0, 2.0, 0.0], [4, 12, 40])
    assert noise_floor(variances) == 2
    repeats = np.random.default_rng(0).uniform(0.5, 3, 56)
    assert noise_floor(variances * repeats, repeats) == pytest.approx(2)


def test_prominence_counts_signal_in_units_of_noise():
    rows = 5 * np.random.default_rng(0).standard_normal((8000, 20))
    assert prominence(rows) < 1
    rows[:, :2] *= 2
    assert prominence(rows) == pytest.approx(6, abs=0.8)


def test_denoised_means_keep_differences_of_signal_and_shrink_those_of_noise():
    random = np.random.default_rng(0)
    means = random.standard_normal((2000, 20), np.float32)
    means[:, 0] *= 10
    found = denoised(means, np.ones(2000))
    lengths = np.sort(np.linalg.norm(found, axis=0))
    assert lengths[-1] == pytest.approx(np.linalg.norm(means[:, 0]), rel=0.01)
    assert lengths[-2] < 0.6 * np.sqrt(2000)
    # Too few regions tell nothing of the noise.
    few = denoised(means[:5], np.ones(5))
    np.testing.assert_allclose(pdist(few), pdist(means[:5]), rtol=1e-3)
