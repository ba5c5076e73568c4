"""docs/leaderboard.md and docs/reports/leaderboard. Every figure in them comes from the store."""

import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pages import render
from steps import progress

from imvc.bench import report
from imvc.bench.analysis.contents import Contents, Request
from imvc.bench.analysis.pairs import against_best, pair_tests, rivals_of
from imvc.bench.analysis.statistics import LEVEL
from imvc.bench.analysis.summary import summarise
from imvc.bench.analysis.verdict import Verdict, verdicts
from imvc.bench.render.verdict_text import record_of, test_sentence
from imvc.bench.store.files import write_text
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE, SUITE
from imvc.methods.adapters.classical import CLASSICAL
from imvc.methods.core.shipped import BUILT_IN

FREE = ("random", "kmeans", "graph")
DEEP = [name for name in BUILT_IN if name not in FREE]
SHOWN: dict[str, Any] = {"select": "agreement", "rates": 0.5, "mask": "sample", "metrics": "acc"}
_HEADLINE = re.compile(r"(?<=<!-- board -->\n).*?(?=<!-- /board -->)", re.S)


def _cell_text(cell: Any) -> str:
    if not cell.seeds:
        return "failed" if cell.failed else "n/a"
    return f"{cell.acc:.1f}" + f" ± {cell.acc_sd:.1f}" * int(cell.seeds > 1)


class Board:
    def __init__(self, store: Store) -> None:
        request = Request(results=store.root, select="agreement", datasets=["suite"])
        runs = Contents(request).table1()
        self.n_runs = len(store.runs())
        runs = runs[runs["search"].notna() | runs["method"].isin(["random", "kmeans"])]
        self.all = runs.assign(row=runs["method_title"])
        self.main = self._under("sample", 0.5)
        self.ok = self.main[self.main["status"] == "ok"]
        self.datasets = sorted(SUITE, key=lambda name: CATALOGUE[name].n_samples)
        self.titles = {name: CATALOGUE[name].title for name in self.datasets}
        self.n_cells = len(SUITE) * (len(BUILT_IN) + len(CLASSICAL))
        self.n_filled = len(self.main.groupby(["method", "dataset"]))

    def _under(self, mask: str, rate: float) -> pd.DataFrame:
        return self.all[(self.all["mask_protocol"] == mask) & (self.all["rate"] == rate)]

    def _verdict(self, runs: pd.DataFrame) -> Verdict | None:
        found = next(verdicts(runs, "acc"), None)
        return found if found and found.scores.shape[1] == len(SUITE) else None

    @cached_property
    def verdict(self) -> Verdict:
        found = self._verdict(self.main)
        assert found, "no two methods have the whole suite"
        return found

    def ranking(self) -> tuple[pd.DataFrame, str]:
        """Of the methods that have the whole suite."""
        seeds = self.ok.groupby(["row", "dataset"])["seed"].nunique().groupby("row").min()
        rows, deep = self.verdict.rows, self.ok.loc[self.ok["method"].isin(DEEP), "row"]
        rows = rows.assign(
            record=rows.apply(record_of, axis=1), seeds=seeds, deep=rows.index.isin(deep)
        )
        return rows.rename_axis("row").reset_index(), test_sentence(self.verdict)

    def winners(self) -> pd.Series:
        """The datasets on which each method is Table 1's best, the most first."""
        best = against_best(self.main.assign(column=self.main["dataset"]), ["acc"], None)
        best = best.groupby("column")["best"].first()[self.datasets].rename(self.titles)
        won = best.index.to_series().groupby(best, sort=False).agg(list)
        return won.sort_values(key=lambda own: -own.map(len), kind="stable")

    def columns(self) -> pd.DataFrame:
        """Each cell as text."""
        cells = summarise(self.main, ["method", "row", "dataset"]).reset_index()
        won = self.ok[self.ok["search"].map(lambda x: isinstance(x, dict) and not x["winner"])]
        won = {*won.loc[won["preset"] == "authors", ["method", "dataset"]].itertuples(index=False)}
        cells["text"] = [
            _cell_text(x) + "<sup>a</sup>" * ((x.method, x.dataset) in won)
            for x in cells.itertuples()
        ]
        table = cells.pivot(index=["method", "row"], columns="dataset", values="text")
        order = [*FREE, *CLASSICAL, *DEEP]
        table = table.sort_index(level=0, key=lambda names: names.map(order.index))
        return table.reindex(columns=self.datasets).fillna("").droplevel(0)

    def caveats(self) -> list[str]:
        """Why a cell has no score, or had fewer trials to choose from than the others."""
        found = []
        for run in self.main.drop_duplicates(["method", "dataset"]).to_dict("records"):
            cell = f"{run['row']} on {self.titles[run['dataset']]}"
            trials = run["search"]["trials"] if isinstance(run["search"], dict) else []
            if run["status"] == "unsupported":
                found.append(f"{cell} is n/a: {run['error']}.")
            elif failed := sum(trial["status"] != "ok" for trial in trials):
                found.append(f"{cell}: {failed} of its {len(trials)} trials failed.")
        return sorted(found)

    def _gap(self, runs: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
        """On shared masks, with the test of Table 1."""
        (each,) = rivals_of(runs, ["acc"])
        place = each.rows.index(first), each.rows.index(second)
        found = {name: x[place] for name, x in pair_tests(each.scores).items()}
        verdict = "ahead" if found["mean"] > 0 else "behind"
        verdict = verdict if found["p_holm"] < LEVEL else "cannot be told apart"
        return found | {"verdict": "untested" if pd.isna(found["p_holm"]) else verdict}

    def deep_against_free(self) -> pd.DataFrame:
        rows = []
        for dataset in self.datasets:
            own = self.ok[self.ok["dataset"] == dataset]
            deep, free = (
                own[own["method"].isin(names)].groupby("row")["acc"].mean()
                for names in (DEEP, FREE)
            )
            if len(deep) and len(free):
                place = {"dataset": self.titles[dataset], "run": len(deep)}
                best = {"deep": deep.idxmax(), "free": free.idxmax()}
                rows.append(place | best | self._gap(own, *best.values()))
        return pd.DataFrame(rows)

    def hsacc_leads(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"dataset": self.titles[dataset], "rival": rival} | self._gap(own, "HSACC", rival)
            for dataset in self.datasets
            for rival in ("COMP", "DCP")
            if {"HSACC", rival} <= set((own := self.ok[self.ok["dataset"] == dataset])["row"])
        )

    def checkpoints(self, store: Store) -> pd.Series:
        """Mean ACC of the deep methods' cells under each rule."""
        deep = self.ok[self.ok["method"].isin(DEEP)]
        stored = store.runs().set_index("run_id").loc[deep["run_id"]]
        cells = stored.groupby(["method", "dataset"])[["acc", "chosen_acc", "best_acc"]].mean()
        return pd.concat([100 * cells.mean(), pd.Series({"cells": len(cells)})])

    def other_gaps(self) -> pd.DataFrame:
        """Mean ACC of the methods that have the whole suite under each kind of gaps."""
        kinds = {f"rate {rate}": ("sample", rate) for rate in (0.3, 0.5, 0.7)}
        kinds |= {f"`{mask}`": (mask, 0.5) for mask in ("mar", "mnar")}
        found = {name: self._verdict(self._under(*kind)) for name, kind in kinds.items()}
        means = {name: verdict.rows["mean"] for name, verdict in found.items() if verdict}
        return pd.DataFrame(means).sort_values("rate 0.5", ascending=False)

    def costs(self) -> tuple[str, str, pd.DataFrame]:
        """On the dataset and the processor with the most timed methods. ACC is the whole cell's."""
        timed = self.ok[self.ok["cpu_seconds"].notna() & (self.ok["device"] == "cpu")]
        dataset, hardware = timed.groupby(["dataset", "hardware"])["method"].nunique().idxmax()
        own = timed[(timed["dataset"] == dataset) & (timed["hardware"] == hardware)]
        seconds = own.groupby("row")["cpu_seconds"].mean().sort_values(kind="stable")
        acc = self.ok[self.ok["dataset"] == dataset].groupby("row")["acc"].mean()
        table = pd.concat([acc[seconds.index], seconds], axis=1).reset_index()
        return self.titles[dataset], hardware, table

    def empty_cells(self) -> dict[str, list[str]]:
        """The methods that each dataset lacks."""
        have = self.main.groupby("dataset")["method"].agg(set)
        lacking = {
            dataset: [x for x in (*CLASSICAL, *BUILT_IN) if x not in have.get(dataset, ())]
            for dataset in self.datasets
        }
        return {dataset: names for dataset, names in lacking.items() if names}


def board_pages(store: Store, checkout: Path) -> dict[Path, str]:
    board, readme = Board(store), checkout / "README.md"
    page = render("leaderboard", board=board, store=store, finished=progress(store))
    headline = render("standing", board=board)
    return {
        checkout / "docs/leaderboard.md": page,
        readme: _HEADLINE.sub(lambda _: headline, readme.read_text("utf-8")),
    }


def publish_board(store: Store, checkout: Path) -> None:
    shutil.rmtree(folder := checkout / "docs/reports/leaderboard", ignore_errors=True)
    report(results=store.root, reports=folder, **SHOWN)
    for path, text in board_pages(store, checkout).items():
        write_text(path, text)
