import numpy as np
import pytest
from helpers import fmriprep_run, save, values
from qtpy.QtCore import Qt
from scans import NETWORKS, distance, scan, t1
from surface_helpers import cifti_run, write_meshes

from napari_fmriclust.cli import main
from napari_fmriclust.viewer.layers.sources import source_of


@pytest.fixture
def folder(tmp_path):
    for number in 1, 2:
        fmriprep_run(tmp_path / "in", f"0{number}", seed=number)
    (tmp_path / "in" / "participants.tsv").write_text("participant_id\tage\n01\t10\n02\t9\n")
    words = "--n-clusters", "3", "--individual", "--workers", "1"
    assert main(["batch", str(tmp_path / "in"), str(tmp_path / "out"), *words]) == 0
    return tmp_path / "out"


def test_a_folder_opens_as_its_group_map_and_people(folder, viewer, qtbot, press):
    viewer.open(folder, plugin="napari-fmriclust")
    browser = viewer.window.dock_widgets["Study browser (napari-fmriclust)"]
    table = browser.table

    def settled():
        qtbot.waitUntil(lambda: not browser.jobs.busy, timeout=60_000)
        qtbot.wait(200)
        return [layer.name[:6] for layer in viewer.layers if layer.visible]

    def choose(row):
        place = table.visualRect(table.model().index(row, 0)).center()
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=place)
        return settled()

    assert settled() == ["MNI152", "task-r"]
    table.sortByColumn(table.model().columnCount() - 1, Qt.SortOrder.AscendingOrder)
    assert choose(0) == ["MNI152", "sub-02"]
    run, labels = viewer.layers[-2:]
    [saved] = folder.glob("sub-02/func/*Individual_dseg.nii.gz")
    np.testing.assert_array_equal(source_of(labels).parcellation().labels, values(saved))
    assert run.ndim == 4

    labels.fill((4, 5, 3), 9)
    assert choose(1) == ["MNI152", "sub-01"] and labels in viewer.layers
    press(browser, "Group map")
    assert settled() == ["MNI152", "task-r"]
    assert not any(layer.name.startswith("sub-01") for layer in viewer.layers)

    (folder.parent / "in").rename(folder.parent / "moved")
    assert choose(1) == ["MNI152", "sub-01"] and "no longer" in browser.jobs.status.value

    browser.native.parent().hide()
    viewer.open(folder, plugin="napari-fmriclust")
    assert browser.native.isVisible() and not settled()[1].startswith("sub-")


def test_a_raw_persons_map_lies_on_their_t1_or_else_on_their_run(viewer, qtbot, tmp_path):
    for person in 0, 1:
        name = f"sub-{person}/func/sub-{person}_task-rest_bold.nii"
        save(scan(person).bold, tmp_path / "in" / name)
    save(t1()[0], tmp_path / "in" / "sub-0" / "anat" / "sub-0_T1w.nii")
    words = "--n-clusters", str(NETWORKS), "--group", "--workers", "1"
    assert main(["batch", str(tmp_path / "in"), str(tmp_path / "out"), *words]) == 0
    viewer.open(tmp_path / "out", plugin="napari-fmriclust")
    browser = viewer.window.dock_widgets["Study browser (napari-fmriclust)"]

    def shown():
        """The backdrop's name, and the matrix by which the map is moved."""
        qtbot.waitUntil(lambda: not browser.jobs.busy, timeout=60_000)
        qtbot.wait(200)
        backdrop, labels = [layer for layer in viewer.layers if layer.visible]
        return backdrop.name, source_of(labels).placement.fit

    assert shown()[0] == "MNI152 template"
    for row, backdrop, to_world in (
        (1, "sub-1_task-rest_bold", scan(1).to_mni),
        (0, "sub-0_T1w", np.linalg.inv(t1()[1]) @ scan().to_mni),
    ):
        browser.table.selectRow(row)
        name, fit = shown()
        assert name == backdrop and distance(fit, to_world, scan(row)) < 4
    browser.jobs.run_button.native.click()
    name, fit = shown()
    assert name == "MNI152 template" and np.allclose(fit, np.eye(4)) and len(viewer.layers) == 2


def test_a_map_whose_subcortex_was_painted_stays_open(viewer, qtbot, tmp_path):
    for person in "ab":
        folder = tmp_path / "in" / f"sub-{person}" / "func"
        cifti_run(folder / f"sub-{person}_task-rest_space-fsLR_bold.dtseries.nii")
    meshes = map(str, write_meshes(tmp_path, "tpl-a_hemi-{}_midthickness.surf.gii"))
    words = "--n-clusters", "3", "--workers", "1", "--surface", *meshes
    assert main(["batch", str(tmp_path / "in"), str(tmp_path / "out"), *words]) == 0
    viewer.open(tmp_path / "out", plugin="napari-fmriclust")
    browser = viewer.window.dock_widgets["Study browser (napari-fmriclust)"]

    def choose(row):
        qtbot.waitUntil(lambda: not browser.jobs.busy, timeout=60_000)
        browser.table.selectRow(row)
        qtbot.waitUntil(lambda: not browser.jobs.busy, timeout=60_000)
        return [layer for layer in viewer.layers if layer.visible]

    untouched = choose(0)
    voxels, cortex = choose(1)
    assert untouched[-1] not in viewer.layers and cortex.name.startswith("sub-b")
    voxels.data[voxels.data > 0] = 9
    assert cortex not in choose(0) and cortex in viewer.layers
    assert "edited stays open" in browser.jobs.status.value
