"""The refinement that all methods share, and the estimate of noise that sets its strength."""

import numpy as np
import pytest
from helpers import blocks
from scipy.special import softmax

from napari_fmriclust import cluster, constants
from napari_fmriclust.algorithms.features import Features, noise_share
from napari_fmriclust.algorithms.mixture import Probabilities, refine
from napari_fmriclust.methods import find_method
from napari_fmriclust.methods.applying import apply_method
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.preparation import prepare

SIZE = 6000
RING = ((np.arange(SIZE)[:, None] + [-3, -2, -1, 1, 2, 3]) % SIZE).astype(np.int32)
ALONE = np.full((SIZE, 1), -1, np.int32)


def stretches(count, scatter):
    truth = (np.arange(SIZE) // 100 % count).astype(np.int32)
    noise = scatter * np.random.default_rng(0).standard_normal((SIZE, 16))
    return truth, (np.eye(16)[truth] + noise).astype(np.float32)


def features(rows, neighbours=RING, noise=1.0):
    return Features(rows, rows, neighbours, np.full(SIZE, 6, np.int32), noise)


def test_without_neighbours_the_probabilities_are_a_gaussian_mixtures():
    truth, rows = stretches(3, 0.3)
    everywhere = Probabilities.of(np.full((SIZE, 3), 1 / 3))
    labels, found = refine(features(rows, ALONE), truth, everywhere)
    exact = softmax(rows[:, :3] / 0.3**2, axis=1)
    assert np.abs(found.table(3) - exact).mean() < 0.003
    assert (found.labels[:, 0] == labels).all() and (np.diff(found.values) <= 0).all()


def test_neighbours_mend_labels_unless_they_only_repeat_the_evidence():
    truth, rows = stretches(2, 0.7)
    noisy, smooth = (
        (refine(features(rows, noise=at), truth)[0] != truth).mean() for at in (1, 0.01)
    )
    assert noisy < 0.01 < smooth < (rows[:, :2].argmax(axis=1) != truth).mean()


def test_a_prior_decides_where_the_data_do_not():
    truth, rows = stretches(2, 0.3)
    rows[::10], wanted = np.eye(16)[:2].mean(axis=0), truth.copy()
    wanted[::10] = 1 - truth[::10]
    labels = refine(features(rows, ALONE), truth, Probabilities.of(np.eye(2)[wanted]))[0]
    assert (labels[::10] == wanted[::10]).all()


def test_a_table_of_many_clusters_keeps_each_items_likeliest():
    table = np.random.default_rng(0).dirichlet(np.full(300, 0.003), 50)
    kept = Probabilities.of(table)
    assert kept.values.shape[1] < 10
    assert (kept.labels[:, 0] == table.argmax(axis=1)).all()
    largest = table >= np.sort(table)[:, [-kept.values.shape[1]]]
    np.testing.assert_allclose(kept.table(300), table * largest, atol=1e-6)


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_the_noise_is_what_neighbours_do_not_share(share):
    random = np.random.default_rng(0)
    signal = random.standard_normal((SIZE // 200, 8)).repeat(200, axis=0)
    rows = (1 - share) ** 0.5 * signal / signal.std() + share**0.5 * random.normal(size=(SIZE, 8))
    assert noise_share(rows, RING) == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("contiguous", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [("modularity", {}), ("dmon", {"steps": 20}), ("consensus", {"n_resamples": 3})],
)
def test_every_method_gives_probabilities_that_favour_its_labels(name, options, contiguous):
    job, method = Request(bold=blocks(noise=5)[0]).clustering(), find_method(name)
    settings = method.settings(n_clusters=9, contiguous=contiguous, **options)
    found = apply_method(method, prepare(job.inputs, settings), settings)
    table = found.probabilities.table(9)
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert (table.argmax(axis=1) == found.labels).all() and table.max(axis=1).min() < 0.9


def test_a_result_records_its_constants():
    assert cluster(blocks()[0]).record.provenance.constants["bonus"] == constants.BONUS


def test_under_a_prior_a_swing_within_the_clusters_counts_less():
    truth, rows = stretches(2, 0.2)
    rows[:, [0, 2]] += np.random.default_rng(1).standard_normal((SIZE, 1), np.float32) / 2
    everywhere = Probabilities.of(np.full((SIZE, 2), 1 / 2))
    errors = (refine(features(rows, ALONE), truth, everywhere)[0] != truth).mean()
    assert errors < (rows[:, :2].argmax(axis=1) != truth).mean() / 2
