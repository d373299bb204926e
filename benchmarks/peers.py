"""What researchers use today. `peers.py METHOD K BOLD MASK OUT [JOBS]` runs nilearn."""

import os
import random
import sys
import warnings

import nibabel as nib
import numpy as np


def nilearn_map(method, count, bold, mask, fwhm=4.0, standardize="zscore_sample", seed=0, jobs=1):
    from nilearn.regions import Parcellations

    model = Parcellations(
        method,
        count,
        mask=mask,
        smoothing_fwhm=fwhm or None,
        standardize=standardize,
        detrend=True,
        random_state=seed,
        n_jobs=jobs,
    )
    return model.fit(bold).labels_img_


def cleaned(bold, mask, fwhm):
    """Voxels x frames: smoothed, detrended and standardised by nilearn."""
    from nilearn.maskers import NiftiMasker

    masker = NiftiMasker(
        mask, smoothing_fwhm=fwhm or None, detrend=True, standardize="zscore_sample"
    )
    return np.ascontiguousarray(masker.fit_transform(bold).T, np.float32)


def kmeans(series, count, seed):
    from sklearn.cluster import KMeans

    return KMeans(count, n_init=5, random_state=seed).fit_predict(series)


def ward(series, count, mask):
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.neighbors import radius_neighbors_graph

    touching = radius_neighbors_graph(np.argwhere(np.asarray(nib.load(mask).dataobj)), 1.8)
    return AgglomerativeClustering(count, connectivity=touching).fit_predict(series)


def leiden(series, resolutions):
    """A map for each resolution, on the graph of 15 nearest neighbours."""
    import igraph
    from sklearn.neighbors import kneighbors_graph

    graph = igraph.Graph(np.transpose(kneighbors_graph(series, 15).nonzero()).tolist()).simplify()
    random.seed(0)
    return [
        np.array(graph.community_leiden("modularity", resolution=each).membership)
        for each in resolutions
    ]


def infomap(rows, far, density=0.005):
    """Infomap on the strongest correlations among the pairs that `far(items)` flags."""
    import igraph

    wanted, edges, strengths = int(density * len(rows) ** 2 / 2), np.empty((0, 2), int), []
    floor = -1.0
    for block in np.array_split(np.arange(len(rows)), -(-len(rows) // 500)):
        r = np.where(far(block) & (block[:, None] < np.arange(len(rows))), rows[block] @ rows.T, -1)
        first, second = np.nonzero(r > floor)
        edges = np.vstack([edges, np.column_stack([block[first], second])])
        strengths = np.concatenate([strengths, r[first, second]])
        if len(edges) > wanted:
            kept = np.argpartition(-strengths, wanted)[:wanted]
            edges, strengths = edges[kept], strengths[kept]
            floor = strengths.min()
    random.seed(0)
    graph = igraph.Graph(len(rows), edges.tolist())
    labels = np.array(graph.community_infomap(strengths.tolist(), trials=1).membership)
    # As is usual, the items of tiny communities join the large one that they are most like.
    large = np.flatnonzero(np.bincount(labels) >= len(rows) // 200)
    means = np.array([rows[labels == label].mean(axis=0) for label in large])
    nearest = large[(rows @ (means.T / np.linalg.norm(means, axis=1))).argmax(axis=1)]
    return np.where(np.isin(labels, large), labels, nearest)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, clusters, run, grey, out, *jobs = sys.argv[1:]
    runs, jobs = run.split(os.pathsep), int(jobs[0]) if jobs else 1
    nilearn_map(name, int(clusters), runs if runs[1:] else run, grey, jobs=jobs).to_filename(out)
