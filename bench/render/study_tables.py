"""The reports of ablations, sweeps and view studies: one method, a row per point."""

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from imvc.bench.analysis.basis import Basis, basis_of
from imvc.bench.analysis.citations import row_keys
from imvc.bench.analysis.places import ordered
from imvc.bench.analysis.statistics import FEWEST_SEEDS, term_effects
from imvc.bench.analysis.summary import PLACE, summarise
from imvc.bench.analysis.timing import timed_alike
from imvc.bench.plan.looks import Looks
from imvc.bench.plan.selection import RULES
from imvc.bench.plan.values import format_settings, format_value
from imvc.bench.render.captions import (
    caveats,
    listing,
    protocol_sentence,
    scores_sentence,
    settings_notes,
    times_sentence,
)
from imvc.bench.render.folder import Report
from imvc.bench.render.safe_text import file_name
from imvc.bench.render.scores import score_table
from imvc.bench.render.table import Cell, Table, plain_table
from imvc.bench.render.words import capitalised, parameter_name
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.catalogue import dataset_title


def _title(runs: pd.DataFrame, study: StudyRecord) -> str:
    return str(runs["label" if study.names_its_rows else "method_title"].iloc[0])


def _basis(runs: pd.DataFrame) -> Basis:
    return basis_of(runs, sorted(map(int, set(runs["seed"]))))


def _axis_names(runs: pd.DataFrame, keys: Iterable[str]) -> list[str]:
    return [capitalised(parameter_name(runs["method"].iloc[0], key)) for key in keys]


def _points_table(
    looks: Looks,
    runs: pd.DataFrame,
    study: StudyRecord,
    subject: str,
    places: dict[str, dict[str, Any]],
    varied: Collection[str] = (),
    ranked: bool = True,
) -> Table:
    """A score table whose rows are named by `places`: row → {heading: value}."""
    one_block = runs["block"].nunique() == 1
    subject += f" at rate {runs['block'].iloc[0]}." if one_block else "."
    table = score_table(runs, study.select, looks, subject, ranked)
    own = [places[row.stub[1]] for row in table.rows]

    def shown(heading: str, value: Any) -> str:
        is_tick = isinstance(value, bool) and study.kind == "ablate"
        return "✓" * value if is_tick else format_value(value)

    first = slice(0 if one_block else 1)
    table.rows = [
        row._replace(stub=(*row.stub[first], *map(shown, place, place.values())), cite="")
        for row, place in zip(table.rows, own, strict=True)
    ]
    table.stub = (*table.stub[first], *_axis_names(runs, own[0]))
    table.in_blocks = not one_block
    table.cite = row_keys(runs).popitem()[1] * looks.cite
    table.data["method"] = _title(runs, study)
    table.data = pd.concat([pd.DataFrame(own), table.data], axis=1)
    table.notes += settings_notes(runs.assign(title=_title(runs, study)), varied, by="title")
    return table


def _parts(runs: pd.DataFrame, name: str) -> list[tuple[str, str, pd.DataFrame]]:
    """A figure shows one dataset at one rate: its file name, its place in words, its rows."""
    groups = runs.groupby(["column", "block"], observed=True, sort=False)
    return [
        (
            file_name(name, *place) if len(groups) > 1 else name,
            f"on {place[0]} at rate {place[1]}",
            own,
        )
        for place, own in groups
    ]


def add_ablation(report: Report, runs: pd.DataFrame, study: StudyRecord, suffix: str) -> None:
    from imvc.bench.render.figures.effects import effects_figure

    subsets = list(dict.fromkeys(tuple(slot["terms"].items()) for slot in study.slots))
    models = {subset: f"M-{number}" for number, subset in enumerate(subsets, start=1)}
    places = {
        model: {"Model": model} | {term.upper(): kept for term, kept in subset}
        for subset, model in models.items()
    }
    runs = runs.assign(row=ordered(runs["terms"].map(lambda terms: models[tuple(terms.items())])))
    title, weights = _title(runs, study), {w for slot in study.slots for w in slot["varied"]}
    table = _points_table(
        report.looks, runs, study, f"Ablation of {title}'s loss terms", places, weights
    )
    report.add_table(f"table2{suffix}", table, study.command)

    name, effects = f"table2{suffix}_effects", term_effects(runs)
    report.retire_figures(f"{name}*")
    if effects.empty or not effects["seeds"].any():
        report.retire_table(name)
        return
    subject = f"What each of {title}'s loss terms adds"
    meaning = (
        f"The mean gain, in points {RULES[study.select].caption}, from adding the term to the "
        "subsets of the others, with its 95% t interval over seeds."
    )
    notes = [f"With fewer than {FEWEST_SEEDS} seeds, no interval is given and nothing is claimed."]
    notes *= bool(effects["low"].isna().any())
    notes += caveats(runs)
    effects = effects.assign(term=effects["term"].str.upper(), metric=effects["metric"].str.upper())
    headings = ["Rate", "Dataset", "Term", "Metric", "Seeds", "Gain", "95% low", "95% high"]
    data = effects.drop(columns="p").set_axis(headings, axis=1)
    report.add_table(name, plain_table(f"{subject}. {meaning}", data, 4, notes), study.command)
    for figure_name, where, own in _parts(effects, name):
        caption = " ".join([f"{subject} {where}.", meaning, *notes])
        report.add_figure(
            figure_name, effects_figure(own), caption, study.command, own, _basis(runs)
        )


def add_sweep(report: Report, runs: pd.DataFrame, study: StudyRecord, suffix: str) -> None:
    from imvc.bench.render.figures.sweep import sweep_figures

    title = _title(runs, study)
    for names, own in runs.groupby(runs["cell"].map(tuple), sort=False):
        own = own.assign(row=ordered(own["cell"].map(format_settings)))
        places = dict(zip(own["row"], own["cell"], strict=True))
        name = file_name(f"sweep{suffix}", *names)
        words = [parameter_name(own["method"].iloc[0], key) for key in names]
        subject = f"Sensitivity of {title} to {' and '.join(words)}"
        table = _points_table(report.looks, own, study, subject, places, names)
        table.notes.append("The best cell is chosen by the labels: it is no unsupervised result.")
        report.add_table(name, table, study.command)
        for ending in ("", "_heatmap", "_bars"):
            report.retire_figures(name + ending)
        for figure_name, where, part in _parts(own, name):
            summary = summarise(part, ["row"])
            if not summary["seeds"].any():
                continue
            values = [[format_value(v) for v in places[row].values()] for row in summary.index]
            summary.index = pd.MultiIndex.from_tuples(map(tuple, values), names=names)
            caption = (
                f"{subject} {where}. {scores_sentence(summary['seeds'], study.select)} "
                f"{protocol_sentence(part)} The star marks the best cell, chosen by the labels."
            )
            caption = " ".join([caption, *caveats(part)])
            named = summary.rename_axis(_axis_names(own, names))
            for ending, figure in sweep_figures(named, study.metric).items():
                data = summary.reset_index(allow_duplicates=True)
                report.add_figure(
                    figure_name + ending, figure, caption, study.command, data, _basis(part)
                )


def add_views(report: Report, runs: pd.DataFrame, study: StudyRecord, suffix: str) -> None:
    runs = runs.assign(
        row=ordered(runs["n_views"].astype(str)), column=ordered(runs["dataset"].map(dataset_title))
    )
    places = {row: {"Views": int(row)} for row in runs["row"].cat.categories}
    subject = f"{_title(runs, study)} with more and more views"
    table = _points_table(report.looks, runs, study, subject, places, ranked=False)
    for column, own in runs.groupby("column", observed=True):
        views = listing(max(own["views"], key=len))
        table.notes.append(f"The views of {column} are added in the order {views}.")
    _add_times(table, runs)
    report.add_table(f"table3{suffix}", table, study.command)


def _add_times(table: Table, runs: pd.DataFrame) -> None:
    """A column of seconds before each dataset's scores."""
    alike = timed_alike(runs)
    table.caption += f" {times_sentence(alike, runs)}"
    seconds = alike.groupby(PLACE, observed=True)["fit_seconds"].mean().to_dict()
    lines = runs.groupby(PLACE[:2], observed=True).size().index
    for column, _ in table.groups():
        position = [group for group, _ in table.columns].index(column)
        table.columns.insert(position, (column, "Time (s)"))
        times = [seconds.get((*line, column)) for line in lines]
        table.data[f"{column} seconds"] = times
        for row, time in zip(table.rows, times, strict=True):
            row.cells.insert(position, Cell(time, form=".1f"))
