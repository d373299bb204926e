"""A group's map from its people's runs, and the priors that are learned with it."""

import numpy as np
import pytest
from helpers import AFFINE, ari, blocks, fmriprep_run, image, save
from scipy import ndimage
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from napari_fmriclust import InputError, cluster_group, individualize, load
from napari_fmriclust.algorithms.joining import joined_components
from napari_fmriclust.algorithms.profiles import profile_components
from napari_fmriclust.group.learning import without
from napari_fmriclust.pipeline.discovery import subjects_of
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.preparation import prepare

QUIET = {"progress": False}
SHAPE = 16, 8, 6
ALL = image(np.ones(SHAPE, np.uint8))


def halves(border):
    return np.broadcast_to(1 + (np.arange(SHAPE[0]) >= border)[:, None, None], SHAPE).astype("i2")


def person(seed, border=8, frames=60, scale=10, noise=1.0):
    random = np.random.default_rng(seed)
    signal = random.standard_normal((3, frames))[halves(border)]
    data = 1000 + scale * (signal + noise * random.standard_normal(signal.shape))
    return image(data.astype(np.float32))


def together(runs, **options):
    return cluster_group(runs, **{"mask": ALL, "n_clusters": 2, **QUIET, **options})


def test_joining_gives_the_leading_components_of_everyone_side_by_side():
    random = np.random.default_rng(0)
    maps = random.standard_normal((500, 4))
    people = [
        (maps @ random.standard_normal((4, 10)) + random.standard_normal((500, 10))).astype("f4")
        for _ in range(12)
    ]
    rows = joined_components(iter(people), 4)
    exact, strengths, _ = np.linalg.svd(np.hstack(people), full_matrices=False)
    assert subspace_angles(rows, exact[:, :4]).max() < 0.02
    np.testing.assert_allclose(np.linalg.norm(rows, axis=0), strengths[:4], rtol=0.01)


def test_profiles_are_the_leading_components_of_the_dense_matrix():
    random = np.random.default_rng(0)
    rows = (np.eye(8)[np.arange(400) % 8] + random.normal(0, 0.2, (400, 8))).astype("f4")
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    r = units @ units.T
    dense = np.tanh((r - np.quantile(r, 6 / 7, axis=0)) / r.std())
    exact = PCA(7, svd_solver="full").fit_transform(dense - dense.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(np.abs(profile_components(rows, 7)), np.abs(exact), atol=0.01)


@pytest.mark.parametrize("contiguous", [False, True])
@pytest.mark.parametrize("method", ["modularity", "dmon", "consensus"])
def test_each_person_keeps_their_own_border_under_the_groups_numbers(method, contiguous):
    borders = 6, 7, 7, 7, 8
    quick = {"dmon": {"steps": 60}, "consensus": {"n_resamples": 3}}.get(method, {})
    runs = [person(seed, border) for seed, border in enumerate(borders)]
    group = together(runs, method=method, contiguous=contiguous, **quick)
    np.testing.assert_array_equal(group.map.labels, 3 - halves(7))
    for border, found in zip(borders, group.people.values(), strict=True):
        np.testing.assert_array_equal(found.labels, 3 - halves(border))
    np.testing.assert_allclose(group.map.agreement[5:9, 3, 3], [1, 0.8, 0.8, 1])
    np.testing.assert_allclose(group.map.probabilities.sum(axis=-1), 1, atol=2e-3)


def test_a_long_loud_run_counts_as_one_person():
    runs = [person(0, 4, frames=600, scale=100), person(1, 10), person(2, 10)]
    assert ari(halves(10), together(runs, individual=False).map.labels) == 1


def test_auto_takes_the_peoples_own_count():
    group = cluster_group([blocks(seed)[0] for seed in range(3)], n_clusters="auto", **QUIET)
    assert ari(blocks()[1], group.map.labels) == 1 and len(group.people["person 2"].numbers) == 3


def test_a_voxel_counts_where_half_of_the_people_have_it():
    runs = [person(seed) for seed in range(3)]
    runs[0].dataobj[:, :2], runs[1].dataobj[:, :1] = 0, 0
    group, expected = together(runs), halves(8) * (np.arange(8) > 0)[:, None]
    assert ari(expected, group.map.labels) == 1
    np.testing.assert_array_equal(group.map.labels > 0, expected > 0)
    assert not group.people["person 1"].labels[:, :2].any()


def test_an_atlas_keeps_its_numbers_and_learns_where_people_depart_from_it(tmp_path):
    atlas = save(image(halves(8) * 10), tmp_path / "space-MNI152_dseg.nii.gz")
    (tmp_path / "space-MNI152_dseg.tsv").write_text("index\tname\n10\tFront\n20\tBack\n")
    group = together([person(seed, 10) for seed in range(20)], atlas=atlas)
    assert group.people["person 3"].names == {10: "Front", 20: "Back"}
    np.testing.assert_array_equal(group.people["person 3"].labels, halves(10) * 10)
    group.map.save(tmp_path / "learned_dseg.nii.gz")
    assert load(tmp_path / "learned_dseg.nii.gz").probabilities[9, :, :, 0].min() > 0.6

    # A stranger with a faint signal gains from what was learned.
    faint, truth = person(99, 10, noise=7), halves(10)
    fits = [
        individualize(faint, start, mask=ALL, **QUIET)
        for start in (tmp_path / "learned_dseg.nii.gz", atlas)
    ]
    assert ari(truth, fits[0].labels) > ari(truth, fits[1].labels)
    assert "own part" not in fits[0].record.description


def test_a_persons_prior_does_not_depend_on_their_own_data():
    atlas, others, priors, wholes = image(halves(8)), [person(1, 7), person(2, 9)], [], []
    for own in person(0, 5), person(0, 11):
        group = together([own, *others], atlas=atlas)
        job = Request(bold=own, mask=ALL).clustering()
        prior = without(group.map, prepare(job.inputs, job.settings), job.settings)
        priors.append(prior.probabilities)
        wholes.append(group.map.probabilities)
        assert "own part" in group.people["person 1"].record.description
    assert np.abs(wholes[0] - wholes[1]).max() > 0.05
    np.testing.assert_allclose(*priors, atol=1e-3)


def test_the_saved_atlas_gives_a_member_the_same_map(tmp_path):
    runs = [person(seed, 6 + seed, noise=4) for seed in range(4)]
    group = together(runs)
    group.map.save(tmp_path / "group_dseg.nii.gz")
    again = individualize(runs[1], tmp_path / "group_dseg.nii.gz", mask=ALL, **QUIET)
    np.testing.assert_array_equal(again.labels, group.people["person 2"].labels)


def test_parcels_stay_in_one_piece():
    runs = [person(seed, noise=3) for seed in range(3)]
    group = together(runs, n_clusters=12, contiguous=True)
    for found in group.map, *group.people.values():
        pieces = [ndimage.label(found.labels == at, np.ones((3, 3, 3)))[1] for at in range(1, 13)]
        assert pieces == [1] * 12


@pytest.mark.parametrize(("room", "cleanings"), [(1e9, 3), (2.4e6, 5), (0, 6)])
def test_runs_are_cleaned_once_where_the_disk_has_room(monkeypatch, room, cleanings):
    from napari_fmriclust.group import store
    from napari_fmriclust.methods import stages
    from napari_fmriclust.signals.assembly import Assembly

    calls, clean, reduce = [], Assembly.run, stages.components_of
    monkeypatch.setattr(Assembly, "run", lambda *at: calls.append("clean") or clean(*at))
    monkeypatch.setattr(stages, "components_of", lambda *at: calls.append("reduce") or reduce(*at))
    monkeypatch.setattr(store, "_MOST_BYTES", room)
    runs = [person(seed) for seed in range(3)]
    runs[0].dataobj[:, 0] = runs[1].dataobj[:, 0] = 0
    group = together(runs)
    assert calls == ["clean", "reduce"] * cleanings
    assert ari(halves(8)[:, 1:], group.people["person 3"].labels[:, 1:]) == 1


def test_a_folder_is_filtered_by_entities(tmp_path):
    for index, subject in enumerate(["01", "02"]):
        for offset, task in enumerate(["task-rest", "task-film"]):
            fmriprep_run(tmp_path, subject, task, seed=2 * index + offset)
    with pytest.raises(InputError, match=r"task-film.*task-rest.*choose with filters"):
        cluster_group(tmp_path, **QUIET)
    group = cluster_group(tmp_path, n_clusters=3, filters={"task": "rest"}, **QUIET)
    assert list(group.people) == ["sub-01", "sub-02"]
    assert ari(blocks()[1][:, 1:], group.map.labels[:, 1:]) == 1


def test_a_run_that_is_there_twice_is_named():
    with pytest.warns(UserWarning, match="person 1 and person 3 have the same run"):
        together([person(0), person(1), person(0)], individual=False)


def test_people_who_do_not_belong_together_are_refused():
    with pytest.raises(InputError, match="at least two people"):
        together([person(0)])
    with pytest.raises(InputError, match=r"^b: .* is a 3D image"):
        together({"a": person(0), "b": ALL})
    moved = AFFINE + 4 * np.eye(4, k=3)
    unknown = [blocks(0, code=2)[0], blocks(1, affine=moved, code=2)[0]]
    with pytest.raises(InputError, match=r"space of .* is not known"):
        cluster_group(unknown, **QUIET)


def test_different_peoples_own_spaces_are_refused(tmp_path):
    runs = [fmriprep_run(tmp_path, at, space="space-T1w", seed=int(at)) for at in "12"]
    with pytest.raises(InputError, match="sub-2's T1w space"):
        cluster_group(runs, **QUIET)


def test_chosen_files_are_told_apart_by_name(tmp_path):
    names = "anna.nii", "sub-7_a.nii", "sub-7_b.nii"
    found = subjects_of([save(person(0), tmp_path / name) for name in names])
    assert {each.entities["sub"]: len(each.runs) for each in found} == {"anna": 1, "7": 2}
    with pytest.raises(InputError, match="does not tell its person"):
        subjects_of([save(person(0), tmp_path / at / "rest.nii") for at in "ab"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_member_is_fitted_in_the_group_just_as_on_their_own_later():
    runs = [person(seed, border=6 + seed, noise=4) for seed in range(4)]
    group = together(runs)
    for run, fitted in zip(runs, group.people.values(), strict=True):
        later = individualize(run, group.map, mask=ALL, **QUIET)
        np.testing.assert_array_equal(fitted.probabilities, later.probabilities)
