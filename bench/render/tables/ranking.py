"""Rankings as tables: the summary, each metric's ranks, and the board with every dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan
from typing import Any

import pandas as pd

from imvc.bench.analysis.cells import TableRow
from imvc.bench.analysis.citations import MethodFacts, facts_of
from imvc.bench.analysis.confidence_set import FEWEST_DATASETS
from imvc.bench.analysis.notes import Kind, Note, counted, detail
from imvc.bench.analysis.ranking import Ranking, Standing
from imvc.bench.analysis.significance import LEVEL
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.render import captions
from imvc.bench.render.footnotes import Footnotes, flags
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.bench.render.tables.scores import score_of
from imvc.bench.render.verdict import left_out, method_note, verdict_sentences

_SMALLEST_DECIMAL_P = 0.001
_PARTLY_TIMED = detail("Timed on a processor on only some of these datasets.")
_SECONDS = detail("Seconds are the median over datasets of one run on a processor, without trials.")


def _serious_notes(standing: Standing, metric: str) -> list[Note]:
    """Return the serious notes of a standing's cells."""
    notes = [note for cell in standing.cells for note in cell.notes_on([metric])]
    return [note for note in notes if note.kind.is_serious]


def seeds_of(standing: Standing) -> str:
    """Return the number of seeds per dataset of `standing`, or their range, such as "3–5"."""
    counts = sorted({len(cell.runs) for cell in standing.cells})
    return "–".join(map(str, dict.fromkeys([*counts[:1], *counts[-1:]])))


def _p_value(p: float) -> Value:
    """Return a p-value with three decimals, or with an exponent if it is below 0.001."""
    return Value(p, form=".1e" if p < _SMALLEST_DECIMAL_P else ".3f")


def _values(ranking: Ranking, standing: Standing) -> dict[str, Value]:
    """Return the values of one line of the summary, keyed by heading."""
    places = dict.fromkeys(ranking.places.get(standing.row, ()))
    is_first = standing.rank == ranking.ranked[0].rank
    record = "/".join(map(str, standing.record)) if len(standing.leads) else None
    return {
        "Rank": Value(standing.rank, emphasis="best" if is_first else "", form=".2f"),
        "Places (95%)": Value("–".join(map(str, places)) or None),
        f"Mean {METRIC_NAMES[ranking.metric]}": Value(standing.mean),
        "Datasets": Value(standing.n_in_mean),
        "Seeds": Value(seeds_of(standing) or None),
        "W/T/L": Value(record),
        "p": _p_value(ranking.p_of(standing)) if ranking.can_test else Value(),
    }


def _lines(ranking: Ranking, footnotes: Footnotes) -> list[Line]:
    """Return a ranking's lines, with the unranked methods below a rule."""
    return [
        Line(
            stub=(ranking.block, standing.row.name),
            values=list(_values(ranking, standing).values()),
            marks=footnotes.marks(_serious_notes(standing, ranking.metric)),
            cite=standing.row.cite,
            is_set_apart=standing in ranking.unranked[:1],
        )
        for standing in (*ranking.ranked, *ranking.unranked)
    ]


def ranking_numbers(ranking: Ranking) -> pd.DataFrame:
    """Return the rows of the CSV file of `ranking`, with the unranked methods last."""

    def record(standing: Standing) -> dict[str, Any]:
        """Return one method's row."""
        wins, ties, losses = standing.record
        best, worst = ranking.places.get(standing.row, (nan, nan))
        return {
            "rate": ranking.block,
            "method": standing.row.label,
            "rank": standing.rank,
            "rank_low": best,
            "rank_high": worst,
            "mean": standing.mean,
            "low": standing.mean_interval[0],
            "high": standing.mean_interval[1],
            "datasets": standing.n_in_mean,
            "seeds": min((len(cell.runs) for cell in standing.cells), default=0),
            "wins": wins,
            "ties": ties,
            "losses": losses,
            "p": standing.p,
            "p_holm": standing.p_holm,
            "p_set": ranking.set_p.get(standing.row, nan),
            "against": ranking.rival.label,
            "metric": METRIC_NAMES[ranking.metric],
            "flags": flags(_serious_notes(standing, ranking.metric)),
        }

    return pd.DataFrame(map(record, (*ranking.ranked, *ranking.unranked)))


def ranked_by(ranking: Ranking) -> str:
    """Return the caption's sentences on the metric, checkpoint and tuning of `ranking`."""
    return captions.sentences(
        f"Methods are ranked by {METRIC_NAMES[ranking.metric]}, {ranking.cells.rule.caption}.",
        captions.tuning_sentence(ranking.cells),
    )


def _shared_notes(rankings: Sequence[Ranking]) -> list[Note]:
    """Return the notes of all rankings, each once.

    A note that holds at only some rates names them, unless it is a detail.
    """
    blocks_by_note: dict[Note, list[str]] = {}
    for ranking in rankings:
        cells = ranking.cells
        about_runs = captions.protocol_notes(cells) + captions.shipped_notes(cells)
        for note in left_out(ranking) + captions.unequal_tuning(cells) + about_runs:
            blocks_by_note.setdefault(note, []).append(ranking.block)
    notes = []
    for note, blocks in blocks_by_note.items():
        if len(blocks) == len(rankings) or note.kind is Kind.DETAIL:
            notes.append(note)
        else:
            notes.append(note._replace(text=f"Rate {', '.join(blocks)}: {note.text}"))
    return notes


def summary_table(rankings: Sequence[Ranking], has_verdicts: bool = True) -> Table:
    """Return the table of the methods' ranks across datasets.

    Parameters
    ----------
    rankings
        One for each rate. Each is a block of the table.
    has_verdicts
        Whether the notes state each ranking's verdict.
    """
    first = rankings[0]
    footnotes = Footnotes()
    counts = sorted({len(ranking.datasets) for ranking in rankings})
    across = f"up to {counts[-1]} datasets" if len(counts) > 1 else counted(counts[0], "dataset")
    rival = first.rival.name if len({each.rival for each in rankings}) == 1 else "the first"
    against = "Wins, ties, losses and tests" if first.is_named else "Wins, ties and losses"
    verdicts = [Note(Kind.VERDICT, " ".join(verdict_sentences(each))) for each in rankings]
    return Table(
        Caption(
            f"Which method is best across {across}",
            f"{ranked_by(first)} {against} are against {rival}.",
        ),
        ("Rate", "Method"),
        [("", heading) for heading in _values(first, first.ranked[0])],
        [line for ranking in rankings for line in _lines(ranking, footnotes)],
        pd.concat(map(ranking_numbers, rankings), ignore_index=True),
        [
            *(verdicts if has_verdicts else ()),
            *_shared_notes(rankings),
            method_note(rival, first.is_named),
        ],
        in_blocks=True,
        footnotes=footnotes,
    ).without_empty_columns()


def _facts(standing: Standing) -> MethodFacts:
    """Return the facts of a standing's method, with the citation that a plugin declares."""
    citation = standing.cells[0].first.extra.citation if standing.cells else ""
    return facts_of(standing.row.method, citation)


def _seconds(standing: Standing, footnotes: Footnotes) -> Value:
    """Return a method's typical seconds, marked if some of its datasets have no time."""
    seconds = standing.typical_seconds
    if seconds is None:
        return Value()
    is_partly_timed = len(standing.seconds_by_dataset) < standing.n_in_mean
    marks = footnotes.marks([_PARTLY_TIMED] if is_partly_timed else [])
    return Value(seconds, form=".0f" if seconds >= 10 else ".2f", marks=marks)


def standings_table(ranking: Ranking, with_facts: bool = True) -> Table:
    """Return the table of one ranking, with the benchmark's own method labelled as such.

    Parameters
    ----------
    ranking : Ranking
    with_facts : bool
        Whether to add each method's family, year and typical seconds.
    """
    table = summary_table([ranking], has_verdicts=False).without_first_stub()
    standings = [*ranking.ranked, *ranking.unranked]
    for index, standing in enumerate(standings):
        if _facts(standing).is_ours:
            line = table.lines[index]
            table.lines[index] = line._replace(stub=(f"{line.stub[0]} (benchmark's own)",))
    if not with_facts:
        return table
    footnotes = Footnotes()
    table = footnotes.adopt(table)
    for line, standing in zip(table.lines, standings, strict=True):
        facts = _facts(standing)
        line.values.extend([Value(facts.family), Value(facts.year), _seconds(standing, footnotes)])
    table.columns += [("", "Family"), ("", "Year"), ("", "Seconds")]
    table.notes.append(_SECONDS)
    table.data = table.data.assign(
        family=[_facts(each).family for each in standings],
        year=pd.array([_facts(each).year for each in standings], dtype="Int64"),
        seconds=[each.typical_seconds for each in standings],
    )
    return replace(table, footnotes=footnotes).without_empty_columns()


def board_table(ranking: Ranking) -> Table:
    """Return the table of `ranking`, with each method's score and marks on each dataset."""
    footnotes = Footnotes()
    table = footnotes.adopt(standings_table(ranking))
    metric = ranking.metric
    table.columns += [(METRIC_NAMES[metric], dataset) for dataset in ranking.datasets]
    for line, standing in zip(table.lines, (*ranking.ranked, *ranking.unranked), strict=True):
        for dataset in ranking.datasets:
            cell = ranking.cells.at(ranking.block, standing.row, dataset)
            if cell is None:
                line.values.append(Value())
                continue
            # A caveat holds for the whole method, and stands at its name.
            notes = cell.notes_on([metric])
            marks = footnotes.marks(note for note in notes if note.kind is not Kind.CAVEAT)
            line.values.append(score_of(cell, metric)._replace(spread=None, marks=marks))
    return replace(table, footnotes=footnotes)


def categories_table(rankings: Mapping[str, Ranking], named: TableRow | None = None) -> Table:
    """Return the first three of each ranking. The CSV file has every row of each.

    Parameters
    ----------
    rankings : mapping
        The rankings, keyed by the name of their category.
    named : TableRow, optional
        A method whose place in each is shown too.
    """
    lines = []
    for name, ranking in rankings.items():
        first = (f"{each.row.name} ({each.rank:.2f})" for each in ranking.first_three)
        kept = sum(p >= LEVEL for p in ranking.set_p.values())
        values = [
            Value(len(ranking.datasets)),
            Value(len(ranking.ranked)),
            Value(", ".join(first)),
            Value(kept if len(ranking.datasets) >= FEWEST_DATASETS else None),
        ]
        if named:
            values.append(Value(ranking.place_of(named) if ranking.is_named else None))
        lines.append(Line((name,), values))
    headings = ["Datasets", "Methods", "The first three (rank)", "Not ruled out"]
    if named:
        headings.append(f"Place of {named.name}")
    numbers = {name: standings_table(ranking).data for name, ranking in rankings.items()}
    return Table(
        Caption(
            "Which method is best for which data",
            "Not ruled out are the methods that may be the best. That test needs "
            f"{FEWEST_DATASETS} datasets, and is not corrected for the number of categories.",
        ),
        ("Category",),
        [("", heading) for heading in headings],
        lines,
        pd.concat(numbers, names=["category"]).reset_index(level=0).reset_index(drop=True),
    )


def ranks_table(by_metric: Mapping[str, Sequence[Ranking]], shown: Sequence[str]) -> Table:
    """Return the table of each method's rank under each metric.

    Parameters
    ----------
    by_metric
        Each metric's rankings, one for each rate. All go into the CSV file.
    shown
        The metrics to print.
    """
    records: dict[tuple[str, str], dict[str, Any]] = {}
    notes: dict[tuple[str, str], list[Note]] = {}
    for metric, rankings in by_metric.items():
        for ranking in rankings:
            for standing in ranking.ranked:
                key = ranking.block, standing.row.label
                start = {"Rate": key[0], "Method": key[1], "Datasets": standing.n_in_mean}
                records.setdefault(key, start)[METRIC_NAMES[metric]] = standing.rank
                notes.setdefault(key, []).extend(_serious_notes(standing, metric))
    footnotes = Footnotes()
    headings = ["Datasets", *(METRIC_NAMES[metric] for metric in shown)]
    lines = []
    for key, record in records.items():
        values = [Value(record.get(heading), form=".2f") for heading in headings]
        lines.append(Line(key, values, footnotes.marks(notes[key])))
    rule = by_metric[shown[0]][0].cells.rule
    return Table(
        Caption(
            "Rank across datasets, by each metric", f"Scores are taken {rule.caption}; 1 is best."
        ),
        ("Rate", "Method"),
        [("", heading) for heading in headings],
        lines,
        pd.DataFrame(records.values()).assign(flags=list(map(flags, notes.values()))),
        in_blocks=True,
        footnotes=footnotes,
    )
