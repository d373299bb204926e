"""Atlases of probabilities, ours and others', as the prior of an individual map."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import AFFINE, ari, blocks, image, reoriented, save
from nibabel import cifti2, gifti
from scipy.ndimage import gaussian_filter1d
from surface_helpers import (
    brain_models,
    cifti_run,
    gifti_run,
    write_cifti,
    write_gifti,
    write_meshes,
)

from napari_fmriclust import InputError, cluster, individualize, load, merge
from napari_fmriclust.cli import main
from napari_fmriclust.results.probability_atlas import load_atlas

NAMES = ["Front", "Middle", "Back"]


def soft(truth, shift=1):
    """The truth's borders, moved and blurred along the first axis."""
    moved = np.concatenate([truth[shift:], truth[-1:].repeat(shift, axis=0)])
    return gaussian_filter1d(np.float32(moved[..., None] == [1, 2, 3]), 1.5, axis=0)


def test_per_cent_on_another_grid_gives_the_same_map_with_fsls_names(tmp_path):
    run, truth = blocks(noise=2)
    plain = individualize(run, image(soft(truth)), progress=False)
    assert ari(truth, plain.labels) > 0.95 > ari(truth, soft(truth).argmax(3) + 1)
    assert "its probabilities a prior" in plain.record.description
    fine = np.rint(100 * np.kron(soft(truth), np.ones((2, 2, 2, 1)))).astype(np.uint8)
    halved = AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    atlas = save(reoriented(image(fine, halved), "LPI"), tmp_path / "prob.nii.gz")
    rows = "".join(f'<label index="{at}">{name}</label>' for at, name in enumerate(NAMES))
    table, output = tmp_path / "atlas.xml", tmp_path / "own_dseg.nii.gz"
    table.write_text(
        f"<atlas><header><type>Probabilistic</type></header><data>{rows}</data></atlas>"
    )
    bold = save(run, tmp_path / "bold.nii.gz")
    assert not main(f"individualize {bold} --atlas {atlas} --names {table} -o {output}".split())
    assert list(load(output).names.values()) == NAMES
    assert np.mean(load(output).labels == plain.labels) > 0.995


def test_where_the_run_says_little_the_probabilities_decide():
    run, truth = blocks(noise=16)
    sure = np.float32(truth[..., None] == [1, 2, 3]) * 0.997 + 0.001
    vague = np.float32(truth[..., None] == [1, 2, 3]) * 0.01 + 0.33
    kept = [
        np.mean(individualize(run, image(each), progress=False).labels == truth)
        for each in (sure, vague)
    ]
    assert kept[0] > kept[1] + 0.02


def test_a_saved_map_is_the_same_atlas_by_its_dseg_and_its_probseg(tmp_path):
    found = merge(cluster(blocks(noise=6)[0], n_clusters=4, progress=False), [4, 2])
    replace(found, names={4: "Mine"}).save(tmp_path / "group_dseg.nii.gz")
    first, second = (
        individualize(blocks(1, noise=6)[0], tmp_path / f"group_{kind}.nii.gz", progress=False)
        for kind in ("dseg", "probseg")
    )
    assert first.numbers == [1, 3, 4] and second.names[4] == "Mine"
    assert np.array_equal(first.probabilities, second.probabilities)
    assert "its probabilities a prior" in first.record.description
    with pytest.raises(InputError, match="is an input"):
        second.save(tmp_path / "group_dseg.nii.gz", overwrite=True)
    for ending in ".nii.gz", ".json", ".tsv":
        (tmp_path / f"group_dseg{ending}").unlink()
    assert load_atlas(tmp_path / "group_probseg.nii.gz").names[3] == "Mine"


@pytest.mark.parametrize("kind", ["cifti", "gifti"])
def test_a_surface_atlas_brings_the_names_of_its_maps(kind, tmp_path):
    meshes = write_meshes(tmp_path)
    if kind == "cifti":
        bold, truth = cifti_run(tmp_path / "bold.dtseries.nii")
        rows, columns = cifti2.ScalarAxis(NAMES), brain_models()[0]
        atlas = write_cifti(tmp_path / "atlas.dscalar.nii", soft(truth, 12).T, rows, columns)
    else:
        bold, truth = gifti_run(tmp_path)
        for side, half in zip("LR", np.split(soft(truth, 12), 2), strict=True):
            named = zip(half.T, NAMES, strict=True)
            arrays = [gifti.GiftiDataArray(each, meta={"Name": name}) for each, name in named]
            atlas = write_gifti(tmp_path / f"atlas.{side}.func.gii", arrays, side)
    found = individualize(bold, atlas, surface=meshes, progress=False)
    assert list(found.names.values()) == NAMES and np.mean(found.labels == truth) > 0.93


def test_a_label_that_never_leads_is_kept():
    chances = soft(blocks()[1])
    atlas = load_atlas(image(np.concatenate([chances * 0.8, chances[..., :1] * 0.2], axis=3)))
    assert atlas.numbers == [1, 2, 3, 4]


@pytest.mark.parametrize("scale, offset", [(1, 0), (1, -1000), (0.05, 0), (0.0005, 0), (0, 0)])
def test_a_run_is_no_atlas(scale, offset):
    run = blocks()[0]
    with pytest.raises(InputError, match="has 80 frames, and is no atlas"):
        individualize(run, image(run.get_fdata() * scale + offset), progress=False)
