import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ari, blocks, image, save, values
from nilearn import maskers, regions
from nilearn.image import resample_img
from scans import NETWORKS, scan
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from surface_helpers import cifti_run, write_meshes

from napari_fmriclust import InputError, Parcellations, cluster, simulate_surface


@pytest.fixture(scope="module")
def fitted():
    return Parcellations("modularity", n_parcels=3).fit(blocks()[0])


def test_it_takes_all_of_nilearns_arguments_in_their_order():
    theirs = [*inspect.signature(regions.Parcellations).parameters]
    assert [*inspect.signature(Parcellations).parameters][: len(theirs)] == theirs


def test_one_run_gives_the_labels_of_cluster(fitted):
    np.testing.assert_array_equal(
        values(fitted.labels_img_), cluster(blocks()[0], n_clusters=3).labels
    )
    twin = clone(fitted)
    assert twin.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        twin.transform(blocks()[0])
    assert pickle.loads(pickle.dumps(fitted)).transform(blocks()[0]).shape == (80, 3)
    assert make_pipeline(twin, StandardScaler()).fit_transform(blocks()[0]).shape == (80, 3)


@pytest.mark.parametrize(
    "options",
    [{}, {"standardize": "zscore_sample", "detrend": True, "low_pass": 0.1, "t_r": 2.0}],
)
def test_signals_are_those_of_nilearns_masker(options, tmp_path):
    run, confounds = blocks()[0], np.random.default_rng(0).standard_normal((80, 2))
    model = Parcellations("modularity", 3, **options).fit([run], confounds=[confounds])
    masker = maskers.NiftiLabelsMasker(model.labels_img_, **{"standardize": None, **options})
    expected = masker.fit_transform(run, confounds=confounds)
    pd.DataFrame(confounds, columns=["a", "b"]).to_csv(table := tmp_path / "c.csv", index=False)
    both = model.transform([run, save(run, tmp_path / "run.nii")], [confounds, table])
    np.testing.assert_allclose(both, [expected] * 2, atol=2e-3)
    back = model.inverse_transform(both)
    np.testing.assert_allclose(
        values(back[0]), values(masker.inverse_transform(both[0])), rtol=1e-6
    )


def test_shapes_are_nilearns(fitted):
    run = blocks()[0]
    theirs = regions.Parcellations("kmeans", 3, mask=fitted.mask_img_).fit(run)
    for given in run, [run], [run, run], run.slicer[..., 0]:
        assert np.shape(fitted.transform(given)) == np.shape(theirs.transform(given))
    for signals in np.ones((5, 3)), [np.ones((5, 3))], np.ones(3):
        assert fitted.inverse_transform(signals).shape == theirs.inverse_transform(signals).shape
    assert fitted.masker_.transform(run).shape == theirs.masker_.transform(run).shape
    with pytest.raises(InputError, match="3 parcels"):
        fitted.inverse_transform(np.ones((5, 4)))
    with pytest.raises(InputError, match="2 runs and 1"):
        fitted.transform([run, run], [np.ones((80, 1))])


def test_several_people_give_a_group_map_within_a_maskers_mask():
    runs, truth = [blocks(seed, frames=70 + seed)[0] for seed in range(3)], blocks()[1].copy()
    truth[:, :2] = 0
    masker = maskers.NiftiMasker(image((truth > 0).astype(np.uint8)))
    model = Parcellations("modularity", 3, mask=masker, random_state=None)
    assert [each.shape for each in model.fit_transform(runs)] == [(70, 3), (71, 3), (72, 3)]
    labels = values(model.labels_img_)
    assert ari(truth, labels) > 0.99 and not labels[:, :2].any()


def test_surfaces(tmp_path):
    run = simulate_surface().bold
    model = Parcellations("modularity", 7).fit(run)
    expected = maskers.SurfaceLabelsMasker(model.labels_img_, standardize=None).fit_transform(run)
    np.testing.assert_allclose(model.transform(run), expected, rtol=1e-3, atol=1e-3)
    assert model.inverse_transform(expected).shape == run.shape
    path, _ = cifti_run(tmp_path / "run.dtseries.nii")
    model = Parcellations("modularity", 3, options={"surface": write_meshes(tmp_path)})
    assert model.fit_transform(path).shape == (80, 3)


def test_runs_are_resampled_and_masked_as_nilearn_would(tmp_path):
    run, coarse = blocks()[0], np.diag([4.0, 4, 4])
    model = Parcellations(n_parcels=3, target_affine=coarse).fit(run)
    assert model.labels_img_.shape == resample_img(run, target_affine=coarse).shape[:3]
    assert model.transform(run).shape == (80, 3)
    save(run, tmp_path / "a_bold.nii")
    model = Parcellations(n_parcels=3, mask_strategy="background").fit(str(tmp_path / "*_bold.nii"))
    expected = maskers.MultiNiftiMasker(mask_strategy="background").fit([run]).mask_img_
    np.testing.assert_array_equal(model.parcellation_.mask, values(expected).ravel() > 0)


def test_each_persons_confounds_reach_their_run():
    runs = [blocks(seed)[0] for seed in range(2)]
    with pytest.raises(InputError, match=r"person 2: .* has 79 rows"):
        Parcellations(n_parcels=3).fit(runs, confounds=[np.eye(80, 2), np.eye(79, 2)])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_raw_runs_signals_are_the_means_of_its_parcels():
    bold = scan().bold
    model = Parcellations(n_parcels=NETWORKS).fit(bold)
    expected = values(bold)[values(model.labels_img_) == 1].mean(axis=0, dtype=float)
    np.testing.assert_allclose(model.transform(bold)[:, 0], expected, rtol=1e-5)
