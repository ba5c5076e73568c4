"""What a reader must be told about a set of cells, in a caption or in notes."""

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

_LONGEST_CAVEAT = 120
_BRIEFLY = {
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


def seeds_phrase(cells: Iterable[Cell], statistic: str = "mean ± standard deviation") -> str:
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
    """Say what the rows' names leave out, where tuning is the rule."""
    if not cells.most_rows_are_tuned:
        return ""
    has_exceptions = any(row.name != row.label and not row.is_tuned for row in cells.rows)
    return f"Settings are tuned without labels{', unless marked' if has_exceptions else ''}."


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def seeds_notes(cells: Cells) -> list[Note]:
    """Return one note on the rows that have fewer seeds than others, or other ones."""
    scored = cells.where(lambda cell: cell.successes)
    most = max((len(cell.successes) for cell in scored), default=0)
    by_count: dict[str, list[str]] = {}
    for row, own in grouped(scored, lambda cell: cell.row).items():
        counts = sorted({len(cell.successes) for cell in own})
        if counts[0] < most:
            span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
            by_count.setdefault(span, []).append(row.name)
    seeds = [{frozenset(x.seed for x in cell.successes) for cell in own} for own in scored.rivals()]
    parts = [f"{span} for {listing(names)}" for span, names in sorted(by_count.items())]
    text = sentences(
        f"Seeds, where fewer than {most}: {'; '.join(parts)}." if parts else "",
        "Not all rows have the same seeds; each two are compared on those that they share."
        if any(len(own) > 1 for own in seeds)
        else "",
    )
    return [Note(Kind.SEEDS, text)] if text else []


def preparation_notes(cells: Cells) -> list[Note]:
    prepared: dict[str, set[str]] = {}
    for run in (cell.first for cell in cells):
        for step in (step for steps in run.preparation for step in steps.split("+") if step):
            prepared.setdefault(step, set()).add(dataset_title(run.dataset))
    return [
        detail(f"Prepared with {STEPS[step]}: {listing(sorted(datasets))}.")
        for step, datasets in sorted(prepared.items())
    ]


def holdout_notes(cells: Cells) -> list[Note]:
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
    """Return what was held out, what the rate means, any lower precision, and the preparation."""
    runs = [cell.first for cell in cells]
    texts = [
        f"Under the {mask} mask, the rate is {MEANINGS[mask]}."
        for mask in sorted({run.experiment.mask for run in runs})
    ]
    by_precision = grouped(runs, lambda run: run.params.get("matmul_precision", "float32"))
    texts += [
        f"Trained with {name} products: {listing(run.title for run in own)}."
        for name, own in by_precision.items()
        if name != "float32"
    ]
    return [*holdout_notes(cells), *map(detail, texts), *preparation_notes(cells)]


def times_sentence(times: Times) -> str:
    if times.machine is None:
        return ""
    hardware, threads, is_compiled = times.machine
    compiling = ", compiling included" if is_compiled else ""
    where = f"{hardware} with {threads} thread{'' if threads == 1 else 's'}"
    return f"Times are mean seconds of training on {where}{compiling}."


def times_notes(times: Times) -> list[Note]:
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
    return f"imvc-bench {version('imvc-bench').removesuffix('.0')} (leaderboard {VERSION})"


def shipped_notes(cells: Cells) -> list[Note]:
    """So that the runs that ship with the package never pass for the user's own."""
    shipped = [run for run in cells.runs if run.is_shipped]
    if not shipped:
        return []
    release = board_version()
    if len(shipped) == len(cells.runs):
        return [Note(Kind.SHIPPED, f"These are the reference runs of {release}.")]
    own = listing(run.title for run in cells.runs if not run.is_shipped)
    both = {run.title for run in shipped} & {x.title for x in cells.runs if not x.is_shipped}
    partly = f", and so are some of {listing(sorted(both))}" if both else ""
    text = f"All results but those of {own} are reference runs of {release}{partly}."
    return [Note(Kind.SHIPPED, text)]


def _with_notes(cells: Cells, metrics: Collection[str]) -> list[tuple[Note, Cell]]:
    found = ((note, cell) for cell in cells for note in cell.notes_on(metrics))
    return [(note, cell) for note, cell in found if note.kind.is_serious]


def warnings(cells: Cells, metrics: Collection[str] = ()) -> list[Note]:
    """Return the cells' serious notes for a figure, which has no marks.

    Each kind names its rows in a serious note. The whole sentences follow as details.
    """
    brief: list[Note] = []
    whole: list[Note] = []
    for kind, own in grouped(_with_notes(cells, metrics), lambda pair: pair[0].kind).items():
        texts = []
        for note, same in grouped(own, lambda pair: pair[0]).items():
            names = listing(cell.row.name for _, cell in same)
            texts.append(note.text if note.text.startswith(names) else f"{names}: {note.text}")
        if kind is Kind.CAVEAT and len(" ".join(texts)) <= _LONGEST_CAVEAT:
            brief.append(Note(kind, " ".join(texts)))
            continue
        brief.append(Note(kind, f"{_BRIEFLY[kind]}: {listing(x.row.name for _, x in own)}."))
        if kind not in (Kind.FAILED, Kind.LAST_EPOCH_ONLY):  # which have no more to say
            whole += map(detail, texts)
    return brief + whole


def _ways_of_tuning(cells: Cells, name: Callable[[Cell], str]) -> Iterator[Note]:
    found: dict[str, list[str]] = {}
    tuned = cells.where(lambda cell: cell.search and cell.search.is_final)
    for row, own in grouped(tuned, name).items():
        ways = grouped(own, _way_of_tuning)
        for (way, parameters), same in ways.items():
            places = listing(f"{cell.column} at rate {cell.block}" for cell in same)
            where = f" on {places}" if len(ways) > 1 else ""
            found.setdefault(way, []).append(sentences(row + where, parameters))
    for way, rows in found.items():
        yield detail(f"{way}: {'; '.join(rows)}.")


def _way_of_tuning(cell: Cell) -> tuple[str, str]:
    """And the parameters that were tuned, but for a shipped row: the tuning table has those."""
    assert cell.search is not None
    search = cell.search
    shortened = f" at {search.fraction:.0%} of the epochs" if search.fraction < 1 else ""
    way = (
        f"Tuned without labels, per dataset and rate, in {len(search.trials)} trials{shortened} "
        f"on seed {search.seed}'s mask"
    )
    return way, "" if cell.first.is_shipped else f"({listing(search.trials[0].values)})"


def unequal_tuning(cells: Cells) -> list[Note]:
    """Return a note on the rows that were tuned otherwise than most, or than they are shown."""
    searches = {x: x.search for x in cells if x.search and x.search.is_final and x.successes}
    trained = {cell: search for cell, search in searches.items() if cell.successes[0].epochs}
    budgets = {cell: f"{len(search.trials)} trials" for cell, search in searches.items()}
    lengths = {x: f"{search.fraction:.0%} of the epochs" for x, search in trained.items()}
    texts = []
    for ways in (budgets, lengths):
        if len(counts := Counter(ways.values())) > 1:
            usual = max(counts, key=counts.__getitem__)
            others = grouped((cell for cell in ways if ways[cell] != usual), ways.__getitem__)
            parts = [f"{listing(x.row.name for x in own)}: {way}" for way, own in others.items()]
            texts.append(f"Not tuned alike. {'; '.join(parts)}; the others: {usual}.")
    shown = tuning_rule(cells.rule.name)
    otherwise = (cell for cell in trained if trained[cell].rule is not shown)
    for rule, own in grouped(otherwise, lambda cell: trained[cell].rule).items():
        texts.append(f"Trials were compared {rule.place}: {listing(x.row.name for x in own)}.")
    return [Note(Kind.UNEQUAL_TUNING, text) for text in texts]


def settings_notes(
    cells: Cells, varied: Collection[str] = (), title: str | None = None
) -> list[Note]:
    """Say which rows were tuned, changed apart from what is `varied`, or left at our fallbacks.

    With a `title`, all rows are of that one method.
    """

    def name(cell: Cell) -> str:
        return title or cell.row.name

    def changes(cell: Cell) -> str:
        return format_settings({k: value for k, value in cell.changes.items() if k not in varied})

    changed, fallbacks = [], []
    for row, own in grouped(cells, name).items():
        by_changes = grouped(own, changes)
        for words, same in by_changes.items():
            where = f" on {listing(cell.column for cell in same)}" if len(by_changes) > 1 else ""
            if words:
                changed.append(f"{row}{where}: {words}")
        if ours := [x.column for x in own if x.first.preset == "fallback" and not x.search]:
            fallbacks.append(f"{row} on {listing(ours)}")
    lists = {
        "Changed from the defaults": changed,
        "The benchmark's fallback settings, since the authors released none": fallbacks,
    }
    others = [detail(f"{start}: {'; '.join(items)}.") for start, items in lists.items() if items]
    return [*unequal_tuning(cells), *_ways_of_tuning(cells, name), *others]


def figure_notes(cells: Cells, metrics: Collection[str] = ()) -> list[Note]:
    """Return all that goes with a figure of these cells."""
    return (
        warnings(cells, metrics)
        + protocol_notes(cells)
        + settings_notes(cells)
        + shipped_notes(cells)
    )
