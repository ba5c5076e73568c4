"""The verdict across datasets: the `summary` table, its figures, and the page's leaderboard."""

import re

import pandas as pd

from imvc.bench.analysis.basis import basis_of
from imvc.bench.analysis.citations import row_keys
from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL
from imvc.bench.analysis.summary import PLACE
from imvc.bench.analysis.verdict import Verdict, verdicts
from imvc.bench.plan.selection import RULES
from imvc.bench.render.captions import caveats, protocol_sentence, settings_notes
from imvc.bench.render.folder import Report, Standing
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.safe_text import file_name
from imvc.bench.render.scores import cell_marks
from imvc.bench.render.styling import styled_table
from imvc.bench.render.table import Cell, Row, Table
from imvc.bench.render.verdict_text import left_out, record_of, test_sentence, verdict_sentences
from imvc.bench.render.words import row_names

_FEW_SEEDS = f"Intervals and tests need {FEWEST_SEEDS} seeds; other datasets count as untested."


def add_summary(
    report: Report, runs: pd.DataFrame, select: str, command: str, named: str | None
) -> None:
    found = list(verdicts(runs, report.looks.metrics[0], named))
    summary = _Summary(report, runs, select, named)
    report.standings += map(summary.standing, summary.main_first(found))
    report.retire_figures("summary*")
    if not (found := [verdict for verdict in found if verdict.scores.shape[1] > 1]):
        report.retire_table("summary")
        return
    report.add_table("summary", summary.table(found), command)
    for index, verdict in enumerate(summary.main_first(found)):
        summary.add_figures(
            verdict, re.findall(r"[^ ()]+", verdict.block) if index else [], command
        )


class _Summary:
    def __init__(self, report: Report, runs: pd.DataFrame, select: str, named: str | None) -> None:
        self.report, self.runs, self.select = report, runs, select
        self.names, self.tuning = row_names(runs)
        self.footnotes, self.keys = Footnotes(), row_keys(runs)
        self.marks = cell_marks(runs, self.footnotes)
        self.metric = report.looks.metrics[0].upper()
        self.rival = self.names[named] if named else "the first"

    def main_first(self, found: list[Verdict]) -> list[Verdict]:
        """That of the most methods, and then the rate nearest to 0.5."""
        rates = self.runs.groupby("block", observed=True)["rate"].first()
        return sorted(found, key=lambda x: (-len(x.scores), abs(rates[x.block] - 0.5001)))

    def _ranked(self, found: list[Verdict]) -> pd.DataFrame:
        places = [(x.block, row, name) for x in found for row in x.rows.index for name in x.scores]
        return self.runs[pd.MultiIndex.from_frame(self.runs[PLACE]).isin(places)]

    def _meaning(self, runs: pd.DataFrame) -> str:
        return (
            f"Methods are ranked by {self.metric} on each dataset, {RULES[self.select].caption}."
            f"{self.tuning} The mean, in percent, has a 95% bootstrap interval over seeds. "
            f"W/T/L counts the datasets on which the paired tests find a method better than "
            f"{self.rival}, not different, or worse, at {LEVEL}. {protocol_sentence(runs)}"
        )

    def _row(self, verdict: Verdict, row: str) -> Row:
        places = [(verdict.block, row, column) for column in verdict.scores]
        marks = [x for place in places for x in self.marks.get(place, []) if not x.isdigit()]
        cells = [Cell()] * 5
        if row in verdict.rows.index:
            own, digits = verdict.rows.loc[row], self.report.looks.decimals
            interval = f"{own['low']:z.{digits}f} to {own['high']:z.{digits}f}"
            cells = [
                Cell(
                    float(own["rank"]),
                    rank="best" if own["rank"] == verdict.rows["rank"].min() else "",
                    form=".02f",  # not a score, so --decimals leaves it
                ),
                Cell(float(own["mean"])),
                Cell(None if pd.isna(own["low"]) else interval),
                Cell(None if record_of(own) == "–" else record_of(own)),
                Cell(int(own["untested"]) or None if pd.notna(own["untested"]) else None),
            ]
        stub = (verdict.block, self.names[row])
        return Row(stub, cells, tuple(dict.fromkeys(marks)), self.keys[row])

    def _columns(self) -> list[tuple[str, str]]:
        headings = ("Mean rank", f"Mean {self.metric}", "95% interval", "W/T/L", "Untested")
        return [("", heading) for heading in headings]

    def table(self, found: list[Verdict]) -> Table:
        notes: dict[str, list[str]] = {}
        for verdict in found:
            for note in (test_sentence(verdict), *left_out(verdict, self.names)):
                notes.setdefault(note, []).append(verdict.block)
        lines = [
            note if len(blocks) == len(found) else f"Rate {', '.join(blocks)}: {note}"
            for note, blocks in notes.items()
        ]
        data = pd.concat(map(_numbers, found), ignore_index=True)
        lines += [_FEW_SEEDS] * bool(data["untested"].any() or data["low"].isna().any())
        counts = " to ".join(map(str, dict.fromkeys(data["datasets"].agg(["min", "max"]))))
        own = self._ranked(found)
        known = [note for note in caveats(own) if note not in self.footnotes.values()]
        return Table(
            f"Which method is best across {counts} datasets. {self._meaning(own)}",
            ("Rate", "Method"),
            self._columns(),
            [self._row(verdict, row) for verdict in found for row in verdict.rows.index],
            data,
            lines + known + settings_notes(own),
            in_blocks=True,
            footnotes=self.footnotes,
        )

    def standing(self, verdict: Verdict) -> Standing:
        rows = [
            (row := self._row(verdict, name))._replace(
                stub=row.stub[1:], cells=row.cells + list(map(Cell, verdict.scores.loc[name]))
            )
            for name in (*verdict.rows.index, *verdict.unranked)
        ]
        columns = self._columns() + [(self.metric, dataset) for dataset in verdict.scores]
        caption = self._meaning(self._ranked([verdict]))
        board = Table(caption, ("Method",), columns, rows, verdict.rows, footnotes=self.footnotes)
        used = [i for i in range(len(columns)) if not all(row.cells[i].is_empty for row in rows)]
        sentences = verdict_sentences(verdict, self.names, self.report.looks.decimals)
        board = styled_table(board.with_columns(used), self.report.looks)
        return Standing(verdict.block, sentences, board)

    def add_figures(self, verdict: Verdict, suffix: list[str], command: str) -> None:
        from imvc.bench.render.figures.standing import difference_figure, standing_figure

        own = self._ranked([verdict])
        where = f"across {verdict.scores.shape[1]} datasets at rate {verdict.block}"
        notes = " ".join([test_sentence(verdict), *left_out(verdict, self.names), *caveats(own)])
        rows = verdict.rows.assign(record=verdict.rows.apply(record_of, axis=1))
        rows, test = rows.rename(index=self.names), verdict.test
        figures = {
            "summary": (
                standing_figure(rows, verdict.metric),
                f"Mean {self.metric} and rank {where}. {self._meaning(own)} {notes}",
            )
        }
        if test and test.pairs is not None and test.critical_difference:
            # Nemenyi's test follows Friedman's only where that finds a difference.
            pairs = test.pairs.rename(index=self.names, columns=self.names)
            pairs = pairs if test.p < LEVEL else pairs * 0 + 1
            figures["summary_ranks"] = (
                difference_figure(rows["rank"], pairs, test.critical_difference),
                f"Critical differences {where}. Methods are ranked by {self.metric}, "
                f"{RULES[self.select].caption}.{self.tuning} A bar joins those that cannot be told "
                f"apart at {LEVEL} (Demšar 2006). {notes}",
            )
        for name, (figure, caption) in figures.items():
            self.report.add_figure(
                file_name(name, *suffix),
                figure,
                caption,
                command,
                _numbers(verdict),
                basis_of(own, None),
            )


def _numbers(verdict: Verdict) -> pd.DataFrame:
    counts = ["wins", "ties", "losses", "untested"]
    rows = verdict.rows[["rank", "mean", "low", "high", *counts]].rename_axis("method")
    rows, test = rows.reset_index(), verdict.test
    rows.insert(0, "rate", verdict.block)
    return rows.assign(
        against=verdict.rival,
        metric=verdict.metric.upper(),
        datasets=verdict.scores.shape[1],
        p_ranks=test.p if test else float("nan"),
        critical_difference=(test and test.critical_difference) or float("nan"),
    )
