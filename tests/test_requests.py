"""Every front end opens its inputs through one path, with the same guards."""

import json
import zlib
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import AFFINE, blocks, fmriprep_run, image, save, values
from nibabel.affines import from_matvec
from surface_helpers import cifti_run, gifti_run

from napari_fmriclust import InputError, cluster, combine, individualize, inspect, load
from napari_fmriclust.cli import main
from napari_fmriclust.errors import UnknownSpace
from napari_fmriclust.geometry.space import Space
from napari_fmriclust.io.bids import entities, find_companions
from napari_fmriclust.io.reading import open_image
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.results.settings_file import SettingsFile, save_settings
from napari_fmriclust.settings import Settings

TRUTH = blocks()[1]
BLANK = f"{zlib.crc32(bytes(8 * TRUTH.size)):08x}"
FINER = image(TRUTH.repeat(2, axis=2), AFFINE @ np.diag([1, 1, 0.5, 1]))
USES = {
    "inspect": lambda run, atlas, **more: inspect(atlas, run, **more).parcellation.numbers,
    "individualize": lambda run, atlas, **more: individualize(run, atlas, **more).numbers,
}


def command(*words):
    return main([str(word) for word in words])


def confounds(seed):
    return np.random.default_rng([seed, 5]).standard_normal((80, 2))


@pytest.mark.parametrize("use", USES)
def test_atlas_that_misses_the_brain_is_refused(brain, use):
    shifted = from_matvec(np.eye(3), [0, 110, 0]) @ brain.networks.affine
    with pytest.raises(InputError, match="mostly misses the brain"):
        USES[use](brain.bold, image(values(brain.networks), shifted))


@pytest.mark.parametrize("use", USES)
def test_unknown_space_must_be_vouched_for(use):
    run = blocks(code=2)[0]
    with pytest.raises(UnknownSpace, match="The space of The image is not known"):
        USES[use](run, FINER)
    assert list(USES[use](run, FINER, same_space=True)) == [1, 2, 3]
    assert list(USES[use](run, image(TRUTH))) == [1, 2, 3]


def test_command_says_how_to_vouch(tmp_path, capsys):
    run, atlas = save(blocks(code=2)[0], tmp_path / "b.nii"), save(FINER, tmp_path / "a.nii")
    words = "individualize", run, "--atlas", atlas, "-o", tmp_path / "own.nii"
    assert command(*words) == 1 and "with --same-space." in capsys.readouterr().err
    assert command(*words, "--same-space") == 0


@pytest.mark.parametrize(
    ("first", "second", "conflict"),
    [
        ("space-MNI152NLin2009cAsym", "tpl-MNI152NLin6Asym", False),
        ("space-MNI152NLin6", "space-MNI305", False),
        ("space-MNI152NLin6Asym", "space-MNIInfant", True),
        ("space-MNI152NLin6Asym", "tpl-MNIPediatricAsym", True),
        ("space-MNIInfant_cohort-1", "space-MNIInfant+1", False),
        ("space-MNIInfant_cohort-1", "tpl-MNIInfant_cohort-9", True),
        ("space-fsaverage5", "tpl-fsaverage", False),
        ("sub-1_space-fsnative", "sub-2_space-fsnative", True),
    ],
)
def test_spaces_by_name(first, second, conflict):
    ours, theirs = (Space.of(entities(f"{name}_bold.nii"), 4) for name in (first, second))
    assert ours.conflicts(theirs, same_voxels=False) == conflict


@pytest.mark.parametrize("space", ["space-boldref", "space-orig", ""])
def test_runs_in_their_own_spaces_are_not_joined(tmp_path, space):
    runs = [fmriprep_run(tmp_path, "1", f"run-{run}", space, seed=run) for run in (1, 2)]
    with pytest.raises(InputError, match="is in its own space"):
        cluster(runs)


def test_map_of_plain_analyze_does_not_claim_to_know_left_from_right(tmp_path):
    nib.AnalyzeImage(values(blocks()[0]), None).to_filename(tmp_path / "run.img")
    path = cluster(tmp_path / "run.img").save(tmp_path / "map.nii")[0]
    header = nib.load(path).header
    assert header["sform_code"] == header["qform_code"] == 0 and not load(path).geometry.oriented


def test_native_mask_of_open_settings_serves_no_other_person(tmp_path):
    mine, theirs = (blocks(seed, code=1)[0] for seed in (1, 2))
    saved = cluster(mine, mask=image(np.uint8(TRUTH < 3), code=1)).save(tmp_path / "a.nii")
    stored = SettingsFile.read(saved[1])
    assert Request(bold=mine, settings=stored).clustering().inputs.mask
    with pytest.raises(InputError, match="may not fit"):
        Request(bold=theirs, settings=stored).clustering()
    unmasked = stored.amended(mask_file=None)
    assert not Request(bold=theirs, settings=unmasked).clustering().inputs.mask


def blank_start(seed):
    data = values(blocks(seed)[0])
    data[..., 0] = 0
    return image(data)


@pytest.mark.parametrize("format_1", [False, True])
def test_runs_that_start_with_zeros_keep_their_own_confounds(tmp_path, format_1):
    one, two, other = (save(blank_start(seed), tmp_path / f"{seed}.nii") for seed in (1, 2, 3))
    made = cluster([one, two], confounds=[confounds(1), confounds(2)], drop_first=1)
    if format_1:
        made.record.runs = [replace(run, fingerprint="80-" + BLANK) for run in made.record.runs]
    [table] = Request(bold=two).inspecting(made).confounds
    np.testing.assert_array_equal(table.values, confounds(2))
    assert not Request(bold=other).inspecting(made).confounds


def test_automatic_count_in_the_settings_does_not_stop_individual_maps(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"n_clusters": "auto"}))
    own = individualize(blocks()[0], image(TRUTH), settings=tmp_path / "a.json")
    np.testing.assert_array_equal(own.labels, TRUTH)


def test_files_of_early_fmriprep_are_found(tmp_path):
    start, space = "sub-1_task-rest_bold", "space-MNI152NLin2009cAsym"
    names = [
        f"func/{start}_confounds.tsv",
        f"func/{start}_{space}_brainmask.nii.gz",
        f"anat/sub-1_T1w_{space}_class-GM_probtissue.nii.gz",
        f"func/{start}_space-T1w_brainmask.nii.gz",
        "anat/sub-1_T1w_class-GM_probtissue.nii.gz",
    ]
    paths = [
        save(image(TRUTH), tmp_path / name) if ".nii" in name else tmp_path / name for name in names
    ]
    paths[0].touch()
    found = find_companions(tmp_path / "func" / f"{start}_{space}_preproc.nii.gz")
    assert [found.confounds, found.brain_mask, found.grey_matter] == paths[:3]
    found = find_companions(tmp_path / "func" / f"{start}_space-T1w_preproc.nii.gz")
    assert [found.brain_mask, found.grey_matter] == paths[3:]
    aroma = f"{start}_{space}_variant-smoothAROMAnonaggr_preproc.nii.gz"
    assert find_companions(tmp_path / "func" / aroma).denoised
    surface = find_companions(tmp_path / "func" / f"{start}_space-fsaverage5.L.func.gii")
    assert surface.confounds == paths[0]


def test_surface_runs_find_their_confounds_and_no_volume_mask(tmp_path):
    folder = fmriprep_run(tmp_path).parent
    runs = [
        cifti_run(folder / "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii")[0],
        gifti_run(folder, "sub-01_task-rest_hemi-{}_space-fsnative_bold.func.gii")[0][1],
    ]
    for found in map(find_companions, runs):
        assert found.confounds.name == "sub-01_task-rest_desc-confounds_timeseries.tsv"
        assert not (found.brain_mask or found.grey_matter or found.denoised)
    assert find_companions(folder / "sub-01_task-rest_desc-denoised_bold.dtseries.nii").denoised


@pytest.fixture
def atlas(tmp_path):
    (tmp_path / "atlas.tsv").write_text("index\tname\n1\tInsula\n2\tThalamus\n3\tPons\n")
    return save(FINER, tmp_path / "atlas.nii.gz")


@pytest.mark.parametrize("labels", [[1, 3], ["pons", "1"], np.array([3, 1])])
def test_region_is_chosen_by_number_or_name(atlas, labels):
    found = cluster(blocks()[0], mask=atlas, mask_labels=labels, n_clusters=2)
    np.testing.assert_array_equal(found.labels > 0, TRUTH != 2)
    assert "labels 1 (Insula), 3 (Pons) of atlas.nii.gz" in found.summary()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"mask_labels": [1, 9]}, "no label 9"),
        ({"mask_labels": "Talamus"}, "did you mean Thalamus"),
        ({"mask_labels": 1.5}, "whole number or a name"),
        ({"mask": None, "mask_labels": 1}, "need a mask"),
        ({"mask": None, "target": "brain"}, "needs a mask"),
        ({"target": image(TRUTH, from_matvec(np.eye(3), [90] * 3))}, "target .* leaves none"),
    ],
)
def test_bad_region_names_its_cause(atlas, given, cause):
    with pytest.raises(InputError, match=cause):
        cluster(blocks()[0], **{"mask": atlas, **given})


@pytest.mark.parametrize("whole_brain", [False, True])
def test_region_and_target_are_stored_with_the_map_and_its_group(atlas, tmp_path, whole_brain):
    run, out = save(blocks()[0], tmp_path / "bold.nii"), tmp_path / "out" / "a.nii.gz"
    target = "brain" if whole_brain else save(image(np.uint8(TRUTH > 1)), tmp_path / "rest.nii")
    words = "--mask", atlas, "--mask-labels", "Insula", "--target", target, "--n-clusters", 2
    assert command("modularity", run, *words, "-o", out) == 0
    atlas.unlink()
    again = cluster(run, settings=out.with_name("a.json"))
    np.testing.assert_array_equal(again.labels, values(out))
    assert again.record.mask_source == "label 1 (Insula) of atlas.nii.gz"
    group = load(combine([out, again]).save(tmp_path / "group.nii")[0])
    request = Request(bold=run)
    for inputs in request.inspecting(load(out)), request.fitting(group).inputs:
        if whole_brain:
            assert inputs.target == "brain"
        else:
            np.testing.assert_array_equal(inputs.target.frame(), TRUTH.ravel() > 1)


@pytest.mark.parametrize("name", ["one.nii.gz", "one_mask.nii.gz"])
@pytest.mark.parametrize("role", ["mask", "target"])
def test_saved_map_is_no_mask_in_another_persons_space(tmp_path, name, role):
    one, two = (fmriprep_run(tmp_path, subject, space="space-T1w") for subject in "12")
    cluster(one, mask=image(np.uint8(TRUTH < 3), code=1)).save(tmp_path / "one.nii.gz")
    given = {"mask": image(np.uint8(TRUTH == 3), code=1), role: tmp_path / name}
    assert cluster(one, **given).numbers
    with pytest.raises(InputError, match="is in sub-1's T1w space"):
        cluster(two, **given)


def test_saved_space_gives_way_to_a_new_name_or_grid(tmp_path):
    written = cluster(blocks(code=1)[0]).save(tmp_path / "a.nii.gz")
    renamed = [path.with_name(f"a_space-MNI305{path.name[1:]}") for path in written]
    for path, copy in zip(written, renamed, strict=True):
        copy.write_bytes(path.read_bytes())
    assert [load(at[0]).geometry.space.name for at in (written, renamed)] == ["scanner", "MNI305"]
    assert load(save(FINER, written[0])).geometry.space.name == "MNI"


def test_degraded_result_warns_its_caller(tmp_path):
    run = fmriprep_run(tmp_path)
    next(run.parent.glob("*.tsv")).unlink()
    for make in cluster, lambda run: individualize(run, image(TRUTH)):
        with pytest.warns(UserWarning, match="no confounds table") as caught:
            make(run)
        assert caught[0].filename == __file__


def test_saved_settings_bring_their_mask_and_target(tmp_path):
    run, path = blocks()[0], tmp_path / "settings.json"
    mask, target = (image(inside.astype(np.uint8)) for inside in (TRUTH > 1, TRUTH == 1))
    for _ in range(2):  # the second replaces the first
        save_settings(path, "modularity", Settings(n_clusters=2), *map(open_image, (mask, target)))
    found, given = cluster(run, settings=path), cluster(run, mask=mask, target=target, n_clusters=2)
    np.testing.assert_array_equal(found.labels, given.labels)
    np.testing.assert_array_equal(found.target_mask, given.target_mask)
