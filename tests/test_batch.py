import json
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from helpers import blocks, fmriprep_run, image, save, values

from napari_fmriclust import InputError, cluster, inspect, load
from napari_fmriclust.batch.discovery import find_subjects
from napari_fmriclust.batch.workers import workers_that_fit
from napari_fmriclust.cli import main


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local


@pytest.fixture
def study(tmp_path):
    return {
        subject: [
            fmriprep_run(
                tmp_path / "in", subject, f"task-rest_run-{run}", seed=10 * int(subject) + run
            )
            for run in (1, 2)
        ]
        for subject in ("01", "02", "03")
    }


@pytest.fixture
def batch(tmp_path, scheduler, capsys):
    def run(*words):
        arguments = (
            "batch",
            tmp_path / "in",
            tmp_path / "out",
            "--scheduler",
            scheduler.scheduler_address,
        )
        status, printed = main([str(word) for word in (*arguments, *words)]), capsys.readouterr()
        lines = (printed.out + printed.err).splitlines()
        return status, {
            kind: sum(line.startswith(kind + ":") for line in lines)
            for kind in ("done", "skipped", "failed")
        }

    return run


def output(tmp_path, subject, desc="modularity"):
    name = f"sub-{subject}_task-rest_space-MNI152NLin2009cAsym_desc-{desc}_dseg.nii.gz"
    return tmp_path / "out" / f"sub-{subject}" / "func" / name


def summary(tmp_path):
    return pd.read_csv(tmp_path / "out" / "summary.tsv", sep="\t")


def test_only_frames_of_the_same_thing_are_joined(tmp_path):
    names = [
        *(f"ses-{ses}_task-rest_run-{run}_space-MNI_res-2" for ses in "ab" for run in "12"),
        *(f"ses-a_task-rest_{rest}" for rest in ("space-MNI_res-1", "space-T1w", "run-1", "run-2")),
        *(f"ses-a_task-film_echo-{echo}_space-MNI_res-2" for echo in "12"),
        "ses-a_task-film_space-MNI_res-2",
    ]
    for name in names:
        path = tmp_path / "sub-1" / name[:5] / "func" / f"sub-1_{name}_desc-preproc_bold.nii.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def sizes(join_tasks=False, **filters):
        return sorted(
            len(each.runs) for each in find_subjects(tmp_path, filters, join_tasks=join_tasks)
        )

    assert sizes() == [1] * 7 + [4]
    assert sizes(join_tasks=True) == [1] * 6 + [5]
    assert sizes(sub=["sub-1"], task=["rest"], space=["MNI"]) == [1, 4]
    with pytest.raises(InputError, match="sub-2"):
        sizes(sub=["1", "2"])


@pytest.mark.parametrize("method", ["modularity", "dmon", "consensus"])
def test_labels_equal_those_of_single_runs(study, batch, tmp_path, method):
    settings = tmp_path / "settings.json"
    settings.write_text(
        json.dumps({"method": method, "n_clusters": 5, "seed": 2, "n_resamples": 3, "steps": 60})
    )
    assert batch("--settings", settings) == (0, {"done": 3, "skipped": 0, "failed": 0})
    for subject, runs in study.items():
        np.testing.assert_array_equal(
            values(output(tmp_path, subject, method)), cluster(runs, settings=settings).labels
        )
    assert (
        summary(tmp_path)[["clusters", "runs", "frames"]].to_numpy().tolist() == [[5, 2, 220]] * 3
    )
    assert (
        json.loads((tmp_path / "out" / "dataset_description.json").read_text())["DatasetType"]
        == "derivative"
    )


def test_bad_participant_stops_no_other_and_a_rerun_does_the_rest(study, batch, tmp_path):
    whole = study["02"][0].read_bytes()
    study["02"][0].write_bytes(whole[:9000])
    assert batch() == (1, {"done": 2, "skipped": 0, "failed": 1})
    assert "truncated" in summary(tmp_path)["message"][1] and not output(tmp_path, "02").exists()
    study["02"][0].write_bytes(whole)
    assert batch() == (0, {"done": 1, "skipped": 2, "failed": 0})
    table = next(study["01"][0].parent.glob("*.tsv"))
    table.write_text(table.read_text() + "\n")
    for damaged in output(tmp_path, "03").parent.iterdir():
        damaged.write_bytes(b"damaged")
    assert batch() == (1, {"done": 1, "skipped": 1, "failed": 1})
    assert output(tmp_path, "03").read_bytes() == b"damaged"
    assert batch("--overwrite") == (0, {"done": 1, "skipped": 2, "failed": 0})
    assert batch("--n-clusters", 3, "--participant", "01", "--reliability")[1]["done"] == 1
    assert (
        summary(tmp_path)["clusters"].tolist() == [3, 7, 7]
        and summary(tmp_path)["split_half_ari"][0] == 1
    )


def test_edited_map_is_not_lost(study, batch, tmp_path):
    batch("--participant", "01")
    path = output(tmp_path, "01")
    save(image(values(path).clip(0, 2)), path)
    assert batch("--participant", "01", "--seed", 1)[0] == 1 and values(path).max() == 2
    assert (
        batch("--participant", "01", "--seed", 1, "--overwrite")[0] == 0 and values(path).max() == 7
    )


def test_map_without_its_table_is_redone_unless_it_was_edited(study, batch, tmp_path):
    batch("--participant", "01", "02")
    for table in (tmp_path / "out").glob("sub-*/func/*_dseg.tsv"):
        table.unlink()
    path = output(tmp_path, "01")
    save(image(values(path).clip(0, 2)), path)
    assert batch("--participant", "01", "02") == (1, {"done": 1, "skipped": 0, "failed": 1})
    assert values(path).max() == 2


def test_group_and_individual_maps(study, batch, tmp_path):
    assert batch("--n-clusters", 3, "--individual") == (0, {"done": 7, "skipped": 0, "failed": 0})
    group = load(next((tmp_path / "out" / "group").glob("*_dseg.nii.gz")))
    np.testing.assert_array_equal(group.labels[:, 1:], blocks()[1][:, 1:])
    assert group.agreement[:, 1:].min() == 1
    np.testing.assert_array_equal(
        values(output(tmp_path, "02", "modularityIndividual")), group.labels
    )
    assert batch("--n-clusters", 3, "--individual")[1]["skipped"] == 7


def group_atlas(tmp_path):
    return next((tmp_path / "out" / "group").glob("*_dseg.nii.gz"))


def test_some_participants_do_not_replace_everyones_atlas(study, batch, tmp_path):
    batch("--individual")
    whole, some = group_atlas(tmp_path).read_bytes(), ("--participant", "02", "03")
    assert batch("--individual", *some) == (1, {"done": 0, "skipped": 2, "failed": 1})
    assert "leaves out sub-01" in summary(tmp_path)["message"][0]
    assert group_atlas(tmp_path).read_bytes() == whole
    assert batch("--atlas", group_atlas(tmp_path), *some)[1]["skipped"] == 4
    assert batch("--individual", *some, "--n-clusters", 3, "--overwrite")[0] == 0
    table = summary(tmp_path).set_index("participant_id").dropna(subset="atlas")
    assert table["status"].tolist() == ["done", "outdated", "done", "done"]
    assert table["atlas"].drop("sub-01").nunique() == 1


def test_names_given_to_the_atlas_reach_everyone_and_are_not_lost(study, batch, tmp_path):
    words = "--individual", "--n-clusters", 3
    batch(*words)
    atlas = group_atlas(tmp_path)
    replace(load(atlas), names={1: "=Visual"}).save(atlas, overwrite=True)
    assert batch(*words) == (0, {"done": 3, "skipped": 4, "failed": 0})
    assert load(output(tmp_path, "02", "modularityIndividual")).names[1] == "=Visual"
    assert batch(*words, "--seed", 1)[1]["failed"] == 1 and load(atlas).names[1] == "=Visual"
    assert batch("--atlas", atlas, "--seed", 2) == (0, {"done": 6, "skipped": 0, "failed": 0})


def test_group_map_is_inspected_with_the_studys_cleaning(study, batch, tmp_path):
    batch("--group", "--n-clusters", 3, "--global-signal")
    found = inspect(group_atlas(tmp_path), study["01"])
    own = inspect(output(tmp_path, "01"), study["01"])
    assert found.settings.global_signal
    np.testing.assert_allclose(found.connectivity, own.connectivity, atol=1e-5)


def test_run_without_confounds_fails_until_it_is_excluded(study, batch, tmp_path):
    for table in *study["01"][0].parent.glob("*run-2*.tsv"), *study["03"][0].parent.glob("*.tsv"):
        table.unlink()
    assert batch() == (1, {"done": 1, "skipped": 0, "failed": 2})
    assert "no confounds table" in summary(tmp_path)["message"][2]
    assert batch("--exclude", "sub-01_run-2", "sub-03")[0] == 0
    assert summary(tmp_path)["runs"].tolist() == [1, 2]
    assert batch("--exclude", "sub-09")[0] == batch("--exclude", "01")[0] == 1


@pytest.mark.parametrize("space", ["space-T1w", ""])
def test_native_maps_make_no_group(batch, tmp_path, space):
    for subject in "12":
        fmriprep_run(tmp_path / "in", subject, space=space)
    assert batch("--group") == (1, {"done": 2, "skipped": 0, "failed": 1})
    assert "native space" in summary(tmp_path)["message"][0]


def wait_for_a_map(tmp_path):
    deadline = time.monotonic() + 120
    while not list((tmp_path / "out").glob("sub-*/func/*_dseg.nii.gz")):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_killing_a_worker_loses_nothing(study, batch, tmp_path, scheduler):
    def kill():
        wait_for_a_map(tmp_path)
        for nanny in scheduler.workers.values():
            psutil.Process(nanny.pid).kill()

    killer = threading.Thread(target=kill)
    killer.start()
    status, counts = batch("--method", "consensus")
    killer.join()
    assert status == 0 and counts["done"] + counts["skipped"] == 3
    assert not any(load(output(tmp_path, each, "consensus")).record.edited for each in study)
    assert not list((tmp_path / "out").rglob(".fmriclust*"))


def test_local_cluster_is_on_loopback_and_survives_being_killed(study, tmp_path):
    words = [
        sys.executable,
        "-m",
        "napari_fmriclust",
        "batch",
        tmp_path / "in",
        tmp_path / "out",
        "--method",
        "consensus",
        "--workers",
        "1",
    ]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_for_a_map(tmp_path)
        family = [
            psutil.Process(process.pid),
            *psutil.Process(process.pid).children(recursive=True),
        ]
        listening = {
            each.laddr.ip
            for member in family
            for each in member.net_connections()
            if each.status == "LISTEN"
        }
        for member in family:
            member.kill()
    assert listening == {"127.0.0.1"}
    finished = {
        path: path.stat().st_mtime_ns
        for path in (tmp_path / "out").glob("sub-*/func/*_dseg.nii.gz")
    }
    printed = subprocess.check_output(words, text=True)
    assert printed.count("skipped:") == len(finished) > 0 and "3 of 3" in printed
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())


def test_workers_are_sized_to_memory(study, tmp_path):
    subjects = find_subjects(tmp_path / "in", {})
    assert [workers_that_fit(subjects, memory, 8, 1) for memory in (1e8, 1.3e9, 1e12)] == [1, 2, 3]


def test_another_data_set_is_not_written_into(study, tmp_path, capsys):
    assert main(["batch", str(tmp_path / "in"), str(tmp_path / "in")]) == 1
    assert "another data set" in capsys.readouterr().err
