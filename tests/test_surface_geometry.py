import numpy as np
import pytest
from nilearn import datasets
from scipy.sparse.csgraph import shortest_path
from surface_helpers import VERTICES, WIDTH, cifti_run, sheet, write_meshes

from napari_fmriclust.geometry.mesh import Mesh, MeshPatch
from napari_fmriclust.io.reading import open_runs
from napari_fmriclust.io.templates import fsaverage5, mni_template


def patch(**size):
    points, faces = sheet(**size)
    return MeshPatch(Mesh(points.astype(float), faces), np.arange(len(points)))


@pytest.mark.parametrize("fwhm", [3, 8, 20])
def test_smoothing_has_its_width_and_does_not_cross_a_sulcus(fwhm):
    flat = patch(width=41, length=120)
    source = 24 * 41 + 20
    smoothed = flat.smooth(np.eye(1, flat.size, source, np.float32).T, fwhm)[:, 0]
    squares = ((flat.mesh.points - flat.mesh.points[source]) ** 2).sum(axis=1)
    assert smoothed.sum() == pytest.approx(1, abs=0.01) and smoothed.min() > -1e-6
    assert 2.355 * np.sqrt(smoothed @ squares / 2) == pytest.approx(fwhm, rel=0.03)
    opposite = (119 - 24) * 41 + 20
    assert squares[opposite] < 3 and abs(smoothed[opposite]) < 1e-6


def test_distances_run_along_the_mesh():
    folded = patch()
    first, second, distances = folded.pairs_within(9, 10**6)
    expected = shortest_path(folded.mesh.edges, "FW")
    np.testing.assert_allclose(distances, expected[first, second])
    assert len(first) == np.triu(expected <= 9, 1).sum()
    assert expected[0, VERTICES - WIDTH] > 45


def test_nothing_passes_between_structures(tmp_path):
    [run] = open_runs([cifti_run(tmp_path / "a.dtseries.nii")[0]], write_meshes(tmp_path))
    geometry = run.geometry
    domain = geometry.select(np.random.default_rng(0).random(geometry.size) < 0.8)
    structure = domain.gather(np.repeat(np.arange(4), [len(each) for each in geometry.structures]))
    items, slots = np.nonzero(domain.neighbours >= 0)
    touching = domain.neighbours[items, slots]
    np.testing.assert_array_equal(structure[items], structure[touching])
    assert np.linalg.norm(domain.positions[items] - domain.positions[touching], axis=1).max() < 3.5
    first, second, _ = domain.pairs_within(20)
    np.testing.assert_array_equal(structure[first], structure[second])
    smoothed = domain.smooth(structure[:, None].astype(np.float32), 10)
    np.testing.assert_allclose(smoothed[:, 0], structure, atol=1e-4)
    assert (domain.valence[structure < 2].max(), domain.valence[structure > 1].min()) == (6, 26)


def test_templates_are_nilearns():
    theirs = datasets.load_mni152_template(1)
    np.testing.assert_array_equal(mni_template().geometry.affine, theirs.affine)
    np.testing.assert_allclose(mni_template().frame_array() / 255, theirs.get_fdata(), atol=1e-6)
    meshes, right = datasets.load_fsaverage("fsaverage5"), fsaverage5().cortices[1].anatomy
    white, pial, inflated = (
        meshes[kind].parts["right"].coordinates for kind in ("white_matter", "pial", "inflated")
    )
    np.testing.assert_allclose(right.mesh.points, (white + pial) / 2, atol=1e-4)
    np.testing.assert_allclose(right.inflated.points, inflated)
    depth = datasets.load_fsaverage_data("fsaverage5", data_type="sulcal").data.parts["right"]
    assert np.corrcoef(right.mesh.sulcal_depth, depth)[0, 1] > 0.8
