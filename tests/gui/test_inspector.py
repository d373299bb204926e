import threading

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import AFFINE, ari, blocks, image, oblique, save, values
from inspecting import CTRL, LEFT, SHIFT, User, axes_of
from nibabel.affines import apply_affine
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_fmriclust import cluster
from napari_fmriclust.figures.plots import styled

YES, NO = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
TRUTH = blocks()[1]


@pytest.fixture
def inspected(viewer, qtbot, tmp_path):
    def inspect(bold, **options):
        path = save(bold, tmp_path / "bold.nii")
        cluster(path, progress=False, **{"n_clusters": 3, **options}).save(tmp_path / "map.nii")
        viewer.open([path, tmp_path / "map.nii"], plugin="napari-fmriclust")
        user = User(viewer, qtbot)
        assert "80 of 80 frames" in user.press("Inspect")
        return user

    return inspect


@pytest.fixture
def user(inspected):
    return inspected(blocks(code=2)[0])


def test_the_table_the_brain_and_the_plots_follow_each_other(user, viewer):
    assert user.column("Size") == [528, 440, 264] and user.column("Centre")[2] == "16, 0, 0"
    user.click_voxel(AFFINE, (8, 5, 4))
    assert [cell.row() for cell in user.table.selectionModel().selectedRows()] == [1]
    assert axes_of(user.widget.signal.course).get_title() == "cluster 2"
    user.click_voxel(AFFINE, (1, 5, 4), modifiers=CTRL)
    assert user.widget.model.selection.labels == (2, 1)

    user.table.sortByColumn(user.titles().index("Size"), Qt.SortOrder.AscendingOrder)
    user.choose(3)
    assert user.column("#") == [3, 2, 1]
    assert viewer.dims.point[3] >= apply_affine(AFFINE, (11, 0, 0))[0]

    viewer.theme = "light"
    user.widget.signal.matrix.enlarge_button.click()
    user.wait()
    large = user.widget.signal.matrix.enlarged.grab().toImage()
    assert large.width() > 700 and min(large.pixelColor(0, 0).getRgb()) > 200
    assert axes_of(user.widget.signal.matrix.enlarged).get_facecolor()[0] > 0.8

    viewer.layers.remove(user.layer)
    user.wait()
    assert user.column("#") == [] and "open a map" in user.press("Inspect")


def test_edits_painting_and_names_are_undone_in_order(user, viewer):
    def state():
        user.assert_agreement()
        shown = user.shown
        return shown.values.tobytes(), shown.label_table, [at.kind for at in shown.record.edits]

    states = [state()]
    user.rename(3, "=right")
    states.append(state())
    user.choose(1)
    user.press("Split…")
    assert "split by modularity into clusters 1 and 4" in user.press("Split")
    states.append(state())
    user.layer.brush_size = 7
    user.layer.paint((4, 5, 8), 9)
    user.wait()
    states.append(state())
    user.choose(2, 3)
    assert "merged into cluster 3" in user.press("Merge")
    states.append(state())
    user.choose(4)
    user.press("Discard…")
    user.press("Give it to the others")
    states.append(state())
    assert user.shown.values.all() and user.column("Name") == ["cluster 1", "=right", "cluster 9"]
    assert states[-1][2] == ["split", "paint", "merge", "discard"]
    assert states[-1][1][3] == states[1][1][3] and states[-1][1][1] == states[0][1][1]

    def undo_in_napari():
        user.layer.undo()
        user.wait()

    ways = [lambda: user.press("Undo"), undo_in_napari, *[lambda: user.keys(CTRL)] * 3]
    for undo, expected in zip(ways, states[-2::-1], strict=True):
        undo()
        assert state() == expected
    assert user.press("Undo") == "There is nothing to undo."
    for place, expected in enumerate(states[1:]):
        user.press("Redo") if place % 2 else user.keys(CTRL | SHIFT)
        assert state() == expected


def test_the_keys_stay_with_another_layer_that_is_being_painted(user, viewer):
    user.choose(1, 2)
    user.press("Merge")
    mask = viewer.add_labels(np.zeros(TRUTH.shape[::-1], np.uint8))
    mask.paint((4, 5, 5), 1)
    user.keys(CTRL)
    assert not mask.data.any() and user.column("#") == [1, 3]


def test_edits_names_and_columns_last_through_saving(viewer, qtbot, tmp_path):
    path = save(blocks(affine=oblique())[0], tmp_path / "bold.nii")
    cluster(path, n_clusters=3, progress=False).save(tmp_path / "map.nii")
    table = pd.read_csv(tmp_path / "map.tsv", sep="\t").assign(note=["a", "b", "c"])
    table.to_csv(tmp_path / "map.tsv", sep="\t", index=False)
    viewer.open([path, tmp_path / "map.nii"], plugin="napari-fmriclust")
    user = User(viewer, qtbot)
    user.press("Inspect")
    user.rename(3, "<b>right")
    user.choose(1, 2)
    user.press("Merge")
    user.press("Undo")
    assert user.column("note") == ["a", "b", "c"]
    user.choose(2)
    user.press("Discard…")
    user.press("Leave it out")
    user.layer.save(str(tmp_path / "edited.nii"), plugin="napari-fmriclust")
    np.testing.assert_array_equal(values(tmp_path / "edited.nii"), np.where(TRUTH == 2, 0, TRUTH))

    viewer.layers.remove(user.layer)
    viewer.open(tmp_path / "edited.nii", plugin="napari-fmriclust")
    user.wait()
    assert user.column("Name") == ["cluster 1", "<b>right"] and user.column("note") == ["a", "c"]
    user.open_tab("Export")
    user.will_save_as(tmp_path / "a_report.html")
    assert "Wrote a_report.html" in user.press("Report and tables…")
    page = (tmp_path / "a_report.html").read_text()
    assert "edited: cluster 2 was discarded." in page and "<b>right" not in page
    assert np.loadtxt(tmp_path / "a_timeseries.tsv", skiprows=1).shape == (80, 2)


def test_the_verdict_is_of_the_labels_on_the_screen(user, viewer, tmp_path):
    user.open_tab("Quality")
    figures = user.widget.quality.figures
    assert user.press("Test reliability") == "The map is reliable."
    assert "DCBC" in figures.value and user.column("Rel.") == ["1.00"] * 3
    user.press("Confidence layer")
    confidence = viewer.layers["map_confidence"]
    confidence.save(str(tmp_path / "sure.nii"), plugin="napari-fmriclust")
    assert values(tmp_path / "sure.nii").mean() > 0.95
    np.testing.assert_allclose(nib.load(tmp_path / "sure.nii").affine, AFFINE)

    user.layer.data[:] = np.random.default_rng(0).integers(1, 4, user.layer.data.shape)
    user.wait()
    assert figures.value == "" and "Rel." not in user.titles() and not confidence.visible
    user.assert_agreement()
    assert "unreliable" in user.press("Test reliability")


def test_it_turns_to_the_map_that_is_shown(user, viewer, drop):
    first, second = user.layer, drop(image(np.minimum(TRUTH, 2) * 5, code=2), "atlas.nii")
    user.wait()
    assert user.layer is first
    first.visible = False
    user.wait()
    assert user.layer is second and user.column("#") == [5, 10]
    user.widget.map.value = first
    user.wait()
    assert not second.visible
    user.assert_agreement()

    user.widget.choosing.form.widgets["drop_first"].value = "10"
    assert "80 of 80" in user.press("Inspect")
    user.widget.map.value = second
    assert "70 of 80" in user.wait()
    drop(blocks(seed=1, code=2)[0], "other.nii")
    assert "Press Inspect" in user.wait() and user.column("#") == []


def test_a_cluster_that_follows_drift_is_marked(viewer, qtbot, drop):
    data = values(blocks()[0]).copy()
    data[TRUTH == 3] += 300 * np.linspace(-1, 1, 80, dtype=np.float32) ** 2
    drop(image(data), "bold.nii")
    drop(image(TRUTH), "atlas.nii")
    user = User(viewer, qtbot)
    user.widget.choosing.form.widgets["detrend"].value = False
    assert "artefact" in user.press("Inspect")
    assert user.column("Name") == ["cluster 1", "cluster 2", "⚠ cluster 3"]
    assert float(user.column("Motion")[2]) > 0.9 > 0.5 > float(user.column("Motion")[0])


def test_a_job_that_ends_leaves_a_half_typed_name(user):
    user.start_typing(2, "mid")
    user.widget.controller.inspect()
    user.wait()
    QTest.keyClicks(user.editor(), "dle")
    QTest.keyClick(user.editor(), Qt.Key.Key_Return)
    user.wait()
    assert user.shown.names == {2: "middle"}


def test_correlation_maps(user, viewer, tmp_path):
    overlay = user.widget.signal
    overlay.seed.value = "the clicked point"
    user.wait()
    for voxel in (2, 3, 4), (12, 7, 1):
        user.click_voxel(AFFINE, voxel)
        shown = viewer.layers["correlation"]
        assert shown.visible and shown.data.T[voxel] == pytest.approx(1, abs=1e-5)
    overlay.seed.value, overlay.threshold.value = "the chosen cluster", 0.45
    assert user.choose(2) == "Correlation with cluster 2." and shown.colorbar.visible
    drawn = shown.colormap.map((shown.data.T.ravel() + 1) / 2)[:, 3] > 0
    np.testing.assert_array_equal(drawn, TRUTH.ravel() == 2)
    shown.save(str(tmp_path / "r.nii"), plugin="napari-fmriclust")
    assert values(tmp_path / "r.nii").all()
    np.testing.assert_allclose(nib.load(tmp_path / "r.nii").affine, AFFINE)

    user.choose(1, 2)
    user.press("Merge")
    assert not shown.visible
    user.assert_agreement()


def test_comparing_and_naming(user, viewer, drop, monkeypatch, tmp_path):
    answers, own, tab = [NO, YES], user.layer, user.widget.atlas
    monkeypatch.setattr(QMessageBox, "exec", lambda _: answers.pop(0))
    theirs = 4 - TRUTH
    theirs[5] = 2
    atlas = tab.other.box.value = drop(image(np.pad(theirs, [(0, 2)] * 3)), "atlas.nii")
    (tmp_path / "names.txt").write_text("east\nmiddle\nwest\n")
    monkeypatch.setattr(
        QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "names.txt"), "")
    )
    user.open_tab("Atlas")
    user.press("Its names…")
    user.rename(1, "mine")
    assert "Nothing was done" in user.press("Name clusters")
    user.press("Name clusters")
    assert user.column("Name") == user.column("Match") == ["west", "middle", "east"]
    assert user.column("Share") == ["0.83", "1.00", "1.00"]
    assert user.column("Dice") == ["0.91", "0.91", "1.00"]
    assert axes_of(tab.plot).images[0].get_array().shape == (3, 3)
    user.press("Undo")
    assert user.column("Name") == ["mine", "cluster 2", "cluster 3"]

    assert "7%" in user.press("Where they differ")
    viewer.layers["map_differences"].save(str(tmp_path / "d.nii"), plugin="napari-fmriclust")
    np.testing.assert_array_equal(values(tmp_path / "d.nii") > 0, theirs != 4 - TRUTH)
    np.testing.assert_allclose(nib.load(tmp_path / "d.nii").affine, AFFINE)
    user.press("Show the map")
    assert own.visible and not viewer.layers["map_differences"].visible

    atlas.data[0, 0, 0] = 1
    user.wait()
    assert "Match" not in user.titles() and tab.plot.drawing is None
    for button in "Renumber to match", "Fit atlas to run":
        user.press(button)
        assert user.layer is viewer.layers[-1] is not own
        np.testing.assert_array_equal(user.layer.data.T, 4 - TRUTH)
        user.assert_agreement()


def test_a_plot_waits_for_a_job_that_draws_and_tells_of_its_own_failure(user, qtbot):
    plot, drawing, done = user.widget.signal.course, threading.Event(), threading.Event()

    def draw():
        with styled():
            drawing.set()
            done.wait(30)

    threading.Thread(target=draw).start()
    drawing.wait()
    user.choose(2)
    waited = plot.canvas is None
    done.set()
    qtbot.waitUntil(lambda: plot.canvas is not None)
    assert waited and axes_of(plot).get_title() == "cluster 2"

    plot.plot(lambda figure: 1 / 0)
    plot.repaint()
    assert plot.canvas is None
    user.choose(3)
    assert axes_of(plot).get_title() == "cluster 3"


def test_tree_slider_and_sweep(user, viewer, qtbot):
    layer, tab = user.layer, user.widget.counting
    original = layer.data.copy()
    user.open_tab("How many")
    for count in 1, 2, 3:
        tab.level.value = count
        qtbot.waitUntil(lambda count=count: len(user.column("#")) == count, timeout=60_000)
        user.wait()
        user.assert_agreement()
    assert user.layer is viewer.layers["map_tree_dseg"] and len(viewer.layers) == 3
    np.testing.assert_array_equal(user.layer.data, original)
    np.testing.assert_array_equal(layer.data, original)

    tab.most.native.selectAll()
    QTest.keyClicks(tab.most.native, "2,000\r")
    assert tab.most.value == 2000
    tab.most.value = 6
    assert "Suggested: 3" in user.press("Sweep")
    assert [list(line.get_xdata()) for line in axes_of(tab.curve).lines[:2]] == [
        [2, 3, 4, 5, 6]
    ] * 2
    x = axes_of(tab.curve).transData.transform((5, 0))[0]
    QTest.mouseClick(tab.curve, LEFT, pos=QPoint(round(x), tab.curve.height() // 2))
    user.wait()
    assert user.column("#") == [1, 2, 3, 4, 5] and axes_of(tab.curve)
    user.assert_agreement()


def test_no_count_beats_noise_and_cancelling(inspected):
    user = inspected(blocks(noise=1000)[0])
    user.open_tab("How many")
    user.press("Sweep", wait=False)
    assert user.press("Cancel") == "Cancelled." and user.widget.counting.curve.drawing is None
    user.widget.counting.most.value = 5
    assert "No count beats noise" in user.press("Sweep")


def test_a_figure_and_exports_replace_no_input(user, tmp_path, monkeypatch, drop):
    user.open_tab("Export")
    user.rename(1, "left slab")
    user.widget.exporting.form.widgets["cuts"].value = "z=-4,5"
    user.will_save_as(tmp_path / "figure.svg")
    assert user.press("Figure…") == "Wrote figure.svg."
    drawn = (tmp_path / "figure.svg").read_text()
    assert "left slab" in drawn and "z = 5" in drawn

    monkeypatch.setattr(QMessageBox, "exec", lambda _: YES)
    drop(image(values(blocks()[0])[..., 0], code=2), "a_connectivitymaps.nii.gz")
    before = (tmp_path / "a_connectivitymaps.nii.gz").read_bytes()
    user.widget.exporting.maps.value = True
    user.will_save_as(tmp_path / "a_report.html")
    assert "Cannot run" in user.press("Report and tables…")
    assert (tmp_path / "a_connectivitymaps.nii.gz").read_bytes() == before
    assert not (tmp_path / "a_report.html").exists()


def test_plain_labels_on_a_plain_run(viewer, qtbot):
    viewer.add_image(values(blocks()[0]).T, axis_labels=list("tzyx"))
    layer = viewer.add_labels(TRUTH.T * 10)
    user = User(viewer, qtbot)
    user.press("Inspect")
    assert user.column("#") == [10, 20, 30]
    user.rename(30, "third")
    user.choose(10, 20)
    user.press("Merge")
    assert np.unique(layer.data).tolist() == [10, 30]
    user.press("Undo")
    assert ari(TRUTH, layer.data.T) == 1 and user.column("Name")[2] == "third"
    user.assert_agreement()


def test_it_fits_a_small_screen_beside_a_clustering_widget(viewer, qtbot, drop, dock, press):
    drop(blocks()[0], "bold.nii")
    clustering = dock()
    clustering.form.widgets["n_clusters"].value = 3
    press(clustering, "Run")
    window = viewer.window._qt_window
    size = window.size()
    user = User(viewer, qtbot)
    user.press("Inspect")
    user.press("Split…")
    for at in range(user.widget.tabs.count()):
        user.open_tab(user.widget.tabs.tabText(at))
        assert window.size() == size and user.widget.native.width() < 500
        assert user.table.viewport().height() > 7 * user.table.rowHeight(0)

    user.widget.map.value = drop(image(TRUTH), "atlas.nii")
    clustering.form.widgets["n_clusters"].value = 2
    press(clustering, "Run")
    user.wait()
    assert user.layer is viewer.layers[-1] and user.column("#") == [1, 2]


def test_atlases_by_name(inspected, viewer, nilearn_data):
    user = inspected(blocks()[0])
    user.open_tab("Atlas")
    box = user.widget.atlas.other.box
    box.native.setCurrentText("Schaefer 200")
    assert "could not be downloaded" in user.press("Compare")
    box.native.setCurrentText("Yeo 7")
    user.press("Name clusters")
    assert user.column("Name") == [
        "Dorsal attention + Somatomotor + Visual",
        "Limbic + Ventral attention",
        "Default",
    ]
    user.press("Open")
    user.wait()
    assert user.layer.name == "Yeo 7" and user.column("Name")[1] == "Somatomotor"
    assert user.shown.color_of(1) == "#011286"


def test_a_region_by_connectivity_has_maps_and_fingerprints(viewer, qtbot, tmp_path, drop):
    whole, networks = blocks(shape=(24, 12, 8), noise=0.7)
    region = np.zeros_like(networks)
    region[6:22, :4, :4] = 1
    bold = save(whole, tmp_path / "bold.nii")
    cluster(bold, n_clusters=3, mask=image(region), target="brain").save(tmp_path / "map.nii")
    atlas = drop(image(networks), "networks.nii")
    viewer.open([bold, tmp_path / "map.nii"], plugin="napari-fmriclust")
    user = User(viewer, qtbot)
    user.press("Inspect")
    follows = [np.median(networks[user.shown.labels == at]) for at in (1, 2, 3)]
    user.open_tab("Atlas")
    user.widget.atlas.other.box.value = atlas
    user.press("Fingerprints")
    user.choose(2)
    bars = axes_of(user.widget.atlas.plot).patches
    assert np.argmax([bar.get_height() for bar in bars]) + 1 == follows[1]

    user.open_tab("Export")
    user.will_save_as(tmp_path / "a_report.html")
    assert "Wrote" in user.press("Report and tables…")
    prints = pd.read_csv(tmp_path / "a_fingerprints.tsv", sep="\t").to_numpy()[:, -3:]
    assert (prints.astype(float).argmax(axis=1) + 1).tolist() == follows
    maps = values(tmp_path / "a_connectivitymaps.nii.gz")
    assert (maps[[2, 14, 22], 10, 6].argmax(axis=0) + 1).tolist() == follows

    user.open_tab("Signal")
    user.widget.signal.seed.value = "the chosen cluster"
    user.wait()
    user.wait()
    np.testing.assert_allclose(viewer.layers["correlation"].data.T, maps[..., 1], atol=1e-5)


def test_an_atlas_on_top_gives_way_to_the_named_map(inspected, viewer, drop, views, tmp_path):
    user = inspected(blocks()[0])
    (tmp_path / "atlas_dseg.tsv").write_text("index\tname\n1\teast\n2\tmiddle\n3\twest\n4\tfar\n")
    theirs = 4 - TRUTH
    theirs[0, 0, 0] = 4
    atlas = user.widget.atlas.other.box.value = drop(image(theirs), "atlas_dseg.nii")
    user.open_tab("Atlas")
    assert user.widget.show_button.visible and "far" in views().legend.text()
    user.press("Name clusters")
    assert user.layer.visible and not atlas.visible
    assert "west" in views().legend.text() and "far" not in views().legend.text()
    user.keys(CTRL)
    assert user.column("Name")[0] == "cluster 1"


def test_a_map_without_its_run_draws_no_complaint_until_asked(user, viewer, tmp_path):
    viewer.layers.clear()
    viewer.open(tmp_path / "map.nii", plugin="napari-fmriclust")
    assert user.wait() == ""
    assert "Open a run first" in user.press("Inspect")


def test_the_enlarge_button_covers_nothing_of_its_plot(user):
    user.open_tab("Matrix")
    plot = user.widget.signal.matrix
    lowest = axes_of(plot).figure.get_tightbbox().y0 * plot.canvas.figure.dpi
    assert lowest >= plot.enlarge_button.height()
