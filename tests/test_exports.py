"""What an inspection writes, beside its report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import AFFINE, blocks, image, save, values
from nibabel.affines import from_matvec
from scipy import signal

from napari_fmriclust import InputError, cluster, inspect, load
from napari_fmriclust.cli import main


def test_a_region_that_is_mostly_nan_keeps_its_amplitude():
    bold, truth = blocks(noise=0.01)
    data = values(bold).copy()
    whole = inspect(image(truth), image(data))
    data[:4] = np.nan
    with pytest.warns(UserWarning, match="In 1 of the 3 clusters, under half"):
        found = inspect(image(truth), image(data))
    np.testing.assert_allclose(found.time_series, whole.time_series, atol=0.05)
    np.testing.assert_allclose(found.coverage, [1 / 3, 1, 1])


def test_an_atlas_that_misses_the_brain_is_refused(brain):
    moved = from_matvec(np.eye(3), [110, 0, 0]) @ brain.mask.affine
    with pytest.raises(InputError, match="mostly misses the brain"):
        inspect(image(values(brain.networks), moved), brain.bold)


def test_an_atlas_of_specks_is_exported_with_or_without_a_verdict(tmp_path):
    bold, truth = blocks()
    specks = np.zeros_like(truth)
    specks[0, 0, 0], specks[13, 10, 7] = 1, 2
    with pytest.warns(UserWarning, match="no verdict"):
        inspect(image(specks), bold).export(tmp_path / "a")
    assert pd.read_csv(tmp_path / "a_timeseries.tsv", sep="\t").shape == (80, 2)
    specks[:2, :2, :2], specks[-2:, -2:, -2:] = 1, 2
    assert "do not touch" in inspect(image(specks), bold).assess().headline


def test_lookup_tables_hold_the_names_and_colours(tmp_path):
    bold, truth = blocks()
    names, colors = {1: "left V1", 2: "#2\n3 x"}, {1: "#ff8000"}
    inspect(replace(load(image(truth)), names=names, colors=colors), bold).export(tmp_path / "a")
    freesurfer = (tmp_path / "a_freesurfer.txt").read_text().splitlines()
    assert freesurfer[2] == "1 left_V1 255 128 0 0" and len(freesurfer) == 5
    fsleyes = (tmp_path / "a_fsleyes.lut").read_text().splitlines()
    assert fsleyes[0] == "1 1.00000 0.50196 0.00000 left V1" and len(fsleyes) == 3


def test_a_small_regions_maps_and_fingerprints_cover_the_brain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bold, truth = blocks()
    region = np.zeros_like(truth)
    region[4:8, :3, :3] = 1  # across the border of the first two slabs
    made = cluster(bold, mask=image(region), target="brain", n_clusters=2, drift_cutoff=0)
    made.save("region.nii.gz")
    save(bold, tmp_path / "bold.nii")
    atlas = truth * (region == 0)
    names = {1: "7Networks_LH_Vis_1", 2: "7Networks_LH_Default_1", 3: "7Networks_RH_Vis_1"}
    replace(load(image(atlas)), names=names).save("atlas.nii.gz")
    assert main(["inspect", "region.nii.gz", "bold.nii", "--atlas", "atlas.nii.gz", "-o", "a"]) == 0

    series, maps = signal.detrend(values(bold).astype(float)), values("a_connectivitymaps.nii.gz")
    table = pd.read_csv("a_fingerprints.tsv", sep="\t", index_col=0)
    assert table.columns.tolist() == ["Vis", "Default"]
    for row in 0, 1:
        seed = series[made.labels == row + 1].mean(axis=0)
        expected = np.corrcoef(seed, series.reshape(-1, 80))[0, 1:].reshape(truth.shape)
        np.testing.assert_allclose(maps[..., row], expected, atol=1e-4)
        means = [expected[np.isin(atlas, labels)].mean() for labels in ([1, 3], [2])]
        np.testing.assert_allclose(table.iloc[row], means, atol=1e-4)
    page = (tmp_path / "a_report.html").read_text("utf-8")
    assert "Connectivity with the whole brain" in page and "Fingerprints" in page


@pytest.mark.parametrize(
    "words",
    [
        "compare map.nii.gz atlas.nii.gz --names yeo.tsv -o yeo.nii.gz",
        "compare map.nii.gz atlas.nii.gz -o atlas.nii.gz",
        "compare map.nii.gz atlas.nii.gz -o map.nii.gz",
        "compare map.nii.gz atlas.nii.gz --names yeo.tsv --overlap yeo.tsv",
        "edit map.nii.gz --merge 1 2 -o map.nii.gz",
        "inspect map.nii.gz bold.nii --atlas atlas.nii.gz --names a_fingerprints.tsv -o a",
        "inspect map.nii.gz bold.nii --atlas a_confidence.nii.gz --confidence -o a",
    ],
)
def test_no_input_is_replaced(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bold, truth = blocks()
    save(bold, tmp_path / "bold.nii")
    for name in "map", "atlas", "a_confidence":
        save(image(truth, AFFINE), tmp_path / f"{name}.nii.gz")
    for name in "yeo", "a_fingerprints":
        (tmp_path / f"{name}.tsv").write_text("index\tname\n1\ta\n2\tb\n3\tc\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main([*words.split(), "--overwrite"]) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
