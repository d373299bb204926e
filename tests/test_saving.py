"""Saving loses nothing of the user's, whoever else writes in the folder."""

import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import blocks, image, save, values

from napari_fmriclust import InputError, cluster, load
from napari_fmriclust.cli import main
from napari_fmriclust.io import writing
from napari_fmriclust.io.writing import remove_abandoned, write_together

TRUTH = blocks()[1]


def command(*words):
    return main([str(word) for word in words])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "layout",
    [
        "Index;Name;Color;Lobe\n1;Aire visuelle;#102030;occ.\n2;Précunéus;#405060;par.\n",
        "My networks\n\n index \t name \t color \tLobe\n1\tAire visuelle\t#102030\tocc.\n"
        "2\tPrécunéus\t#405060\tpar.\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_table_from_a_spreadsheet_survives_the_next_save(tmp_path, layout, encoding):
    path, _, table = load(image(TRUTH.clip(0, 2))).save(tmp_path / "map.nii.gz")
    table.write_text(layout, encoding=encoding, newline="\r\n")
    load(path).save(path, overwrite=True)
    assert pd.read_table(table)[["name", "color", "Lobe"]].to_numpy().tolist() == [
        ["Aire visuelle", "#102030", "occ."],
        ["Précunéus", "#405060", "par."],
    ]


def test_keys_added_to_the_json_survive_the_next_save(tmp_path):
    path, sidecar, _ = load(image(TRUTH)).save(tmp_path / "map.nii.gz")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"Rater": "A"}))
    load(path).save(path, overwrite=True)
    assert json.loads(sidecar.read_text())["Rater"] == "A"


@pytest.mark.parametrize(
    "words",
    [
        "compare map.nii.gz atlas.nii.gz --names yeo.tsv -o yeo.nii.gz",
        "compare map.nii.gz atlas.nii.gz -o atlas.nii",
        "compare map.nii.gz atlas.nii.gz --names yeo.tsv --overlap yeo.tsv",
        "modularity bold.nii.gz --settings mine.json -o mine.nii.gz",
        "modularity bold.nii.gz --settings map.json -o map.nii.gz",
        "modularity bold.nii.gz -o mine.nii.gz",
        "modularity bold.nii.gz --confounds motion.tsv -o motion.nii.gz",
        "modularity bold.nii.gz --mask m_mask.nii.gz -o m.nii.gz",
        "modularity bold.nii.gz --mask atlas.nii.gz -o m.nii.gz",
        "modularity bold.nii.gz --mask atlas.nii.gz --mask-labels 1 -o atlas.nii",
        "modularity bold.nii.gz --mask m_mask.nii.gz --target atlas.nii.gz -o atlas.nii.gz",
        "consensus bold.nii.gz --n-resamples 2 -o m.nii.gz",
        "individualize bold.nii.gz --atlas atlas.nii.gz -o atlas.nii",
        "combine map.nii.gz atlas.nii.gz -o atlas.nii",
        "modularity bold.nii.gz -o map.nii",
        "modularity bold.nii.gz -o m_mask.nii",
        "combine map.nii.gz atlas.nii.gz -o bold.nii.gz",
        "edit map.nii.gz --merge 1 2 -o map.nii",
    ],
)
def test_overwrite_replaces_no_input_and_no_bystander(run_file, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    load(image(TRUTH)).save("map.nii.gz")
    for name in "atlas", "m_mask", "m_agreement":
        save(image(TRUTH.clip(0, 2)), tmp_path / f"{name}.nii.gz")
    for name in "atlas", "yeo":
        (tmp_path / f"{name}.tsv").write_text("index\tname\n1\tVisual\n2\tMotor\n")
    (tmp_path / "mine.json").write_text('{"n_clusters": 2}')
    np.savetxt("motion.tsv", np.random.default_rng(0).standard_normal(80))
    before = contents(tmp_path)
    assert command(*words.split(), "--overwrite") == 1
    assert contents(tmp_path) == before


def test_users_own_mask_outlives_a_map_saved_beside_it(tmp_path):
    theirs = save(image(TRUTH), tmp_path / "m_mask.nii.gz").read_bytes()
    with pytest.raises(InputError, match="never replaced"):
        cluster(blocks()[0], mask=image(np.uint8(TRUTH < 3))).save(
            tmp_path / "m.nii.gz", overwrite=True
        )
    for _ in range(2):
        load(image(TRUTH)).save(tmp_path / "m.nii.gz", overwrite=True)
    assert (tmp_path / "m_mask.nii.gz").read_bytes() == theirs


def test_of_racing_saves_one_succeeds_whole(tmp_path, monkeypatch):
    maps = [replace(load(image(TRUTH.clip(0, top))), names={1: f"of {top}"}) for top in (1, 2, 3)]
    staged, lock = threading.Barrier(len(maps), timeout=60), writing.locked
    monkeypatch.setattr(writing, "locked", lambda folder: [staged.wait(), lock(folder)][1])
    with ThreadPoolExecutor(len(maps)) as pool:
        saves = [pool.submit(each.save, tmp_path / "map.nii.gz") for each in maps]
    assert sorted("exists" in str(each.exception()) for each in saves) == [False, True, True]
    found = load(tmp_path / "map.nii.gz")
    assert found.names[1] == f"of {values(found.path).max()}" and not found.record.edited
    assert len(contents(tmp_path)) == 3


def test_staging_is_as_accessible_as_its_folder_and_outlives_a_neighbours_sweep(tmp_path):
    (tmp_path / "usual").mkdir()

    def write(path):
        # Python 3.13 gives a folder of mode 700 an owner-only ACL, which its files inherit.
        modes = [stat.S_IMODE(at.stat().st_mode) for at in (path.parent, tmp_path / "usual")]
        assert modes[0] == modes[1]
        remove_abandoned(tmp_path)
        path.write_text("whole")

    write_together({tmp_path / "file": write})
    assert (tmp_path / "file").read_text() == "whole"


def test_only_staging_that_is_known_to_be_abandoned_is_removed(tmp_path):
    owners = f"{writing._machine()}.{2**22 + 1}", "elsewhere.1", "elsewhere.2"
    folders = [tmp_path / f".fmriclust-partial-{owner}.0" for owner in owners]
    for folder in folders:
        folder.mkdir()
    os.utime(folders[2], (0, 0))
    remove_abandoned(tmp_path)
    assert list(tmp_path.iterdir()) == [folders[1]]


def test_lock_of_a_killed_process_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_LONGEST_LOCK_SECONDS", 0.05)
    (tmp_path / ".fmriclust-lock-renaming").mkdir()
    load(image(TRUTH)).save(tmp_path / "map.nii.gz")
    assert len(contents(tmp_path)) == 3
