"""What a new user types."""

import nibabel as nib
import numpy as np
import pytest
from surface_helpers import gifti_run, write_meshes

import napari_fmriclust as fmriclust
from napari_fmriclust.cli import main


@pytest.fixture
def run():
    random = np.random.default_rng(0)
    series = random.normal(size=(2, 1, 1, 40)).repeat(4, axis=0)
    return nib.Nifti1Image(series + random.normal(size=(8, 6, 4, 40)), np.diag([3.0, 3, 3, 1]))


@pytest.fixture
def labels(run):
    values = np.arange(1, 5, dtype=np.int16).repeat(48).reshape(8, 6, 4)
    return nib.Nifti1Image(values, run.affine)


def test_a_tilde_is_the_home_folder(run, labels, tmp_path, monkeypatch):
    home, here = tmp_path / "home", tmp_path / "here"
    for folder in home, here:
        folder.mkdir()
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(home))
    monkeypatch.chdir(here)
    run.to_filename(home / "bold.nii")
    labels.to_filename(home / "mask.nii")
    np.savetxt(home / "confounds.txt", np.random.default_rng(1).normal(size=(40, 2)))
    (home / "names.txt").write_text("A\nB\n")
    (home / "settings.json").write_text('{"n_clusters": 2}')

    result = fmriclust.cluster(
        "~/bold.nii", mask="~/mask.nii", confounds="~/confounds.txt", settings="~/settings.json"
    )
    result.save("~/map.nii")
    assert fmriclust.load("~/map.nii", names="~/names.txt").names == {1: "A", 2: "B"}
    fmriclust.figure("~/map.nii", "~/map.svg")
    fmriclust.inspect("~/map.nii", "~/bold.nii").export("~/map")

    assert {"map.nii", "map.svg", "map_report.html"} <= {path.name for path in home.iterdir()}
    assert not list(here.iterdir())


@pytest.mark.parametrize("rows", ["1,A,1,0,0\n2,B,0.2,0.2,0", "1,A,255,0,0\n2,B,51,51,0"])
def test_colour_columns_run_to_1_or_to_255(labels, tmp_path, rows):
    (tmp_path / "names.csv").write_text(f"index,name,r,g,b\n{rows}\n")
    named = fmriclust.load(labels, names=tmp_path / "names.csv")
    assert named.colors == {1: "#ff0000", 2: "#333300"}


@pytest.mark.parametrize("layout", ["slices", "networks"])
def test_a_figure_tells_apart_clusters_of_one_name(labels, tmp_path, layout):
    (tmp_path / "names.txt").write_text("Default\nVisual\nDefault\nLimbic\n")
    named = fmriclust.load(labels, names=tmp_path / "names.txt")
    drawn = fmriclust.figure(named, tmp_path / "map.svg", layout=layout, dpi=72).read_text()
    assert all(f">{name}<" in drawn for name in ("Default (1)", "Visual", "Default (3)"))


def test_a_misgiven_cluster_or_position_is_named(run, labels):
    with pytest.raises(fmriclust.InputError, match="by their numbers"):
        fmriclust.discard(labels, "cluster 1")
    inspection = fmriclust.inspect(labels, run)
    with pytest.raises(fmriclust.InputError, match="label, or a position"):
        inspection.correlation_map()
    with pytest.raises(fmriclust.InputError, match="x, y and z"):
        inspection.correlation_map(position=(1, 2))


@pytest.mark.parametrize("fineness", [1, 3])
def test_coverage_counts_what_lies_beyond_the_run(run, labels, fineness):
    values = np.kron(labels.dataobj, np.ones((fineness,) * 3, np.int16))
    size = 3 / fineness
    affine = nib.affines.from_matvec(size * np.eye(3), [(size - 3) / 2] * 3)
    atlas = nib.Nifti1Image(values, affine)
    inspection = fmriclust.inspect(atlas, run.slicer[:7], same_space=True)
    assert inspection.coverage == pytest.approx([1, 1, 1, 0.5])


def test_the_commands_take_names_for_a_label_image(run, labels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run.to_filename("bold.nii")
    labels.to_filename("atlas.nii")
    (tmp_path / "names.txt").write_text("A\nB\nC\nLimbic\n")
    assert main(["inspect", "atlas.nii", "bold.nii", "--names", "names.txt", "-o", "found"]) == 0
    assert (tmp_path / "found_timeseries.tsv").read_text().startswith("A\tB\tC\tLimbic\n")
    assert main(["figure", "atlas.nii", "--names", "names.txt", "-o", "atlas.svg"]) == 0
    assert ">Limbic<" in (tmp_path / "atlas.svg").read_text()


def test_an_overlap_named_as_the_maps_table_leaves_no_file(labels, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels.to_filename("atlas.nii")
    assert main(["compare", "atlas.nii", "atlas.nii", "--overlap", "a.tsv", "-o", "a.nii"]) == 1
    assert "give --overlap another name" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["atlas.nii"]


def test_a_folder_is_no_prefix(run, labels, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run.to_filename("bold.nii")
    labels.to_filename("atlas.nii")
    assert main(["inspect", "atlas.nii", "bold.nii", "-o", "results/"]) == 1
    assert "results/ is a folder" in capsys.readouterr().err
    assert not list(tmp_path.glob("results*"))


def test_clustering_on_an_inflated_mesh_warns(tmp_path):
    runs, _ = gifti_run(tmp_path)
    meshes = write_meshes(tmp_path, "S1200.{}.very_inflated_MSMAll.surf.gii")
    with pytest.warns(UserWarning, match="distorts distances"):
        fmriclust.cluster(runs, surface=meshes, n_clusters=2)


def test_afnis_censor_list_censors(run, tmp_path):
    path = tmp_path / "censor_sub01_combined_2.1D"
    np.savetxt(path, ~np.isin(np.arange(40), [7, 8, 30]), "%d")
    found = fmriclust.cluster(run, n_clusters=2, confounds=path, progress=False)
    assert found.record.runs[0].censored == [7, 8, 30]
