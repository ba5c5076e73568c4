"""Which of the shipped runs stand in a report."""

from collections.abc import Collection, Sequence

from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.protocol import PROTOCOL, RATE, SEEDS
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import BOARD, CATALOGUE


def is_prepared_as_usual(run: Run) -> bool:
    """The shipped store also has runs on raw text, which show what the preparation adds."""
    return bool(run.preparation) == (CATALOGUE[run.dataset].prepare != "none")


def shipped_alone(seeds: Collection[int] = SEEDS) -> Results:
    """Return the shipped runs as the leaderboard has them: its seeds, on prepared data."""
    shipped = Results.shipped()
    runs = (run for run in shipped.runs.values() if not run.holdout)
    return shipped.keeping(run for run in runs if run.seed in seeds and is_prepared_as_usual(run))


def board_entries(datasets: Collection[str] = BOARD, all_views: bool = False) -> list[Entry]:
    """Return the leaderboard's runs.

    Parameters
    ----------
    datasets : collection of str
        The catalogue's names of those to keep.
    all_views : bool
        Whether to take the runs on every view of each dataset, and not on its usual two.
    """

    def has_wanted_views(run: Run) -> bool:
        """Return whether a run is on the views that were asked for."""
        listed = CATALOGUE[run.dataset]
        return list(run.views) == (list(range(len(listed.widths))) if all_views else listed.views)

    return [
        entry
        for entry in one_row_each(shipped_alone().main(RULES[PROTOCOL["select"]]))
        if entry.run.dataset in datasets
        and has_wanted_views(entry.run)
        and entry.run.experiment.mask == PROTOCOL["mask"]
        and entry.run.experiment.rate == RATE
    ]


def one_row_each(shipped: Sequence[Entry]) -> list[Entry]:
    """Return each method's tuned runs under a mask and rate, or its untuned ones if it has none."""

    def row(entry: Entry) -> tuple[str, str, float]:
        return entry.run.method, entry.run.experiment.mask, entry.run.experiment.rate

    tuned = {row(entry) for entry in shipped if entry.search}
    return [entry for entry in shipped if entry.search or row(entry) not in tuned]


def beside(own: Sequence[Entry], shipped: Sequence[Entry]) -> list[Entry]:
    """Return the shipped entries to add: every method on the data, masks and rates of `own`.

    In a cell that the user has too, they add the seeds that it lacks.
    """
    experiments = {entry.run.experiment for entry in own}
    offered = [entry for entry in shipped if entry.run.experiment in experiments]
    own_cells = grouped(own, _cell)
    added = [entry for entry in one_row_each(offered) if _cell(entry) not in own_cells]
    for entry in offered:
        if cell := own_cells.get(_cell(entry)):
            has_same_settings = entry.run.settings_id == cell[0].run.settings_id
            if has_same_settings and all(each.run.id != entry.run.id for each in cell):
                added.append(entry._replace(search=cell[0].search, slot=cell[0].slot))
    return added


def _cell(entry: Entry) -> object:
    if entry.search:
        return entry.search.cell
    return entry.run.settings_id, entry.run.experiment, entry.run.views
