"""What a figure was drawn from, so that a later report can tell whether it still holds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from imvc.bench.analysis.cells import Cells
from imvc.bench.analysis.results import Entry
from imvc.bench.plan.run_spec import digest


def _cell(entry: Entry) -> str:
    """Return the hash of an entry's cell, which reports keep beside their figures."""
    *place, holdout = entry.run.experiment
    if holdout:
        place.append(holdout)
    return digest([entry.run.settings_id, *place, entry.search is not None])


def _content(entries: Iterable[Entry]) -> str:
    # Shipped runs do not change, and only a report with --reference has them.
    own = (entry for entry in entries if entry.run.is_ok and not entry.run.is_shipped)
    return digest(
        sorted({(x.run.id, str(x.run.finished_at), x.change or x.run.doubt) for x in own})
    )


class FigureSources(NamedTuple):
    cells: Sequence[str] = ()
    """With none, the figure shows no stored run, and so always holds."""
    seeds: Sequence[int] | None = None
    """Those that the figure was limited to."""
    content: str = digest([])

    @classmethod
    def of(cls, cells: Cells, seeds: Sequence[int] | None = None) -> Self:
        entries = [entry for cell in cells for entry in cell.entries]
        own = sorted(set(map(_cell, entries)))
        return cls(own, seeds, _content(entries))

    def still_hold(self, entries: Iterable[Entry]) -> bool:
        """Return whether the figure's cells have the very same runs among these."""
        cells = set(self.cells)
        seeds = (entry for entry in entries if not self.seeds or entry.run.seed in self.seeds)
        return _content(entry for entry in seeds if _cell(entry) in cells) == self.content
