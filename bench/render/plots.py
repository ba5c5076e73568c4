"""The figures of `bench plot`: which runs each shows, and its caption."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from imvc.bench.analysis.embedding import MOST_POINTS, tsne_points
from imvc.bench.analysis.summary import EPOCH_RULES, summarise
from imvc.bench.plan.commands import rerun_command
from imvc.bench.render.captions import caveats, mask_sentence, seeds_phrase, settings_notes
from imvc.bench.render.figures.comparison import comparison_figure
from imvc.bench.render.figures.curves import convergence_figure
from imvc.bench.render.figures.style import method_style
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.files import file_name
from imvc.bench.render.report import Report
from imvc.bench.render.studies import timed_alike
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

    def _add(self, name: str, figure: Any, caption: str, own: pd.DataFrame, data: Any) -> None:
        caption = " ".join([caption, mask_sentence(own), *settings_notes(own), *caveats(own)])
        self.report.add_figure(name, figure, caption, self.command, data)

    def _groups(
        self, kind: str, runs: pd.DataFrame, by: list[str]
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each figure's file name and runs."""
        if "block" in by and not self.every_rate:
            distance = (runs["rate"] - 0.5001).abs()
            others = [runs[key] for key in by if key != "block"]
            runs = runs[distance == distance.groupby(others, observed=True).transform("min")]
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
        history.loc[history["kind"] == "score", "value"] *= 100
        for name, own in self._groups("convergence", runs, ["row", "column", "block"]):
            points = history[history["run_id"].isin(own["run_id"])]
            curves = points.groupby(["kind", "name", "epoch"], sort=False)["value"]
            curves = curves.agg(["mean", "std", "size"]).reset_index()
            # An epoch that only some seeds were scored at would put a false step in the mean.
            curves = curves[curves["size"] == len(own)].sort_values("epoch", kind="stable")
            figure = convergence_figure(curves, method_style(own["method"].iloc[0])["color"])
            caption = (
                f"Loss terms and scores by epoch of {_place(own)} ({seeds_phrase([len(own)])})."
            )
            self._add(name, figure, caption, own, curves)

    def tsne(self, epochs: list[int]) -> None:
        faults, drawn = [], 0
        for name, own in self._groups("tsne", self.runs, ["row", "column", "block"]):
            try:
                run, points = self._tsne_points(own, epochs)
            except InputError as error:
                faults.append(str(error))
                continue
            caption = f"t-SNE of the embedding of {_place(own)}, seed {run['seed']}, by true class"
            is_part = run["n_samples"] > MOST_POINTS
            caption += f" ({MOST_POINTS} samples, drawn at random)." if is_part else "."
            self._add(name, tsne_figure(points), caption, own, points)
            drawn += 1
        if not drawn:
            raise InputError("\n".join(faults))
        for fault in faults:
            log.warning(fault)

    def _tsne_points(self, own: pd.DataFrame, epochs: list[int]) -> tuple[Any, pd.DataFrame]:
        """Stored points where they have the panels, and otherwise computed from embeddings."""
        panels = {f"Epoch {epoch}" for epoch in epochs}
        for run_id, points in self.store.tsne(own["run_id"]).groupby("run_id"):
            if panels <= set(points["panel"]):
                chosen = points[points["panel"].isin(panels)] if panels else points
                return own[own["run_id"] == run_id].iloc[0], chosen.drop(columns="run_id")
        run, embeddings = self._embeddings(own, epochs)
        return run, tsne_points(embeddings, self.store.arrays(run["run_id"], ["labels"])["labels"])

    def _embeddings(self, own: pd.DataFrame, epochs: list[int]) -> tuple[Any, dict[str, Any]]:
        """The first seed that has all the panels, and its embeddings by panel."""
        runs = own.sort_values("seed").to_dict("records")
        if epochs and not max(epochs) <= (last := runs[0]["epochs"]):
            length = "reports no epochs" if pd.isna(last) else f"ends at epoch {last:.0f}"
            raise InputError(f"{_place(own)} {length}, so it has no epoch {max(epochs)}.")
        if not epochs:
            runs.sort(key=lambda run: -len(self.store.snapshot_epochs(run["run_id"])))
        for run in runs:
            last = None if pd.isna(run["epochs"]) else int(run["epochs"])
            every: list[int | None] = [*self.store.snapshot_epochs(run["run_id"]), last]
            paths = {
                f"Epoch {epoch}" if epoch else "Final": (
                    "embedding" if epoch == last else f"snapshots/{epoch}"
                )
                for epoch in epochs or every
            }
            arrays = self.store.arrays(run["run_id"], paths.values())
            if len(arrays) == len(paths):
                return run, {panel: arrays[path] for panel, path in paths.items()}
        if list(self.store.arrays(runs[0]["run_id"], ["labels", "embedding"])) == ["labels"]:
            raise InputError(f"{_place(own)} has no embedding: the method sets no embedding_.")
        command = rerun_command(runs[0], snapshots=epochs or last) + " --force" * (not last)
        where = "a store of your own" if runs[0]["reference"] else "the same --results"
        raise InputError(
            f"{_place(own)} was stored without the embeddings asked for. This makes them, given "
            f"{where} and --data-dir:\n  {command}"
        )

    def rates(self, metric: str, x: str) -> None:
        column, label = X_AXES[x]
        for name, own in self._groups(f"rates_{metric}", self.runs, ["column", "mask_protocol"]):
            points = _points(own, ["row", "method", "rate"], column)
            caption = f"{self._scores(metric, own, points)} against the missing rate."
            self._add(name, comparison_figure(points, metric, label, False), caption, own, points)

    def time(self, metric: str) -> None:
        for name, own in self._groups(f"time_{metric}", self.runs, ["column", "block"]):
            alike, sentence = timed_alike(own)
            points = _points(alike, ["row", "method"], "fit_seconds")
            caption = (
                f"{self._scores(metric, own, points)} against training time, at rate "
                f"{own['block'].iloc[0]}. {sentence}"
            )
            figure = comparison_figure(points, metric, "Training time (s)", True)
            self._add(name, figure, caption, own, points)

    def _scores(self, metric: str, own: pd.DataFrame, points: pd.DataFrame) -> str:
        detail = f"{seeds_phrase(points['seeds'])}, {EPOCH_RULES[self.select]}"
        return f"{metric.upper()} on {own['column'].iloc[0]} ({detail})"


def _place(runs: pd.DataFrame) -> str:
    run = runs.iloc[0]
    return f"{run['row']} on {run['column']} at rate {run['block']}"


def _points(runs: pd.DataFrame, by: list[str], x: str) -> pd.DataFrame:
    positions = runs[x].groupby([runs[key] for key in by], observed=True).mean()
    return summarise(runs, by).assign(x=positions).reset_index()
