import nibabel as nib
import numpy as np
from helpers import ari
from inspecting import CTRL, SHIFT, User
from surface_helpers import VERTICES, WIDTH, cifti_run, gifti_run, volume_of_stripes, write_meshes

from napari_fmriclust import cluster, load

PLUGIN = "napari-fmriclust"


def test_the_whole_inspector_on_a_gifti_pair(viewer, qtbot, tmp_path):
    paths, truth = gifti_run(tmp_path)
    write_meshes(tmp_path)
    result = cluster(paths, n_clusters=3, progress=False)
    result.save(tmp_path / "map.label.gii")
    named = {1: "front", 2: "fold", 3: "back"}
    type(result)(truth, result.geometry, names=named).save(tmp_path / "atlas.label.gii")
    viewer.open(paths, plugin=PLUGIN)
    viewer.open(tmp_path / "map_hemi-L.label.gii", plugin=PLUGIN)
    user = User(viewer, qtbot)
    user.press("Inspect")
    user.assert_agreement()
    layer, overlay = user.layer, user.widget.signal

    overlay.seed.value = "the clicked point"
    user.wait()
    # On the layer of the fold that faces the camera.
    user.click_at(layer.vertices[26 * WIDTH + 5])
    (label,), item = user.widget.model.selection
    assert item < VERTICES and label == result.values[item]
    assert np.linalg.norm((layer.vertices[item] - layer.vertices[26 * WIDTH + 5])[:2]) < 2.1
    user.wait()
    assert not layer.visible
    viewer.layers["correlation"].save(str(tmp_path / "r.shape.gii"), plugin=PLUGIN)
    correlations = nib.load(tmp_path / "r_hemi-L.shape.gii").agg_data()
    assert correlations.argmax() == item
    overlay.seed.value = "nothing"

    user.open_tab("Atlas")
    [atlas] = viewer.open(tmp_path / "atlas_hemi-L.label.gii", plugin=PLUGIN)
    user.wait()
    assert user.layer is atlas
    user.widget.atlas.other.box.value = atlas
    user.wait()
    assert user.layer is layer
    user.press("Name clusters")
    assert sorted(user.column("Name")) == ["back", "fold", "front"]
    before = user.shown
    user.choose(1, 2)
    user.press("Merge")
    user.assert_agreement()
    assert np.unique(layer.vertex_values).tolist() == [0, 1, 3]
    user.keys(CTRL)
    user.assert_agreement()
    assert user.shown.label_table == before.label_table and not user.shown.record.edits
    user.keys(CTRL | SHIFT)
    assert user.column("#") == [1, 3]
    user.press("Undo")

    user.open_tab("Quality")
    assert user.press("Test reliability") == "The map is reliable."
    user.press("Confidence layer")
    assert viewer.layers[-1].visible and viewer.layers[-1].vertex_values.max() > 0.99
    user.open_tab("How many")
    user.widget.counting.most.value = 4
    assert "Suggested: 3" in user.press("Sweep")
    user.open_tab("Export")
    user.will_save_as(tmp_path / "a_report.html")
    assert "Wrote" in user.press("Report and tables…")
    assert "fold" in (tmp_path / "a_report.html").read_text()
    user.will_save_as(tmp_path / "figure")
    assert user.press("Figure…") == "Wrote figure.png."


def test_edits_of_cifti_reach_the_subcortex_and_its_painting_is_undone(viewer, qtbot, tmp_path):
    path, truth = cifti_run(tmp_path / "bold.dtseries.nii")
    write_meshes(tmp_path)
    cluster(path, n_clusters=3, progress=False).save(tmp_path / "map.dlabel.nii")
    viewer.open(path, plugin=PLUGIN)
    voxels, cortex = viewer.open(tmp_path / "map.dlabel.nii", plugin=PLUGIN)
    user = User(viewer, qtbot)
    user.press("Inspect")
    deep, original = int(voxels.data.max()), voxels.data.copy()
    user.choose(deep)
    user.press("Discard…")
    user.press("Leave it out")
    assert not voxels.data.any()
    user.press("Undo")
    np.testing.assert_array_equal(voxels.data, original)

    voxels.data_setitem(tuple(np.argwhere(original)[:5].T), 9)
    user.wait()
    assert (user.column("#")[-1], user.column("Size")[-1]) == (9, 5)
    user.press("Undo")
    user.assert_agreement()
    cortex.save(str(tmp_path / "same.dlabel.nii"), plugin=PLUGIN)
    saved = load(tmp_path / "same.dlabel.nii")
    assert ari(truth, saved.labels) == 1 and not saved.record.edited


def test_a_volume_in_mni_space_is_the_atlas_of_a_surface_map(viewer, qtbot, tmp_path):
    write_meshes(tmp_path, "tpl-a_hemi-{}_midthickness.surf.gii")
    run = cifti_run(tmp_path / "a.dtseries.nii")[0]
    viewer.open([run, cluster(run, n_clusters=3).save(tmp_path / "b.dlabel.nii")[0]], plugin=PLUGIN)
    user = User(viewer, qtbot)
    user.press("Inspect")
    [atlas] = viewer.open(volume_of_stripes(tmp_path / "space-MNI152_dseg.nii"), plugin=PLUGIN)
    user.open_tab("Atlas")
    user.widget.atlas.other.box.value = atlas
    user.wait()
    user.press("Name clusters")
    assert user.widget.model.inspected.comparison.overlap.columns.tolist() == [1, 2, 3, 4]
    viewer.layers.remove(user.layer)
    user.press("Inspect")
    assert "its Atlas tab" in user.widget.jobs.status.value
