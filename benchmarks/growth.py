"""Whole processes on ever longer runs."""

import nibabel as nib
import numpy as np
from common import METHODS, row, table
from speed import clustering, warm_up

FILTER = "--high-pass", 0.01, "--low-pass", 0.1


def main(data):
    warm_up(data)
    table("Growth (seconds, GB)", "voxels x frames", *METHODS, "modularity, band-pass")
    for name in "phantom-7", "phantom-2000", "phantom-600", "phantom-1200":
        case = data.case(name)
        voxels, frames = np.count_nonzero(nib.load(case.mask).dataobj), nib.load(case.bold).shape[3]
        costs = [clustering(data, name, method, repeats=1) for method in METHODS]
        costs.append(clustering(data, name, "modularity", *FILTER, repeats=1))
        row(f"{voxels:,} x {frames:,}", *(f"{seconds:.1f}, {gb:.2f}" for seconds, gb in costs))
