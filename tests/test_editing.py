from dataclasses import replace

import numpy as np
import pytest
from helpers import AFFINE, ari, blocks, image, save, values
from nibabel.affines import from_matvec
from scipy import ndimage
from surface_helpers import gifti_run, write_meshes

from napari_fmriclust import InputError, cluster, discard, inspect, load, merge
from napari_fmriclust.analysis.cores import core_of
from napari_fmriclust.cli import main
from napari_fmriclust.results.edits import edits_sentence

NAMES = {1: "back", 2: "middle", 3: "front"}
COLORS = {1: "#111111", 2: "#222222", 3: "#333333"}


def named(labels, affine=AFFINE):
    return replace(load(image(labels.astype(np.int32), affine)), names=NAMES, colors=COLORS)


def test_merging_and_discarding_leave_the_others_alone():
    truth = blocks()[1]
    merged = merge(named(truth), [3, 1])
    np.testing.assert_array_equal(merged.labels, np.array([0, 3, 2, 3])[truth])
    assert merged.label_table == {2: ("middle", "#222222"), 3: ("front", "#333333")}
    left = discard(merged, 2)
    np.testing.assert_array_equal(left.labels, 3 * (truth != 2))
    assert list(map(str, left.record.edits)) == [
        "clusters 3 and 1 were merged into cluster 3",
        "cluster 2 was discarded",
    ]


@pytest.mark.parametrize("method", ["modularity", "dmon", "consensus"])
def test_a_split_finds_what_a_merge_hid_under_a_new_number(method):
    bold, truth = blocks()
    options = {"dmon": {"steps": 40}, "consensus": {"n_resamples": 3}}.get(method, {})
    merged = merge(named(truth), [1, 3])
    found = inspect(merged, bold).split(1, 2, method, **options)
    np.testing.assert_array_equal(found.labels, np.array([0, 1, 2, 4])[truth])
    assert found.names == {1: "back", 2: "middle"} and found.color_of(1) == "#111111"
    assert f"split by {method} into clusters 1 and 4" in edits_sentence(found.record.edits)


def test_a_map_on_a_finer_grid_is_edited_on_its_own_grid():
    bold, truth = blocks()
    fine = np.kron(truth, np.ones((3, 3, 3), np.int16))
    atlas = named(np.minimum(fine, 2), AFFINE @ from_matvec(np.eye(3) / 3, [-1 / 3] * 3))
    atlas = replace(atlas, names={}, colors={})
    np.testing.assert_array_equal(inspect(atlas, bold).split(2, 2).labels, fine)


@pytest.mark.parametrize("contiguous", [False, True])
def test_reassigned_items_go_to_the_cluster_that_they_follow(contiguous):
    bold, truth = blocks()
    labels = truth.copy()
    labels[2:7] = 9  # four planes of the first slab, and one of the second
    found = inspect(image(labels), bold, contiguous=contiguous).reassign(9)
    assert np.mean(found.labels == truth) > 0.99
    np.testing.assert_array_equal(found.labels[labels != 9], truth[labels != 9])
    assert str(found.record.edits[0]).startswith("cluster 9 was shared out among clusters 1 and 2")


def test_parcels_stay_in_one_piece_when_they_take_items():
    bold, truth = blocks()
    data, labels = values(bold).copy(), truth.copy()
    data[:2, :3] = data[-2:, :3]  # like a parcel that they do not touch
    labels[:3, :4] = 4
    found = inspect(image(labels), image(data), contiguous=True).reassign(4).labels
    assert [ndimage.label(found == label, np.ones((3, 3, 3)))[1] for label in (1, 2, 3)] == [1] * 3
    assert found.all()
    assert (
        inspect(image(labels), image(data), contiguous=False).reassign(4).labels[0, 0] == 3
    ).all()


def test_surface_maps_are_edited_too(tmp_path):
    paths, truth = gifti_run(tmp_path)
    meshes = write_meshes(tmp_path)
    merged = merge(cluster(paths, n_clusters=3, surface=meshes), [1, 2])
    assert ari(truth, inspect(merged, paths, surface=meshes).split(1, 2).values) > 0.98


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda found: merge(found.parcellation, [1, 1]), "at least two"),
        (lambda found: merge(found.parcellation, [1, 8]), "no cluster 8"),
        (lambda found: discard(found.parcellation, [1, 2, 3]), "must remain"),
        (lambda found: found.reassign([]), "Choose a cluster"),
        (lambda found: found.split(1, 1), "2 or more"),
        (lambda found: found.split(3, 1500), "too few for 1500"),
        (lambda found: found.split(1, 2, "ward"), "no method"),
    ],
)
def test_impossible_edits_are_refused(edit, cause):
    bold, truth = blocks()
    with pytest.raises(InputError, match=cause):
        edit(inspect(image(truth), bold))


def test_edit_command_keeps_the_list_of_edits(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bold, truth = blocks()
    cluster(save(bold, tmp_path / "bold.nii"), n_clusters=3).save("a.nii.gz")
    for words in (
        "edit a.nii.gz --merge 1 2 -o b.nii.gz",
        "edit b.nii.gz bold.nii --split 1 2 -o c.nii.gz",
        "edit c.nii.gz bold.nii --reassign 3 -o d.nii.gz",
        "edit c.nii.gz --discard 3 -o e.nii.gz",
    ):
        assert main(words.split()) == 0
    assert ari(truth, values("c.nii.gz")) == 1 and values("d.nii.gz").all()
    assert [edit.kind for edit in load("e.nii.gz").record.edits] == ["merge", "split", "discard"]
    assert main(["edit", "a.nii.gz", "--split", "1", "2", "-o", "f.nii.gz"]) == 1
    assert "give the map's runs" in capsys.readouterr().err


def test_the_highest_label_can_be_cut_and_split():
    bold, truth = blocks()
    highest = 2**31 - 1
    found = inspect(image(np.int32([0, 5, 7, highest])[truth]), bold)
    coarse = found.with_tree().cut(2)
    assert len(coarse.numbers) == 2 and set(coarse.numbers) < {5, 7, highest}
    assert found.split(5, 2).numbers == [1, 5, 7, highest]


@pytest.mark.parametrize("depth", [1, 9])
def test_the_core_of_a_cluster_in_two_pieces_lies_deep_in_the_larger(depth):
    labels = np.zeros((30, 9, depth), np.int16)
    labels[1:8, 1:8, depth // 8 : 8], labels[22:27, 2:7] = 4, 4
    labels[8:20, 1, depth // 2] = 4  # a thin tail, which pulls the centre away
    core = core_of(found := load(image(labels)), 4)
    assert found.geometry.to_array(np.arange(labels.size))[4, 4, depth // 2] == core
