"""What a reader must be told about a set of runs."""

import json
from collections.abc import Collection, Iterable

import pandas as pd

from imvc.bench.analysis.tuning import as_asked, searches_of
from imvc.bench.plan.selection import RULES
from imvc.bench.plan.values import format_settings
from imvc.datasets.catalogue import dataset_title
from imvc.datasets.masks import MEANINGS
from imvc.datasets.preparation import MEANINGS as STEPS


def listing(items: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, items)))


def seeds_phrase(counts: Iterable[int], statistic: str = "mean ± standard deviation") -> str:
    counts = {count for count in counts if count}
    if not counts:
        return "no run succeeded"
    if counts == {1}:
        return "one seed"
    return f"{statistic} over {'up to ' if len(counts) > 1 else ''}{max(counts)} seeds"


def scores_sentence(counts: Iterable[int], select: str, no_spread: bool = False) -> str:
    seeds = seeds_phrase(counts, "mean") if no_spread else seeds_phrase(counts)
    return f"Scores in percent ({seeds}), {RULES[select].caption}."


def protocol_sentence(runs: pd.DataFrame) -> str:
    return (
        " ".join(
            f"Under the {mask} mask, the rate is {MEANINGS[mask]}."
            for mask in sorted(set(runs["mask_protocol"]))
        )
        + _preparation_sentences(runs)
        + _precision_sentences(runs)
    )


def _preparation_sentences(runs: pd.DataFrame) -> str:
    found: dict[str, set[str]] = {}
    for dataset, views in runs[["dataset", "preparation"]].dropna().itertuples(index=False):
        for step in filter(None, "+".join(views).split("+")):
            found.setdefault(step, set()).add(dataset_title(dataset))
    return "".join(
        f" Prepared with {STEPS[x]}: {listing(sorted(found[x]))}." for x in sorted(found)
    )


def _precision_sentences(runs: pd.DataFrame) -> str:
    used = runs["overrides"].str.extract(r'"matmul_precision":"(tf32|bf16)"', expand=False)
    return "".join(
        f" Trained with {name} products: {listing(own['method_title'])}."
        for name, own in runs.groupby(used.to_numpy())
    )


def times_sentence(alike: pd.DataFrame, runs: pd.DataFrame) -> str:
    """`alike` are those of the runs whose times are shown."""
    if alike.empty:
        return ""
    run, successes = alike.iloc[0], runs[runs["status"] == "ok"]
    timed = successes[successes["fit_seconds"].notna()]
    sentence = f"Times are mean seconds of training on {run.hardware} with {run.threads:g} thread"
    sentence += "s" * int(run.threads > 1) + ", compiling included" * bool(run.compiled) + "."
    if others := len(timed) - len(alike):
        sentence += f" Left out are the times of {others} runs on other hardware or thread counts"
        sentence += ", or compiled otherwise." if timed["compiled"].nunique() > 1 else "."
    if untimed := len(successes) - len(timed):
        sentence += f" No time is stored for {untimed} of the runs."
    return sentence


def reference_note(runs: pd.DataFrame) -> list[str]:
    """So that the runs that ship with the package never pass for the user's own."""
    shipped = runs["reference"]
    if not shipped.any():
        return []
    if shipped.all():
        return ["These are the reference runs that ship with imvc-bench."]
    titles = listing(sorted(runs.loc[shipped, "method_title"]))
    return [f"Reference runs, which ship with imvc-bench, stand here for: {titles}."]


def caveats(runs: pd.DataFrame) -> list[str]:
    texts = {json.loads(text).get("caveat", "") for text in set(runs["extra"])}
    for doubt, own in runs.groupby("doubt"):
        datasets = listing(map(dataset_title, sorted(own["dataset"])))
        texts.add(f"{listing(sorted(own['method_title']))} on {datasets}. {doubt}")
    if "last_epoch_only" in runs and len(early := runs[runs["last_epoch_only"].eq(True)]):
        titles = listing(sorted(early["method_title"]))
        texts.add(f"Runs of {titles} that were stored without checkpoints show their last epoch.")
    return sorted(texts - {""}) + reference_note(runs)


def _tuned(runs: pd.DataFrame) -> dict[str, list[str]]:
    """A way of tuning → the rows that it served, each with its tuned parameters."""
    found: dict[str, list[str]] = {}
    for row, own in searches_of(runs).groupby("row", observed=True):
        ways: dict[tuple[str, str], list[str]] = {}
        for run in own.itertuples():
            search = run.search
            way = (
                f"Tuned without labels, per dataset and rate, in {len(search['trials'])} trials on "
                f"seed {search['seed']}'s mask"
            )
            names = listing(search["trials"][0]["values"])
            names += f", at {search['fraction']:.0%} of the epochs" * (search["fraction"] < 1)
            ways.setdefault((way, names), []).append(f"{run.column} at rate {run.block}")
        for (way, names), places in ways.items():
            where = f" on {listing(places)}" * (len(ways) > 1)
            found.setdefault(way, []).append(f"{row}{where} [{names}]")
    return found


def settings_notes(runs: pd.DataFrame, varied: Collection[str] = (), by: str = "row") -> list[str]:
    """Which rows were tuned, changed (apart from those `varied`), or left at our fallbacks."""
    changed, fallbacks = [], []
    for name, own in as_asked(runs).sort_values("column", kind="stable").groupby(by, observed=True):
        columns: dict[str, list[str]] = {}
        for column, text in own[["column", "overrides"]].drop_duplicates().itertuples(index=False):
            changes = {key: value for key, value in json.loads(text).items() if key not in varied}
            columns.setdefault(format_settings(changes), []).append(column)
        changed += [
            f"{name}{f' on {listing(where)}' if len(columns) > 1 else ''}: {changes}"
            for changes, where in columns.items()
            if changes and not str(name).endswith(f"({changes})")
        ]
        if len(ours := own.loc[(own["preset"] == "fallback") & own["search"].isna(), "column"]):
            fallbacks.append(f"{name} on {listing(ours)}")
    sentences = _tuned(runs) | {
        "Changed from the defaults": changed,
        "The benchmark's fallback settings, since the authors released none": fallbacks,
    }
    return [f"{start}: {'; '.join(items)}." for start, items in sentences.items() if items]
