"""Which of the shipped runs stand beside a user's own."""

import pandas as pd

from imvc.bench.analysis.filters import EXPERIMENT
from imvc.bench.analysis.places import arrange, ordered
from imvc.datasets.errors import InputError


def is_tuned(runs: pd.DataFrame) -> pd.Series:
    return runs["search"].notna() if "search" in runs else pd.Series(False, runs.index)


def _keys(runs: pd.DataFrame, columns: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(runs.assign(tuned=is_tuned(runs))[columns])


def comparable(offered: pd.DataFrame, wants_tuned: pd.Series | bool) -> pd.DataFrame:
    """Each method's tuned runs where those are wanted and stored, and else its untuned ones."""
    cell = [*EXPERIMENT, "method"]
    tuned = is_tuned(offered)
    gives_way = _keys(offered, cell).isin(_keys(offered[tuned], cell)) & wants_tuned
    return offered[tuned == gives_way]


def beside(own: pd.DataFrame, offered: pd.DataFrame) -> pd.DataFrame:
    """The offered runs that have the data, mask and rate of one of `own`, and are not among them.

    They are the tuned ones wherever one of `own` is tuned.
    """
    experiments = _keys(offered, EXPERIMENT)
    offered = offered[experiments.isin(_keys(own, EXPERIMENT))]
    if offered.empty:
        raise InputError(
            "No reference run has the data, mask and rate of one of yours. `bench report "
            "--reference --results none` shows which there are; to compare with them, start with "
            "bench run --methods YOURS --datasets landuse_21 --rates 0.5"
        )
    wants_tuned = _keys(offered, EXPERIMENT).isin(_keys(own[is_tuned(own)], EXPERIMENT))
    offered, run = comparable(offered, wants_tuned), ["run_id", "tuned"]
    return offered[~_keys(offered, run).isin(_keys(own, run))]


def below_study(own: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """A study's labelled rows, after those of the other methods."""
    others = others[~others["method"].isin(own["method"])]
    if others.empty:
        return own
    others = arrange(others).sort_values("row", kind="stable")
    labels = others["row"].astype(str)
    others["row"] = labels.mask(labels.isin(own["row"]), labels + " (reference)")
    both = pd.concat([others, own.sort_values("row", kind="stable")], ignore_index=True)
    return both.assign(row=ordered(both["row"].astype(str)))
