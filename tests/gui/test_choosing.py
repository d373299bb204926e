import numpy as np
from helpers import AFFINE, blocks, fmriprep_run, image, save, values
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from napari_fmriclust import cluster, load

PLUGIN = "napari-fmriclust"


def atlas():
    """Three slabs along y, across those of the run."""
    return np.broadcast_to(np.int16([1] * 3 + [2] * 4 + [5] * 4)[:, None], (14, 11, 8)).copy()


def test_a_region_by_name_and_by_click(
    viewer, drop, dock, press, views, click_canvas, qtbot, tmp_path, monkeypatch
):
    run, layer = drop(blocks()[0], "bold.nii"), drop(image(atlas()), "atlas_dseg.nii")
    widget = dock()
    region = widget.region
    assert widget.mask.current_choice == "automatic"
    assert not (region.labels.visible or region.target.visible)
    widget.mask.value, widget.form.widgets["n_clusters"].value = layer, 2
    (tmp_path / "lut.tsv").write_text("index\tname\n1\tback\n2\tinsula\n5\tfront\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "lut.tsv"), ""))
    press(widget, "Names…")
    qtbot.keyClicks(region.search.native, "Insu")
    rows = region.list.native
    [row] = [rows.item(at) for at in range(rows.count()) if not rows.isRowHidden(at)]
    qtbot.wait(50)
    qtbot.mouseClick(
        rows.viewport(), Qt.MouseButton.LeftButton, pos=rows.visualItemRect(row).center()
    )
    press(widget, "Run")
    assert viewer.layers[-1].name == "insula_bold_modularity-2_dseg"
    np.testing.assert_array_equal(viewer.layers[-1].data.T > 0, atlas() == 2)

    layer.name = "renamed"
    other = dock("DMoN clustering")
    assert other.region.list.value == [2] and other.mask.value is layer
    other.region.pick_button.native.click()
    press(widget, "Click")
    views()
    viewer.dims.set_point(1, 2)
    for y in 12, 0:
        click_canvas((0, y, 0))
    assert region.list.value == [5]
    region.target.value = "brain"
    press(widget, "Run")
    expected = cluster(
        run.source.path, mask=layer.source.path, mask_labels=5, target="brain", n_clusters=2
    )
    np.testing.assert_array_equal(viewer.layers[-1].data.T, expected.labels)
    assert viewer.layers[-1].name.startswith("front_")


def test_a_painted_region_and_its_target_are_saved_and_restored(
    viewer, drop, dock, press, tmp_path, qtbot
):
    run = drop(blocks()[0], "bold.nii")
    target = drop(image(np.uint8(atlas() == 1)), "target_mask.nii")
    widget = dock()
    widget.mask.value = "paint a region…"
    painted = widget.mask.value
    assert painted is viewer.layers.selection.active and painted.mode == "paint"
    assert painted.data.shape == (8, 11, 14)
    assert "Cannot run" in press(widget, "Run")
    for x in range(3, 11):
        painted.paint((4, 7, x), 1)
    widget.region.target.value, widget.form.widgets["n_clusters"].value = target, 2
    press(widget, "Run")
    made = viewer.layers[-1]
    np.testing.assert_array_equal(made.data > 0, painted.data > 0)
    path = made.save(str(tmp_path / "map.nii.gz"), plugin=PLUGIN)[0]
    np.testing.assert_array_equal(load(path).target_mask.reshape(14, 11, 8) > 0, atlas() == 1)

    for layer in [layer for layer in viewer.layers if layer is not run]:
        viewer.layers.remove(layer)
    viewer.open(path, plugin=PLUGIN)
    qtbot.waitUntil(lambda: "Restored" in widget.jobs.status.value)
    assert widget.region.target.value.name == "map_target"
    press(widget, "Run")
    np.testing.assert_array_equal(viewer.layers[-1].data, made.data)
    assert viewer.layers[-1].save(path, plugin=PLUGIN)


def test_one_persons_native_mask_is_not_used_for_another(viewer, dock, press, tmp_path, qtbot):
    first, second = (
        fmriprep_run(tmp_path, subject, space="space-T1w", seed=int(subject))
        for subject in ("01", "02")
    )
    mask = save(image(np.uint8(atlas() > 1), AFFINE, 1), tmp_path / "sub-01_space-T1w_mask.nii")
    saved = cluster(first, mask=mask, n_clusters=3).save(tmp_path / "first_dseg.nii.gz")[0]
    widget = dock()
    [opened] = viewer.open(saved, plugin=PLUGIN)
    qtbot.waitUntil(lambda: "Restored" in widget.jobs.status.value)
    viewer.open(second, plugin=PLUGIN)
    assert "sub-01's T1w space" in press(widget, "Run")
    widget.mask.value.data[0, 0, 0] = 1
    assert "sub-01's T1w space" in press(widget, "Run")
    widget.mask.value = opened
    assert "sub-01's T1w space" in press(widget, "Run")
    widget.region.list.value = [1]
    assert "sub-01's T1w space" in press(widget, "Run")
    widget.mask.value = None
    assert press(widget, "Run").startswith("3 clusters")
    assert viewer.layers[-1].name == "sub-02_task-rest_modularity-3_dseg"
    assert (viewer.layers[-1].data > 0).sum() > (values(mask) > 0).sum()


def test_cleaning_is_typed_once_and_counts_may_group_thousands(drop, dock):
    drop(blocks()[0], "bold.nii")
    first, second = dock("DMoN clustering"), dock("Consensus clustering")
    first.form.widgets["low_pass"].value = "0,1"
    first.form.widgets["drop_first"].value = "2,000"
    settings = second.form.read()
    assert (settings.low_pass, settings.drop_first) == (0.1, 2000)
    for motion in "fsl", None:
        first.form.widgets["motion_format"].value = motion
        assert second.form.read().motion_format == motion
    count = second.form.widgets["n_clusters"].native
    count.selectAll()
    count.lineEdit().insert("")
    QTest.keyClicks(count, "2,000\r")
    assert second.form.read().n_clusters == 2000
