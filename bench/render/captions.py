"""The sentences and notes that tell a reader how a set of cells was made."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib.metadata import version

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.notes import Kind, Note, counted, detail, grouped, listing
from imvc.bench.analysis.timing import Times
from imvc.bench.plan.checkpoints import tuning_rule
from imvc.bench.plan.parsing import format_percent, format_settings
from imvc.bench.plan.protocol import VERSION
from imvc.datasets.catalogue import dataset_title
from imvc.datasets.masks import MEANINGS
from imvc.datasets.preparation import MEANINGS as STEPS

_MAX_CAVEAT_LENGTH = 120
_SUMMARIES = {
    Kind.FAILED: "Some seeds failed",
    Kind.NOT_APPLICABLE: "Not applicable to some data",
    Kind.STALE: "Out of date",
    Kind.DOUBT: "In doubt",
    Kind.CAVEAT: "With a caveat in the notes",
    Kind.LAST_EPOCH_ONLY: "At the last epoch, since stored without checkpoints",
    Kind.UNMEASURED: "Not measured on every seed",
    Kind.NOT_TUNED: "Not tuned, since every trial failed",
    Kind.FAILED_TRIALS: "Some trials failed",
}


def sentences(*parts: str) -> str:
    """Join the non-empty `parts` with spaces."""
    return " ".join(filter(None, parts))


def seeds_phrase(cells: Iterable[Cell], statistic: str = "mean ± standard deviation") -> str:
    """Return a phrase for the `statistic` of `cells`, such as "mean over up to 5 seeds"."""
    counts = {len(cell.successes) for cell in cells} - {0}
    if not counts:
        return "no run succeeded"
    if counts == {1}:
        return "one seed"
    return f"{statistic} over {'up to ' if len(counts) > 1 else ''}{max(counts)} seeds"


def scores_sentence(cells: Cells, no_spread: bool = False) -> str:
    """Return a caption's sentence on what was scored, over which seeds, and at which epoch."""
    seeds = seeds_phrase(cells, "mean") if no_spread else seeds_phrase(cells)
    shares = {cell.first.holdout for cell in cells}
    if len(shares) == 1 and (share := max(shares)):
        scored = f"on the held-out {format_percent(share)} of the samples"
        return f"Scores in percent {scored} ({seeds}), {cells.rule.caption}."
    mixed = "Blocks marked held out score only those samples." if any(shares) else ""
    return sentences(f"Scores in percent ({seeds}), {cells.rule.caption}.", mixed)


def tuning_sentence(cells: Cells) -> str:
    """Return the sentence that settings are tuned, if the rows' names leave that out.

    They leave it out where most rows of `cells` are tuned. Otherwise the sentence is empty.
    """
    if not cells.most_rows_are_tuned:
        return ""
    has_exceptions = any(row.name != row.label and not row.is_tuned for row in cells.rows)
    return f"Settings are tuned without labels{', unless marked' if has_exceptions else ''}."


def seeds_notes(cells: Cells) -> list[Note]:
    """Return one note on the rows that have fewer seeds than others, or other ones."""
    scored = cells.where(lambda cell: cell.successes)
    most = max((len(cell.successes) for cell in scored), default=0)
    by_count: dict[str, list[str]] = {}
    for row, row_cells in grouped(scored, lambda cell: cell.row).items():
        counts = sorted({len(cell.successes) for cell in row_cells})
        if counts[0] < most:
            span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
            by_count.setdefault(span, []).append(row.name)
    seeds_differ = False
    for rivals in scored.rivals():
        seed_sets = {frozenset(run.seed for run in cell.successes) for cell in rivals}
        if len(seed_sets) > 1:
            seeds_differ = True
    parts = [f"{span} for {listing(names)}" for span, names in sorted(by_count.items())]
    text = sentences(
        f"Seeds, where fewer than {most}: {'; '.join(parts)}." if parts else "",
        "Not all rows have the same seeds; each two are compared on those that they share."
        if seeds_differ
        else "",
    )
    return [Note(Kind.SEEDS, text)] if text else []


def preparation_notes(cells: Cells) -> list[Note]:
    """Return a note for each preparation step of `cells`, with the datasets that had it."""
    prepared: dict[str, set[str]] = {}
    for run in (cell.first for cell in cells):
        for steps in run.preparation:
            for step in filter(None, steps.split("+")):
                prepared.setdefault(step, set()).add(dataset_title(run.dataset))
    return [
        detail(f"Prepared with {STEPS[step]}: {listing(sorted(datasets))}.")
        for step, datasets in sorted(prepared.items())
    ]


def _holdout_notes(cells: Cells) -> list[Note]:
    """Return a note on how the held-out samples were scored, if any cell has some."""
    shares = sorted({cell.first.holdout for cell in cells} - {0})
    if not shares:
        return []
    text = (
        f"Held out: {' or '.join(map(format_percent, shares))} of the samples, the same for every "
        "method and seed. They alone are scored, by predict. Fitting, tuning and the choice of "
        "checkpoint see only the others."
    )
    return [Note(Kind.HELD_OUT, text)]


def protocol_notes(cells: Cells) -> list[Note]:
    """Return notes on the holdout, masks, reduced precision and preparation of `cells`."""
    runs = [cell.first for cell in cells]
    texts = [
        f"Under the {mask} mask, the rate is {MEANINGS[mask]}."
        for mask in sorted({run.experiment.mask for run in runs})
    ]
    by_precision = grouped(runs, lambda run: run.params.get("matmul_precision", "float32"))
    texts += [
        f"Trained with {name} products: {listing(run.title for run in same_precision)}."
        for name, same_precision in by_precision.items()
        if name != "float32"
    ]
    return [*_holdout_notes(cells), *map(detail, texts), *preparation_notes(cells)]


def times_sentence(times: Times) -> str:
    """Return the sentence that says on which hardware `times` were measured, if any were."""
    if times.machine is None:
        return ""
    hardware, threads, is_compiled = times.machine
    compiling = ", compiling included" if is_compiled else ""
    where = f"{hardware} with {threads} thread{'' if threads == 1 else 's'}"
    return f"Times are mean seconds of training on {where}{compiling}."


def times_notes(times: Times) -> list[Note]:
    """Return notes on the runs that `times` leaves out: timed differently, or not at all."""
    texts = []
    if times.machine and times.others:
        is_compiling = any(other.compiled != times.machine.compiled for other in times.others)
        texts.append(
            f"Left out are the times of {counted(len(times.others), 'run')} on other hardware or "
            f"thread counts{', or compiled otherwise' if is_compiling else ''}."
        )
    if times.untimed:
        texts.append(f"No time is stored for {times.untimed} of the runs.")
    return [Note(Kind.TIMES, text) for text in texts]


def board_version() -> str:
    """Return the versions of the package and of the leaderboard's protocol, as one phrase."""
    return f"imvc-bench {version('imvc-bench').removesuffix('.0')} (leaderboard {VERSION})"


def shipped_notes(cells: Cells) -> list[Note]:
    """Return a note that says which runs of `cells` are reference runs.

    The runs that ship with the package must never be mistaken for the user's own.
    """
    shipped = [run for run in cells.runs if run.is_shipped]
    if not shipped:
        return []
    release = board_version()
    if len(shipped) == len(cells.runs):
        return [Note(Kind.SHIPPED, f"These are the reference runs of {release}.")]
    user_titles = [run.title for run in cells.runs if not run.is_shipped]
    both = {run.title for run in shipped} & set(user_titles)
    partly = f", and so are some of {listing(sorted(both))}" if both else ""
    text = (
        f"All results but those of {listing(user_titles)} are reference runs of {release}{partly}."
    )
    return [Note(Kind.SHIPPED, text)]


def _serious_notes(cells: Cells, metrics: Collection[str]) -> list[tuple[Note, Cell]]:
    """Return each serious note of the cells, paired with its cell."""
    found = ((note, cell) for cell in cells for note in cell.notes_on(metrics))
    return [(note, cell) for note, cell in found if note.kind.is_serious]


def warnings(cells: Cells, metrics: Collection[str] = ()) -> list[Note]:
    """Return the cells' serious notes for a figure, which has no marks.

    Each kind names its rows in a serious note. The whole sentences follow as details.
    """
    brief: list[Note] = []
    details: list[Note] = []
    for kind, pairs in grouped(_serious_notes(cells, metrics), lambda pair: pair[0].kind).items():
        texts = []
        for note, same in grouped(pairs, lambda pair: pair[0]).items():
            names = listing(cell.row.name for _, cell in same)
            texts.append(note.text if note.text.startswith(names) else f"{names}: {note.text}")
        if kind is Kind.CAVEAT and len(" ".join(texts)) <= _MAX_CAVEAT_LENGTH:
            brief.append(Note(kind, " ".join(texts)))
            continue
        brief.append(
            Note(kind, f"{_SUMMARIES[kind]}: {listing(cell.row.name for _, cell in pairs)}.")
        )
        if kind not in (Kind.FAILED, Kind.LAST_EPOCH_ONLY):  # which have no more to say
            details += map(detail, texts)
    return brief + details


def _describe_search(cell: Cell) -> tuple[str, str]:
    """Return a phrase on how a cell was tuned, and one that lists the tuned parameters.

    The second is empty for a shipped row, whose parameters are in the tuning table.
    """
    assert cell.search is not None
    search = cell.search
    shortened = f" at {search.fraction:.0%} of the epochs" if search.fraction < 1 else ""
    way = (
        f"Tuned without labels, per dataset and rate, in {len(search.trials)} trials{shortened} "
        f"on seed {search.seed}'s mask"
    )
    return way, "" if cell.first.is_shipped else f"({listing(search.trials[0].values)})"


def _tuning_notes(cells: Cells, name: Callable[[Cell], str]) -> Iterator[Note]:
    """Yield a note for each way of tuning, with the rows that were tuned in that way."""
    rows_by_way: dict[str, list[str]] = {}
    tuned = cells.where(lambda cell: cell.search and cell.search.is_final)
    for row, row_cells in grouped(tuned, name).items():
        ways = grouped(row_cells, _describe_search)
        for (way, parameters), same in ways.items():
            places = listing(f"{cell.column} at rate {cell.block}" for cell in same)
            where = f" on {places}" if len(ways) > 1 else ""
            rows_by_way.setdefault(way, []).append(sentences(row + where, parameters))
    for way, rows in rows_by_way.items():
        yield detail(f"{way}: {'; '.join(rows)}.")


def unequal_tuning(cells: Cells) -> list[Note]:
    """Return notes on the rows of `cells` whose tuning is not comparable.

    Such a row had another number or length of trials than most, or its trials were compared at
    another checkpoint than the one shown.
    """
    searches = {}
    for cell in cells:
        if cell.search and cell.search.is_final and cell.successes:
            searches[cell] = cell.search
    trained = {cell: search for cell, search in searches.items() if cell.successes[0].epochs}
    budgets = {cell: f"{len(search.trials)} trials" for cell, search in searches.items()}
    lengths = {cell: f"{search.fraction:.0%} of the epochs" for cell, search in trained.items()}
    texts = []
    for ways in (budgets, lengths):
        if len(counts := Counter(ways.values())) > 1:
            usual = max(counts, key=counts.__getitem__)
            others = grouped((cell for cell in ways if ways[cell] != usual), ways.__getitem__)
            parts = [
                f"{listing(x.row.name for x in group)}: {way}" for way, group in others.items()
            ]
            texts.append(f"Not tuned alike. {'; '.join(parts)}; the others: {usual}.")
    shown = tuning_rule(cells.rule.name)
    otherwise = (cell for cell in trained if trained[cell].rule is not shown)
    for rule, group in grouped(otherwise, lambda cell: trained[cell].rule).items():
        texts.append(f"Trials were compared {rule.place}: {listing(x.row.name for x in group)}.")
    return [Note(Kind.UNEQUAL_TUNING, text) for text in texts]


def settings_notes(
    cells: Cells, varied: Collection[str] = (), title: str | None = None
) -> list[Note]:
    """Return notes on the rows that were tuned, changed, or left at our fallback settings.

    Parameters
    ----------
    cells
        The cells of a table or figure.
    varied
        The parameters that the study varies, which do not count as changes.
    title
        If given, all rows are of this one method.
    """

    def name(cell: Cell) -> str:
        """Return the name by which the notes call a cell's row."""
        return title or cell.row.name

    def changes(cell: Cell) -> str:
        """Format a cell's changed settings, apart from the varied ones."""
        return format_settings({k: value for k, value in cell.changes.items() if k not in varied})

    changed = []
    fallbacks = []
    for row, row_cells in grouped(cells, name).items():
        by_changes = grouped(row_cells, changes)
        for words, same in by_changes.items():
            where = f" on {listing(cell.column for cell in same)}" if len(by_changes) > 1 else ""
            if words:
                changed.append(f"{row}{where}: {words}")
        untuned = [cell for cell in row_cells if not cell.search]
        if columns := [cell.column for cell in untuned if cell.first.preset == "fallback"]:
            fallbacks.append(f"{row} on {listing(columns)}")
    lists = {
        "Changed from the defaults": changed,
        "The benchmark's fallback settings, since the authors released none": fallbacks,
    }
    others = [detail(f"{start}: {'; '.join(items)}.") for start, items in lists.items() if items]
    return [*unequal_tuning(cells), *_tuning_notes(cells, name), *others]


def figure_notes(cells: Cells, metrics: Collection[str] = ()) -> list[Note]:
    """Return all the notes for a figure that shows `metrics` of `cells`."""
    return (
        warnings(cells, metrics)
        + protocol_notes(cells)
        + settings_notes(cells)
        + shipped_notes(cells)
    )
