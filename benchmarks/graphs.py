"""The array algorithms on published graphs, scored by igraph and scikit-learn."""

import random

import igraph
import numpy as np
from common import row, table
from sklearn.metrics import normalized_mutual_info_score

from napari_fmriclust.algorithms import dmon_partition, modularity_partition


def leiden(graph):
    random.seed(0)
    return graph.community_leiden("modularity", n_iterations=-1).membership


def main(data):
    table(
        "Q on graphs", "", "unrefined", "refined", "igraph's leading eigenvector", "igraph's Leiden"
    )
    for name in "karate", "dolphins", "jazz":
        graph = igraph.Graph(
            np.loadtxt(data.folder / f"graphs/{name}.edges", int).tolist()
        ).simplify()
        ours = [
            modularity_partition(graph.get_adjacency_sparse(), refine) for refine in (False, True)
        ]
        peers = [graph.community_leading_eigenvector().membership, leiden(graph)]
        row(name, *map(graph.modularity, ours + peers))

    cora = np.load(data.folder / "graphs/cora.npz")
    graph = igraph.Graph(len(cora["labels"]), cora["edges"].tolist()).simplify()
    table("Cora", "", "Q", "NMI with the topics")
    ours = [
        dmon_partition(graph.get_adjacency_sparse(), cora["features"], 16, seed)
        for seed in range(5)
    ]
    for name, maps in (
        ("DMoN, 16 clusters, mean of five seeds", ours),
        ("igraph's Leiden", [leiden(graph)]),
    ):
        scores = [
            (graph.modularity(each), normalized_mutual_info_score(cora["labels"], each))
            for each in maps
        ]
        row(name, *np.mean(scores, axis=0))
