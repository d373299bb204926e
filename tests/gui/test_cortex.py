import nibabel as nib
import numpy as np
import pytest
from helpers import ari
from napari.layers import Image, Labels, Surface
from nibabel.affines import from_matvec
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog
from surface_helpers import VERTICES, cifti_run, gifti_run, series_of, stripes, write_meshes

from napari_fmriclust import cluster, load
from napari_fmriclust.viewer.layers.sources import source_of

PLUGIN = "napari-fmriclust"


def run_three(widget, press):
    widget.form.widgets["n_clusters"].value = 3
    assert press(widget, "Run").startswith("3 clusters")


def test_a_gifti_pair_scrolls_and_every_widget_clusters_it(viewer, dock, press, tmp_path):
    paths, truth = gifti_run(tmp_path)
    write_meshes(tmp_path)
    [run] = viewer.open(paths, plugin=PLUGIN)
    assert isinstance(run, Surface) and viewer.dims.nsteps[0] == 80
    np.testing.assert_array_equal(run.vertex_values[17], series_of(truth)[17])
    for name in "Modularity", "DMoN", "Consensus":
        run_three(dock(f"{name} clustering"), press)
        assert [layer for layer in viewer.layers if layer.visible] == [viewer.layers[-1]]
        viewer.layers[-1].save(str(tmp_path / f"{name}.label.gii"), plugin=PLUGIN)
        saved = load(tmp_path / f"{name}_hemi-R.label.gii")
        np.testing.assert_array_equal(
            saved.labels, cluster(paths, name.lower(), n_clusters=3).labels
        )
        assert ari(truth, saved.labels) > 0.95
    assert viewer.layers.units is not None

    labels = viewer.layers[-1].vertex_values[viewer.layers[-1].faces]
    assert not np.ptp(labels, axis=1).any(), "no triangle blends two labels"
    viewer.layers[-2].save(str(tmp_path / "agreement.shape.gii"), plugin=PLUGIN)
    shares = nib.load(tmp_path / "agreement_hemi-L.shape.gii").agg_data()
    np.testing.assert_allclose(shares, saved.agreement[:VERTICES])


def test_cifti_has_its_subcortex_as_a_volume_and_waits_for_meshes(viewer, dock, press, tmp_path):
    path, truth = cifti_run(tmp_path / "run" / "bold.dtseries.nii")
    # The pointer is over the canvas, as it is when a file is dropped.
    viewer.mouse_over_canvas, viewer.cursor.viewbox = True, (0, 0)
    subcortex, cortex = viewer.open(path, plugin=PLUGIN)
    assert (type(subcortex), type(cortex)) == (Image, Surface)
    right_thalamus = np.rint(subcortex.world_to_data((5, 0, 0, 7))).astype(int)
    assert subcortex.data[tuple(right_thalamus)] == series_of(truth)[5, -128]
    widget = dock()
    assert "midthickness.surf.gii files onto napari" in press(widget, "Run")
    viewer.open(write_meshes(tmp_path / "elsewhere" / "deep"), plugin=PLUGIN)
    run_three(widget, press)

    voxels = viewer.layers.selection.active = viewer.layers[-2]
    viewer.update_status_from_cursor()
    assert isinstance(voxels, Labels)
    voxels.data[tuple(np.rint(voxels.world_to_data((0, 0, 7))).astype(int))] = 9
    voxels.save(str(tmp_path / "map.dlabel.nii"), plugin=PLUGIN)
    saved = nib.load(tmp_path / "map.dlabel.nii").get_fdata()[0]
    assert np.flatnonzero(saved == 9).tolist() == [len(truth) - 128]
    assert ari(truth * (saved != 9), saved) == 1


def test_freesurfers_overlays_open(viewer, dock, press, tmp_path):
    write_meshes(tmp_path)
    halves = np.hsplit(series_of(np.tile(stripes(), 2)), 2)
    for side, half in zip(("lh", "rh"), halves, strict=True):
        nib.MGHImage(half.T[:, None, None], np.eye(4)).to_filename(tmp_path / f"{side}.bold.mgz")
    [run] = viewer.open(tmp_path / "lh.bold.mgz", plugin=PLUGIN)
    assert run.vertex_values.shape == (80, 2 * VERTICES)
    run_three(dock(), press)


@pytest.mark.parametrize("mesh", [0, 1], ids=["inflated", "anatomical"])
def test_the_sample_is_seen_from_both_sides_and_painted(
    viewer, dock, views, click_canvas, qtbot, mesh
):
    viewer.open_sample(PLUGIN, "simulated_surface_run")
    widget, views = dock(), views()
    assert "TR 2 s" in widget.found.value
    views.mesh.activated.emit(mesh)
    widget.mask.value = "paint a region…"
    region = viewer.layers["region"]
    points = source_of(region).placement.geometry.positions(np.arange(20484))
    for view, far_from_midline in ("lateral", True), ("medial", False):
        qtbot.mouseClick(views.buttons[view], Qt.MouseButton.LeftButton)
        for side, hemisphere in (-1, slice(10242)), (1, slice(10242, 20484)):
            before = source_of(region).parcellation().values
            drawn = region.vertices[hemisphere]
            click_canvas(drawn.mean(axis=0) + np.array([25, 0, 0]))
            painted = points[source_of(region).parcellation().values > before]
            assert len(painted) > 3 and np.ptp(painted, axis=0).max() <= 15
            assert (side * painted[:, 0].mean() > 25) == far_from_midline
            assert side * painted[:, 0].mean() > 0
    qtbot.mouseClick(views.buttons["dorsal"], Qt.MouseButton.LeftButton)
    middle = (region.vertices.min(axis=0) + region.vertices.max(axis=0)) / 2
    np.testing.assert_allclose(viewer.scene.camera.center, middle, atol=1)


def test_a_label_or_a_volume_masks_a_run_and_a_strangers_mesh_is_not_lent(
    viewer, dock, press, drop, tmp_path
):
    path = cifti_run(tmp_path / "run" / "sub-1_bold.dtseries.nii")[0]
    viewer.open(path, plugin=PLUGIN)
    viewer.open(write_meshes(tmp_path / "a", "sub-2_hemi-{}_midthickness.surf.gii"), plugin=PLUGIN)
    widget = dock()
    assert "has no meshes" in press(widget, "Run")
    viewer.open(write_meshes(tmp_path / "b", "tpl-a_hemi-{}_midthickness.surf.gii"), plugin=PLUGIN)

    lines = (f"{vertex} 0 0 0 0" for vertex in range(50, 330))
    (label := tmp_path / "lh.roi.label").write_text("\n".join(["#!ascii label", "280", *lines]))
    [widget.mask.value] = viewer.open(label, plugin=PLUGIN)
    run_three(widget, press)
    assert np.count_nonzero(source_of(viewer.layers[-1]).parcellation().values) == 280

    right = nib.Nifti1Image(np.ones((20, 60, 60), np.uint8), from_matvec(np.eye(3), [0, -9, -9]))
    widget.mask.value = drop(right, "space-MNI152_mask.nii")
    run_three(widget, press)
    assert np.count_nonzero(source_of(viewer.layers[-1]).parcellation().values) == 336 + 64


def test_chosen_meshes_go_only_to_data_of_their_density(viewer, views, monkeypatch, tmp_path):
    [run] = viewer.open(gifti_run(tmp_path / "run")[0], plugin=PLUGIN)
    button, errors = views().meshes_button, []
    monkeypatch.setattr("napari_fmriclust.viewer.widgets.views.show_error", errors.append)

    def choose(paths):
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (paths, ""))
        button.click()
        return source_of(run).placement.has_meshes

    assert not choose([]) and not errors
    assert not choose(write_meshes(tmp_path / "a" / "b" / "coarse", length=10))
    assert "another number of vertices" in errors.pop()
    assert choose(write_meshes(tmp_path / "a" / "b" / "own")) and not errors
