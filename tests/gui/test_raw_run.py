import re

import numpy as np
import pytest
from helpers import save
from inspecting import User
from nibabel.affines import apply_affine
from scans import NETWORKS, atlas, scan, t1

from napari_fmriclust import load
from napari_fmriclust.viewer.layers.sources import source_of


def shown_as_they_should_be(layer, to_world):
    """The share of the map's voxels whose label is drawn where `to_world` takes them."""
    labels = source_of(layer).parcellation().labels
    voxels = np.argwhere(labels)[::7]
    places = apply_affine(to_world @ scan().bold.affine, voxels)[:, ::-1]
    drawn = np.rint((places - layer.translate) / layer.scale).astype(int)
    drawn = drawn.clip(0, np.array(layer.data.shape) - 1)
    return (layer.data[tuple(drawn.T)] == labels[tuple(voxels.T)]).mean()


@pytest.fixture
def run(dock, drop, press, viewer):
    def cluster_with(anatomy):
        scanned = anatomy and drop(anatomy, "T1w.nii")
        drop(scan().bold, "bold.nii")
        widget = dock()
        assert widget.runs.anatomy.value is scanned and widget.runs.anatomy.visible == bool(anatomy)
        widget.form.widgets["n_clusters"].value = NETWORKS
        return press(widget, "Run"), viewer.layers[-1]

    return cluster_with


def test_labels_lie_on_the_open_t1_and_are_saved_on_the_runs_voxels(run, viewer, qtbot, tmp_path):
    to_t1 = np.linalg.inv(t1()[1]) @ scan().to_mni
    _, layer = run(t1()[0])
    assert shown_as_they_should_be(layer, to_t1) > 0.9 > shown_as_they_should_be(layer, np.eye(4))
    assert [each.name for each in viewer.layers if each.visible] == ["T1w", layer.name]
    layer.data[layer.data == 2] = 1
    layer.save(str(tmp_path / "a_dseg.nii.gz"), plugin="napari-fmriclust")
    saved = load(tmp_path / "a_dseg.nii.gz")
    assert saved.geometry.registration.anatomy and 2 not in saved.numbers
    np.testing.assert_array_equal(saved.labels_img.affine, scan().bold.affine)
    [opened] = viewer.open(tmp_path / "a_dseg.nii.gz", plugin="napari-fmriclust")
    qtbot.waitUntil(lambda: shown_as_they_should_be(opened, to_t1) > 0.9)
    assert not source_of(opened).parcellation().record.edits[1:]


@pytest.mark.parametrize("strangers", [False, True])
def test_without_their_own_t1_they_lie_on_the_template(run, viewer, strangers):
    message, layer = run(t1(person=1)[0] if strangers else None)
    assert shown_as_they_should_be(layer, scan().to_mni) > 0.85
    assert [each.name for each in viewer.layers if each.visible] == ["MNI152 template", layer.name]
    assert ("two people" in message) == strangers


def test_an_mni_atlas_masks_a_run_that_is_shown_on_its_t1(
    run, dock, press, viewer, tmp_path, qtbot
):
    run(t1()[0])
    [mask] = viewer.open(save(atlas(), tmp_path / "atlas_dseg.nii"), plugin="napari-fmriclust")
    to_t1 = np.linalg.inv(t1()[1])
    qtbot.waitUntil(lambda: np.allclose(source_of(mask).placement.fit[:3, 3], to_t1[:3, 3], atol=2))
    widget = dock()
    widget.mask.value = mask
    assert "the given mask" in press(widget, "Run")
    labels = source_of(viewer.layers[-1]).parcellation().labels
    assert (scan().truth > 0)[labels > 0].mean() > 0.85


def test_a_clicked_point_is_told_in_the_coordinates_that_are_shown(run, viewer, qtbot):
    _, layer = run(t1()[0])
    user, labelled = User(viewer, qtbot), np.argwhere(layer.data)
    user.press("Inspect")
    user.widget.signal.seed.value = "the clicked point"
    user.wait()
    viewer.dims.point = 0, *layer.data_to_world(labelled[len(labelled) // 2])
    told = re.findall(r"-?\d+", user.click_at(viewer.dims.point[1:]))
    distance = np.linalg.norm(np.array(told, float) - viewer.dims.point[:0:-1])
    assert distance < max(scan().bold.header.get_zooms()[:3])
