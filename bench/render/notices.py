"""What a training command says on stderr once its runs are made."""

import logging
from collections.abc import Collection

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.notes import listing
from imvc.bench.analysis.troubles import troubles
from imvc.bench.plan.selection import PEAK
from imvc.bench.plan.spec import to_json
from imvc.bench.plan.values import format_settings

log = logging.getLogger("imvc")


def say_what_was_found(cells: Cells, could_tune: Collection[str]) -> None:
    """Say each search's winner, and what went wrong in each cell's first troubled run.

    `could_tune` are the methods that have a search space, and were not tuned.
    """
    searches = {cell.search.id: cell for cell in cells if cell.search}
    for cell in searches.values():
        _say_winner(cell)
    for cell in cells:
        shown = PEAK if cell.rule.reads_labels else cell.rule
        found = {
            run.seed: own
            for run in cell.successes
            if (own := troubles(run.at(shown), run.at(PEAK), run.method in could_tune))
        }
        for trouble in next(iter(found.values()), ()):
            log.warning("Warning: in %s (seed %s), %s", cell.place, listing(found), trouble)


def _say_winner(cell: Cell) -> None:
    search = cell.search
    assert search is not None and search.winner is not None
    run = cell.first
    place = f"{run.title} on {cell.column} at rate {cell.block}"
    if search.has_failed:
        log.warning("%s is not tuned: all %d trials failed.", place, len(search.trials))
    elif cell.successes:
        values = format_settings(search.winning.values)
        log.info("%s: trial %d wins (%s).", place, search.winner + 1, values)


def say_what_an_edit_did(before: Cells, after: Cells) -> None:
    """Set each new cell's ACC beside that of the same cell before its code was edited."""

    def key(cell: Cell) -> object:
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
            old, new = (sum(own[mask] for mask in shared) / len(shared) for own in (was, now))
            log.info(
                "%s: ACC %.2f before the edit, and %.2f now (%+.2f).",
                cell.place,
                old,
                new,
                new - old,
            )
