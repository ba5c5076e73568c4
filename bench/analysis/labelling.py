"""Where each run stands in a table: its block, row and column.

Runs share a cell only if they differ in nothing but the seed.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple

from imvc.bench.analysis.notes import grouped, listing
from imvc.bench.analysis.results import Entry
from imvc.bench.plan.parsing import format_rate, format_settings
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import CATALOGUE, dataset_title
from imvc.methods.core.shipped import row_order

_NOTHING_TO_TUNE = ("random", "kmeans", "concur")
_FEWEST_FOR_A_RULE = 3
_CATALOGUE_ORDER = {name: place for place, name in enumerate(CATALOGUE)}


class Label(NamedTuple):
    order: tuple[Any, ...]
    text: str


class RowLabel(NamedTuple):
    order: tuple[Any, ...]
    text: str
    """In CSV files and options."""
    plain: str
    """The same without the word on tuning."""
    is_tuned: bool


def block_labels(runs: Sequence[Run]) -> list[Label]:
    """Return each run's block: its rate, mask and held-out share. Only a block is compared."""
    has_several_masks = len({run.experiment.mask for run in runs}) > 1

    def label(mask: str, rate: float, holdout: float) -> Label:
        text = f"{rate:.12g} ({mask})" if has_several_masks else f"{rate:.12g}"
        return Label((holdout, mask != "sample", mask, rate), format_rate(text, holdout))

    return [label(run.experiment.mask, run.experiment.rate, run.holdout) for run in runs]


def column_labels(runs: Sequence[Run], marks_views: bool = True) -> list[Label]:
    """Return each run's dataset, with its views, preparation, folder or hash to tell two apart.

    With `marks_views`, views other than a dataset's usual ones are always named.
    """

    def data(run: Run) -> tuple[Any, ...]:
        return run.dataset, run.views, run.experiment.data_hash

    titles = {run: dataset_title(run.dataset) for run in {data(x): x for x in runs}.values()}

    def add(suffix: Callable[[Run], str], is_unusual: Callable[[Run], bool]) -> None:
        for same in grouped(titles, titles.get).values():
            differs = len(set(map(suffix, same))) > 1
            for run in same:
                if differs or is_unusual(run):
                    titles[run] += f" ({suffix(run)})"

    add(
        lambda run: f"views {','.join(map(str, run.views))}",
        lambda run: marks_views and has_unusual_views(run),
    )
    add(lambda run: listing(filter(None, run.preparation)) or "unprepared", lambda _: False)
    for same in grouped(titles, titles.get).values():
        folders = {run: _folders(run) for run in same}
        levels = zip(*folders.values(), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for run, own in folders.items():
            titles[run] = "/".join([*own[shared:], titles[run]])
    add(lambda run: f"copy {run.experiment.data_hash[:6]}", lambda _: False)
    labels = {
        data(run): Label((dataset_order(run.dataset), len(run.views), title), title)
        for run, title in titles.items()
    }
    return [labels[data(run)] for run in runs]


def _folders(run: Run) -> tuple[str, ...]:
    """Return the folders of the path by which a run's dataset was named."""
    path = PurePath(run.extra.dataset_reference)
    return path.parent.parts[bool(path.anchor) :]


def dataset_order(name: str) -> int:
    return _CATALOGUE_ORDER.get(name, len(CATALOGUE))


def has_unusual_views(run: Run) -> bool:
    return run.dataset in CATALOGUE and list(run.views) != CATALOGUE[run.dataset].views


def asked_changes(entry: Entry) -> Mapping[str, Any]:
    """Return the user's changes to the defaults, without those that tuning chose."""
    return entry.search.fixed if entry.search else entry.run.overrides


def _asked_id(entry: Entry) -> str:
    return entry.search.settings_id if entry.search else entry.run.settings_id


def row_labels(entries: Sequence[Entry], columns: Sequence[Label]) -> list[RowLabel]:
    """One row per method, or one per variant where a dataset has run it in several."""
    methods = {entry.run.method: entry.run.title for entry in entries}
    by_title = grouped(methods, methods.get)
    # A search in which every trial failed stays in its row, marked, if others did tune it.
    tuned = {entry.run.method for entry in entries if entry.search and entry.search.is_final}

    def kind_of_row(index: int) -> tuple[str, bool]:
        entry = entries[index]
        return entry.run.method, entry.search is not None and entry.run.method in tuned

    labels: dict[int, RowLabel] = {}
    for (method, is_tuned), indices in grouped(range(len(entries)), kind_of_row).items():
        title = methods[method] if len(by_title[methods[method]]) == 1 else method
        suffixes = _variant_suffixes([(entries[index], columns[index]) for index in indices])
        for index, suffix in zip(indices, suffixes, strict=True):
            text = f"{title} (tuned){suffix}" if is_tuned else title + suffix
            order = (0, row_order(method), is_tuned, text)
            labels[index] = RowLabel(order, text, title + suffix, is_tuned)
    return [labels[index] for index in range(len(entries))]


def _variant_suffixes(placed: Sequence[tuple[Entry, Label]]) -> list[str]:
    by_column = grouped(placed, lambda each: each[1])
    variants = {
        column: {_asked_id(entry): entry for entry, _ in own} for column, own in by_column.items()
    }
    if all(len(own) == 1 for own in variants.values()):
        return [""] * len(placed)
    suffixes = {}
    for column, own in variants.items():
        by_changes = grouped(own.values(), lambda entry: format_settings(asked_changes(entry)))
        for changes, same in by_changes.items():
            # The same changes can still be different settings, where a default has moved.
            differences = _differences([entry.run for entry in same])
            for entry, difference in zip(same, differences, strict=True):
                words = " ".join(filter(None, [changes, difference]))
                suffixes[column, _asked_id(entry)] = f" ({words})" if words else ""
    return [suffixes[column, _asked_id(entry)] for entry, column in placed]


def _differences(runs: Sequence[Run]) -> list[str]:
    settings = [{**run.params, "revision": run.revision} for run in runs]
    keys = sorted({key for each in settings for key in each})
    differing = [key for key in keys if len({repr(each.get(key, ...)) for each in settings}) > 1]
    return [format_settings({k: each[k] for k in differing if k in each}) for each in settings]


def with_study_labels(entries: Sequence[Entry], labels: Sequence[RowLabel]) -> list[RowLabel]:
    """Give the entries that have a slot its label, in the study's order, below all other rows."""
    by_label = grouped((entry for entry in entries if entry.slot), _slot_label)
    own = {
        text: RowLabel((1, place), text, text, any(x.search and x.search.is_final for x in same))
        for place, (text, same) in enumerate(by_label.items())
    }

    def relabelled(entry: Entry, label: RowLabel) -> RowLabel:
        if entry.slot:
            return own[entry.slot.label]
        if label.text in own:
            return label._replace(text=f"{label.text} (reference)")
        return label

    return [relabelled(*pair) for pair in zip(entries, labels, strict=True)]


def _slot_label(entry: Entry) -> str:
    return entry.slot.label if entry.slot else ""


def printed_names(rows: Mapping[RowLabel, str]) -> tuple[dict[RowLabel, str], bool]:
    """Return each row's name in print, and whether tuning is the rule. `rows` give their methods.

    Where it is the rule, the exceptions are marked instead.
    """

    def name(row: RowLabel) -> str:
        is_exception = not row.is_tuned and rows[row] not in _NOTHING_TO_TUNE
        return f"{row.plain} (untuned)" if is_exception else row.plain

    names = {row: name(row) for row in rows}
    tunable = sum(method not in _NOTHING_TO_TUNE for method in rows.values())
    is_rule = sum(row.is_tuned for row in rows) >= max(_FEWEST_FOR_A_RULE, tunable / 2)
    if is_rule and len(set(names.values())) == len(names):
        return names, True
    return {row: row.text for row in rows}, False
