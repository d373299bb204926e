"""Whole processes, from .nii.gz to a label file, beside nilearn's."""

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from common import command, process, row, table, timed
from sklearn.metrics import normalized_mutual_info_score

import napari_fmriclust
from napari_fmriclust.algorithms import search_consensus

PARCELS = "--contiguous", "--n-clusters", 200


def clustering(data, name, method, *words, repeats=3):
    case, out = data.case(name), data.work / "labels.nii.gz"
    return command(method, case.bold, "--mask", case.mask, "-o", out, *words, repeats=repeats)


def warm_up(data):
    """Python and numba compile once after installation."""
    compileall.compile_dir(napari_fmriclust.__path__[0], quiet=1)
    for words in ("consensus", "--n-resamples", 2, *PARCELS), ("modularity",):
        clustering(data, "phantom-7", *words, repeats=1)


def main(data):
    warm_up(data)
    out, ours = data.work / "labels.nii.gz", partial(clustering, data)
    case, script = data.case("phantom-2mm"), Path(__file__).with_name("peers.py")
    kmeans, ward = (
        process(script, *each, case.bold, case.mask, out) if data.slow_peers else (np.nan, np.nan)
        for each in (("kmeans", 7), ("ward", 200))
    )
    confounds = data.work / "confounds.txt"
    np.savetxt(confounds, np.random.default_rng(0).standard_normal((300, 32)))
    cleaning = "--confounds", confounds, "--high-pass", 0.01, "--low-pass", 0.1, "--global-signal"
    reading = "import sys, nibabel; nibabel.load(sys.argv[1]).dataobj.get_unscaled()"

    table(
        "Speed and memory on phantom-2mm",
        "",
        "seconds",
        "GB",
        "times as fast as nilearn",
        "share of its memory",
    )
    alone = {}
    for name, measure, peer in (
        ("nilearn k-means, 7", lambda: kmeans, None),
        ("modularity, 7", lambda: ours("phantom-2mm", "modularity"), kmeans),
        (
            "the same with band-pass, 32 confounds and global signal",
            lambda: ours("phantom-2mm", "modularity", *cleaning),
            kmeans,
        ),
        ("DMoN, 7, CPU", lambda: ours("phantom-2mm", "dmon", "--device", "cpu"), kmeans),
        ("consensus of 20 resamples, 7", lambda: ours("phantom-2mm", "consensus"), kmeans),
        ("nilearn Ward, 200", lambda: ward, None),
        ("modularity, 200 contiguous", lambda: ours("phantom-2mm", "modularity", *PARCELS), ward),
        (
            "DMoN, 200 contiguous, CPU",
            lambda: ours("phantom-2mm", "dmon", "--device", "cpu", *PARCELS, repeats=1),
            ward,
        ),
        (
            "consensus, 200 contiguous",
            lambda: ours("phantom-2mm", "consensus", *PARCELS, repeats=1),
            ward,
        ),
        (
            "only reading the file with nibabel",
            lambda: process("-c", reading, case.bold, repeats=3),
            None,
        ),
    ):
        seconds, memory = measure()
        alone[name] = seconds
        ratios = (f"{peer[0] / seconds:.1f}", f"{memory / peer[1]:.2f}") if peer else ("", "")
        row(name, f"{seconds:.1f}", f"{memory:.2f}", *ratios)

    inspecting(data)
    busy_machine(
        data,
        {
            "modularity": alone["modularity, 7"],
            "dmon": alone["DMoN, 7, CPU"],
            "consensus": alone["consensus of 20 resamples, 7"],
        },
    )
    anmi_search()


def inspecting(data):
    table("`inspect` with its report", "", "seconds", "GB", "in clusterings of that map")
    for name, method in ("phantom-2mm", "modularity"), ("phantom-7", "consensus"):
        made = clustering(data, name, method, repeats=1)[0]
        files = data.work / "labels.nii.gz", data.case(name).bold, "-o", data.work / "inspected"
        seconds, memory = command("inspect", *files)
        row(f"{name}, {method}", f"{seconds:.1f}", f"{memory:.2f}", f"{seconds / made:.1f}")


def busy_machine(data, alone):
    table("With another process on one core", "", "seconds", "times as slow")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            for method, usual in alone.items():
                seconds = clustering(data, "phantom-2mm", method, repeats=1)[0]
                row(method, f"{seconds:.1f}", f"{seconds / usual:.2f}")
        finally:
            other.kill()


def anmi_search():
    random, shape = np.random.default_rng(0), (49_000, 20)
    truth = random.integers(7, size=49_000)
    inputs = np.where(random.random(shape) < 0.3, random.integers(7, size=shape), truth[:, None])
    search_consensus(inputs[:50])
    seconds, found = timed(search_consensus, inputs)

    def evaluate():
        return np.mean(
            [
                normalized_mutual_info_score(found.labels, each, average_method="geometric")
                for each in inputs.T
            ]
        )

    peer, scores = timed(lambda: [evaluate() for _ in range(10)])
    assert abs(scores[0] - found.anmi) < 1e-9
    table("The ANMI search", "", "seconds", "10 evaluations with scikit-learn", "times as fast")
    row("20 inputs of 49,000 items", f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}")
