"""Table 1, the tests behind its marks, the mean ranks, and the trials of its tuned rows."""

import json

import pandas as pd

from imvc.bench.analysis.pairs import against_best
from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL
from imvc.bench.analysis.verdict import mean_ranks
from imvc.bench.plan.registry import named_row
from imvc.bench.plan.selection import METRICS, RULES
from imvc.bench.render.captions import caveats, settings_notes
from imvc.bench.render.folder import Report
from imvc.bench.render.scores import score_table
from imvc.bench.render.summary_table import add_summary
from imvc.bench.render.table import Table, plain_table
from imvc.bench.render.tuning_table import tuning_table

_TOO_FEW = f"With fewer than {FEWEST_SEEDS} shared seeds, no difference is tested or claimed."


def add_table1(
    report: Report, runs: pd.DataFrame, select: str, command: str, notes: list[str]
) -> None:
    """`runs` are arranged, with scores in percent."""
    looks = report.looks
    named = named_row(looks.against, _spellings(runs)) if looks.against else None
    tests, rival = against_best(runs, METRICS, named), named or "the best"
    tested = len(tests) and tests["p"].notna().any()
    marks = _marks(tests) if tested else {}
    table = score_table(runs, select, looks, "Clustering with missing views.", test_marks=marks)
    table.footnotes = {
        "≈": f"Cannot be told apart from {rival}.",
        "+": f"Better than {rival}.",
        "?": _TOO_FEW,
    } | table.footnotes
    if tested and not looks.no_marks:
        table.caption += (
            f" Scores with no test mark are worse than {rival} (t-tests paired by mask, with "
            f"Holm's correction, at {LEVEL})."
        )
    table.notes += [_TOO_FEW] * bool(len(tests) and not tested) + settings_notes(runs) + notes
    report.add_table("table1", table, command)
    for name, part in (
        ("table1_tests", _tests_table(tests, select, named) if tested else None),
        ("table1_ranks", _ranks_table(mean_ranks(runs, METRICS), select)),
        ("tuning", tuning_table(runs)),
    ):
        if part is None:
            report.retire_table(name)
        else:
            part.notes += caveats(runs)
            report.add_table(name, part, command, is_detail=True)
    add_summary(report, runs, select, command, named)


def _spellings(runs: pd.DataFrame) -> dict[str, list[str]]:
    return {
        run.row: [run.method, run.method_title, json.loads(run.extra).get("method_reference", "")]
        for run in runs.drop_duplicates("row").itertuples()
    }


def _marks(tests: pd.DataFrame) -> dict[tuple[str, ...], str]:
    def mark(p: float, below: float) -> str:
        return "?" if pd.isna(p) else "≈" if p >= LEVEL else "+" * (below < 0)

    return {
        (x.block, x.row, x.column, x.metric): mark(x.p_holm, x.mean) for x in tests.itertuples()
    }


def _tests_table(tests: pd.DataFrame, select: str, named: str | None) -> Table:
    headings = {
        "block": "Rate",
        "column": "Dataset",
        "metric": "Metric",
        "best": "Best",
        "row": "Method",
        "seeds": "Seeds",
        "mean": "Below the best",
        "low": "95% low",
        "high": "95% high",
        "p": "p",
        "p_holm": "p (Holm)",
    }
    data = tests.assign(metric=tests["metric"].str.upper())[list(headings)].rename(columns=headings)
    caption = (
        f"Each method against {named or 'the best'}. Differences are in points, over the shared "
        f"masks, {RULES[select].caption}. The two-sided paired t-tests borrow some of their error "
        "from the other methods, and Holm's correction covers each rate, dataset and metric. The "
        "intervals are not corrected."
    )
    shown = data.rename(columns={"Best": "Against", "Below the best": "Below it"})
    table = plain_table(caption, shown, 5, formats={"p": ".2g", "p (Holm)": ".2g"})
    table.data, table.in_blocks = data, True
    return table


def _ranks_table(ranks: pd.DataFrame, select: str) -> Table | None:
    if ranks.empty:
        return None
    headings = {"block": "Rate", "row": "Method", "datasets": "Datasets"}
    caption = (
        f"Mean rank across datasets, by each metric. Scores are taken {RULES[select].caption}; 1 "
        "is best, and ties share their ranks. Only methods with every dataset are ranked."
    )
    table = plain_table(
        caption, ranks.rename(columns=headings | {m: m.upper() for m in METRICS}), 2
    )
    table.in_blocks = True
    return table
