"""Print reports to the terminal, and log what the commands found in their new runs."""

import logging
from collections.abc import Collection
from dataclasses import replace
from textwrap import fill

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.notes import listing
from imvc.bench.analysis.troubles import troubles
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.run_spec import to_json
from imvc.bench.render.report import PAGE, Report, Verdict
from imvc.bench.render.table import Caption, styled_table
from imvc.bench.render.tables.ranking import standings_table
from imvc.bench.render.terminal import print_table

log = logging.getLogger("imvc")
_MAX_ROWS = 27
_WIDTH = 100


def print_verdict(verdict: Verdict) -> None:
    """Print a verdict's sentences, and its warnings on a line of their own."""
    print(*verdict.sentences)
    if verdict.warnings:
        print(*verdict.warnings)
    print()


def print_report(report: Report) -> None:
    """Print a report's main tables, after its first verdict if it has a summary."""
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
        print(*titles[:_MAX_ROWS], sep="\n")
    else:
        verdict = report.verdicts[0]
        print(fill(verdict.sentences[0], _WIDTH))
        board = styled_table(standings_table(verdict.ranking, with_facts=False), report.options)
        lines = board.lines[:_MAX_ROWS]
        caption = Caption(board.caption.title, "The page explains the marks.")
        print_table(replace(board, caption=caption, lines=lines), with_notes=False)
    print(f"All tables and figures are in {report.folder / PAGE}.")


def log_findings(cells: Cells, could_tune: Collection[str]) -> None:
    """Log each search's winner, and the problems of each cell's first run that has any.

    `could_tune` names the methods that have a search space, and were not tuned.
    """
    searches = {cell.search.id: cell for cell in cells if cell.search}
    for cell in searches.values():
        _log_winner(cell)
    for cell in cells:
        shown = PEAK if cell.rule.reads_labels else cell.rule
        by_seed = {}
        for run in cell.successes:
            if found := troubles(run.at(shown), run.at(PEAK), run.method in could_tune):
                by_seed[run.seed] = found
        for trouble in next(iter(by_seed.values()), ()):
            log.warning("Warning: in %s (seed %s), %s", cell.place, listing(by_seed), trouble)


def _log_winner(cell: Cell) -> None:
    """Log which trial won a cell's search, or warn that all of them failed."""
    search = cell.search
    assert search is not None and search.winner is not None
    run = cell.first
    place = f"{run.title} on {cell.column} at rate {cell.block}"
    if search.has_failed:
        log.warning("%s is not tuned: all %d trials failed.", place, len(search.trials))
    elif cell.successes:
        values = format_settings(search.winning.values)
        log.info("%s: trial %d wins (%s).", place, search.winner + 1, values)


def log_edit_effects(before: Cells, after: Cells) -> None:
    """Log each cell's ACC before and after its code was edited, on the masks that both have."""

    def key(cell: Cell) -> object:
        """Return a key that identifies a cell across edits of its code."""
        run = cell.first
        return run.method, run.experiment, run.views, bool(cell.search), to_json(cell.changes)

    earlier = {key(cell): cell for cell in before}
    for cell in after:
        old_cell = earlier.get(key(cell))
        if old_cell is None:
            continue
        is_edited = old_cell.entries[0].change or old_cell.first.revision != cell.first.revision
        was = old_cell.scores("acc") if is_edited else {}
        now = cell.scores("acc")
        if shared := was.keys() & now.keys():
            old = sum(was[mask] for mask in shared) / len(shared)
            new = sum(now[mask] for mask in shared) / len(shared)
            log.info(
                "%s: ACC %.2f before the edit, and %.2f now (%+.2f).",
                cell.place,
                old,
                new,
                new - old,
            )
