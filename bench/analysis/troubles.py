"""Detect signs that training went wrong, without reading the labels."""

from imvc.bench.store.runs import Checkpoint, Run

_MIN_SHARE_OF_PEAK = 0.75
_MIN_DROP = 0.02  # near zero, a quarter of the agreement is noise
_SUSPICIOUS_AMI = 0.25
_PREDICTION_WEIGHTS = {"hsacc": "lambda_inf", "comp": "lambda_pre", "dcp": "lambda_pre"}


def has_decayed(shown: Checkpoint, peak: Checkpoint) -> bool:
    """Return whether the agreement at the shown checkpoint is far below its peak."""
    if shown.agreement is None or peak.agreement is None:
        return False
    is_far_below = shown.agreement < _MIN_SHARE_OF_PEAK * peak.agreement
    return is_far_below and peak.agreement - shown.agreement > _MIN_DROP


def follows_gaps(shown: Checkpoint) -> bool:
    """Return whether the clusters largely follow which views are missing."""
    return (shown.gap_ami or 0) >= _SUSPICIOUS_AMI


def is_in_warm_up(run: Run, shown: Checkpoint) -> bool:
    """Return whether HSACC, COMP or DCP is shown before its predictors have begun to train."""
    if not run.params.get(_PREDICTION_WEIGHTS.get(run.method, "")) or not shown.epoch:
        return False
    warm_up = round(run.params["warmup"] * run.params["epochs"])
    return bool(shown.epoch <= min(warm_up, run.params["epochs"] - 1))


def troubles(shown: Checkpoint, peak: Checkpoint, could_tune: bool) -> list[str]:
    """Describe each problem at the shown checkpoint, with a flag that can help if there is one.

    `peak` is the checkpoint of highest agreement. `could_tune` says that the method has a search
    space, and was not tuned.
    """
    found = []
    if has_decayed(shown, peak):
        found.append(
            f"agreement fell from {peak.agreement:.2f} at epoch {peak.epoch} to "
            f"{shown.agreement:.2f}, so training has probably spoilt the clusters. "
            "--select agreement takes that earlier checkpoint."
        )
    if follows_gaps(shown):
        advice = ""
        if not follows_gaps(peak):
            advice = "; --select agreement avoids it"
        elif could_tune:
            advice = "; --tune 8 may find better settings"
        found.append(
            "the clusters follow which views are missing (adjusted mutual information "
            f"{shown.gap_ami:.2f}). They may reflect how the data was collected more than the "
            f"samples{advice}."
        )
    return found
