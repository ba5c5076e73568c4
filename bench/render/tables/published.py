"""The table of our scores beside published ones. Nothing in it is ranked."""

from collections.abc import Sequence
from math import nan
from typing import Any

import pandas as pd

from imvc.bench.analysis.notes import Kind, Note, detail
from imvc.bench.analysis.published import Counterpart
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.parsing import format_settings
from imvc.bench.render.footnotes import Footnotes, flags
from imvc.bench.render.table import Caption, Line, Table, Value

_SIDES = ("Ours", "Published", "Difference")
_CAPTION = Caption(
    "Our mean scores beside published ones",
    "They are in percent; the difference is ours minus published. The published figures were not "
    "run here, and their protocols differ from ours as the notes say.",
)
_SOURCES = detail(
    "The HSACC paper is Ding et al. (NeurIPS 2025), and DCP's repository is that of Lin et al. "
    "(TPAMI 2023)."
)


def _protocols(pair: Counterpart) -> dict[str, str]:
    """Describe our protocol and the published one, keyed by side."""
    cell = pair.cell
    ours = f"{cell.first.experiment.mask} mask, {cell.rule.caption}, seeds: {len(cell.successes)}"
    if pair.changes:
        ours += f", changed settings: {format_settings(pair.changes)}"
    return {"Ours": ours, "Published": f"{pair.published.source}; {pair.published.protocol}"}


def _scores(pair: Counterpart, metric: str) -> dict[str, float]:
    """Return our mean, the published score and their difference, keyed by side."""
    ours = pair.cell.mean(metric)
    assert ours is not None
    theirs = pair.published.scores.get(metric, nan)
    return dict(zip(_SIDES, (ours, theirs, ours - theirs), strict=True))


def published_table(pairs: Sequence[Counterpart], shown: Sequence[str]) -> Table:
    """Return the table of our means beside the published scores.

    Parameters
    ----------
    pairs
        Each cell with its published counterpart. Each pair is a line.
    shown
        The metrics asked for. Only ACC, NMI and ARI can be shown; if none is asked for, all are.
    """
    metrics = [metric for metric in shown if metric in METRICS] or list(METRICS)
    footnotes = Footnotes()
    lines = []
    records = []
    for pair in pairs:
        cell = pair.cell
        method = cell.first.title
        if pair.published.without:
            method += f" without {'+'.join(pair.published.without).upper()}"
        protocols = _protocols(pair)
        marks = {
            (side, metrics[0]): footnotes.marks([Note(Kind.REMARK, f"{side}: {text}.")])
            for side, text in protocols.items()
        }
        values = []
        for side in _SIDES:
            for metric in metrics:
                score = _scores(pair, metric)[side]
                score_marks = marks.get((side, metric), ())
                values.append(Value(score, marks=score_marks, is_signed=side == "Difference"))
        serious = [note for note in cell.notes if note.kind.is_serious]
        lines.append(
            Line((cell.column, f"{cell.rate:g}", method), values, footnotes.marks(serious))
        )
        record: dict[str, Any] = {"dataset": cell.column, "rate": cell.rate, "method": method}
        for side in _SIDES:
            for metric in METRICS:
                record[f"{side.lower()} {METRIC_NAMES[metric]}"] = _scores(pair, metric)[side]
        record |= {f"{side.lower()} protocol": text for side, text in protocols.items()}
        records.append(record | {"flags": flags(serious)})
    return Table(
        _CAPTION,
        ("Dataset", "Rate", "Method"),
        [(side, METRIC_NAMES[metric]) for side in _SIDES for metric in metrics],
        lines,
        pd.DataFrame(records),
        [_SOURCES],
        in_blocks=True,
        footnotes=footnotes,
    )
