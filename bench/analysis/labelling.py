"""Assign each run its block, row and column in a table.

Runs share a cell only if they differ in nothing but the seed.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple

from imvc.bench.analysis.citations import facts_of
from imvc.bench.analysis.notes import grouped, listing
from imvc.bench.analysis.results import Entry
from imvc.bench.plan.parsing import format_rate, format_settings
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import CATALOGUE, dataset_title
from imvc.methods.core.shipped import row_order

_MIN_TUNED_ROWS = 3
_CATALOGUE_ORDER = {name: place for place, name in enumerate(CATALOGUE)}


class Label(NamedTuple):
    """The text of a block or column, and the key that sorts it."""

    order: tuple[Any, ...]
    text: str


class RowLabel(NamedTuple):
    """The text of a row, and the key that sorts it."""

    order: tuple[Any, ...]
    text: str
    """Its name in CSV files and options."""
    plain: str
    """The same text without "(tuned)"."""
    is_tuned: bool


def block_labels(runs: Sequence[Run]) -> list[Label]:
    """Return each run's block: its rate, mask and held-out share.

    Runs are compared only within a block.
    """
    has_several_masks = len({run.experiment.mask for run in runs}) > 1

    def label(mask: str, rate: float, holdout: float) -> Label:
        """Return a block's label, which names the mask only if there are several."""
        text = f"{rate:.12g} ({mask})" if has_several_masks else f"{rate:.12g}"
        return Label((holdout, mask != "sample", mask, rate), format_rate(text, holdout))

    return [label(run.experiment.mask, run.experiment.rate, run.holdout) for run in runs]


def column_labels(runs: Sequence[Run], marks_views: bool = True) -> list[Label]:
    """Return each run's column, which is labelled with its dataset's title.

    Where two columns would share a title, add their views, preparation, folder or hash. With
    `marks_views`, views other than a dataset's usual ones are always named.
    """

    def data_key(run: Run) -> tuple[Any, ...]:
        """Return a key that the runs of one column share."""
        return run.dataset, run.views, run.experiment.data_hash

    one_per_column = {data_key(run): run for run in runs}.values()
    titles = {run: dataset_title(run.dataset) for run in one_per_column}

    def add_suffix(suffix: Callable[[Run], str], is_unusual: Callable[[Run], bool]) -> None:
        """Add a suffix to unusual runs' titles, and to equal titles that it tells apart."""
        for same in grouped(titles, titles.get).values():
            differs = len(set(map(suffix, same))) > 1
            for run in same:
                if differs or is_unusual(run):
                    titles[run] += f" ({suffix(run)})"

    add_suffix(
        lambda run: f"views {','.join(map(str, run.views))}",
        lambda run: marks_views and has_unusual_views(run),
    )
    add_suffix(lambda run: listing(filter(None, run.preparation)) or "unprepared", lambda _: False)
    for same in grouped(titles, titles.get).values():
        folders = {run: _folders(run) for run in same}
        levels = zip(*folders.values(), strict=False)
        n_shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for run, parts in folders.items():
            titles[run] = "/".join([*parts[n_shared:], titles[run]])
    add_suffix(lambda run: f"copy {run.experiment.data_hash[:6]}", lambda _: False)
    labels = {
        data_key(run): Label((dataset_order(run.dataset), len(run.views), title), title)
        for run, title in titles.items()
    }
    return [labels[data_key(run)] for run in runs]


def _folders(run: Run) -> tuple[str, ...]:
    """Return the folders of the path by which a run's dataset was named."""
    path = PurePath(run.extra.dataset_reference)
    return path.parent.parts[bool(path.anchor) :]


def dataset_order(name: str) -> int:
    """Return a dataset's position in the catalogue. Other datasets sort after all of those."""
    return _CATALOGUE_ORDER.get(name, len(CATALOGUE))


def has_unusual_views(run: Run) -> bool:
    """Return whether a run is on a catalogue dataset, but not on its usual views."""
    return run.dataset in CATALOGUE and list(run.views) != CATALOGUE[run.dataset].views


def asked_changes(entry: Entry) -> Mapping[str, Any]:
    """Return the user's changes to the defaults, without those that tuning chose."""
    return entry.search.fixed if entry.search else entry.run.overrides


def _asked_id(entry: Entry) -> str:
    """Return the id of the settings that the user asked for, before any tuning."""
    return entry.search.settings_id if entry.search else entry.run.settings_id


def row_labels(entries: Sequence[Entry], columns: Sequence[Label]) -> list[RowLabel]:
    """Return each entry's row: one per method, or one per variant if a column has several.

    Tuned and untuned runs of a method have separate rows.
    """
    methods = {entry.run.method: entry.run.title for entry in entries}
    by_title = grouped(methods, methods.get)
    # A search whose trials all failed stays in the tuned row, with a note, if another succeeded.
    tuned = {entry.run.method for entry in entries if entry.search and entry.search.is_final}

    def kind_of_row(index: int) -> tuple[str, bool]:
        """Return an entry's method, and whether it belongs in that method's tuned row."""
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
    """Return the suffix of each entry's row label, given one method's entries and columns.

    The suffix names the settings that tell variants apart. It is empty if no column has several.
    """
    variants: dict[Label, dict[str, Entry]] = {}
    for entry, column in placed:
        variants.setdefault(column, {})[_asked_id(entry)] = entry
    if all(len(by_id) == 1 for by_id in variants.values()):
        return [""] * len(placed)
    suffixes = {}
    for column, by_id in variants.items():
        by_changes = grouped(by_id.values(), lambda entry: format_settings(asked_changes(entry)))
        for changes, same in by_changes.items():
            # The same changes can still be different settings, where a default has moved.
            differences = _differences([entry.run for entry in same])
            for entry, difference in zip(same, differences, strict=True):
                words = " ".join(filter(None, [changes, difference]))
                suffixes[column, _asked_id(entry)] = f" ({words})" if words else ""
    return [suffixes[column, _asked_id(entry)] for entry, column in placed]


def _differences(runs: Sequence[Run]) -> list[str]:
    """Return, for each run, the text of the parameters and revision on which the runs differ."""
    all_settings = [{**run.params, "revision": run.revision} for run in runs]
    differing = []
    for key in sorted({key for settings in all_settings for key in settings}):
        values = {repr(settings.get(key, ...)) for settings in all_settings}
        if len(values) > 1:
            differing.append(key)
    return [
        format_settings({key: settings[key] for key in differing if key in settings})
        for settings in all_settings
    ]


def with_study_labels(entries: Sequence[Entry], labels: Sequence[RowLabel]) -> list[RowLabel]:
    """Return the row labels, with the study's label for each entry that has a slot.

    The study's rows keep its order, and come below all other rows.
    """
    by_label = grouped((entry for entry in entries if entry.slot), _slot_label)
    study_rows = {}
    for position, (text, same) in enumerate(by_label.items()):
        is_tuned = any(entry.search and entry.search.is_final for entry in same)
        study_rows[text] = RowLabel((1, position), text, text, is_tuned)

    def relabelled(entry: Entry, label: RowLabel) -> RowLabel:
        """Return the study's label, or else the given one, with "(reference)" if they clash."""
        if entry.slot:
            return study_rows[entry.slot.label]
        if label.text in study_rows:
            return label._replace(text=f"{label.text} (reference)")
        return label

    return [relabelled(*pair) for pair in zip(entries, labels, strict=True)]


def _slot_label(entry: Entry) -> str:
    """Return the label of an entry's slot, or an empty string if it has no slot."""
    return entry.slot.label if entry.slot else ""


def printed_names(
    rows: Mapping[RowLabel, str], marks_untuned: bool = False
) -> tuple[dict[RowLabel, str], bool]:
    """Return each row's printed name, and whether most rows are tuned.

    `rows` maps each row to its method. If at least three rows, and at least half of the tunable
    ones, are tuned, the names mark the untuned rows instead, unless two names would then be equal.
    With `marks_untuned`, one tuned row is enough for that.
    """

    def name(row: RowLabel) -> str:
        """Return a row's name for a table that marks the untuned rows."""
        is_exception = not row.is_tuned and facts_of(rows[row]).is_tunable
        return f"{row.plain} (untuned)" if is_exception else row.plain

    names = {row: name(row) for row in rows}
    tunable = sum(facts_of(method).is_tunable for method in rows.values())
    n_tuned = sum(row.is_tuned for row in rows)
    most_rows_are_tuned = n_tuned >= (1 if marks_untuned else max(_MIN_TUNED_ROWS, tunable / 2))
    if most_rows_are_tuned and len(set(names.values())) == len(names):
        return names, True
    return {row: row.text for row in rows}, False
