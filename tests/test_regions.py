"""A region divided by its connectivity with a target."""

import numpy as np
import pytest
from helpers import ari, image, save, values
from hypothesis import given
from hypothesis import strategies as st

from napari_fmriclust import InputError, cluster, combine, individualize, inspect, load
from napari_fmriclust.cli import main
from napari_fmriclust.pipeline.map_runs import measure, read_brain
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals import assembly
from napari_fmriclust.signals.cache import SeriesCache
from napari_fmriclust.signals.preparation import prepare

SHAPE, FRAMES = (27, 18, 14), 160
REGION = np.zeros(SHAPE, bool)
REGION[9:18, 5:14, 4:10] = True
X, Y, _ = np.indices(SHAPE)
BY_NETWORK = np.where(REGION, X // 3 - 2, 0)
BY_LOCAL_SIGNAL = np.where(REGION, (Y - 2) // 3, 0)
ATLAS = image(np.select([REGION & (X < 13), REGION, X < 4], [4, 9, 2]).astype(np.int16))
CHOSEN = {"mask": ATLAS, "mask_labels": [4, 9], "progress": False}


def run(seed=0, frames=FRAMES, strength=1.6, noise=2):
    """Three networks, and a region whose parts follow them under a stronger local signal."""
    random = np.random.default_rng(seed)
    networks, local = random.standard_normal((2, 3, frames))
    signal = networks[X // 9]
    signal[REGION] = (
        networks[BY_NETWORK[REGION] - 1] + strength * local[BY_LOCAL_SIGNAL[REGION] - 1]
    )
    data = 1000 + 10 * (signal + noise * random.standard_normal(signal.shape))
    return image(data.astype(np.float32))


@pytest.fixture(scope="module")
def bold():
    return run()


@pytest.fixture(scope="module")
def divided(bold):
    return cluster(bold, target="brain", n_clusters=3, **CHOSEN)


def series_of(bold, mask, target=None, cache=None):
    job = Request(bold=bold, mask=image(mask.astype(np.uint8)), target=target).clustering()
    return prepare(job.inputs, job.settings, cache=cache)


def dense_correlations(region, targets):
    region, targets = (each - each.mean(axis=0) for each in (region, targets))
    return np.corrcoef(region.T.astype(float) @ targets)


@pytest.mark.parametrize("method", ["modularity", "dmon", "consensus"])
@pytest.mark.parametrize("contiguous", [False, True])
def test_connectivity_finds_what_the_regions_own_series_hide(bold, method, contiguous):
    found = cluster(bold, method, target="brain", n_clusters=3, contiguous=contiguous, **CHOSEN)
    assert ari(BY_NETWORK, found.labels) > 0.95
    assert np.array_equal(found.labels > 0, REGION)


def test_without_a_target_the_local_signal_decides(bold):
    found = cluster(bold, n_clusters=3, **CHOSEN)
    assert ari(BY_LOCAL_SIGNAL, found.labels) > 0.95


@given(st.integers(0, 1000), st.sampled_from([20, 900]), st.integers(1, 2))
def test_profile_correlations_equal_the_dense_ones(seed, n_targets, n_runs):
    random, shape = np.random.default_rng(seed), (10, 10, 10)
    runs = [
        image((100 + random.standard_normal((*shape, 40))).astype(np.float32))
        for _ in range(n_runs)
    ]
    region, target = (
        np.isin(np.arange(1000), random.choice(1000, count, replace=False)).reshape(shape)
        for count in (30, n_targets)
    )
    series = series_of(runs, region, image(target.astype(np.uint8)))
    own, targets = (series_of(runs, mask).values for mask in (region, target & ~region))

    def check(profiles, frames):
        expected = dense_correlations(own[frames], targets[frames])
        assert np.allclose(profiles.T @ profiles, expected, atol=1e-4)

    everything = np.arange(len(own))
    check(series.compared, everything)
    for half, frames in zip(series.halves(), np.array_split(everything, 2), strict=True):
        check(half.compared, frames)


@pytest.mark.parametrize("method", ["modularity", "consensus"])
def test_a_local_signal_does_not_come_through_a_noisy_target(method):
    found = cluster(run(strength=2.5, noise=7), method, target="brain", n_clusters=3, **CHOSEN)
    assert ari(BY_NETWORK, found.labels) > 0.8


def test_a_new_region_is_cut_from_the_cached_brain(bold, monkeypatch):
    cache, other = SeriesCache(), (X < 5) & (Y < 6)
    expected = series_of(bold, other, "brain").compared
    series_of(bold, REGION, "brain", cache)
    with monkeypatch.context() as patch:
        patch.delattr(assembly, "read_run")
        found = series_of(bold, other, "brain", cache).compared
    assert np.allclose(found.T @ found, expected.T @ expected, atol=1e-4)

    target = image((X > 8).astype(np.uint8))
    expected, found = (series_of(bold, other, target, each).compared for each in (None, cache))
    assert np.allclose(found.T @ found, expected.T @ expected, atol=1e-4)


def test_a_map_and_its_brain_are_inspected_from_the_cached_brain(bold, monkeypatch):
    cache = SeriesCache()
    result = Request(bold=bold, mask=ATLAS, target="brain").clustering().run(cache=cache)
    inputs = Request(bold=bold).inspecting(result)
    monkeypatch.delattr(assembly, "read_run")
    measured = measure(result, inputs, cache=cache)
    assert read_brain(measured, cache=cache).n_voxels == REGION.size


def test_a_target_within_the_region_is_refused(bold):
    with pytest.raises(InputError, match="0 voxels with a signal outside the region"):
        cluster(bold, target=image(REGION.astype(np.uint8)), **CHOSEN)


def test_the_figures_are_of_profiles_and_the_time_series_are_the_regions_own(bold, divided):
    found = inspect(divided, bold, progress=False)
    assert found.assess().verdict == "reliable"
    assert found.sweep(range(2, 6)).suggested == 3
    assert found.confidence()[REGION].mean() > 0.9
    plain = inspect(divided.labels_img, bold, progress=False)
    assert np.allclose(found.time_series, plain.time_series, atol=1e-2)
    assert (found.homogeneity > plain.homogeneity + 0.3).all()
    assert "connectivity with the rest of the brain" in divided.summary()


def test_each_clusters_connectivity_map_shows_its_network(bold, divided):
    found = inspect(divided, bold, progress=False)
    for part in range(3):
        label = np.bincount(divided.labels[part + 1 == BY_NETWORK]).argmax()
        correlations = found.correlation_map(label=label)
        assert np.argmax([correlations[(k == X // 9) & ~REGION].mean() for k in range(3)]) == part


def test_auto_counts_the_parts(bold):
    found = cluster(bold, target="brain", n_clusters="auto", **CHOSEN)
    assert ari(BY_NETWORK, found.labels) > 0.9


def test_group_and_individual_maps(divided):
    others = [cluster(run(seed), target="brain", n_clusters=3, **CHOSEN) for seed in (1, 2)]
    group = combine([divided, *others], progress=False)
    assert ari(BY_NETWORK, individualize(run(3), group, progress=False).labels) > 0.95


def test_the_command_saves_the_target_with_the_map(bold, tmp_path):
    images = {"bold": bold, "atlas": ATLAS, "target": image((Y > 1).astype(np.uint8))}
    paths = {name: str(save(each, tmp_path / f"{name}.nii")) for name, each in images.items()}
    out = tmp_path / "parts_dseg.nii.gz"
    options = f"--mask-labels 4 9 --n-clusters 3 --mask {paths['atlas']} --target {paths['target']}"
    assert not main(["modularity", paths["bold"], *options.split(), "-o", str(out)])
    assert ari(BY_NETWORK, values(out)) > 0.95
    (tmp_path / "target.nii").unlink()
    assert inspect(load(out), paths["bold"], progress=False).measured.as_made
