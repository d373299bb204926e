import numpy as np
import pytest
from helpers import ari, blocks, fmriprep_run, save
from qtpy.QtWidgets import QFileDialog

from napari_fmriclust import load


@pytest.fixture
def group(dock, tmp_path):
    widget = dock("Group clustering")
    widget.form.show({"n_clusters": 3})
    widget.output.value = tmp_path / "out"
    return widget


def choose_runs(monkeypatch, paths):
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, paths)), ""))


def test_loose_runs_give_maps_to_page_through(viewer, group, press, qtbot, monkeypatch, tmp_path):
    assert "at least two people" in press(group, "Run")
    runs = [save(blocks(seed)[0], tmp_path / "in" / f"rest {seed}.nii") for seed in range(3)]
    choose_runs(monkeypatch, runs)
    press(group, "Runs…")
    assert group.found.value == "3 people: sub-rest0, sub-rest1, sub-rest2"
    assert "The maps and the report are in" in press(group, "Run")
    browser = viewer.window.dock_widgets["Study browser (napari-fmriclust)"]
    qtbot.waitUntil(lambda: "desc-modularity_dseg" in viewer.layers, timeout=30_000)
    browser.table.selectRow(1)
    qtbot.waitUntil(lambda: "rest 1" in viewer.layers, timeout=30_000)
    assert "sub-rest1_desc-modularityIndividual" in viewer.layers[-1].name
    assert ari(blocks()[1], load(next((tmp_path / "out").glob("group/*_dseg.nii.gz"))).labels) == 1

    group.native.parent().raise_()
    qtbot.waitUntil(lambda: browser.native.visibleRegion().isEmpty())
    press(group, "Run")
    qtbot.waitUntil(lambda: not browser.native.visibleRegion().isEmpty())


def test_the_atlas_may_be_given_by_name(viewer, group, press, qtbot, monkeypatch, nilearn_data):
    space = "space-MNI152NLin6Asym"
    runs = [fmriprep_run(nilearn_data / "in", str(at), space=space, seed=at) for at in range(2)]
    choose_runs(monkeypatch, runs)
    press(group, "Runs…")
    qtbot.keyClicks(group.atlas.line_edit.native, "yeo7")
    assert "The maps and the report are in" in press(group, "Run")
    qtbot.waitUntil(lambda: len(viewer.layers) == 2, timeout=30_000)
    assert "Default" in set(viewer.layers[-1].features["name"])


def test_a_warning_about_everyone_is_said_once(group, press, monkeypatch, tmp_path):
    choose_runs(monkeypatch, [fmriprep_run(tmp_path / "in", str(at), seed=at) for at in range(3)])
    for table in (tmp_path / "in").rglob("*confounds*"):
        table.unlink()
    press(group, "Runs…")
    message = press(group, "Run")
    assert message.count("no confounds table") == 1 and "2 more like it" in message


def test_a_folders_template_space_comes_first_and_a_failure_is_named(
    group, press, monkeypatch, tmp_path
):
    for seed in range(3):
        fmriprep_run(tmp_path / "in", str(seed), space="space-T1w", seed=seed)
        last = fmriprep_run(tmp_path / "in", str(seed), seed=seed)
    last.write_bytes(last.read_bytes()[:9000])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "in"))
    press(group, "BIDS folder…")
    assert group.kind.visible and "MNI" in group.kind.value
    message = press(group, "Run")
    assert "5 of 6 maps are done" in message and "sub-2" in message and "truncated" in message
    [made] = (tmp_path / "out").glob("sub-1/func/*Individual_dseg.nii.gz")
    np.testing.assert_array_equal(load(made).labels[:, 1:], blocks()[1][:, 1:])
