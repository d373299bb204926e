import warnings

import nibabel as nib
import nitransforms
import numpy as np
import pandas as pd
import pytest
from helpers import ari, image, save, values
from nibabel.affines import apply_affine
from nitransforms.resampling import apply
from scans import NETWORKS, atlas, distance, rigid, scan, t1
from scipy import ndimage

from napari_fmriclust import (
    Cancelled,
    InputError,
    cluster,
    combine,
    compare,
    figure,
    individualize,
    inspect,
    load,
    transform,
)
from napari_fmriclust.cli import main
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.cache import SeriesCache

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def clustered(bold, **options):
    return cluster(bold, **{"n_clusters": NETWORKS, "progress": False, **options})


def accuracy(truth, result):
    both = (truth > 0) & (result.labels > 0)
    assert both.sum() > 0.8 * max(np.count_nonzero(truth), np.count_nonzero(result.labels))
    return ari(truth * both, result.labels)


def with_header(bold, matrix):
    return image(values(bold), matrix @ bold.affine, code=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("raw")
    bold, anatomy = save(scan().bold, made / "bold.nii"), save(t1()[0], made / "T1w.nii")
    words = "modularity", bold, "--anatomy", anatomy, "--n-clusters", NETWORKS
    assert main([*map(str, words), "-o", str(made / "map_dseg.nii.gz")]) == 0
    return made


@pytest.fixture(scope="module")
def saved(folder):
    return load(folder / "map_dseg.nii.gz")


def test_both_fits_are_found_and_grey_matter_is_clustered(saved):
    found = saved.geometry.registration
    assert distance(np.array(found.template.matrix), scan().to_mni, scan()) < 2
    to_t1 = np.linalg.inv(t1()[1]) @ scan().to_mni
    assert distance(np.array(found.anatomy.matrix), to_t1, scan()) < 1
    assert accuracy(scan().truth, saved) > 0.9
    assert "white matter and CSF" in saved.record.runs[0].regressed
    np.testing.assert_array_equal(saved.labels_img.affine, scan().bold.affine)


def test_the_fit_repeats_and_the_t1_changes_no_label(saved):
    again = clustered(scan().bold)
    assert again.geometry.registration.template == saved.geometry.registration.template
    np.testing.assert_array_equal(again.labels, saved.labels)


@pytest.mark.parametrize("target", ["anatomy", "MNI152"])
def test_a_moved_map_is_what_nitransforms_makes_of_the_saved_transform(folder, tmp_path, target):
    source, out = folder / "map_dseg.nii.gz", tmp_path / "moved_dseg.nii.gz"
    assert main(["transform", str(source), "--to", target, "-o", str(out)]) == 0
    matrix = nitransforms.linear.load(folder / f"map_dseg_to-{target}_xfm.txt", fmt="itk")
    coarse = nib.load(out).slicer[::3, ::3, ::3]
    theirs = apply(matrix, nib.load(source), reference=coarse, order=0)
    assert (values(theirs) == values(coarse))[values(coarse) > 0].mean() > 0.98
    assert compare(out, source).ari > 0.99 and compare(out, atlas()).ari > 0.75
    if target == "anatomy":
        np.testing.assert_allclose(nib.load(out).affine, t1()[0].affine)


def test_a_map_on_its_t1_is_inspected_with_its_run(folder, saved):
    there, here = (inspect(at, folder / "bold.nii") for at in (transform(saved, "anatomy"), saved))
    np.testing.assert_allclose(there.measured.homogeneity, here.measured.homogeneity, atol=0.01)


def test_centres_are_given_in_mni_space_and_are_not_the_users_columns(folder, saved):
    table = pd.read_csv(folder / "map_dseg.tsv", sep="\t")
    expected = apply_affine(scan().to_mni, table[["x", "y", "z"]].to_numpy())
    assert np.abs(table[["x_mni", "y_mni", "z_mni"]].to_numpy() - expected).max() < 2
    assert not saved.columns


def test_a_header_that_was_changed_since_loses_the_registration(saved, tmp_path):
    path = saved.save(tmp_path / "a_dseg.nii.gz")[0]
    save(with_header(saved.labels_img, rigid(shift=(9, 0, 0))), path)
    with pytest.raises(InputError, match="not registered"):
        transform(path, "MNI152")


def test_atlases_and_masks_in_mni_space_serve_a_raw_run(saved, tmp_path):
    assert compare(saved, atlas()).ari > 0.75
    fitted = individualize(scan().bold, atlas(), progress=False)
    both = (fitted.labels > 0) & (scan().truth > 0)
    assert (fitted.labels == scan().truth)[both].mean() > 0.95
    region = clustered(scan().bold, mask=atlas(), mask_labels=[1, 2], n_clusters=2)
    assert accuracy(np.where(scan().truth < 3, scan().truth, 0), region) > 0.9
    assert figure(saved, tmp_path / "cortex.png", layout="cortex", dpi=72).stat().st_size > 10_000


def test_a_mask_on_the_t1_follows_it_and_a_mask_on_the_run_wins():
    anatomy, to_mni = t1()
    route = np.linalg.inv(atlas().affine) @ to_mni @ anatomy.affine
    labels = ndimage.affine_transform(values(atlas()), route, output_shape=anatomy.shape, order=0)
    mask = image((labels > 2).astype(np.uint8), anatomy.affine, code=1)
    upper = clustered(scan().bold, mask=mask, anatomy=anatomy, n_clusters=2)
    assert accuracy(np.where(scan().truth > 2, scan().truth, 0), upper) > 0.9
    box = np.zeros(scan().truth.shape, np.uint8)
    box[12:26, 15:30, 12:24] = 1
    given = clustered(scan().bold, mask=image(box, scan().bold.affine, code=1))
    np.testing.assert_array_equal(given.labels > 0, box > 0)


def test_a_mask_that_says_mni_on_a_raw_runs_voxels_is_refused():
    mask = image(scan().truth, scan().bold.affine, code=4)
    with pytest.raises(InputError, match="header says MNI"):
        clustered(scan().bold, mask=mask)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda bold: with_header(bold, np.diag([1, -1, 1, 1])), "front and back"),
        (lambda bold: with_header(bold, np.eye(4)[[1, 0, 2, 3]]), "adult"),
        (lambda bold: with_header(bold, np.diag([0.7, 0.7, 0.7, 1])), "adult"),
        (lambda bold: bold.slicer[:, :, 11:23], "covers only|too little"),
        (lambda bold: image(values(bold), bold.affine, code=0), "does not say"),
    ],
    ids=["flipped", "axes exchanged", "infant", "slab", "no orientation"],
)
def test_a_failed_fit_is_explained_and_neither_shapes_nor_moves_a_map(spoil, reason, tmp_path):
    bold = spoil(scan().bold)
    with pytest.warns(UserWarning, match=f"template was not used.*({reason})"):
        result = clustered(bold)
    np.testing.assert_array_equal(result.labels, clustered(bold, preprocess=False).labels)
    written = result.save(tmp_path / "a_dseg.nii.gz")
    assert not [path for path in written if "xfm" in path.name]
    with pytest.raises(InputError, match=reason):
        transform(written[0], "MNI152")
    with pytest.raises(InputError):
        compare(written[0], atlas())


def test_another_persons_t1_is_not_used():
    result = clustered(scan().bold, anatomy=t1(person=1)[0])
    assert "two people" in result.summary() and result.geometry.registration.template
    with pytest.raises(InputError, match="not registered to a T1"):
        transform(result, "anatomy")


def test_a_mirrored_header_is_found_by_the_t1():
    result = clustered(with_header(scan().bold, np.diag([-1, 1, 1, 1])), anatomy=t1()[0])
    assert "mirror images" in result.summary() and result.geometry.to_template is None


def test_a_prepared_run_is_untouched(tmp_path):
    for name in "sub-01_space-T1w_desc-preproc_bold.nii", "sub-01_desc-denoised_bold.nii":
        result = clustered(save(scan().bold, tmp_path / name))
        assert result.geometry.registration is None and not result.record.runs[0].regressed


def test_runs_of_two_days_are_aligned_and_those_of_two_people_refused():
    later = scan(degrees=(4, -2, 3), shift=(-3, -14, 6), seed=1).bold.slicer[1:]
    joined = clustered([scan().bold, later])
    assert accuracy(scan().truth, joined) > 0.9 and "was aligned with" in joined.summary()
    with pytest.raises(InputError, match="two people"):
        clustered([scan().bold, scan(person=1).bold])


def test_two_peoples_maps_are_combined_in_mni_space(saved):
    other = clustered(scan(person=1, degrees=(0, 0, 8), shift=(0, -12, 14)).bold.slicer[1:])
    group = combine([saved, other], progress=False)
    assert group.geometry.space.family == "MNI" and compare(group, atlas()).ari > 0.75


def test_the_stage_reports_can_be_cancelled_and_is_cached(folder):
    stages, cache = [], SeriesCache()

    def run(count, progress):
        request = Request(bold=folder / "bold.nii", options={"n_clusters": count})
        return request.clustering().run(progress, cache)

    def cancel(stage, _fraction):
        if stage == "Registering":
            raise Cancelled

    with pytest.raises(Cancelled):
        run(3, cancel)
    run(3, lambda stage, _: stages.append(stage))
    assert "Registering" in stages
    run(4, cancel)


def test_the_report_outlines_both_fits(folder, saved, tmp_path):
    inspect(saved, folder / "bold.nii").export(tmp_path / "a")
    page = (tmp_path / "a_report.html").read_text("utf-8")
    assert "<h2>Registration</h2>" in page and "In MNI (mm)" in page and "Behzadi" in page


def test_a_run_with_its_mean_removed_is_left_alone():
    data = ndimage.gaussian_filter1d(values(scan().bold), 3) * (scan().truth > 0)[..., None]
    result = clustered(image(data - data.mean(axis=3, keepdims=True), scan().affine, code=2))
    assert result.geometry.registration is None and not result.record.notes


def test_a_t1_that_is_new_to_a_map_is_registered_for_its_report(tmp_path):
    found = inspect(clustered(scan().bold), scan().bold)
    with warnings.catch_warnings(action="error", category=UserWarning):
        found.export(tmp_path / "own", anatomy=t1()[0])
    with pytest.warns(UserWarning, match="was not aligned with .* two people"):
        found.export(tmp_path / "other", anatomy=t1(1)[0])


def test_a_raw_run_whose_head_moves_far_is_realigned_and_registered():
    still, shift = scan(), np.array([0, 4 / abs(scan().bold.affine[1, 1]), 0, 0])
    data = values(still.bold).copy()
    data[..., 25:] = ndimage.shift(data[..., 25:], shift, order=3, mode="nearest")
    result = clustered(image(data, still.bold.affine, code=1))
    assert result.record.runs[0].realigned and accuracy(still.truth, result) > 0.7
    assert distance(np.array(result.registration.template.matrix), still.to_mni, still) < 5
