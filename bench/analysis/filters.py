"""The options that narrow a report to some of the stored runs."""

from collections.abc import Callable, Collection, Mapping
from pathlib import PurePath
from typing import Any

from imvc.bench.analysis.notes import listing
from imvc.bench.plan.parsing import format_rate
from imvc.bench.plan.run_spec import canonical
from imvc.bench.plan.study import Changes, Holdout, Names, Rates, Seeds, Views
from imvc.bench.plugins.references import best_matches
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import CATALOGUE, expand_names
from imvc.datasets.checked import Checked
from imvc.datasets.errors import InputError, fold

_Predicate = Callable[[Run], bool]


class Filter(Checked):
    """The options that select runs. A run must match all that are given."""

    methods: Names = []
    datasets: Names = []
    rates: Rates | None = None
    seeds: Seeds | None = None
    mask: str | None = None
    views: Views | None = None
    holdout: Holdout | None = None
    set: Changes = {}

    def test(self, known: Collection[Run]) -> _Predicate:
        """Return a predicate that tells whether a run is selected.

        Names are resolved against the `known` runs. Raise an InputError if none of those is
        selected.
        """
        tests: list[_Predicate] = [_has_value(known, key, value) for key, value in self.set.items()]
        if self.methods:
            methods = _resolve_methods(self.methods, known)
            tests.append(lambda run: run.method in methods)
        if self.datasets:
            datasets = _resolve_datasets(expand_names(self.datasets), known)
            tests.append(lambda run: run.dataset in datasets)
        if self.mask:
            masks = {run.experiment.mask: [run.experiment.mask] for run in known}
            (mask,) = best_matches(self.mask, masks, "stored mask")
            tests.append(lambda run: run.experiment.mask == mask)
        if rates := self.rates:
            tests.append(lambda run: run.experiment.rate in rates)
        if seeds := self.seeds:
            tests.append(lambda run: run.seed in seeds)
        if self.holdout is not None:
            tests.append(lambda run: run.holdout == self.holdout)
        if self.views == "all":
            tests.append(_has_all_views(known))
        elif self.views:
            tests.append(lambda run: list(run.views) == self.views)

        def fits(run: Run) -> bool:
            """Return whether a run passes every filter."""
            return all(test(run) for test in tests)

        if not any(map(fits, known)):
            raise InputError(f"No stored run matches these filters. {_describe_runs(known)}")
        return fits


def _has_all_views(known: Collection[Run]) -> _Predicate:
    """Return a predicate for runs on every view of their dataset, in the file's order."""
    counts = {name: len(entry.widths) for name, entry in CATALOGUE.items()}
    for run in known:
        # An older run does not say how many views it left out, but its highest one is a bound.
        count = max(len(run.views) + run.extra.unused_views, max(run.views) + 1)
        counts[run.dataset] = max(count, counts.get(run.dataset, 0))
    return lambda run: run.views == tuple(range(counts[run.dataset]))


def _describe_runs(runs: Collection[Run]) -> str:
    """Return a sentence on the methods, datasets and rates of the runs."""
    methods = listing(sorted(run.method for run in runs))
    datasets = listing(sorted(run.dataset for run in runs))
    blocks = sorted((run.holdout, run.experiment.rate) for run in runs)
    rates = listing(format_rate(f"{rate:g}", holdout) for holdout, rate in blocks)
    return f"There are runs of {methods} on {datasets} at rates {rates}."


def _resolve_methods(typed: Collection[str], runs: Collection[Run]) -> Collection[str]:
    """Return the stored names of the methods that the typed names refer to."""
    known: dict[str, list[str]] = {}
    distinct = {(run.method, run.extra): run for run in runs}
    for run in distinct.values():
        known.setdefault(run.method, []).extend(run.spellings)
    return {method for name in typed for method in best_matches(name, known, "stored method")}


def _resolve_datasets(typed: Collection[str], runs: Collection[Run]) -> Collection[str]:
    """Return the stored names of the datasets that the typed names refer to.

    A file can also be named by the path that it was run with, or by that path's last part.
    """
    known = {name: [name] for name in CATALOGUE}
    for name, path in {(run.dataset, run.extra.dataset_reference) for run in runs}:
        known.setdefault(name, [name]).extend(filter(None, [path, PurePath(path).name]))
    return {dataset for name in typed for dataset in best_matches(name, known, "stored dataset")}


def _has_value(known: Collection[Run], key: str, value: Any) -> _Predicate:
    """Return a predicate for runs whose parameter `key` has this value.

    A key of the form `method.parameter` filters that method's runs, and keeps all other methods'.
    """
    owner, _, name = key.rpartition(".")
    owners = _resolve_methods([owner], known) if owner else None
    forms = canonical(value), [value], "none" if value is None else value

    def has(params: Mapping[str, Any]) -> bool:
        """Return whether the parameters hold the value, in any of its forms."""
        return any(fold(each) == fold(name) and params[each] in forms for each in params)

    return lambda run: has(run.params) or (owners is not None and run.method not in owners)
