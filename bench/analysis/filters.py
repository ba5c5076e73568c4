"""Which of the stored runs a report shows."""

import json
from collections.abc import Collection
from functools import partial
from pathlib import PurePath
from typing import Any

import pandas as pd

from imvc.bench.analysis.places import ordered
from imvc.bench.analysis.tuning import searched_ids, tuned_runs
from imvc.bench.plan.registry import ALIASES
from imvc.bench.plan.spec import canonical
from imvc.bench.plan.study import Changes, Names, Rates, Seeds, Views
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.catalogue import CATALOGUE, expand_names
from imvc.datasets.checked import Checked
from imvc.datasets.errors import InputError, fold, match_name

EXPERIMENT = ["dataset", "data_hash", "mask_protocol", "rate"]
_SAME = [*EXPERIMENT, "method", "settings_id", "mask_hash", "seed"]


class Filter(Checked):
    methods: Names = []
    datasets: Names = []
    rates: Rates | None = None
    seeds: Seeds | None = None
    mask: str | None = None
    views: Views | None = None
    set: Changes = {}

    def apply(self, runs: pd.DataFrame) -> pd.DataFrame:
        keep = pd.Series(True, index=runs.index)
        if self.methods:
            keep &= _among(runs, "method", self.methods, ALIASES)
        if self.datasets:
            keep &= _among(runs, "dataset", expand_names(self.datasets), {n: n for n in CATALOGUE})
        if self.mask:
            keep &= _among(runs, "mask_protocol", [self.mask], {})
        if self.rates:
            keep &= runs["rate"].isin(self.rates)
        if self.seeds:
            keep &= runs["seed"].isin(self.seeds)
        if self.views:
            keep &= runs["views"].map(lambda views: list(views) == self.views)
        if self.set:
            keep &= _with_values(runs, self.set)
        if not keep.any():
            rates = ", ".join(f"{rate:g}" for rate in sorted({*runs["rate"]}))
            raise InputError(
                f"No stored run matches these filters. There are runs of "
                f"{', '.join(sorted({*runs['method']}))} on {', '.join(sorted({*runs['dataset']}))}"
                f" at rates {rates}."
            )
        return runs[keep]


def _among(runs: pd.DataFrame, column: str, wanted: list[str], other: dict[str, str]) -> pd.Series:
    """A plugin or a file also answers to its title, and to the path it was run by."""
    names = dict(other)
    for run in runs.drop_duplicates([column, "extra"]).to_dict("records"):
        typed = json.loads(run["extra"]).get(f"{column}_reference", run[column])
        title = run["method_title"] if column == "method" else run[column]
        names |= dict.fromkeys((run[column], title, PurePath(typed).name, typed), run[column])
        names = dict.fromkeys(run[column].split(":"), run[column]) | names
    spellings = {fold(name): name for name in reversed(names)}.values()
    chosen = [
        x
        if x in names
        else match_name(PurePath(x).name or x, sorted(spellings), f"stored {column}")
        for x in wanted
    ]
    return runs[column].isin([names[name] for name in chosen])


def _with_values(runs: pd.DataFrame, wanted: dict[str, Any]) -> pd.Series:
    """`method.key` narrows that method's runs, and keeps the others'."""
    keep = pd.Series(True, index=runs.index)
    for key, value in wanted.items():
        owner, _, name = key.rpartition(".")
        has = runs["params"].map(json.loads).map(partial(_has_value, key=name, value=value))
        keep &= has | ~_among(runs, "method", [owner], ALIASES) if owner else has
    return keep


def _has_value(params: dict[str, Any], key: str, value: Any) -> bool:
    values = {fold(name): value for name, value in params.items()}
    spellings = canonical(value), [value], "none" if value is None else value
    return values.get(fold(key), ...) in spellings


def table_runs(
    runs: pd.DataFrame, studies: list[StudyRecord], whole: Collection[str] = ()
) -> pd.DataFrame:
    """All but the trials, and the variants that only an ablation, sweep or view study asked for.

    The kinds of study in `whole` keep their variants. A winner's runs come with their `search`,
    and stand twice if they were also asked for untuned.
    """
    # Two rates that differ in their last bits were once stored apart.
    runs = runs[~runs.assign(views=runs["views"].map(tuple)).duplicated([*_SAME, "views"])]
    slots = [(slot, study.kind) for study in studies for slot in study.slots]
    asked = {
        s["run_id"] for s, kind in slots if (s["base"] or kind in whole) and not s.get("search")
    }
    aside = {slot["run_id"] for slot, _ in slots}.union(*map(searched_ids, studies)) - asked
    untuned, tuned = runs[~runs["run_id"].isin(aside)], tuned_runs(runs, studies)
    return pd.concat([untuned, tuned], ignore_index=True) if len(tuned) else untuned


def study_runs(runs: pd.DataFrame, study: StudyRecord) -> pd.DataFrame:
    """The study's stored runs in its order, with the fields of their slots."""
    slots = pd.DataFrame(study.slots).drop(columns=["n_views", "candidates"], errors="ignore")
    if study.names_its_rows:
        slots["row"] = ordered(slots["label"])
    return slots.merge(runs, on="run_id")
