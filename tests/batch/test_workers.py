"""Batches whose workers die, are missing, are interrupted, or share a folder."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import dask
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import fmriprep_run

from napari_fmriclust import load
from napari_fmriclust.batch import workers
from napari_fmriclust.batch.outcome import Outcome
from napari_fmriclust.batch.summary import write_summary
from napari_fmriclust.batch.workers import Workers, local_cluster, memory_of_a_worker
from napari_fmriclust.pipeline.discovery import find_subjects


@contextmanager
def started(folder, *words):
    """The command in a process group of its own, as a shell starts it. None of it is left over."""
    words = (
        "-m",
        "napari_fmriclust",
        "batch",
        folder / "in",
        folder / "out",
        "--workers",
        "1",
        *words,
    )
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job ignores Ctrl-C, and its children would too.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen(
        [sys.executable, *words], start_new_session=True, preexec_fn=as_in_a_terminal, **streams
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in *process.children(recursive=True), process:
                    member.kill()


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def maps_in(folder):
    return list(folder.glob("out/sub-*/func/*_dseg.nii.gz"))


def test_participant_who_kills_workers_fails_alone():
    def task(output, cache):
        if output.name == "huge":
            time.sleep(0.2)  # until the next is waiting at this worker
            os._exit(1)
        return Outcome(output, "done")

    errands = [{Path(name): task} for name in ("huge", "a", "b")]
    impatient = dask.config.set({"distributed.deploy.lost-worker-timeout": "10ms"})
    with impatient, local_cluster(1, 1) as client:
        outcomes = list(Workers(client, print).attempt(errands))
    statuses = sorted((each.output.name, each.status) for each in outcomes)
    assert statuses == [("a", "done"), ("b", "done"), ("huge", "failed")]


def test_local_cluster_is_on_loopback_and_survives_being_killed(study, tmp_path):
    with started(tmp_path) as process:
        wait_until(lambda: maps_in(tmp_path))
        family = process, *process.children(recursive=True)
        sockets = [each for member in family for each in member.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    finished = {path: path.stat().st_mtime_ns for path in maps_in(tmp_path)}
    with started(tmp_path) as process:
        printed = process.communicate()[0]
    assert printed.count("skipped:") == len(finished) > 0 and "3 of 3" in printed
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    assert not any(load(path).record.edited for path in maps_in(tmp_path))
    assert not list(tmp_path.rglob(".fmriclust-partial*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("when", ["starting", "working"])
def test_ctrl_c_prints_one_line_and_leaves_no_worker(study, tmp_path, when):
    with started(tmp_path, "--method", "consensus", "--n-resamples", "500") as process:
        wait_until(lambda: len(process.children()) > 1)
        if when == "working":
            wait_until((tmp_path / "out" / ".bidsignore").exists)
            time.sleep(2)
        children = process.children()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=120)[1] == "fmriclust: cancelled.\n"
        assert process.returncode == 130
    wait_until(lambda: not any(map(is_alive, children)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_scheduler_without_workers_is_pointed_out_once(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.05)
    options = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        said = []
        waiting = Workers(client, lambda message: [said.append(message), cluster.scale(1)])
        [outcome] = waiting.attempt([{Path("a"): lambda output, cache: Outcome(output, "done")}])
    assert outcome.status == "done" and len(said) == 1 and "no workers" in said[0]


def test_jobs_of_an_array_keep_each_others_rows(tmp_path):
    def job(subject):
        outcome = Outcome(tmp_path / f"sub-{subject}_dseg.nii.gz", "failed", ["No run."])
        write_summary(tmp_path / "summary.tsv", [outcome], only=[str(subject)])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(job, range(24)))
    assert len(pd.read_table(tmp_path / "summary.tsv")) == 24


def test_workers_are_sized_for_the_largest_participant(study, tmp_path):
    before = memory_of_a_worker(find_subjects(tmp_path / "in", {}), None, 2)
    fmriprep_run(tmp_path / "in", "04", "task-rest_run-1")
    assert memory_of_a_worker(find_subjects(tmp_path / "in", {}), None, 2) == before
    fmriprep_run(tmp_path / "in", "02", "task-rest_run-3")
    assert memory_of_a_worker(find_subjects(tmp_path / "in", {}), None, 2) > before


@pytest.mark.parametrize(("cores", "share", "threads"), [(1, 1e-6, ["1"]), (6, 0.6, ["6"])])
def test_workers_fit_the_memory_and_share_out_the_cores(monkeypatch, cores, share, threads):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr(workers, "one_blas_thread", contextmanager(lambda: (yield cores)))
    with local_cluster(8, share * workers.free_memory()) as client:
        assert list(client.run(os.getenv, "OPENBLAS_NUM_THREADS").values()) == threads
