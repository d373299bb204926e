import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from helpers import blocks, save
from nibabel import cifti2, gifti
from nilearn.surface import SurfaceImage
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from surface_helpers import (
    VERTICES,
    WALL,
    brain_models,
    cifti_run,
    gifti_run,
    series_of,
    sheet,
    stripes,
    write_cifti,
    write_gifti,
    write_meshes,
)

from napari_fmriclust import (
    InputError,
    cluster,
    combine,
    compare,
    individualize,
    inspect,
    load,
    simulate_surface,
)
from napari_fmriclust.cli import main

METHODS = {"modularity": [], "dmon": ["--steps", 60], "consensus": ["--n-resamples", 3]}


def command(*words):
    return main([str(word) for word in words])


def both_sides(folder, name):
    return [nib.load(folder / name.format(side)) for side in "LR"]


@pytest.fixture(autouse=True)
def templateflow(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))
    return tmp_path / "templateflow"


@pytest.mark.parametrize("method", METHODS)
def test_gifti_pair_gives_a_label_file_for_each_side(tmp_path, method):
    (runs, truth), meshes = gifti_run(tmp_path), write_meshes(tmp_path / "elsewhere")
    words = "--surface", *meshes, "--n-clusters", 3, *METHODS[method]
    assert command(method, *runs, *words, "-o", tmp_path / "out" / "a.label.gii") == 0
    sides = both_sides(tmp_path / "out", "a_hemi-{}.label.gii")
    np.testing.assert_array_equal(np.concatenate([each.agg_data() for each in sides]), truth)
    assert [each.meta["AnatomicalStructurePrimary"] for each in sides] == [
        "CortexLeft",
        "CortexRight",
    ]
    assert sides[1].labeltable.get_labels_as_dict()[2] == "cluster 2"
    for name in "a.label.gii", "a_hemi-R.label.gii":
        again = load(tmp_path / "out" / name)
        np.testing.assert_array_equal(again.labels, truth)
        assert again.record.method == method and not again.record.edited


@pytest.mark.parametrize("method", METHODS)
def test_cifti_networks_span_structures_and_parcels_do_not(tmp_path, method):
    write_meshes(tmp_path)
    (run, truth), out = cifti_run(tmp_path / "a.dtseries.nii"), tmp_path / "b.dlabel.nii"
    assert command(method, run, "--n-clusters", 3, *METHODS[method], "-o", out) == 0
    saved, axis = nib.load(out), nib.load(run).header.get_axis(1)
    assert saved.header.get_axis(1) == axis and saved.nifti_header["intent_code"] == 3007
    assert adjusted_rand_score(truth, saved.get_fdata()[0]) == 1

    words = "--n-clusters", 20, "--contiguous", "--overwrite", *METHODS[method]
    assert command(method, run, *words, "-o", out) == 0
    labels = nib.load(out).get_fdata()[0]
    assert [len(set(axis.name[labels == label])) for label in range(1, 21)] == [1] * 20
    on_mesh, faces = np.zeros(VERTICES), sheet()[1]
    on_mesh[~WALL] = labels[: (~WALL).sum()]
    edges = faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    edges = edges[on_mesh[edges[:, 0]] == on_mesh[edges[:, 1]]]
    graph = sparse.coo_array((np.ones(len(edges)), edges.T), shape=(VERTICES,) * 2)
    assert connected_components(graph)[0] == len(np.unique(on_mesh))


def test_columns_are_matched_by_structure_and_vertex(tmp_path):
    write_meshes(tmp_path)
    (axis, truth), order = brain_models(), np.random.default_rng(0).permutation(336)
    data, rows = series_of(truth), cifti2.SeriesAxis(0, 1, 80)
    shuffled = np.r_[736:800, 336 + order, 672:736, 0:336]
    maps = [
        cluster(write_cifti(tmp_path / f"{at}.dtseries.nii", data[:, pick], rows, axis[pick]))
        for at, pick in enumerate([np.arange(800), shuffled])
    ]
    np.testing.assert_array_equal(maps[0].labels[shuffled], maps[1].labels)
    whole = cluster(gifti_run(tmp_path)[0], n_clusters=3)
    shuffled_map = cluster(tmp_path / "1.dtseries.nii", n_clusters=3)
    assert compare(whole, shuffled_map, same_space=True).ari == 1


def test_cifti_with_a_pixdim_of_zero_or_scaled_integers(tmp_path):
    write_meshes(tmp_path)
    run, truth = cifti_run(tmp_path / "a.dtseries.nii")
    nib.load(run).to_filename(scaled := tmp_path / "b.dtseries.nii", dtype=np.int16)
    raw = bytearray(scaled.read_bytes())
    raw[112:136] = bytes(24)
    scaled.write_bytes(raw)
    result = cluster(scaled, n_clusters=3)
    assert adjusted_rand_score(truth, result.labels) == 1 and "TR 0.72 s" in result.summary()


def test_overlays_one_hemisphere_and_freesurfer_meshes(tmp_path):
    (tmp_path / "surf").mkdir(), (tmp_path / "bold").mkdir()
    for kind in "white", "pial":
        nib.freesurfer.write_geometry(tmp_path / "surf" / f"rh.{kind}", *sheet("R"))
    frames = series_of(stripes()).T.reshape(VERTICES, 1, 1, -1)
    run = save(nib.MGHImage(frames, np.eye(4)), tmp_path / "bold" / "rh.rest.mgz")
    written = cluster(run, n_clusters=3).save(tmp_path / "sub-1_space-fsnative_dseg.label.gii")
    assert written[0].name == "sub-1_hemi-R_space-fsnative_dseg.label.gii"
    np.testing.assert_array_equal(load(written[0]).labels, stripes())


def test_nilearns_surface_images_and_the_medial_wall():
    sample = simulate_surface(60, noise=1.5)
    wall = np.concatenate([part == 0 for part in sample.networks.data.parts.values()])
    noise = np.random.default_rng(0).standard_normal((10242, 60), np.float32)
    filled = {side: part + noise for side, part in sample.bold.data.parts.items()}
    result = cluster(SurfaceImage(sample.bold.mesh, filled))
    assert compare(result, sample.networks).ari > 0.97 and not result.labels[wall].any()
    assert result.labels_img.data.parts["right"].shape == (10242,)


def write_annot(path, labels, names):
    colors = np.array([[10 * index, 0, 255, 0] for index in range(len(names))])
    nib.freesurfer.write_annot(path, labels, colors, names)


def test_atlases_keep_their_names_and_lose_their_wall(tmp_path):
    for side in "lr":
        write_annot(tmp_path / f"{side}h.nets.annot", stripes(), ["Medial_Wall", "a", "b", "c"])
        write_annot(tmp_path / f"{side}h.parts.annot", stripes(), ["unknown", side, "b", "c"])
    networks, parcels = load(tmp_path / "lh.nets.annot"), load(tmp_path / "rh.parts.annot")
    assert networks.names == {1: "a", 2: "b", 3: "c"} and networks.colors[2] == "#1400ff"
    assert list(parcels.names.values()) == list("lbcrbc")
    np.testing.assert_array_equal(parcels.labels[VERTICES:], stripes() + 3 * ~WALL)

    axis = cifti2.BrainModelAxis.from_mask(np.ones(VERTICES, bool), "CortexLeft")
    table = {
        key: (name, (1, 0, 0, 1)) for key, name in enumerate(["???", "Medial_Wall", "a", "b", "c"])
    }
    rows = cifti2.LabelAxis(["atlas"], [table])
    atlas = load(write_cifti(tmp_path / "a.dlabel.nii", stripes()[None] + 1.0, rows, axis))
    assert atlas.names == {2: "a", 3: "b", 4: "c"} and not atlas.labels[WALL].any()


def test_masks_groups_individuals_and_inspection(tmp_path):
    write_meshes(tmp_path)
    people = [gifti_run(tmp_path, f"{seed}_hemi-{{}}.func.gii", seed=seed)[0] for seed in (1, 2)]
    truth = np.tile(stripes(), 2)
    mask = [gifti.GiftiDataArray(np.float32(stripes() > 1))]
    part = cluster(people[0], mask=write_gifti(tmp_path / "roi.L.shape.gii", mask), n_clusters=2)
    np.testing.assert_array_equal(part.labels > 0, np.r_[stripes() > 1, np.zeros(VERTICES)])
    saved = part.save(tmp_path / "part.label.gii")
    again = cluster(people[0], settings=next(path for path in saved if path.suffix == ".json"))
    np.testing.assert_array_equal(again.labels, part.labels)

    group = combine([cluster(runs, n_clusters=3) for runs in people])
    np.testing.assert_array_equal(individualize(people[1], group).labels, truth)
    found = inspect(group, people[0])
    assert found.correlation_map(label=2)[truth == 2].mean() > 0.6
    assert found.confidence()[truth > 0].mean() > 0.95
    assert all(path.exists() for path in found.export(tmp_path / "group"))


def test_meshes_are_found_where_fmriprep_the_hcp_and_templateflow_keep_them(tmp_path, templateflow):
    layouts = {
        "sub-1/ses-a/func/sub-1_ses-a_hemi-{}_space-fsnative_bold.func.gii": (
            "sub-1/anat/sub-1_hemi-{}_midthickness.surf.gii"
        ),
        "MNINonLinear/Results/rest/rest.{}.func.gii": (
            "MNINonLinear/fsaverage_LR32k/100.{}.midthickness.32k_fs_LR.surf.gii"
        ),
        "a/b/c/hemi-{}_space-fsLR_bold.func.gii": (
            f"{templateflow.name}/tpl-fsLR/tpl-fsLR_den-32k_hemi-{{}}_midthickness.surf.gii"
        ),
    }
    for name, mesh in layouts.items():
        runs, truth = gifti_run(tmp_path, name)
        with pytest.raises(InputError, match=r"No mesh of 360 vertices.*midthickness\.surf\.gii"):
            cluster(runs)
        write_meshes(tmp_path, mesh)
        np.testing.assert_array_equal(cluster(runs, n_clusters=3).labels, truth)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("R L -o o.label.gii", "swapped"),
        ("L R --surface mR mL -o o.label.gii", "swapped"),
        ("misnamed R -o o.label.gii", "swapped"),
        ("L R --surface cL cR -o o.label.gii", "mesh of that density"),
        ("L R volume -o o.label.gii", "cannot be joined"),
        ("L R --mask volume -o o.label.gii", "cannot be mixed"),
        ("mL mR -o o.label.gii", "is a mesh"),
        ("L R -o o.nii.gz", "must end in .label.gii"),
        ("L R -o hemi-L.label.gii", "leave the side out"),
        ("cifti -o o.label.gii", "must end in .dlabel.nii"),
        ("volume -o o.dlabel.nii", "for a volume"),
        ("old -o o.dlabel.nii", "wb_command -file-convert"),
        ("cut -o o.dlabel.nii", "truncated"),
    ],
)
def test_bad_input_gets_one_sentence_and_no_file(tmp_path, monkeypatch, capsys, words, cause):
    folder = tmp_path / "in"
    runs, cifti = gifti_run(folder)[0], cifti_run(folder / "a.dtseries.nii")[0]
    files = {
        **dict(zip(["L", "R", "mL", "mR"], runs + write_meshes(folder), strict=True)),
        **dict(zip(["cL", "cR"], write_meshes(tmp_path / "coarse", width=6), strict=True)),
        "volume": save(blocks()[0], folder / "bold.nii"),
        "misnamed": shutil.copy(runs[1], folder / "lh.func.gii"),
        "cifti": cifti,
        "old": folder / "old.dtseries.nii",
        "cut": folder / "cut.dtseries.nii",
    }
    files["old"].write_bytes(cifti.read_bytes().replace(b'Version="2.0"', b'Version="1"  '))
    files["cut"].write_bytes(cifti.read_bytes()[:-500])
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    assert command("modularity", *(files.get(word, word) for word in words.split())) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line and not list((tmp_path / "out").iterdir())


@pytest.mark.skipif(not shutil.which("wb_command"), reason="needs Connectome Workbench")
def test_workbench_parcellates_a_run_into_our_series(tmp_path):
    write_meshes(tmp_path)
    run, out = cifti_run(tmp_path / "a.dtseries.nii")[0], tmp_path / "a.ptseries.nii"
    result = cluster(run, n_clusters=3, detrend=False)
    result.names.update({1: "<same> é", 2: "<same> é"})
    labels = result.save(tmp_path / "a.dlabel.nii")[0]
    subprocess.run(["wb_command", "-cifti-parcellate", run, labels, "COLUMN", out], check=True)
    theirs = np.asarray(nib.Nifti2Image.from_filename(out).dataobj).reshape(80, 3)
    ours = inspect(labels, run).time_series
    np.testing.assert_allclose(ours, theirs - theirs.mean(axis=0), atol=2e-3)
