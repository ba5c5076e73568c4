"""Select the shipped reference runs that a report includes."""

from collections.abc import Collection, Sequence

from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.protocol import PROTOCOL, RATE, SEEDS
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import BOARD, CATALOGUE


def is_prepared_as_usual(run: Run) -> bool:
    """Return whether a run's data is prepared if, and only if, the catalogue prepares it.

    The shipped store also has runs on raw text, which show what the preparation adds.
    """
    return bool(run.preparation) == (CATALOGUE[run.dataset].prepare != "none")


def shipped_alone(seeds: Collection[int] = SEEDS) -> Results:
    """Return the shipped runs on these seeds, with the usual preparation and no holdout.

    With the default seeds, the leaderboard is drawn from these.
    """
    shipped = Results.shipped()
    runs = (run for run in shipped.runs.values() if not run.holdout)
    return shipped.keeping(run for run in runs if run.seed in seeds and is_prepared_as_usual(run))


def board_entries(datasets: Collection[str] = BOARD, all_views: bool = False) -> list[Entry]:
    """Return the leaderboard's runs.

    Parameters
    ----------
    datasets : collection of str
        The catalogue names of the datasets to keep.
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

    def row_key(entry: Entry) -> tuple[str, str, float]:
        """Return the method, mask and rate of an entry."""
        return entry.run.method, entry.run.experiment.mask, entry.run.experiment.rate

    tuned = {row_key(entry) for entry in shipped if entry.search}
    return [entry for entry in shipped if entry.search or row_key(entry) not in tuned]


def beside(user_entries: Sequence[Entry], shipped: Sequence[Entry]) -> list[Entry]:
    """Return the shipped entries to add to a table of the user's runs.

    These are every method's entries on the user's data, masks and rates. In a cell that the user
    has too, they add only the missing seeds, and only if the settings are the same.
    """
    experiments = {entry.run.experiment for entry in user_entries}
    offered = [entry for entry in shipped if entry.run.experiment in experiments]
    user_cells = grouped(user_entries, _cell_key)
    added = [entry for entry in one_row_each(offered) if _cell_key(entry) not in user_cells]
    for entry in offered:
        if cell := user_cells.get(_cell_key(entry)):
            has_same_settings = entry.run.settings_id == cell[0].run.settings_id
            is_new = all(each.run.id != entry.run.id for each in cell)
            if has_same_settings and is_new:
                added.append(entry._replace(search=cell[0].search, slot=cell[0].slot))
    return added


def _cell_key(entry: Entry) -> object:
    """Return a key that the entries of one cell share."""
    if entry.search:
        return entry.search.cell
    return entry.run.settings_id, entry.run.experiment, entry.run.views
