"""Which mesh a surface file is on is stated, checked against its data, or asked for."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import save
from nibabel import cifti2
from nibabel.affines import from_matvec
from sklearn.metrics import adjusted_rand_score
from surface_helpers import (
    STRUCTURES,
    WALL,
    cifti_run,
    gifti_run,
    series_of,
    sheet,
    stripes,
    volume_of_stripes,
    write_cifti,
    write_frames,
    write_labels,
    write_mesh,
    write_meshes,
)

from napari_fmriclust import (
    InputError,
    cluster,
    combine,
    compare,
    figure,
    individualize,
    inspect,
    load,
    simulate_surface,
)
from napari_fmriclust.cli import main
from napari_fmriclust.geometry.grid import Grid
from napari_fmriclust.geometry.space import Space
from napari_fmriclust.io import mesh_search
from napari_fmriclust.io.meshes import fsaverage5_mesh, shipped_mesh
from napari_fmriclust.io.reading import open_runs
from napari_fmriclust.io.surface_spaces import stated_space
from napari_fmriclust.io.templates import fsaverage5

NAMES = {key: f"net {key}" for key in range(1, 8)}


@pytest.fixture(autouse=True)
def templateflow(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))
    for variable in "SUBJECTS_DIR", "FREESURFER_HOME":
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "templateflow"


def mesh_of(*runs):
    return open_runs(runs)[0].geometry.cortices[0].anatomy.mesh


@pytest.fixture(scope="module")
def reordered(tmp_path_factory):
    """A left hemisphere in fsaverage5's order, and in one that runs in rows as Workbench's does."""
    folder, sample = tmp_path_factory.mktemp("reordered"), simulate_surface(60, noise=1.5)
    frames, truth = sample.bold.data.parts["left"].T, sample.networks.data.parts["left"]
    (x, y, z), mesh = shipped_mesh("sphere", "L").points.T, fsaverage5_mesh("L")
    order = np.lexsort([np.arctan2(y, x), np.arccos(z / 100.01) // 0.035])
    axis = cifti2.BrainModelAxis.from_mask(np.ones(10242, bool), STRUCTURES["L"])
    rows = cifti2.SeriesAxis(0, 1, len(frames))
    moved = mesh.points[order], np.argsort(order)[mesh.faces]
    return {
        "run": write_frames(folder / "a" / "lh.rest.func.gii", frames),
        "atlas": write_labels(folder / "lh.truth.label.gii", truth, NAMES),
        "other run": write_cifti(folder / "rest.dtseries.nii", frames[:, order], rows, axis),
        "named run": write_cifti(folder / "a.10k_fs_LR.dtseries.nii", frames[:, order], rows, axis),
        "other atlas": write_labels(folder / "lh.other.label.gii", truth[order], NAMES),
        "other mesh": [write_mesh(folder / "m" / "L.midthickness.surf.gii", *moved)],
    }


def test_a_mesh_in_another_order_is_refused(reordered):
    with pytest.raises(InputError, match="nilearn's fsaverage5, has as many vertices"):
        cluster(reordered["other run"])
    with pytest.raises(InputError, match=r"L\.midthickness\.surf\.gii, has as many vertices"):
        cluster(reordered["run"], surface=reordered["other mesh"])
    with pytest.raises(InputError, match=r"No mesh.*tpl-fsLR_hemi-L_den-10k_midthickness"):
        cluster(reordered["named run"])


def test_noise_is_no_evidence_against_a_mesh(tmp_path):
    write_meshes(tmp_path)
    assert cluster(gifti_run(tmp_path, noise=1000)[0], n_clusters=3, shared_signal_only=False)


@pytest.mark.parametrize("run", ["other run", "named run"])
def test_labels_are_not_matched_across_orders(reordered, tmp_path, run):
    run, surface, foreign = reordered[run], reordered["other mesh"], reordered["atlas"]
    result = cluster(run, surface=surface)
    saved = result.save(tmp_path / "a.dlabel.nii")[0]
    for own in result, saved:
        assert compare(own, reordered["other atlas"]).ari > 0.9
    for attempt in (
        lambda: compare(result, foreign),
        lambda: compare(foreign, saved),
        lambda: compare(foreign, reordered["other atlas"]),
        lambda: combine([result, foreign]),
        lambda: cluster(run, surface=surface, mask=foreign),
        lambda: individualize(run, foreign, surface=surface),
        lambda: inspect(foreign, run, surface=surface),
        lambda: individualize(reordered["run"], reordered["other atlas"]),
    ):
        with pytest.raises(InputError, match="different meshes"):
            attempt()


@pytest.mark.parametrize(
    ("name", "space"),
    [
        ("rest_Atlas.10k_fs_LR.dtseries.nii", "fsLR"),
        ("a.fsaverage_LR32k.L.func.gii", "fsLR"),
        ("fmcpr.sm5.fsaverage.lh.nii.gz", "fsaverage"),
        ("lh.rest_fsaverage6_sm6.nii.gz", "fsaverage6"),
        ("fmcpr.sm5.self.lh.nii.gz", "fsnative"),
        ("rest_onavg-ico32_lh.func.gii", "onavg"),
        ("sub-1_space-fsaverage4_bold.func.gii", "fsaverage4"),
        ("fsaverage5_to_fs_LR.L.label.gii", None),
        ("lh.aparc.annot", None),
    ],
)
def test_spaces_in_names(name, space):
    assert stated_space(name) == space


@pytest.mark.parametrize(
    ("run", "owners", "expected"),
    [
        ("100408.rest", ["100307", "100408", "1004"], "100408"),
        ("100408.rest", ["100307", "S1200"], "S1200"),
        ("100408.rest", ["100307"], None),
        ("sub-02_task-rest", ["sub-01", "sub-02"], "sub-02"),
        ("sub-02_task-rest", ["sub-01"], None),
        ("subj_02_run_01", ["subj_01", "subj_02"], "subj_02"),
        ("rest_bob", ["ann", "bob"], "bob"),
        ("rest", ["ann", "bob"], None),
        ("rest", ["100307"], "100307"),
        ("bob/rest", ["ann", "bob"], "bob"),
    ],
)
def test_no_run_takes_another_persons_mesh(tmp_path, run, owners, expected):
    path = cifti_run(tmp_path / f"{run}.dtseries.nii")[0]
    for owner in owners:
        write_meshes(path.parent, owner + ".{}.midthickness.32k_fs_LR.surf.gii")
    if expected:
        assert mesh_of(path).name.startswith(f"{expected}.L.")
    else:
        with pytest.raises(InputError, match="may be another person's"):
            mesh_of(path)


@pytest.mark.parametrize("session", ["", "ses-a"])
@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("study/hemi-{}", True),
        ("study/tpl-fsLR_hemi-{}_den-1k", True),
        ("study/sub-1/sub-1_hemi-{}", True),
        ("study/sub-2_hemi-{}", False),
        ("study/hemi-{}_space-onavg", False),
        ("study/hemi-{}_desc-other", False),
        ("study/bob_{}", False),
        ("hemi-{}", False),
    ],
)
def test_a_run_inherits_a_mesh_as_in_bids(tmp_path, session, name, found):
    folder = tmp_path / "study" / "sub-1" / session / "func"
    runs = gifti_run(folder, "sub-1_hemi-{}_space-fsLR_bold.func.gii")[0]
    meshes = write_meshes(tmp_path, f"{name}_midthickness.surf.gii")
    if found:
        assert mesh_of(*runs).path == meshes[0]
    else:
        with pytest.raises(InputError, match=r"No mesh.*--surface"):
            mesh_of(*runs)


def test_an_inherited_mesh_in_another_order_is_refused(reordered, tmp_path):
    shutil.copy(*reordered["other mesh"], tmp_path / "hemi-L_midthickness.surf.gii")
    (folder := tmp_path / "sub-1" / "func").mkdir(parents=True)
    run = shutil.copy(reordered["run"], folder / "sub-1_hemi-L_space-onavg_bold.func.gii")
    with pytest.raises(InputError, match="in another order"):
        cluster(run)


@pytest.mark.parametrize(
    ("space", "size", "wanted", "variable", "place"),
    [
        ("fsaverage4", (42, 61), "den-3k_pial", "TEMPLATEFLOW_HOME", "tpl-fsaverage/{}.surf.gii"),
        ("fsaverage4", (42, 61), "fsaverage4/surf", "FREESURFER_HOME", "subjects/fsaverage4/surf"),
        ("fsaverage3", (6, 107), "fsaverage3/surf/lh.pial", "SUBJECTS_DIR", "fsaverage3/surf"),
        ("onavg", (42, 61), "tpl-onavg", "NO_VARIABLE", "templateflow/tpl-onavg/{}.surf.gii"),
    ],
)
def test_templates_are_named_and_found(tmp_path, monkeypatch, space, size, wanted, variable, place):
    frames = series_of(np.ones(np.prod(size), int), frames=3)
    run = write_frames(tmp_path / "a" / f"sub-1_hemi-L_space-{space}_bold.func.gii", frames)
    with pytest.raises(InputError, match=wanted) as refusal:
        mesh_of(run)
    assert "person" not in str(refusal.value) and "164k" not in str(refusal.value)
    monkeypatch.delenv("TEMPLATEFLOW_HOME")
    monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.setattr(mesh_search, "user_cache_dir", lambda name: tmp_path / "home" / name)
    path = tmp_path / "home" / place.format(f"tpl-{space.strip('4')}_hemi-L_den-3k_pial")
    if path.name == "surf":
        path.mkdir(parents=True)
        nib.freesurfer.write_geometry(path / "lh.pial", *sheet("L", *size))
    else:
        write_mesh(path, *sheet("L", *size))
    assert mesh_of(run).standard


def test_a_volume_in_mni_space_serves_a_dtseries(tmp_path, templateflow):
    atlas = volume_of_stripes(tmp_path / "space-MNI152NLin6Asym_dseg.nii")
    run, _ = cifti_run(tmp_path / "sub-1_space-fsLR_bold.dtseries.nii")
    write_meshes(tmp_path, "sub-1_hemi-{}_space-fsLR_midthickness.surf.gii")
    with pytest.warns(UserWarning, match="subcortex alone.*not known to be in MNI"):
        alone = cluster(run, mask=atlas, n_clusters=2)
    np.testing.assert_array_equal(alone.labels > 0, np.arange(800) >= 672)

    write_meshes(templateflow / "tpl-fsLR", "tpl-fsLR_hemi-{}_midthickness.surf.gii")
    bands = 1 + np.searchsorted([8.2, 16.5], np.rint(sheet()[0][~WALL, 1]))
    expected = np.r_[bands, bands, [4] * 128]
    found = inspect(atlas, run)
    np.testing.assert_array_equal(found.parcellation.labels, expected)
    assert found.coverage.tolist() == [1] * 4 and found.export(tmp_path / "out")
    np.testing.assert_array_equal(compare(alone, atlas).resampled, expected)
    assert individualize(run, atlas).numbers
    region = cluster(run, mask=atlas, mask_labels=[1, 4], n_clusters=2)
    np.testing.assert_array_equal(region.labels > 0, np.isin(expected, [1, 4]))
    with pytest.raises(InputError, match="space-MNI152 in its name"):
        cluster(run, mask=volume_of_stripes(tmp_path / "unknown.nii"))


@pytest.mark.parametrize(
    ("name", "offset", "own"),
    [
        ("sub-1_hemi-L_space-fsaverage5_midthickness", 19, False),
        ("sub-1_hemi-L_space-fsaverage5_midthickness", 2, False),
        ("hemi-L_midthickness", 19, False),
        ("hemi-L_midthickness", 2, True),
        ("T1w/fsaverage_LR10k/1.L.midthickness", 2, False),
        ("MNINonLinear/fsaverage_LR10k/1.L.midthickness", 6, True),
    ],
)
def test_a_volume_is_sampled_only_on_a_mesh_in_mni_space(reordered, tmp_path, name, offset, own):
    template = fsaverage5_mesh("L")
    path = write_mesh(tmp_path / f"{name}.surf.gii", template.points + offset, template.faces)
    slabs = np.broadcast_to(np.arange(1, 101, dtype=np.int16)[:, None], (100, 100, 100))
    image = nib.Nifti1Image(slabs, from_matvec(2 * np.eye(3), [-100, -110, -100]))
    image.set_sform(image.affine, "mni")
    sampled = compare(load(reordered["atlas"], surface=[path]), image).resampled
    expected = 1 + np.rint((template.points[:, 1] + offset * own + 110) / 2)
    assert adjusted_rand_score(sampled, expected) > 0.99 and abs(sampled - expected).mean() < 0.01


def test_a_persons_own_mesh_with_no_template_is_not_sampled(tmp_path):
    write_meshes(tmp_path, "sub-1_hemi-{}_space-fsLR_midthickness.surf.gii")
    labels = write_labels(tmp_path / "sub-1_hemi-L_space-fsLR_dseg.label.gii", stripes(), NAMES)
    with pytest.raises(InputError, match=r"not known to be in MNI space.*tpl-fsLR"):
        compare(labels, volume_of_stripes(tmp_path / "space-MNI152_dseg.nii"))


def test_a_saved_map_brings_its_meshes(tmp_path):
    runs = gifti_run(tmp_path / "runs")[0]
    meshes = write_meshes(tmp_path / "secret", "own.{}.midthickness.surf.gii")
    result = cluster(runs, "consensus", surface=meshes, n_clusters=3, n_resamples=2)
    assert "own.L.midthickness.surf.gii; own.R.midthickness.surf.gii" in result.summary()
    written = result.save(tmp_path / "out" / "a.label.gii")
    assert not any(b"secret" in path.read_bytes() for path in written)
    shutil.rmtree(tmp_path / "secret")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    again = load(moved / "a.label.gii")
    assert again.summary() == result.summary()
    np.testing.assert_allclose(*([at.centre for at in each.clusters()] for each in (again, result)))
    for words in (
        ["figure", moved / "a.label.gii", "--dpi", 50, "-o", moved / "a.png"],
        ["figure", moved / "a_agreement.shape.gii", "--dpi", 50, "-o", moved / "b.png"],
        ["inspect", moved / "a.label.gii", *runs, "-o", moved / "c"],
    ):
        assert main(list(map(str, words))) == 0
    np.testing.assert_array_equal(individualize(runs, again).labels, result.labels)
    assert len(again.save(moved / "a.label.gii", overwrite=True)) == len(written)


def test_a_maps_own_run_takes_its_mesh_and_another_persons_does_not(reordered, tmp_path):
    result = cluster(reordered["other run"], surface=reordered["other mesh"])
    assert inspect(result.save(tmp_path / "a.dlabel.nii")[0], reordered["other run"]).clusters
    write_meshes(tmp_path, "sub-1_hemi-{}_midthickness.surf.gii")
    first, second = (gifti_run(tmp_path, f"sub-{at}_hemi-{{}}_bold.func.gii")[0] for at in "12")
    with pytest.raises(InputError, match="No mesh"):
        inspect(cluster(first, n_clusters=3), second)


def test_a_volume_that_is_confirmed_to_be_in_mni_space_is_drawn_on_the_cortex(tmp_path):
    labels = np.ones((40, 50, 40), np.int16) + (np.arange(50) > 25)[:, None]
    unknown = nib.Nifti1Image(labels.astype(np.int16), from_matvec(4 * np.eye(3), [-80, -110, -60]))
    atlas = save(unknown.slicer[1:], tmp_path / "space-MNI152_dseg.nii")
    look = {"layout": "cortex", "dpi": 50}
    with pytest.raises(InputError, match="same-space"):
        figure(unknown, tmp_path / "a.png", **look)
    named = compare(unknown, atlas, same_space=True).named().save(tmp_path / "named.nii")[0]
    vouched = figure(unknown, tmp_path / "a.png", same_space=True, **look)
    assert figure(named, tmp_path / "b.png", **look).exists() and vouched.exists()


def test_a_map_in_another_order_is_not_sampled_on_the_presumed_mesh(reordered, tmp_path):
    volume = volume_of_stripes(tmp_path / "space-MNI152_dseg.nii")
    with pytest.raises(InputError, match="another mesh than nilearn's"):
        compare(reordered["other atlas"], volume)


def test_an_atlas_that_just_misses_the_cortex_labels_it_and_a_mask_ends_where_it_says():
    cortex = fsaverage5()
    left = cortex.cortices[0].anatomy.mesh
    x = left.points[:, 0].min()  # where the normal points to the left
    grid = Grid((1, 80, 80), from_matvec(np.diag([1.0, 3, 3]), [x - 1.5, -120, -120]), Space("MNI"))
    outermost = left.points[:, 0].argmin()
    assert grid.resample(np.full(grid.size, 5), cortex)[outermost] == 5
    assert not grid.resample(np.ones(grid.size, np.uint8), cortex).any()
