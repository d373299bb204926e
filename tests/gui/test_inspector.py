import numpy as np
import pytest
from helpers import AFFINE, ari, blocks, image, values
from nibabel.affines import apply_affine
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_fmriclust import load


@pytest.fixture
def inspector(viewer, drop, dock, press):
    drop(blocks(code=2)[0], "bold.nii")
    widget = dock()
    widget.form.widgets["n_clusters"].value = 3
    press(widget, "Run")
    viewer.window.remove_dock_widget(widget.native)
    made = dock("Cluster inspector")
    assert "80 of 80 frames" in press(made, "Inspect")
    return made


def column(inspector, index):
    rows = inspector.table.rows
    return [rows.index(row, index).data() for row in range(rows.rowCount())]


def click_brain(qtbot, viewer, voxel):
    world = apply_affine(AFFINE, voxel)[::-1]
    viewer.dims.set_point(1, world[0])
    viewer.scene.camera.center = tuple(world)
    canvas = viewer.window._qt_viewer.canvas.native
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())


def test_table_sorts_renames_and_follows_edits(inspector, viewer, press, tmp_path):
    layer, table = inspector.map.value, inspector.table
    assert column(inspector, 2) == [528, 440, 264] and column(inspector, 3)[2] == "16, 0, 0"
    table.sortByColumn(2, Qt.SortOrder.AscendingOrder)
    table.rows.setData(table.rows.index(0, 1), "=right")
    layer.save(str(tmp_path / "map.nii"), plugin="napari-fmriclust")
    assert load(tmp_path / "map.nii").name_of(3) == "=right"
    layer.paint((4, 5, 2), 8)
    assert "edited" in inspector.jobs.status.value
    press(inspector, "Inspect")
    assert column(inspector, 1)[:2] == ["cluster 8", "=right"]
    assert viewer.window._qt_window.height() <= 768
    viewer.layers.remove(layer)
    assert column(inspector, 0) == [] and "Labels layer" in press(inspector, "Inspect")


def test_rows_and_the_brain_select_each_other(inspector, viewer, qtbot):
    click_brain(qtbot, viewer, (8, 5, 4))
    assert inspector.table.label == 2
    qtbot.waitUntil(
        lambda: [axes.get_title() for axes in inspector.signal.course.figure.axes] == ["cluster 2"]
    )
    viewer.dims.roll()
    spot = inspector.table.visualRect(inspector.table.rows.index(2, 0)).center()
    qtbot.mouseClick(inspector.table.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    assert viewer.dims.point[3] >= apply_affine(AFFINE, (11, 0, 0))[0]
    viewer.theme = "light"
    assert min(inspector.signal.matrix.figure.get_facecolor()[:3]) > 0.8


def test_correlation_maps(inspector, viewer, qtbot):
    inspector.signal.seed.value = "the clicked voxel"
    qtbot.waitUntil(lambda: not inspector.jobs.busy, timeout=60_000)
    for voxel, label in ((2, 3, 4), 1), ((12, 7, 1), 3):
        click_brain(qtbot, viewer, voxel)
        shown = viewer.layers["correlation"]
        assert shown.visible and shown.data.T[voxel] == pytest.approx(1, abs=1e-5)
        assert inspector.table.label == label
    inspector.signal.seed.value = "the clicked cluster"
    qtbot.waitUntil(lambda: not inspector.jobs.busy, timeout=60_000)
    click_brain(qtbot, viewer, (8, 5, 4))
    np.testing.assert_array_equal(viewer.layers["correlation"].data.T > 0.45, blocks()[1] == 2)


def test_atlas_of_an_unknown_space_is_asked_about(inspector, viewer, drop, press, monkeypatch):
    answers = [QMessageBox.StandardButton.No, QMessageBox.StandardButton.Yes]
    monkeypatch.setattr(QMessageBox, "exec", lambda _: answers.pop(0))
    truth = blocks()[1]
    inspector.naming.other.value = drop(image(np.pad(4 - truth, [(0, 2)] * 3)), "atlas.nii")
    assert press(inspector, "Name clusters") == "Nothing was compared."
    press(inspector, "Name clusters")
    assert (
        column(inspector, 1) == ["atlas 3", "atlas 2", "atlas 1"]
        and column(inspector, 6) == ["1.00"] * 3
    )
    assert "ARI 1.000" in inspector.naming.scores.value
    for button in "Renumber to match", "Fit atlas to run":
        count = len(viewer.layers)
        press(inspector, button)
        np.testing.assert_array_equal(viewer.layers[count].data.T, 4 - truth)


def test_quality_and_export(inspector, viewer, press, tmp_path, monkeypatch):
    press(inspector, "Test reliability")
    assert "is reliable" in inspector.quality.figures.value and column(inspector, 5) == ["1.00"] * 3
    press(inspector, "Confidence layer")
    assert viewer.layers["confidence"].data.mean() > 0.95
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "a_report.html"), "")
    )
    assert "Wrote a_report.html" in press(inspector, "Export report and tables…")
    assert np.loadtxt(tmp_path / "a_timeseries.tsv", skiprows=1).shape == (80, 3)


def test_tree_slider_and_sweep(inspector, viewer, press, qtbot):
    layer, tab = inspector.map.value, inspector.counting
    original = layer.data.copy()
    inspector.tabs.setCurrentWidget(tab.native)
    for count in 1, 2, 3:
        tab.level.value = count
        tree = viewer.layers["tree_dseg"]
        assert len(np.unique(tree.data)) == count
    np.testing.assert_array_equal(tree.data, original)
    np.testing.assert_array_equal(tree.get_color(2), layer.get_color(2))
    np.testing.assert_array_equal(layer.data, original)

    press(inspector, "Sweep")
    qtbot.waitUntil(lambda: bool(tab.curve.figure.axes))
    tab.curve.draw()
    axes = tab.curve.figure.axes[0]
    assert axes.get_title() == "Suggested: 3"
    x = axes.transData.transform((5, 0))[0] / tab.curve.device_pixel_ratio
    qtbot.mouseClick(
        tab.curve, Qt.MouseButton.LeftButton, pos=QPoint(round(x), tab.curve.height() // 2)
    )
    qtbot.waitUntil(lambda: not inspector.jobs.busy, timeout=60_000)
    assert viewer.layers[-1].data.max() == 5


def test_plain_labels_on_a_plain_run(viewer, dock, press):
    bold, truth = blocks()
    viewer.add_image(values(bold).T, axis_labels=list("tzyx"))
    viewer.add_labels(truth.T * 10)
    inspector = dock("Cluster inspector")
    press(inspector, "Inspect")
    assert column(inspector, 0) == [10, 20, 30]
    assert ari(truth, inspector.subject.inspection.parcellation.labels) == 1
