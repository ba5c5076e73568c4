"""Rankings as tables: the summary, each metric's ranks, and the board with every dataset."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import pandas as pd

from imvc.bench.analysis.notes import Kind, Note, counted, grouped
from imvc.bench.analysis.ranking import Ranking, Standing
from imvc.bench.plan.selection import METRIC_NAMES
from imvc.bench.render import captions
from imvc.bench.render.marks import Footnotes, flags
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.bench.render.tables.scores import score_of
from imvc.bench.render.verdict import left_out, method_note, verdict_sentences


def _notes(standing: Standing, metric: str) -> list[Note]:
    return [x for cell in standing.cells for x in cell.notes_on([metric]) if x.kind.is_serious]


def seeds_of(standing: Standing) -> str:
    counts = sorted({len(cell.runs) for cell in standing.cells})
    return "–".join(map(str, dict.fromkeys([*counts[:1], *counts[-1:]])))


def _values(ranking: Ranking, standing: Standing) -> dict[str, Value]:
    places = dict.fromkeys(ranking.places.get(standing.row, ()))
    is_first = standing.rank == ranking.ranked[0].rank
    record = "/".join(map(str, standing.record)) if len(standing.leads) else None
    return {
        "Rank": Value(standing.rank, emphasis="best" if is_first else "", form=".2f"),
        "Places (95%)": Value("–".join(map(str, places)) or None),
        f"Mean {METRIC_NAMES[ranking.metric]}": Value(standing.mean),
        "Datasets": Value(len(standing.cells)),
        "Seeds": Value(seeds_of(standing) or None),
        "W/T/L": Value(record),
        "p": Value(ranking.p_of(standing) if ranking.can_test else None, form=".3f"),
    }


def _lines(ranking: Ranking, footnotes: Footnotes) -> list[Line]:
    return [
        Line(
            stub=(ranking.block, standing.row.name),
            values=list(_values(ranking, standing).values()),
            marks=footnotes.marks(_notes(standing, ranking.metric)),
            cite=standing.row.cite,
            is_set_apart=standing in ranking.unranked[:1],
        )
        for standing in (*ranking.ranked, *ranking.unranked)
    ]


def ranking_numbers(ranking: Ranking) -> pd.DataFrame:
    def record(standing: Standing) -> dict[str, Any]:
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
            "datasets": len(standing.cells),
            "seeds": min((len(cell.runs) for cell in standing.cells), default=0),
            "wins": wins,
            "ties": ties,
            "losses": losses,
            "p": standing.p,
            "p_holm": standing.p_holm,
            "p_set": ranking.set_p.get(standing.row, nan),
            "against": ranking.rival.label,
            "metric": METRIC_NAMES[ranking.metric],
            "flags": flags(_notes(standing, ranking.metric)),
        }

    return pd.DataFrame(map(record, (*ranking.ranked, *ranking.unranked)))


def ranked_by(ranking: Ranking) -> str:
    return captions.sentences(
        f"Methods are ranked by {METRIC_NAMES[ranking.metric]}, {ranking.cells.rule.caption}.",
        captions.tuning_sentence(ranking.cells),
    )


def _shared_notes(rankings: Sequence[Ranking]) -> list[Note]:
    """A note that holds at some rates only names them."""

    def own(ranking: Ranking) -> list[Note]:
        cells = ranking.cells
        about_runs = captions.protocol_notes(cells) + captions.shipped_notes(cells)
        return left_out(ranking) + captions.unequal_tuning(cells) + about_runs

    found = grouped(((note, x.block) for x in rankings for note in own(x)), lambda pair: pair[0])
    return [
        note
        if len(pairs) == len(rankings) or note.kind is Kind.DETAIL
        else note._replace(text=f"Rate {', '.join(block for _, block in pairs)}: {note.text}")
        for note, pairs in found.items()
    ]


def summary_table(rankings: Sequence[Ranking], has_verdicts: bool = True) -> Table:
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


def board_table(ranking: Ranking) -> Table:
    """Return one ranking with each method's score on each dataset."""
    table = summary_table([ranking], has_verdicts=False).without_first_stub()
    name = METRIC_NAMES[ranking.metric]
    table.columns += [(name, dataset) for dataset in ranking.datasets]
    for line, standing in zip(table.lines, (*ranking.ranked, *ranking.unranked), strict=True):
        for dataset in ranking.datasets:
            cell = ranking.cells.at(ranking.block, standing.row, dataset)
            score = score_of(cell, ranking.metric) if cell else Value()
            line.values.append(score._replace(spread=None))
    return table


def ranks_table(by_metric: Mapping[str, Sequence[Ranking]], shown: Sequence[str]) -> Table:
    """Return each row's rank under each metric. The CSV file has more than those `shown`."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    notes: dict[tuple[str, str], list[Note]] = {}
    for metric, rankings in by_metric.items():
        for ranking in rankings:
            for standing in ranking.ranked:
                key = ranking.block, standing.row.label
                start = {"Rate": key[0], "Method": key[1], "Datasets": len(standing.cells)}
                found.setdefault(key, start)[METRIC_NAMES[metric]] = standing.rank
                notes.setdefault(key, []).extend(_notes(standing, metric))
    footnotes = Footnotes()
    headings = ["Datasets", *(METRIC_NAMES[metric] for metric in shown)]
    lines = [
        Line(key, [Value(own.get(x), form=".2f") for x in headings], footnotes.marks(notes[key]))
        for key, own in found.items()
    ]
    rule = by_metric[shown[0]][0].cells.rule
    return Table(
        Caption(
            "Rank across datasets, by each metric", f"Scores are taken {rule.caption}; 1 is best."
        ),
        ("Rate", "Method"),
        [("", heading) for heading in headings],
        lines,
        pd.DataFrame(found.values()).assign(flags=list(map(flags, notes.values()))),
        in_blocks=True,
        footnotes=footnotes,
    )
