"""The figures of `bench plot`: their file names and captions."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from imvc.bench.analysis.basis import basis_of
from imvc.bench.analysis.embedding import MOST_POINTS, peak_points, run_points
from imvc.bench.analysis.places import near_half_rate, place_in_words
from imvc.bench.analysis.summary import mean_curves, mean_points
from imvc.bench.analysis.timing import timed_alike
from imvc.bench.plan.selection import PEAK, RULES
from imvc.bench.render.captions import (
    caveats,
    protocol_sentence,
    seeds_phrase,
    settings_notes,
    times_sentence,
)
from imvc.bench.render.figures.comparison import comparison_figure
from imvc.bench.render.figures.curves import convergence_figure
from imvc.bench.render.figures.style import method_style
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.folder import Report
from imvc.bench.render.safe_text import file_name
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_SHORT_NAMES = {"row": "method", "column": "dataset", "block": "rate"}
X_AXES = {
    "rate": ("rate", "Missing rate (nominal)"),
    "incomplete": ("incomplete_share", "Measured share of incomplete samples"),
    "missing": ("missing_share", "Measured share of missing entries"),
}


@dataclass
class Plots:
    report: Report
    store: Store
    runs: pd.DataFrame
    """Successful and arranged, with scores in percent."""
    command: str
    select: str
    every_rate: bool
    """A figure for each rate, and not only for the one nearest to 0.5."""
    seeds: list[int] | None

    def _add(self, name: str, figure: Any, caption: str, own: pd.DataFrame, data: Any) -> None:
        notes = [protocol_sentence(own), *settings_notes(own), *caveats(own)]
        caption = " ".join([caption, *notes])
        self.report.add_figure(name, figure, caption, self.command, data, basis_of(own, self.seeds))

    def _groups(
        self, kind: str, runs: pd.DataFrame, by: list[str]
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each figure's file name and runs."""
        if "block" in by and not self.every_rate:
            runs = near_half_rate(runs, [key for key in by if key != "block"])
        names = []
        for key in by:
            short = runs[_SHORT_NAMES.get(key, key)].astype(str).str.replace(":", "_")
            is_enough = runs[key].groupby(short).transform("nunique") == 1
            names.append(short.where(is_enough, runs[key].astype(str)))
        for _, own in runs.groupby(by, observed=True):
            yield file_name(kind, *(name[own.index[0]] for name in names)), own

    def convergence(self) -> None:
        history = self.store.history(self.runs["run_id"])
        runs = self.runs[self.runs["run_id"].isin(history["run_id"])]
        if runs.empty:
            raise InputError(
                "None of these runs has curves. Run a method that trains, as in: bench run "
                "--methods hsacc. A plugin gives curves by calling fit_predict's callback."
            )
        for name, own in self._groups("convergence", runs, ["row", "column", "block"]):
            curves = mean_curves(history, own)
            chosen = own["chosen_epoch"].dropna() if "agreement" in set(curves["kind"]) else []
            colour = method_style(own["method"].iloc[0])["color"]
            figure = convergence_figure(curves, colour, sorted(set(chosen)))
            caption = f"Loss terms and scores by epoch of {place_in_words(own)}"
            caption += f" ({seeds_phrase([len(own)])})."
            caption += " A dotted line marks each run's highest agreement." * bool(len(chosen))
            self._add(name, figure, caption, own, curves)

    def tsne(self, epochs: list[int]) -> None:
        faults, drawn, is_peak = [], 0, RULES[self.select] is PEAK and not epochs
        for name, own in self._groups("tsne", self.runs, ["row", "column", "block"]):
            try:
                run, points = (
                    peak_points(self.store, own) if is_peak else run_points(self.store, own, epochs)
                )
            except InputError as error:
                faults.append(str(error))
                continue
            subject = f"{place_in_words(own)}, seed {run['seed']}"
            if is_peak and pd.notna(run["chosen_epoch"]):
                subject += f", {PEAK.caption}"
            caption = f"t-SNE of the embedding of {subject}. True classes are numbered from 0"
            is_part = run["n_samples"] > MOST_POINTS
            caption += f" ({MOST_POINTS} samples, drawn at random)." if is_part else "."
            self._add(name, tsne_figure(points), caption, own, points)
            drawn += 1
        if not drawn:
            raise InputError("\n".join(faults))
        for fault in faults:
            log.warning(fault)

    def rates(self, metric: str, x: str) -> None:
        column, label = X_AXES[x]
        for name, own in self._groups(f"rates_{metric}", self.runs, ["column", "mask_protocol"]):
            points = mean_points(own, ["row", "method", "rate"], column)
            caption = f"{self._scores(metric, own, points)} against the missing rate."
            self._add(name, comparison_figure(points, metric, label, False), caption, own, points)

    def time(self, metric: str) -> None:
        if self.runs["fit_seconds"].isna().all():
            raise InputError(
                "These runs have no training time: they were imported, or stored without one. "
                "Choose others, or train them again with --force."
            )
        for name, own in self._groups(f"time_{metric}", self.runs, ["column", "block"]):
            if (alike := timed_alike(own)).empty:
                continue
            points = mean_points(alike, ["row", "method"], "fit_seconds")
            caption = (
                f"{self._scores(metric, own, points)} against training time, at rate "
                f"{own['block'].iloc[0]}. {times_sentence(alike, own)}"
            )
            figure = comparison_figure(points, metric, "Training time (s)", True)
            self._add(name, figure, caption, own, points)

    def _scores(self, metric: str, own: pd.DataFrame, points: pd.DataFrame) -> str:
        detail = f"{seeds_phrase(points['seeds'])}, {RULES[self.select].caption}"
        return f"{metric.upper()} on {own['column'].iloc[0]} ({detail})"
