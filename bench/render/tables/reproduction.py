"""The HSACC paper's tables in its own layout, with each published figure beside ours."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells, arrange
from imvc.bench.analysis.claims import Claim
from imvc.bench.analysis.notes import Kind, Note, detail, grouped, listing
from imvc.bench.analysis.reproduction import (
    FURTHER_ABLATION,
    RATE,
    TIMED_ON,
    Reproduction,
    other_changes,
    published_table,
)
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL
from imvc.bench.analysis.timing import comparable_times, run_seconds
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.study_files import shipped_study
from imvc.bench.published import TABLE2_TERMS, Published
from imvc.bench.render import captions
from imvc.bench.render.footnotes import Footnotes, flags
from imvc.bench.render.table import Caption, Line, Table, Value, plain_table
from imvc.bench.render.tables.scores import score_of
from imvc.bench.store.reference import shipped_runs
from imvc.datasets.catalogue import CATALOGUE, dataset_title

NOT_RUN = "not run"
_PAPER = "paper"
_SOURCE = "Each column headed paper is from Ding et al. (NeurIPS 2025)"
_RELEASED = Note(
    Kind.BY_LABELS,
    "As HSACC's released code, which gave the paper its HSACC figures: its mask hides fewer views "
    "than the rate says, and the labels choose the checkpoint.",
)


class _Pair(NamedTuple):
    """Our cell and the published scores, for one dataset in one row."""

    ours: Cell | None
    published: Published | None = None


class _Row(NamedTuple):
    """One row of a paper's table, before its values are formatted."""

    stub: tuple[str, ...]
    pairs: Mapping[str, _Pair]
    """Keyed by the heading of their dataset."""
    notes: Sequence[Note] = ()
    is_set_apart: bool = False


def _stand_in_notes(cell: Cell) -> list[Note]:
    """Return a caveat if the cell's dataset is a stand-in for the paper's."""
    if not (real := CATALOGUE[cell.first.dataset].stands_in_for):
        return []
    text = (
        f"{dataset_title(cell.first.dataset)} is a stand-in: its scores are not those of "
        f"{dataset_title(real)}, and reproduce nothing."
    )
    return [Note(Kind.CAVEAT, text)]


def _change_notes(cell: Cell) -> list[Note]:
    """Return a caveat if the cell's settings differ from the preset, beyond those varied."""
    if not (changes := other_changes(cell.entries[0])):
        return []
    start = "Shortened or otherwise changed" if "epochs" in changes else "Changed"
    return [Note(Kind.CAVEAT, f"{start} from the preset: {format_settings(changes)}.")]


def standing_notes(cell: Cell) -> list[Note]:
    """Return caveats on how `cell` differs from the paper's experiment."""
    return [*_stand_in_notes(cell), *_change_notes(cell)]


def _record(row: _Row, stub: Sequence[str], heading: str) -> dict[str, Any]:
    """Return the CSV record of one row on the dataset under `heading`."""
    cell, published = row.pairs[heading]
    record: dict[str, Any] = {**dict(zip(stub, row.stub, strict=True)), "Dataset": heading}
    for metric in METRICS:
        name = METRIC_NAMES[metric]
        record[name] = cell.mean(metric) if cell else None
        record[f"{name} sd"] = cell.sd(metric) if cell else None
        record[f"{name} {_PAPER}"] = published.scores[metric] if published else None
    notes = [*standing_notes(cell), *cell.notes] if cell else []
    record |= {
        "seeds": len(cell.successes) if cell else 0,
        "flags": flags(notes) if cell else NOT_RUN,
    }
    return {key: nan if value is None else value for key, value in record.items()}


def _beside_published(caption: Caption, stub: tuple[str, ...], rows: Sequence[_Row]) -> Table:
    """Return a table with ACC, NMI and ARI under each dataset, and the published ones beside."""
    footnotes = Footnotes()
    headings = list(rows[0].pairs)
    is_published = {name: any(row.pairs[name].published for row in rows) for name in headings}
    cells = [pair.ours for row in rows for pair in row.pairs.values() if pair.ours]

    def values(heading: str, pair: _Pair) -> list[Value]:
        """Return one dataset's values in a line: each of our scores, then the published one."""
        cell, published = pair
        result = []
        for metric in METRICS:
            score = score_of(cell, metric)._replace(spread=None) if cell else Value(NOT_RUN)
            if metric == METRICS[0] and cell:
                shown = [note for note in cell.notes if note.kind is not Kind.REMARK]
                score = score._replace(marks=footnotes.marks([*_change_notes(cell), *shown]))
            result.append(score)
            if is_published[heading]:
                result.append(Value(published.scores[metric] if published else None))
        return result

    lines = [
        Line(
            row.stub,
            [value for heading in headings for value in values(heading, row.pairs[heading])],
            footnotes.marks(row.notes),
            is_set_apart=row.is_set_apart,
        )
        for row in rows
    ]
    columns = []
    for heading in headings:
        for metric in METRICS:
            columns.append((heading, METRIC_NAMES[metric]))
            if is_published[heading]:
                columns.append((heading, _PAPER))
    data = pd.DataFrame(_record(row, stub, heading) for row in rows for heading in headings)
    return Table(
        caption,
        stub,
        columns,
        lines,
        data,
        _notes(cells),
        footnotes=footnotes,
        run_ids=frozenset(run.id for cell in cells for run in cell.runs),
    )


def _notes(cells: Sequence[Cell]) -> list[Note]:
    """Return a table's notes: stand-ins, seeds, protocol, fallbacks, remarks and shipped runs."""
    if not cells:
        return []
    stand_ins = [note for cell in cells for note in _stand_in_notes(cell)]
    together = Cells(cells, cells[0].rule, [], [])
    remarks = (note.text for cell in cells for note in cell.notes if note.kind is Kind.REMARK)
    return [
        *dict.fromkeys(stand_ins),
        _seeds_note(cells),
        *captions.protocol_notes(together),
        *_fallback_notes(cells),
        *(detail(f"In some cells: {text}") for text in dict.fromkeys(remarks)),
        *captions.shipped_notes(together),
    ]


def _seeds_note(cells: Sequence[Cell]) -> Note:
    """Return the note on how many seeds succeeded on each dataset."""
    spans = []
    for dataset, group in grouped(cells, lambda cell: dataset_title(cell.first.dataset)).items():
        counts = [len(cell.successes) for cell in group]
        span = "–".join(map(str, sorted({min(counts), max(counts)})))
        spans.append(f"{span} on {dataset}")
    text = f"Seeds: {listing(spans)}. The CSV file has each cell's number and spread."
    return Note(Kind.SEEDS, text)


def _fallback_notes(cells: Sequence[Cell]) -> list[Note]:
    """Return a note on the cells that ran with our fallback settings, if there are any."""
    fallbacks = [cell for cell in cells if cell.first.preset == "fallback"]
    if not fallbacks:
        return []
    places = []
    for method, group in grouped(fallbacks, lambda cell: cell.first.title).items():
        datasets = listing(dataset_title(cell.first.dataset) for cell in group)
        places.append(f"{method} on {datasets}")
    return [detail(f"Our fallback settings, for want of the authors': {'; '.join(places)}.")]


def _caption(title: str, reproduction: Reproduction) -> Caption:
    """Return a caption that says how our scores were taken, and credits the paper's."""
    return Caption(
        title, f"Ours are untuned means in percent, {reproduction.rule.caption}. {_SOURCE}."
    )


def table1(reproduction: Reproduction) -> Table | None:
    """Return the paper's Table 1 (methods by rate) beside ours, or None if nothing is selected."""
    published = {
        (scores.method, scores.dataset, scores.rate): scores for scores in published_table(1)
    }
    titles = {run.method: run.title for run in shipped_runs().values()}
    in_paper = {method for method, _, _ in published}
    not_in_paper = (method for method in reproduction.table1_methods if method not in in_paper)
    first_extra = next(not_in_paper, None)

    def row(method: str, rate: float, released: bool = False) -> _Row:
        """Return a method's row at one rate, under our protocol or HSACC's released one."""
        pairs = {
            dataset_title(dataset): _Pair(
                reproduction.cell(method, dataset, rate, released),
                published.get((method, dataset, rate)),
            )
            for dataset in reproduction.table1_datasets
        }
        name = f"{titles[method]}, as released" if released else titles[method]
        return _Row(
            (f"{rate:g}", name), pairs, [_RELEASED] if released else [], method == first_extra
        )

    rows = []
    methods: list[str | None] = []
    for rate in shipped_study("table1").rates:
        for method in reproduction.table1_methods:
            rows.append(row(method, rate))
            methods.append(method)
            if method == "hsacc":
                rows.append(row(method, rate, released=True))
                methods.append(None)
    if not rows or not reproduction.table1_datasets:
        return None
    table = _beside_published(
        _caption("The HSACC paper's Table 1 beside ours", reproduction), ("Rate", "Method"), rows
    )
    table.in_blocks = True
    table.notes.insert(0, Note(Kind.CAVEAT, "The paper does not say how it ran its baselines."))
    _add_seconds(table, reproduction, methods)
    return table


def _add_seconds(table: Table, reproduction: Reproduction, methods: Sequence[str | None]) -> None:
    """Add the time of each line's method, marked with the machine that it was taken on."""
    timed = [reproduction.cell(method, TIMED_ON, RATE) for method in reproduction.table1_methods]
    cells = arrange([entry for cell in timed if cell for entry in cell.entries], reproduction.rule)
    footnotes = table.footnotes
    assert isinstance(footnotes, Footnotes)
    seconds: dict[str | None, Value] = {}
    while (times := comparable_times(cells, run_seconds)).seconds:
        marks = footnotes.marks([Note(Kind.TIMES, captions.times_sentence(times))])
        for timed_cell, time in times.seconds.items():
            seconds[timed_cell.row.method] = Value(time, marks=marks, form=".1f")
        cells = cells.only(cell for cell in cells if cell not in times.seconds)
    if seconds:
        table.columns.append((f"{dataset_title(TIMED_ON)} at {RATE}", "Seconds"))
        values = [seconds.get(method, Value()) for method in methods]
        for line, value in zip(table.lines, values, strict=True):
            line.values.append(value)
        by_name = {
            line.stub[1]: value.value for line, value in zip(table.lines, values, strict=True)
        }
        table.data["Seconds"] = table.data["Method"].map(by_name).astype(float)


def table2(reproduction: Reproduction) -> Table | None:
    """Return the paper's Table 2 (the ablation) beside ours, or None if it has no dataset."""
    real = shipped_study("table2").datasets[0]
    ablations = [*reproduction.varied("table2"), *reproduction.varied("table2", FURTHER_ABLATION)]
    columns: dict[str, Mapping[str, Cell]] = (
        {dataset_title(real): {}} if reproduction.shows(real) else {}
    )
    for ablation in ablations:
        heading = dataset_title(ablation.cells.cells[0].first.dataset)
        if ablation.cells.rule is not reproduction.rule:
            columns.pop(heading, None)
            heading += ", last epoch"
        columns[heading] = {cell.row.label: cell for cell in ablation.cells}
    if not columns:
        return None
    rows = []
    for number, published in enumerate(published_table(2), start=1):
        model = f"M-{number}"
        ticks = ("" if term in published.without else "✓" for term in TABLE2_TERMS)
        pairs = {
            heading: _Pair(
                cells.get(model),
                published if heading.partition(",")[0] == dataset_title(real) else None,
            )
            for heading, cells in columns.items()
        }
        rows.append(_Row((model, *ticks), pairs))
    caption = _caption(
        f"The HSACC paper's Table 2 beside ours: HSACC's loss terms, at rate {RATE}", reproduction
    )
    table = _beside_published(caption, ("Model", *map(str.upper, TABLE2_TERMS)), rows)
    table.notes.insert(
        0,
        Note(
            Kind.CAVEAT,
            "The paper's figures have an easier mask, and checkpoints chosen by the labels.",
        ),
    )
    return table


def table3(reproduction: Reproduction) -> Table | None:
    """Return the paper's Table 3 (more views) beside ours, or None if it is not selected."""
    dataset = shipped_study("table3").datasets[0]
    if not reproduction.shows(dataset):
        return None
    heading = dataset_title(dataset)
    rows = []
    ours = reproduction.varied("table3")
    for name, tables in (("ours", ours), ("as released", reproduction.varied("table3_released"))):
        cells = {cell.slot.n_views: cell for table in tables for cell in table.cells}
        for published in published_table(3):
            count = len(published.views)
            pairs = {heading: _Pair(cells.get(count), published)}
            rows.append(_Row((name, str(count)), pairs, [] if tables is ours else [_RELEASED]))
    caption = _caption(
        f"The HSACC paper's Table 3 beside ours: HSACC with more views, at rate {RATE}",
        reproduction,
    )
    table = _beside_published(caption, ("Protocol", "Views"), rows)
    table.in_blocks = True

    times = comparable_times(ours[0].cells, run_seconds) if ours else None
    table.columns += [(heading, "Seconds"), (heading, _PAPER)]
    seconds = []
    for line, row in zip(table.lines, rows, strict=True):
        cell, theirs = row.pairs[heading]
        assert theirs is not None
        seconds.append((times.seconds.get(cell) if times and cell else None, theirs.seconds))
        line.values.extend(Value(each, form=".1f") for each in seconds[-1])
    table.data[["Seconds", f"Seconds {_PAPER}"]] = pd.DataFrame(seconds, dtype=float)
    timing = captions.sentences(
        captions.times_sentence(times) if times else "",
        "The paper's are from an RTX 4070, and it does not state this table's rate.",
    )
    table.notes.insert(0, Note(Kind.TIMES, timing))
    return table


def claims_table(claims: Sequence[Claim], reproduction: Reproduction) -> Table:
    """Return the table of the paper's `claims`, each with our measurement and verdict."""
    data = pd.DataFrame(
        {
            "Where": claim.where,
            "Claim": claim.text,
            "Measured": claim.measured,
            "Verdict": claim.support.value,
        }
        for claim in claims
    )
    caption = Caption(
        "What the HSACC paper claims, and what we measured",
        f"Figures are points of ACC under the sample mask, {reproduction.rule.caption}.",
    )
    note = Note(
        Kind.VERDICT,
        f"A test needs {FEWEST_SEEDS} seeds of the preset on the real data. A claim holds if each "
        f"of its comparisons passes a paired t-test at {LEVEL}. It does not hold if one goes the "
        "other way, with Holm's correction. Pairs with a run that lacks checkpoints are compared "
        "at the last epoch.",
    )
    return plain_table(caption, data, 3, [note])


def paper_tables(reproduction: Reproduction) -> dict[str, Table | None]:
    """Return the paper's three tables beside those of `reproduction`, keyed by file name."""
    return {
        "table1": table1(reproduction),
        "table2": table2(reproduction),
        "table3": table3(reproduction),
    }
