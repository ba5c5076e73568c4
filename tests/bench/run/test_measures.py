"""The further measures, and each run's table of classes against clusters."""

import numpy as np
import pytest
from sklearn.metrics import pair_confusion_matrix
from toys import bench, blobs

from imvc.bench import load_contingency, load_runs
from imvc.bench.metrics import measure
from imvc.bench.plugins.registry import find_method
from imvc.datasets import InputError
from imvc.datasets.scaling import Scaler
from imvc.methods import fit_kmeans


def test_each_kind_of_sample_is_scored_under_the_matching_of_the_whole():
    labels = np.array([0, 0, 0, 1, 1, 1, 0, 1, -1])
    clusters = np.array([0, 0, 0, 1, 1, 2, 1, 0, 0])
    found = measure(labels, clusters, np.arange(9) < 6)
    # Alone, the two incomplete samples would match perfectly, the other way round.
    assert (found["acc_complete"], found["acc_incomplete"], found["purity"]) == (5 / 6, 0, 6 / 8)
    (_, wrong), (missed, right) = pair_confusion_matrix(labels[:8], clusters[:8])
    precision, recall = right / (right + wrong), right / (right + missed)
    assert found["f_score"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert measure(labels, clusters, np.ones(9, bool))["acc_incomplete"] is None


@pytest.mark.slow
def test_a_runs_table_gives_its_scores_at_each_checkpoint():
    bench("run --methods comp --rates 0.5 --seeds 0 --set epochs=10 --set hidden=8")
    (run,) = load_runs().to_dict("records")
    for select, prefix in (("last", ""), ("agreement", "chosen_"), ("best", "best_")):
        table = load_contingency(run["run_id"], select=select)
        sizes = (table["complete"] + table["incomplete"]).groupby(table["cluster"])
        assert sizes.max().sum() / 1797 == run[f"{prefix}purity"]
        assert table["incomplete"].sum() == 898
    with pytest.raises(InputError, match="hold a run nothing"):
        load_contingency("nothing")


def test_unit_scaling_gives_rows_of_unit_length():
    view = np.array([[3, 4], [0, 0], [np.nan, np.nan]], np.float32)
    scaled = Scaler.fit(view, "unit").transform(view)
    np.testing.assert_allclose(scaled, [[0.6, 0.8], [0, 0], [np.nan, np.nan]], 1e-6)


@pytest.mark.slow
def test_classical_methods_get_the_k_means_that_ours_get():
    pytest.importorskip("imml")
    model = find_method("eeimvc").contract.create({}, 9, 0, "cpu")
    labels = model.fit_predict(list(blobs().views))
    np.testing.assert_array_equal(labels, fit_kmeans(model.embedding_, 9, 0).labels_)
    assert "FAIL" not in bench("check imsr").stdout
