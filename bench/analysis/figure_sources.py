"""Record which runs a figure shows, so that a later report can tell whether it is current."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from imvc.bench.analysis.cells import Cells
from imvc.bench.analysis.results import Entry
from imvc.bench.plan.run_spec import digest


class FigureSources(NamedTuple):
    """The cells and runs that a figure was drawn from, as hashes."""

    cells: Sequence[str] = ()
    """The hash of each cell. With none, the figure shows no stored run, and is always current."""
    seeds: Sequence[int] | None = None
    """The seeds that the figure was limited to, if any."""
    content: str = digest([])
    """The hash of the user's runs in those cells."""

    @classmethod
    def of(cls, cells: Cells, seeds: Sequence[int] | None = None) -> Self:
        """Return the sources of a figure of these cells, limited to these seeds."""
        entries = [entry for cell in cells for entry in cell.entries]
        cell_hashes = sorted(set(map(_cell_hash, entries)))
        return cls(cell_hashes, seeds, _runs_hash(entries))

    def still_hold(self, entries: Iterable[Entry]) -> bool:
        """Return whether these entries give the figure's cells exactly the same runs as before."""
        cells = set(self.cells)
        on_seeds = (entry for entry in entries if not self.seeds or entry.run.seed in self.seeds)
        shown = (entry for entry in on_seeds if _cell_hash(entry) in cells)
        return _runs_hash(shown) == self.content


def _cell_hash(entry: Entry) -> str:
    """Return the hash of an entry's cell, which reports store beside their figures."""
    *place, holdout = entry.run.experiment
    if holdout:
        place.append(holdout)
    return digest([entry.run.settings_id, *place, entry.search is not None])


def _runs_hash(entries: Iterable[Entry]) -> str:
    """Return a hash of the user's successful runs: their ids, finishing times and staleness."""
    states = set()
    for entry in entries:
        run = entry.run
        # Shipped runs do not change, and only a report with --reference has them.
        if run.is_ok and not run.is_shipped:
            states.add((run.id, str(run.finished_at), entry.change or run.doubt))
    return digest(sorted(states))
