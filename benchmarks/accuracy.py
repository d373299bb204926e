"""Maps against the truth: ours with default settings, and each peer at its best."""

from functools import partial

import nibabel as nib
import numpy as np
import peers
from common import row, table
from nilearn.image import resample_to_img
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from napari_fmriclust import cluster

SEEDS = range(3)
WIDTHS = (4.5, 6)


class Problem:
    def __init__(self, case, count, contiguous=False, metric=adjusted_rand_score):
        self.case, self.count, self.contiguous, self.metric = case, count, contiguous, metric
        self.inside = np.asarray(nib.load(case.mask).dataobj) > 0
        truth = resample_to_img(case.parcels if contiguous else case.networks, case.mask, "nearest")
        self.truth = truth.get_fdata()[self.inside]
        self.series = {fwhm: peers.cleaned(case.bold, case.mask, fwhm) for fwhm in (0, *WIDTHS)}

    def score(self, labels):
        labels = np.asarray(getattr(labels, "dataobj", labels))
        labels = labels[self.inside] if labels.ndim == 3 else labels
        return float(self.metric(self.truth[self.truth > 0], labels[self.truth > 0]))

    def ours(self, method, **options):
        options = {
            "mask": self.case.mask,
            "n_clusters": self.count,
            "contiguous": self.contiguous,
        } | options
        run = partial(cluster, self.case.bold, method, progress=False, **options)
        return min(self.score(run(seed=seed).labels) for seed in SEEDS)

    def nilearn(self):
        run = partial(
            peers.nilearn_map,
            "ward" if self.contiguous else "kmeans",
            self.count,
            self.case.bold,
            self.case.mask,
        )
        return max(
            self.score(run(fwhm, scaling)) for fwhm in (0, 6) for scaling in (None, "zscore_sample")
        )

    def kmeans(self, widths):
        if self.contiguous:
            return "not contiguous"
        return max(
            min(self.score(peers.kmeans(self.series[fwhm], self.count, seed)) for seed in SEEDS)
            for fwhm in widths
        )

    def ward(self, widths):
        return max(
            self.score(peers.ward(self.series[fwhm], self.count, self.case.mask)) for fwhm in widths
        )

    def leiden(self, widths):
        if self.contiguous:
            return "not contiguous"
        return max(
            self.score(each)
            for fwhm in widths
            for each in peers.leiden(self.series[fwhm], (0.25, 0.5, 1, 2))
        )


def main(data):
    problems = {
        "phantom-7, ARI": Problem(data.case("phantom-7"), 7),
        "phantom-17, ARI": Problem(data.case("phantom-17"), 17),
        "200 parcels, ARI": Problem(data.case("phantom-7"), 200, contiguous=True),
        "rest, NMI with Yeo-7": Problem(data.case("rest"), 7, metric=normalized_mutual_info_score),
    }
    rows = {
        "**modularity**": lambda each: each.ours("modularity"),
        "**DMoN**": lambda each: each.ours("dmon"),
        "**consensus**": lambda each: each.ours("consensus"),
        "DMoN before its border passes": lambda each: each.ours("dmon", border_passes=False),
        "DMoN, the paper's loss": lambda each: each.ours("dmon", loss="paper"),
        "the same before its border passes": lambda each: each.ours(
            "dmon", loss="paper", border_passes=False
        ),
        "modularity after global signal regression": lambda each: each.ours(
            "modularity", global_signal=True
        ),
        "nilearn (k-means; Ward for parcels)": Problem.nilearn,
    }
    for name, peer in (
        ("scikit-learn k-means", Problem.kmeans),
        ("scikit-learn Ward", Problem.ward),
        ("igraph Leiden", Problem.leiden),
    ):
        rows[name] = partial(peer, widths=[0])
        rows[f"{name}, smoothed"] = partial(peer, widths=WIDTHS)
    table("Accuracy", "", *problems)
    for name, measure in rows.items():
        row(name, *map(measure, problems.values()))

    methods = "modularity", "dmon", "consensus"
    table("With no mask", "", *methods)
    unmasked = partial(problems["phantom-7, ARI"].ours, mask=None, n_clusters=8)
    row("phantom-7, 8 clusters, ARI over grey matter", *map(unmasked, methods))
