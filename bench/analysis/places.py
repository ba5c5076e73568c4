"""Where each run stands in a table: its `block`, `row` and `column`.

Runs share a cell only if they differ in nothing but the seed.
"""

import json

import pandas as pd

from imvc.bench.analysis.tuning import as_asked
from imvc.bench.plan.registry import row_order
from imvc.bench.plan.values import format_settings
from imvc.datasets.catalogue import CATALOGUE, dataset_title


def arrange(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs with their places. Each place is a Categorical, in the order of display."""
    runs = runs.assign(column=_columns(runs), block=_blocks(runs), search=runs.get("search"))
    return runs if "row" in runs else runs.assign(row=_rows(as_asked(runs)))


def ordered(labels: pd.Series, keys: list[tuple[object, ...]] | None = None) -> pd.Series:
    """The labels as categories, sorted by their keys, or else in order of appearance."""
    order = labels if keys is None else [x for _, x in sorted(zip(keys, labels, strict=True))]
    return labels.astype(pd.CategoricalDtype(list(dict.fromkeys(order)), ordered=True))


def _blocks(runs: pd.DataFrame) -> pd.Series:
    labels = runs["rate"].map("{:.12g}".format)
    if runs["mask_protocol"].nunique() > 1:
        labels += " (" + runs["mask_protocol"] + ")"
    masks = runs["mask_protocol"]
    return ordered(labels, list(zip(masks != "sample", masks, runs["rate"], strict=True)))


def _columns(runs: pd.DataFrame) -> pd.Series:
    def listing(views: list[int]) -> str:
        return ",".join(map(str, views))

    views, names = runs["views"].map(listing), runs["dataset"]
    usual = names.map({name: listing(entry.views) for name, entry in CATALOGUE.items()})
    unusual = (usual.notna() & (views != usual)) | (views.groupby(names).transform("nunique") > 1)
    labels = names.map(dataset_title) + (" (views " + views + ")").where(unusual, "")
    steps = runs["preparation"].map(
        lambda steps: ", ".join(filter(None, dict.fromkeys(() if steps is None else steps)))
    )
    differs = steps.groupby(labels).transform("nunique") > 1
    labels += (" (" + steps.replace("", "unprepared") + ")").where(differs, "")
    copies = runs["data_hash"].groupby(labels).transform("nunique") > 1
    labels += (" (copy " + runs["data_hash"].str[:6] + ")").where(copies, "")
    place = names.map({name: index for index, name in enumerate(CATALOGUE)}).fillna(len(CATALOGUE))
    return ordered(labels, list(zip(place, runs["n_views"], strict=True)))


def _rows(runs: pd.DataFrame) -> pd.Series:
    """One row per method, or one per variant where a dataset has run it in several."""
    shared_title = runs.groupby("method_title")["method"].transform("nunique") > 1
    labels = runs["method_title"].mask(shared_title, runs["method"])
    tuned = runs["search"].notna()
    labels = labels.mask(tuned, labels + " (tuned)")
    for _, own in runs.groupby(["method", tuned]):
        if own.groupby("column", observed=True)["settings_id"].nunique().max() > 1:
            labels[own.index] += _variant_suffixes(own)
    return ordered(labels, list(zip(map(row_order, runs["method"]), tuned, strict=True)))


def _variant_suffixes(runs: pd.DataFrame) -> pd.Series:
    changes = runs["overrides"].map(lambda text: format_settings(json.loads(text)))
    # The same changes can still be different settings, where a default has moved in between.
    for _, same in runs.groupby(["column", "overrides"], observed=True):
        if same["settings_id"].nunique() > 1:
            changes[same.index] = (changes[same.index] + " " + _differences(same)).str.strip()
    return (" (" + changes + ")").where(changes != "", "")


def _differences(runs: pd.DataFrame) -> pd.Series:
    params = runs.groupby("settings_id")["params"].transform("first").map(json.loads)
    keys = sorted({key for each in params for key in each})
    differing = [key for key in keys if len({repr(each.get(key, ...)) for each in params}) > 1]
    return params.map(lambda each: format_settings({k: each[k] for k in differing if k in each}))


def near_half_rate(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Of each group's runs, those at the rate nearest to 0.5; of two as near, the higher."""
    distance = (runs["rate"] - 0.5001).abs()
    return runs[distance == distance.groupby([runs[k] for k in by], observed=True).transform("min")]


def place_in_words(runs: pd.DataFrame) -> str:
    run = runs.iloc[0]
    return f"{run['row']} on {run['column']} at rate {run['block']}"
