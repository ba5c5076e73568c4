"""What of a report goes to the terminal."""

from dataclasses import replace
from textwrap import fill

from imvc.bench.render.formats.styling import styled_table
from imvc.bench.render.formats.terminal import print_table
from imvc.bench.render.report import PAGE, Report, Verdict
from imvc.bench.render.table import Caption
from imvc.bench.render.tables.ranking import standings_table

_MOST_ROWS = 27
_WIDTH = 100


def print_verdict(verdict: Verdict) -> None:
    """Print a verdict's sentences, and its warnings on a line of their own."""
    print(*verdict.sentences)
    if verdict.warnings:
        print(*verdict.warnings)
    print()


def print_report(report: Report) -> None:
    tables = [item.table for item in report.tables.values() if not item.is_detail]
    if "summary" in report.tables:
        print_verdict(report.verdicts[0])
    for index, table in enumerate(tables):
        if index:
            print()
        print_table(table)


def print_summary(report: Report) -> None:
    """Print the verdict and the top of its ranking, for a report too large for a terminal."""
    if not report.verdicts:
        titles = [item.table.caption.title for item in report.tables.values()]
        print(*titles[:_MOST_ROWS], sep="\n")
    else:
        verdict = report.verdicts[0]
        print(fill(verdict.sentences[0], _WIDTH))
        board = styled_table(standings_table(verdict.ranking, with_facts=False), report.options)
        lines = board.lines[:_MOST_ROWS]
        caption = Caption(board.caption.title, "The page explains the marks.")
        print_table(replace(board, caption=caption, lines=lines), with_notes=False)
    print(f"All tables and figures are in {report.folder / PAGE}.")
