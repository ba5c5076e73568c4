"""What the benchmark of the deep methods counts as training."""

from unittest.mock import patch

from imvc.datasets.synthetic import shaped_like
from imvc.methods import DeepMethod


def test_no_checkpoint_is_clustered_within_the_timed_epochs(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks")
    import profiles

    monkeypatch.setattr(profiles, "shaped_like", lambda like: shaped_like(like, 60))
    clusterings = []

    def watch(train, epochs):
        train(epochs)
        clusterings.append(assign.call_count)

    case = profiles.Case("comp", "noisy_digits", "cpu", threads=1)
    with patch.object(DeepMethod, "assign", autospec=True, side_effect=DeepMethod.assign) as assign:
        profiles.watched_fit(case, watch)
    assert set(clusterings) == {0}
    assert assign.call_count == 1
