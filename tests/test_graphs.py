import igraph
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.linalg import ArpackNoConvergence
from sklearn.metrics import adjusted_rand_score

from napari_fmriclust import InputError
from napari_fmriclust.algorithms import modularity as newman
from napari_fmriclust.algorithms import modularity_partition
from napari_fmriclust.algorithms.graphs import (
    CorrelationGraph,
    ModularityMatrix,
    SparseGraph,
    modularity,
)
from napari_fmriclust.algorithms.labels import cut_tree
from napari_fmriclust.algorithms.merging import merged_groups

KARATE = igraph.Graph.Famous("Zachary")
seeds = st.integers(0, 10_000)


def dense_b(adjacency, group):
    degrees = adjacency.sum(axis=1)
    inside = (adjacency - np.outer(degrees, degrees) / degrees.sum())[np.ix_(group, group)]
    return inside - np.diag(inside.sum(axis=1))


@given(seeds, st.integers(2, 60), st.booleans())
def test_implicit_product_equals_the_dense_one(seed, size, implicit):
    random = np.random.default_rng(seed)
    series = random.standard_normal((60, 20)) + random.standard_normal(20)
    adjacency = (1 + np.corrcoef(series)) / 2
    rows = series - series.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    graph = CorrelationGraph(rows) if implicit else SparseGraph.checked(adjacency)
    group, x = random.permutation(60)[:size], random.standard_normal(size)
    matrix = ModularityMatrix(graph, group)
    np.testing.assert_allclose(matrix.dot(x), dense_b(adjacency, group) @ x, atol=1e-9)
    np.testing.assert_allclose(matrix.block(np.arange(size)), dense_b(adjacency, group), atol=1e-9)


@pytest.mark.parametrize("lanczos_fails", [False, True])
def test_most_positive_eigenvector_where_the_dominant_eigenvalue_is_negative(
    monkeypatch, lanczos_fails
):
    adjacency = np.array(KARATE.get_adjacency().data, float)
    eigenvalues, vectors = np.linalg.eigh(dense_b(adjacency, np.arange(34)))
    assert -eigenvalues[0] > eigenvalues[-1]

    def fail(*_, **__):
        raise ArpackNoConvergence("no convergence", [], [])

    if lanczos_fails:
        monkeypatch.setattr(newman, "eigsh", fail)
    found = newman.leading_eigenvector(ModularityMatrix(SparseGraph.checked(adjacency)))
    assert abs(found @ vectors[:, -1]) == pytest.approx(1, abs=1e-5)


def test_karate_reaches_newmans_figures():
    adjacency = KARATE.get_adjacency_sparse()
    assert KARATE.modularity(modularity_partition(adjacency, refine=False)) == pytest.approx(
        0.393, abs=5e-4
    )
    labels = modularity_partition(adjacency)
    assert KARATE.modularity(labels) >= 0.418
    assert modularity(SparseGraph.checked(adjacency), labels) == pytest.approx(
        KARATE.modularity(labels)
    )


def test_every_cut_of_the_tree_raises_modularity():
    graph = SparseGraph.checked(KARATE.get_adjacency_sparse())
    labels, splits = newman.split_recursively(graph)
    scores = [modularity(graph, cut_tree(labels, splits, count)) for count in range(1, 5)]
    assert scores[0] == pytest.approx(0) and (np.diff(scores) > 0).all()


def test_large_sparse_graph_with_isolated_nodes():
    random, truth = np.random.default_rng(0), np.repeat(np.arange(4), 400)
    upper = np.triu(random.random((1600, 1600)) < np.where(truth[:, None] == truth, 0.05, 0.002), 1)
    adjacency = sparse.block_diag([upper | upper.T, np.zeros((3, 3))])
    assert adjusted_rand_score(truth, modularity_partition(adjacency)[:1600]) > 0.97


def test_complete_graph_is_one_community():
    assert not modularity_partition(1 - np.eye(50)).any()


@pytest.mark.parametrize(
    ("adjacency", "cause"),
    [
        (np.ones((2, 3)), "square"),
        (-np.ones((3, 3)), "negative"),
        (np.tri(3), "symmetric"),
        (np.zeros((3, 3)), "no edges"),
    ],
)
def test_bad_adjacency(adjacency, cause):
    with pytest.raises(InputError, match=cause):
        modularity_partition(adjacency)


@given(seeds, st.integers(1, 20))
def test_merging_equals_scipys_ward(seed, count):
    points = np.random.default_rng(seed).standard_normal((25, 4))
    expected = fcluster(linkage(points, "ward"), count, "maxclust")
    assert adjusted_rand_score(expected, merged_groups(points, np.ones(25), count)) == 1
