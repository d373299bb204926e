import numpy as np
import pytest
from helpers import AFFINE, ari, blocks, image, reoriented, save
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import normalized_mutual_info_score

from napari_fmriclust import InputError, combine
from napari_fmriclust.algorithms import consensus_partition, search_consensus

EXAMPLE = np.array(
    [[1, 1, 1, 2, 2, 3, 3], [2, 2, 2, 3, 3, 1, 1], [1, 1, 2, 2, 3, 3, 3], [1, 2, -1, 1, 2, -1, -1]]
).T


def anmi(labels, inputs, weights):
    scores, shares = [], []
    for column, weight in zip(inputs.T, weights, strict=True):
        both = (column >= 0) & (labels >= 0)
        scores.append(
            normalized_mutual_info_score(labels[both], column[both], average_method="geometric")
        )
        shares.append(weight * both.sum())
    return np.average(scores, weights=shares)


def test_strehl_and_ghoshs_example():
    found = search_consensus(EXAMPLE)
    assert found.labels.tolist() == consensus_partition(EXAMPLE).tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert found.anmi == pytest.approx(0.7178, abs=1e-4) and found.converged


@given(st.integers(0, 10_000), st.sampled_from([None, 1, 50]))
def test_brute_force_finds_no_better_single_move(seed, window):
    random = np.random.default_rng(seed)
    inputs, weights = random.integers(-1, 3, (10, 3)), random.uniform(0.2, 2, 3)
    found = search_consensus(inputs, weights, window=window)
    labels = found.labels
    np.testing.assert_array_equal(labels < 0, (inputs < 0) @ weights > weights.sum() / 2)
    assert found.anmi == pytest.approx(anmi(labels, inputs, weights))
    if window == 1:
        return
    for item in np.flatnonzero(labels >= 0):
        for label in range(labels.max() + 1) if (labels == labels[item]).sum() > 1 else []:
            moved = labels.copy()
            moved[item] = label
            assert anmi(moved, inputs, weights) <= found.anmi + 1e-9


def test_window_limits_moves():
    truth = np.repeat(np.arange(8), 10)
    inputs = np.column_stack([truth] * 5)
    for column in range(5):
        inputs[71 + column, column] = 0
    # The start has one item seven labels from home, which a narrow window cannot reach.
    assert (consensus_partition(inputs) != truth).sum() == 0
    assert (search_consensus(inputs, window=3).labels != truth).sum() == 1


def test_max_iter_is_reported():
    random = np.random.default_rng(0)
    inputs = np.where(
        random.random((500, 6)) < 0.5,
        random.integers(5, size=(500, 6)),
        np.arange(500)[:, None] % 5,
    )
    stopped, full = search_consensus(inputs, max_iter=1), search_consensus(inputs)
    assert (stopped.sweeps, stopped.converged, full.converged) == (1, False, True)
    assert full.anmi > stopped.anmi


def test_many_noisy_inputs_give_the_truth():
    random, truth = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    noisy = [
        random.permutation(4)[
            np.where(random.random(200) < 0.5, random.integers(4, size=200), truth)
        ]
        for _ in range(80)
    ]
    found = search_consensus(np.column_stack(noisy))
    np.testing.assert_array_equal(found.labels, truth)
    assert found.agreement.mean() == pytest.approx(0.625, abs=0.02)


def test_identical_single_cluster_and_dominant_inputs():
    labels, one = np.array([5, 5, 900, 900, 0]), np.zeros(5, int)
    assert consensus_partition(np.column_stack([labels] * 3)).tolist() == [0, 0, 1, 1, 2]
    assert consensus_partition(np.column_stack([one] * 3)).tolist() == [0] * 5
    assert consensus_partition(np.column_stack([one, labels, labels])).tolist() == [0, 0, 1, 1, 2]
    assert consensus_partition(EXAMPLE, [0, 0, 1, 0]).tolist() == [0, 0, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("inputs", "weights", "cause"),
    [
        (EXAMPLE, [1, -1, 1, 1], "not negative"),
        (EXAMPLE, [0] * 4, "not all zero"),
        (EXAMPLE, [1, 1], "2 weights for 4"),
        (EXAMPLE / 2, None, "whole numbers"),
        (list(EXAMPLE.T), None, "column_stack"),
    ],
)
def test_bad_input(inputs, weights, cause):
    with pytest.raises(InputError, match=cause):
        consensus_partition(inputs, weights)


def noisy_maps(count=7):
    truth, random = blocks()[1], np.random.default_rng(0)
    shape = count, *truth.shape
    maps = np.where(random.random(shape) < 0.15, random.integers(1, 4, shape), truth)
    return truth, list(maps.astype(np.int16))


def test_maps_with_different_masks_and_storage_combine():
    truth, maps = noisy_maps()
    for index, each in enumerate(maps):
        each[:, index] = 0
        each[:, 10] *= index < 3
    result = combine([image(maps[0]), *(reoriented(image(each), "PIL") for each in maps[1:])])
    assert not result.labels[:, 10].any() and result.labels[:, :10].all()
    assert ari(truth[:, :10], result.labels[:, :10]) > 0.98
    assert 0.85 < result.agreement[:, :10].mean() < 0.95


def test_contiguous_consensus_of_scattered_maps():
    truth, maps = noisy_maps()
    labels = combine([image(each) for each in maps], contiguous=True).labels
    assert [ndimage.label(labels == label, np.ones((3, 3, 3)))[1] for label in (1, 2, 3)] == [1] * 3
    assert ari(truth, labels) > 0.95


@pytest.mark.parametrize(
    ("first", "second", "affine", "cause"),
    [
        ("a", "b", AFFINE * [[2], [2], [2], [1]], "different grids"),
        ("sub-1_space-T1w", "sub-2_space-T1w", AFFINE, "sub-2's T1w space"),
        ("space-MNI152Lin", "space-MNIInfant", AFFINE, "MNIInfant space"),
    ],
)
def test_maps_that_do_not_belong_together(tmp_path, first, second, affine, cause):
    truth = blocks()[1]
    paths = (
        save(image(truth), tmp_path / f"{first}_dseg.nii"),
        save(image(truth, affine), tmp_path / f"{second}_dseg.nii"),
    )
    with pytest.raises(InputError, match=cause):
        combine(paths)
