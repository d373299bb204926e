import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import AFFINE, blocks, image, save, values
from matplotlib.figure import Figure

from napari_fmriclust import InputError, compare, fetch_atlas, load
from napari_fmriclust.analysis.naming import group_by_network
from napari_fmriclust.cli import main
from napari_fmriclust.figures import plots
from napari_fmriclust.pipeline.regions import region_of


def along_x(*labels):
    return image(np.tile(np.int16(labels)[:, None, None], (1, 2, 2)))


def test_a_parcel_is_named_by_its_share_and_not_by_dice():
    parcels = along_x(1, 1, 1, 1, *[2] * 20, *[3] * 9)
    networks = along_x(2, *[1] * 24, *[0] * 8)
    found = compare(parcels, replace(load(networks), names={1: "large", 2: "small"}))
    assert found.matches[1].label == 2 and found.shares[1] == (1, 0.75)
    assert found.named().names == {1: "large (1)", 2: "large (2)"}  # the third lies outside


def lying_in(*clusters, names="ABCDEFG"):
    """Each cluster is spelled by its voxels' labels in an atlas of equal ones, or . for none."""
    own = [label for label, text in enumerate(clusters, 1) for _ in text]
    theirs = [".ABCDEFG".index(letter) for letter in "".join(clusters)]
    theirs += [label for label in range(1, 8) for _ in range(30 - theirs.count(label))]
    atlas = replace(load(along_x(*theirs)), names=dict(enumerate(names, 1)))
    return compare(along_x(*own, *[0] * (len(theirs) - len(own))), atlas)


@pytest.mark.parametrize(
    ("cluster", "name"),
    [
        ("AAAAAAABBC", "A"),
        ("AAAAAABBBB", "A + B"),
        ("BBBBAAACCC", "B + A + C"),
        ("AAAA......", "Partly A"),
        ("AAAABCDEFG", "Partly A"),
        ("AA........", None),
        ("AABBCCDDEF", None),
    ],
)
def test_a_name_says_no_more_than_the_overlap_does(cluster, name):
    assert lying_in(cluster).named().names.get(1) == name


def test_shuffled_labels_earn_no_name_number_or_colour():
    for count in 2, 3, 7:
        atlas = load(along_x(*np.arange(700) % count + 1))
        atlas = replace(atlas, names={label: f"net {label}" for label in atlas.numbers})
        shuffled = replace(atlas, values=np.random.default_rng(0).permutation(atlas.values))
        found = compare(shuffled, atlas)
        renumbered = found.renumbered()
        assert not found.named().names and not renumbered.names
        assert min(renumbered.numbers) > count
        assert not {*map(renumbered.color_of, renumbered.numbers)} & {
            *map(atlas.color_of, atlas.numbers)
        }


def test_a_second_part_of_a_network_does_not_take_a_spare_number():
    found = lying_in("B" * 9, "AAAAAAAACC", "A" * 20)
    assert found.partners == {1: 2, 3: 1}
    named = found.named()
    assert named.names == {1: "B", 2: "A (2)", 3: "A (3)"}
    assert region_of(named, ["a"])[0].frame().sum() == (named.values > 1).sum()
    again = compare(named, found.second)
    assert again.named().names == named.names
    assert again.renumbered().names == {2: "B", 8: "A (8)", 1: "A (1)"}


def test_naming_keeps_the_users_own_name_for_what_matches_nothing():
    found = lying_in("AAA", "ABCDEFG", "ABCDEFG")
    own = replace(found.first, names={2: "vessels", 3: "B + C"})
    assert compare(own, found.second).named().names == {1: "A", 2: "vessels"}


def test_a_network_is_named_by_the_network_that_its_parcels_state():
    names = [f"7Networks_LH_{'Vis' if at < 4 else 'Default'}_{at}" for at in range(7)]
    found = lying_in("AABBCCDD", "EEE", names=names)
    assert found.named().names == {1: "Vis", 2: "7Networks_LH_Default_4"}
    assert found.partners == {2: 5}
    assert list(group_by_network(np.eye(4), ["A (1)", "B (2)", "A (3)", "B (4)"])) != [""]


def test_differences_are_where_matched_clusters_disagree():
    first, second = along_x(1, 1, 1, 2, 2, 2, 3, 3, 3), along_x(7, 7, 5, 5, 5, 5, 6, 6, 0)
    found = compare(first, second)
    assert found.partners == {1: 7, 2: 5, 3: 6}
    assert found.difference_map().labels[:, 0, 0].tolist() == [0, 0, 1, 0, 0, 0, 0, 0, 0]
    parcels, networks = along_x(1, 1, 2, 2, 2, 3, 4, 4), along_x(1, 1, 1, 1, 2, 2, 2, 2)
    for pair in (parcels, networks), (networks, parcels):
        assert np.flatnonzero(compare(*pair).difference_map().labels[:, 0, 0]).tolist() == [4]
    plots.draw_overlap(figure := Figure(), found)
    shares = figure.axes[0].images[0].get_array()
    np.testing.assert_allclose(shares.diagonal(), [1, 1, 2 / 3])


def test_connectivity_is_ordered_by_network():
    random, networks = np.random.default_rng(0), np.arange(12) % 3
    series = random.standard_normal((3, 200))[networks] + random.standard_normal((12, 200))
    matrix = np.corrcoef(series)
    [order] = group_by_network(matrix, [f"cluster {row}" for row in range(12)]).values()
    assert np.count_nonzero(np.diff(networks[order])) == 2
    names = [
        f"7Networks_{'LR'[row // 6]}H_{['Vis', 'Default'][row % 2]}_{row}" for row in range(12)
    ]
    groups = group_by_network(matrix, names)
    assert sorted(groups["Vis"]) == list(range(0, 12, 2)) and len(groups) == 2
    clusters = replace(load(along_x(*range(1, 13))), names=dict(enumerate(names, 1))).clusters()
    plots.draw_connectivity(figure := Figure(), matrix, clusters)
    order = np.concatenate(list(groups.values()))
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), matrix[order][:, order])
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == list(groups)
    figure.savefig(io.BytesIO())


def test_atlases_by_name_have_their_names_and_colours(nilearn_data):
    yeo = fetch_atlas("Yeo 7")
    assert yeo.label_table[1] == ("Visual", "#011286") and yeo.names[7] == "Default"
    assert yeo.geometry.space.family == "MNI"
    np.testing.assert_allclose(yeo.labels_img.affine, AFFINE)
    assert fetch_atlas("yeo17", data_dir=nilearn_data).names[17] == "Default B"
    assert fetch_atlas("schaefer100").label_table[100] == ("7Networks_LH_Vis_100", "#781264")
    with pytest.raises(InputError, match="could not be downloaded"):
        fetch_atlas("schaefer200")
    with pytest.raises(InputError, match="choose from yeo7"):
        fetch_atlas("aal")


def test_compare_command_names_after_an_atlas_and_writes_the_overlap(nilearn_data, monkeypatch):
    monkeypatch.chdir(nilearn_data)
    truth = blocks()[1]
    save(image(truth), nilearn_data / "map.nii.gz")
    words = "compare map.nii.gz yeo7 -o named.nii.gz --overlap overlap.tsv"
    assert main(words.split()) == 0 and load("named.nii.gz").names[3] == "Default"
    expected = pd.crosstab(truth.ravel(), fetch_atlas("yeo7").labels.ravel())
    np.testing.assert_array_equal(pd.read_csv("overlap.tsv", sep="\t", index_col=0), expected)
    words = "compare map.nii.gz yeo7 --differences -o differ.nii.gz"
    assert main(words.split()) == 0
    assert np.flatnonzero(values("differ.nii.gz")[:, 0, 0]).tolist() == [11]
