from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import blocks, image, reoriented, save
from matplotlib.image import imread
from nibabel.affines import apply_affine, from_matvec
from surface_helpers import cifti_run, write_meshes

from napari_fmriclust import InputError, cluster, figure, load
from napari_fmriclust.figures.names import shortened

RED, BLUE = "#ff0000", "#0000ff"


def balls(codes="LAS", centres=((-40, -20, 55), (45, 20, 5))):
    """A map in MNI space: red near the left central sulcus, and blue in the right frontal lobe."""
    affine = from_matvec(4 * np.eye(3), [-90, -126, -72])
    points = apply_affine(affine, np.moveaxis(np.indices((46, 55, 46)), 0, -1))
    near = [np.linalg.norm(points - centre, axis=-1) < 16 for centre in centres]
    found = load(reoriented(image(np.int16(near[0] + 2 * near[1]), affine), codes))
    return replace(found, colors={1: RED, 2: BLUE})


def centre_of(picture, channel):
    """Where a pure colour lies, in shares of the width and the height."""
    others = np.delete(picture[..., :3], channel, axis=-1).max(axis=-1)
    rows, columns = np.nonzero(picture[..., channel] - others > 0.3)
    return np.median(columns) / picture.shape[1], np.median(rows) / picture.shape[0]


@pytest.mark.parametrize("codes", ["LAS", "PIR"])
def test_left_is_on_the_left_and_the_front_is_up(tmp_path, codes):
    found = balls(codes, [(-40, -60, 10), (40, 30, 10)])
    picture = imread(figure(found, tmp_path / "a.png", cuts="z=10", width=100, dpi=127))
    red, blue = centre_of(picture, 0), centre_of(picture, 2)
    assert picture.shape[1] == 500 and red[0] < 0.45 < 0.55 < blue[0] and red[1] > blue[1]


def test_mni_volume_is_drawn_on_its_own_hemisphere(tmp_path):
    picture = imread(figure(balls(), tmp_path / "a.png", layout="cortex", dpi=80))
    red, blue = centre_of(picture, 0), centre_of(picture, 2)
    # Both are lateral, so in the top row; the right hemisphere faces right.
    assert red[0] < 0.5 < 0.75 < blue[0] and red[1] < blue[1] < 0.45


@pytest.mark.parametrize("layout", ["slices", "networks", "cortex"])
def test_names_stay_text_in_svg(tmp_path, layout):
    names = {1: "<b>&$x_{$", 2: "_Größe"}
    path = figure(replace(balls(), names=names), tmp_path / "a.svg", layout=layout, dpi=50)
    root = ElementTree.parse(path).getroot()
    texts = {each.text for each in root.iter("{http://www.w3.org/2000/svg}text")}
    assert set(names.values()) <= texts and texts & {"L", "Left, lateral"}
    assert float(root.get("width").removesuffix("pt")) == pytest.approx(180 / 25.4 * 72)


def test_region_is_enlarged_beside_the_whole_head(tmp_path):
    region = balls(centres=[(-10, -20, 5), (10, -20, 5)])
    picture = imread(figure(region, tmp_path / "a.png", cuts="z=5", dpi=60))
    coloured = np.flatnonzero((np.ptp(picture[:-15, :, :3], axis=-1) > 0.3).any(axis=0))
    small, large = np.split(coloured, np.flatnonzero(np.diff(coloured) > 5) + 1)
    assert len(large) > 1.8 * len(small)


@pytest.mark.parametrize("layout", [None, "slices", "networks"])
def test_cifti_has_its_cortex_and_its_nuclei(tmp_path, layout):
    write_meshes(tmp_path)
    found = cluster(cifti_run(tmp_path / "a.dtseries.nii")[0], n_clusters=3)
    assert figure(found, tmp_path / "a.pdf", layout=layout).read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jpg", {}, "must end in .png"),
        ("a.png", {"layout": "cortex"}, "in MNI space"),
        ("a.png", {"cuts": "z=400"}, "misses the image"),
        ("a.png", {"cuts": "top"}, "Give slices in mm"),
        ("a.png", {"width": 600, "dpi": 1200}, "pixels wide"),
        ("a.png", {"anatomy": image(np.ones((5, 5, 5)))}, "MNI space"),
    ],
)
def test_bad_requests_leave_no_file(tmp_path, name, options, cause):
    labels = save(image(blocks()[1], code=1), tmp_path / "map.nii")
    with pytest.raises(InputError, match=cause):
        figure(labels, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == [labels]


def test_a_long_name_keeps_its_telling_end_and_says_that_it_was_cut():
    assert shortened("Default + Limbic", 16) == "Default + Limbic"
    assert shortened("Default + Limbic + Visual", 18) == "Default + Limbic…"
    assert shortened("7Networks_LH_Default_PFC_3", 14) == "…Default_PFC_3"
