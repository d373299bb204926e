import re

import numpy as np
import pytest
from heads import FRAMES, NETWORKS, SHAPE, drifting, on_grid, prepared, still_head
from helpers import ari, blocks, image, values
from nilearn import signal
from scipy import ndimage
from scipy.signal import butter, sosfiltfilt

from napari_fmriclust import cluster, inspect
from napari_fmriclust.signals.planning import PULSATION
from napari_fmriclust.signals.regression.filtering import Butterworth


def test_drift_is_removed_as_by_nilearns_cosines():
    head = still_head()
    data = drifting(head.data)
    series = prepared(data, mask=head.mask)
    expected = signal.clean(
        data[head.truth > 0].T.astype(float),
        filter="cosine",
        high_pass=0.008,
        t_r=2.0,
        standardize="zscore_sample",
    )
    np.testing.assert_allclose(series.values * np.sqrt(FRAMES - 1), expected, atol=1e-3)


@pytest.mark.parametrize("t_r", [0, 0.4], ids=["unknown TR", "too short for a cosine"])
def test_drift_is_removed_whatever_the_tr(t_r):
    head = still_head()
    bold, still = on_grid(drifting(head.data), t_r=t_r), prepared(head.data, mask=head.mask)

    def likeness(**options):
        return (prepared(bold, mask=head.mask, **options).values * still.values).sum(axis=0).mean()

    assert likeness() > 0.96 > 0.88 > likeness(drift_cutoff=0, estimate_motion=False)


def test_runs_of_any_length_describe_their_drift_in_the_same_words():
    data = drifting(still_head().data)
    said = [prepared(on_grid(data, t_r=t_r)).reports[0].drift for t_r in (2, 0.4, 0)]
    assert said[0] == "cosines below 0.008 Hz where slow drift remained" != said[1]
    assert re.sub(r"[\d.]+", "0.008", said[1]) == said[0] and "cycles per run" in said[2]


@pytest.mark.parametrize("kind", ["cosine", "butterworth"])
def test_drift_is_not_removed_twice(kind):
    head = still_head()
    data, inside = np.zeros_like(head.data), head.brain
    raw = drifting(head.data)[inside].T
    data[inside] = signal.clean(raw, filter=kind, high_pass=0.01, t_r=2.0).T
    assert prepared(data).reports[0].drift == ""
    assert prepared(drifting(head.data), high_pass=0.01).reports[0].drift == ""


@pytest.mark.parametrize("frames", [34, 97, 3000])
def test_filter_is_scipys(frames):
    series = np.random.default_rng(0).standard_normal((frames, 5))
    expected = sosfiltfilt(butter(5, [0.01, 0.1], "band", output="sos", fs=1.25), series, axis=0)
    np.testing.assert_allclose(Butterworth(0.01, 0.1, 0.8)(series), expected, atol=1e-8)


def test_pulsation_is_removed_on_request_and_networks_are_not():
    head, random = still_head(), np.random.default_rng(0)
    maps = ndimage.gaussian_filter(random.standard_normal((*SHAPE, 4)), (3, 3, 3, 0))
    phases = np.pi * np.cumsum(random.normal(0.7, 0.25, (2, FRAMES)), axis=1)
    pulses = 8 * maps / maps.std() @ np.vstack([np.sin(phases), np.cos(phases)])
    bold = on_grid((head.data + pulses * head.brain[..., None]).astype(np.float32))
    options = {"mask": head.mask, "n_clusters": NETWORKS}
    result = cluster(bold, remove_pulsation=True, **options)
    assert ari(head.truth, result.labels) > 0.9 and "pulsation" in result.summary()
    left_in = cluster(bold, **options)
    assert ari(head.truth, left_in.labels) < 0.8
    assert prepared(head.data, remove_pulsation=True).reports[0].regressed.get(PULSATION, 0) <= 1


def test_series_are_the_same_on_any_number_of_threads():
    from threadpoolctl import threadpool_limits

    bold = blocks(shape=(20, 20, 20), frames=200)[0]
    found = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            found.append(prepared(values(bold), low_pass=0.1).values)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("t_r", [1.8, 2.0])
def test_a_cluster_with_no_less_power_when_fast_is_marked_as_pulse(t_r):
    random, truth = np.random.default_rng(0), np.indices((12, 6, 6))[0] // 4
    hertz = np.fft.rfftfreq(200, 2.0)
    gains = np.array([hertz < 0.06, hertz < 0.06, np.where(hertz < 0.1, 1, 0.92)])
    courses = np.fft.irfft(gains * np.exp(2j * np.pi * random.random(gains.shape)))
    data = 1000 + 200 * courses[truth] + random.standard_normal((*truth.shape, 200))
    atlas = image(truth.astype(np.int16) + 1)
    found = inspect(atlas, image(data.astype(np.float32)), t_r=t_r, drift_cutoff=0).artefacts
    assert found.pulsing.tolist() == [False, False, True]
