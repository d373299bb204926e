import gc
import sys

import napari
import numpy as np
from helpers import blocks, image, oblique, save
from nibabel.affines import apply_affine
from numba.core import event as numba_events
from qtpy.QtCore import Qt, qInstallMessageHandler

from napari_fmriclust import simulate


def test_three_planes_follow_the_typed_and_the_clicked_position(viewer, drop, views, qtbot):
    labels = np.ones((30, 34, 26), np.int16)
    labels[20:25, 5:10, 15:20] = 2
    affine = oblique(origin=(-40, -50, -30))
    layer = drop(image(labels, affine, code=1), "map_dseg.nii")
    layer.opacity, views = 1, views()
    x, y, z = apply_affine(affine, [22, 7, 17]).round()
    qtbot.keyClicks(views.go_to, f"{x:g}, {y:g}, {z:g}\r")
    qtbot.waitUntil(lambda: views.position.text() == f"x = {x:g}    y = {y:g}    z = {z:g} mm")
    for plane in views.planes:
        pixel = plane.pixel_of(viewer.dims.point).toPoint()
        drawn = plane.grab().toImage().pixelColor(pixel).getRgbF()
        np.testing.assert_allclose(drawn, layer.get_color(2), atol=0.01)

    axial = views.planes[2]
    right_and_front = axial.rect().center() + axial.rect().topRight() / 6
    right_and_front.setY(20)
    qtbot.mouseClick(axial, Qt.MouseButton.LeftButton, pos=right_and_front)
    moved = viewer.dims.point
    assert abs(moved[0] - z) < 1 and moved[1] > 20 and moved[2] > 10
    views.go_to.setText("0, 0, 900")
    qtbot.keyClick(views.go_to, Qt.Key.Key_Return)
    assert viewer.dims.point == moved


def test_the_template_goes_behind_an_mni_map_with_no_anatomy(viewer, drop, views, qtbot):
    labels = blocks()[1]
    drop(image(labels, code=1), "native_dseg.nii")
    views()
    assert len(viewer.layers) == 1
    drop(image(labels), "mni_dseg.nii")
    qtbot.waitUntil(lambda: viewer.layers[0].name == "MNI152 template" and viewer.layers[0].visible)
    viewer.layers.clear()
    drop(image(np.random.default_rng(0).random(labels.shape)), "T1w.nii")
    drop(image(labels), "mni_dseg.nii")
    qtbot.wait(400)
    assert len(viewer.layers) == 2


def test_a_compressed_run_opens_at_its_first_frame(viewer, drop, monkeypatch):
    monkeypatch.setattr("napari_fmriclust.viewer.files.compressed._BYTES_PER_STEP", 1)
    bold = blocks()[0]
    run = drop(bold, "bold.nii.gz")
    assert run.visible and viewer.dims.point[0] == 0
    viewer.dims.point = (60, -10, -15, -20)
    assert run.get_value(viewer.dims.point, world=True) == bold.dataobj[0, 0, 0, 60]
    np.testing.assert_array_equal(run.data[79], bold.dataobj[..., 79].T)


def test_a_screenshot_straight_after_opening_shows_the_run(viewer, drop):
    drop(blocks()[0], "bold.nii")
    picture = viewer.screenshot(canvas_only=False, flash=False)[..., :3]
    assert len(np.unique(picture.reshape(-1, 3), axis=0)) > 200
    assert viewer.dims.nsteps[0] == blocks()[0].shape[3]


def test_closing_the_window_straight_after_opening_ends_what_was_to_follow(qtbot, tmp_path):
    viewer = napari.Viewer()
    viewer.open(save(blocks()[0], tmp_path / "bold.nii"), plugin="napari-fmriclust")
    viewer.close()
    with qtbot.captureExceptions() as raised:
        qtbot.wait(500)
    assert not raised


def test_opening_and_clustering_leave_the_host_process_as_it_is(drop, dock, press, monkeypatch):
    touched = []
    for owner, names in (gc, "disable freeze set_threshold"), (sys, "setswitchinterval"):
        for name in names.split():
            monkeypatch.setattr(
                owner, name, lambda *_: touched.append(sys._getframe(1).f_globals["__name__"])
            )
    listeners = sum(map(len, numba_events._registered.values()))
    drop(blocks()[0], "bold.nii.gz")
    assert "clusters" in press(dock("DMoN clustering"), "Run")
    assert not [module for module in touched if module.startswith("napari_fmriclust")]
    assert sum(map(len, numba_events._registered.values())) == listeners


def test_the_template_goes_under_a_map_with_no_warning_from_qt(viewer, drop, qtbot):
    said = []
    handler = qInstallMessageHandler(lambda *told: said.append(told[-1]))
    try:
        drop(simulate(n_frames=20).networks, "mni_dseg.nii")
        qtbot.waitUntil(lambda: viewer.layers[0].name == "MNI152 template")
    finally:
        qInstallMessageHandler(handler)
    assert not [message for message in said if "invalid range" in message]
