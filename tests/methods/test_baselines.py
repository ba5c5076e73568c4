import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array
from toys import blobs, run_once

from imvc.datasets import load_dataset
from imvc.methods import ConcatKMeans, Graph, MethodNote, RandomLabels
from imvc.methods.graph import spectral_embedding, summed_graph


def test_graph_links_the_nearest_by_cosine_among_observed_rows():
    view = np.array([[1, 0], [9, 1], [0, 0], [1, 1.0]])
    graph = summed_graph([view], np.array([[True], [True], [False], [True]]), 1, say=print)
    assert graph.toarray().tolist() == [[0, 2, 0, 0], [2, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]]


@pytest.mark.parametrize("pieces", [1, 3, 5])
def test_spectral_embedding_equals_the_dense_one(pieces):
    blocks = np.random.RandomState(0).rand(pieces, 12, 12)
    graph = csr_array(block_diag([block + block.T for block in blocks]))
    scale = graph.sum(axis=1) ** -0.5
    dense = np.linalg.eigh(scale[:, None] * graph.toarray() * scale)[1][:, -5:]
    dense /= np.linalg.norm(dense, axis=1, keepdims=True)
    ours = spectral_embedding(graph, 5, seed=0, say=print)
    np.testing.assert_allclose(ours @ ours.T, dense @ dense.T, atol=1e-8)


def test_graph_says_when_it_falls_apart():
    with pytest.warns(MethodNote, match="more pieces than clusters"):
        Graph(2).fit(blobs(240, (20, 20), classes=4).views)


def test_graph_on_tiny_data():
    assert run_once(Graph, blobs(12, (20, 20)), rate=0.2).row["acc"] == 1


def test_graph_meets_its_check_value_on_mfeat(real_data):
    dataset = load_dataset("mfeat", data_dir=real_data)
    scores = [run_once(Graph, dataset, seed=seed).row["acc"] for seed in range(3)]
    assert np.mean(scores) == pytest.approx(0.791, abs=0.03)


def test_kmeans_fills_with_the_observed_mean():
    views = [np.array([[0.0], [4], [np.nan]]), np.array([[1.0], [2], [3]])]
    assert ConcatKMeans(2, scaling="none").fit(views).embedding_.tolist() == [
        [0, 1],
        [4, 2],
        [2, 3],
    ]


def test_random_scores_at_chance():
    assert abs(run_once(RandomLabels, blobs(3000)).row["ari"]) < 0.01
