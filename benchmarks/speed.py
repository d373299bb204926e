"""Whole processes, from .nii.gz to a label file, beside nilearn's."""

from pathlib import Path

import nibabel as nib
import numpy as np
from common import process, row, table, timed
from sklearn.metrics import normalized_mutual_info_score

from napari_fmriclust.algorithms import search_consensus

PARCELS = "--contiguous", "--n-clusters", 200


def main(data):
    out = data.work / "labels.nii.gz"

    def ours(name, *words, repeats=3):
        case = data.case(name)
        files = case.bold, "--mask", case.mask, "-o", out, "--overwrite"
        return process("-m", "napari_fmriclust", words[0], *files, *words[1:], repeats=repeats)

    for words in ("consensus", "--n-resamples", 2), ("modularity", *PARCELS):
        ours("phantom-7", *words, repeats=1)  # numba compiles once after installation
    case, script = data.case("phantom-2mm"), Path(__file__).with_name("peers.py")
    kmeans, ward = (
        process(script, *each, case.bold, case.mask, out) for each in (("kmeans", 7), ("ward", 200))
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
            lambda: ours("phantom-2mm", "dmon", "--device", "cpu", *PARCELS),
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
        ratios = (f"{peer[0] / seconds:.1f}", f"{memory / peer[1]:.2f}") if peer else ("", "")
        row(name, f"{seconds:.1f}", f"{memory:.2f}", *ratios)

    table("Growth (seconds, GB)", "", "voxels x frames", "modularity", "DMoN", "consensus")
    for name in "phantom-7", "phantom-600", "phantom-1200":
        case = data.case(name)
        size = (
            f"{np.count_nonzero(nib.load(case.mask).dataobj):,} x {nib.load(case.bold).shape[3]:,}"
        )
        costs = (ours(name, method, repeats=1) for method in ("modularity", "dmon", "consensus"))
        row(name, size, *(f"{seconds:.1f}, {memory:.2f}" for seconds, memory in costs))
    anmi_search()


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
