"""Cells and curves: means and standard deviations over seeds."""

import json
from collections.abc import Sequence

import pandas as pd

from imvc.bench.analysis.troubles import follows_gaps, has_decayed
from imvc.bench.plan.selection import LAST, METRICS, RULES

PLACE = ["block", "row", "column"]
_AUTHORS_WON = "The authors' own preset won the tuning; they chose it by the labels."


def with_scores(runs: pd.DataFrame, select: str) -> pd.DataFrame:
    """The runs with the measures of one rule's checkpoint, and each metric in percent.

    A run that was stored without that checkpoint shows its last epoch, and has `last_epoch_only`.
    """
    rule = RULES[select]
    last_epoch_only = rule.lacks(runs)
    has_one_answer = runs["epochs"].isna() | last_epoch_only
    shown = {
        measure: runs[column].fillna(runs[LAST.columns[measure]].where(has_one_answer))
        for measure, column in rule.columns.items()
    }
    shown |= {metric: 100 * shown[metric] for metric in METRICS}
    shown["clusters_found"] = shown["clusters_found"].fillna(runs["clusters_found"])
    if rule.reads_labels:  # the labels have judged this checkpoint already
        shown["agreement"] = runs["chosen_agreement"]
    return runs.assign(**shown, last_epoch_only=last_epoch_only)


def summarise(runs: pd.DataFrame, by: Sequence[str] = PLACE) -> pd.DataFrame:
    """One row per cell. Only successful runs enter a mean; `sd` divides by n − 1."""
    status = runs["status"]
    marked = runs.assign(
        ok=status == "ok",
        failed=status == "failed",
        unsupported=status == "unsupported",
        collapsed=(status == "ok") & (runs["clusters_found"] < runs["n_classes"]),
        scattered=(status == "ok") & (runs["clusters_found"] > runs["n_classes"]),
        decayed=has_decayed(runs),
        follows_gaps=follows_gaps(runs),
    )
    # A fixed order of summing keeps the last digits the same, whatever order the store has.
    cells = marked.sort_values("seed", kind="stable").groupby(list(by), observed=True)
    counts = (
        "failed",
        "unsupported",
        "last_epoch_only",
        "collapsed",
        "scattered",
        "decayed",
        "follows_gaps",
    )
    return cells.agg(
        seeds=("ok", "sum"),
        **{name: (name, "sum") for name in counts},
        **{metric: (metric, "mean") for metric in METRICS},
        **{f"{metric}_sd": (metric, "std") for metric in METRICS},
        fit_seconds=("fit_seconds", "mean"),
    )


def remarks(runs: pd.DataFrame) -> dict[tuple[str, ...], list[str]]:
    """Per cell, the notes that its runs left, and why any was not applicable."""
    found: dict[tuple[str, ...], list[str]] = {}
    for run in runs.sort_values("seed", kind="stable").itertuples():
        notes = run.notes if run.notes is not None else []
        texts = [f"{note[:1].upper()}{note[1:].rstrip('.')}." for note in notes]
        texts += filter(None, [json.loads(run.extra).get("caveat")])
        if isinstance(run.search, dict) and not run.search["winner"] and run.preset == "authors":
            texts += [_AUTHORS_WON] * (run.status == "ok")
        texts += [run.doubt] if isinstance(run.doubt, str) else []
        if run.status == "unsupported":
            texts.append(f"Not applicable: {run.error.rstrip('.')}.")
        known = found.setdefault((run.block, run.row, run.column), [])
        known += [text for text in texts if text not in known]
    return found


def is_unpaired(runs: pd.DataFrame) -> bool:
    seeds = runs[runs["status"] == "ok"].groupby(PLACE, observed=True)["seed"].agg(frozenset)
    return bool((seeds.groupby(["block", "column"], observed=True).nunique() > 1).any())


def mean_points(runs: pd.DataFrame, by: list[str], x: str) -> pd.DataFrame:
    """As `summarise`, with the mean of one more column as `x`."""
    positions = runs[x].groupby([runs[key] for key in by], observed=True).mean()
    return summarise(runs, by).assign(x=positions).reset_index()


def mean_curves(history: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Losses, agreement, and scores in percent, by epoch."""
    points = history[history["run_id"].isin(runs["run_id"])]
    values = points["value"].mask(points["kind"] == "score", 100 * points["value"])
    curves = values.groupby([points[key] for key in ("kind", "name", "epoch")], sort=False)
    curves = curves.agg(["mean", "std", "size"]).reset_index()
    # An epoch that only some seeds were scored at would put a false step in the mean.
    return curves[curves["size"] == len(runs)].sort_values("epoch", kind="stable")
