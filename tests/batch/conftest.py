"""Studies, and the batch command on a scheduler within the tests' own process."""

import pandas as pd
import pytest
from distributed import LocalCluster
from helpers import fmriprep_run

from napari_fmriclust.cli import main


class Batch:
    """Runs `fmriclust batch in out`, gives its status and counts, and keeps what it printed."""

    def __init__(self, folder, address, capsys):
        self.source, self.out = folder / "in", folder / "out"
        self.address, self.capsys, self.printed = address, capsys, ""

    def __call__(self, *words):
        words = "batch", self.source, self.out, "--scheduler", self.address, *words
        status = main(list(map(str, words)))
        self.printed = "".join(self.capsys.readouterr())
        kinds = [line.partition(":")[0] for line in self.printed.splitlines()]
        counts = {kind: kinds.count(kind) for kind in ("done", "skipped", "failed")}
        return status, {kind: count for kind, count in counts.items() if count}

    def map(self, subject, desc="modularity", ending=".nii.gz"):
        [path] = self.out.glob(f"sub-{subject}/func/*_desc-{desc}_dseg{ending}")
        return path

    def group_map(self, ending=".nii.gz"):
        [path] = self.out.glob(f"group/*_dseg{ending}")
        return path

    def summary(self):
        return pd.read_csv(self.out / "summary.tsv", sep="\t")


@pytest.fixture(scope="module")
def scheduler():
    options = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": None}
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=False, **options, **loopback) as local:
        yield local


@pytest.fixture
def batch(tmp_path, scheduler, capsys):
    return Batch(tmp_path, scheduler.scheduler_address, capsys)


@pytest.fixture
def study(tmp_path):
    """The two runs of each of three participants."""
    return {
        subject: [
            fmriprep_run(
                tmp_path / "in", subject, f"task-rest_run-{run}", seed=10 * int(subject) + run
            )
            for run in (1, 2)
        ]
        for subject in ("01", "02", "03")
    }
