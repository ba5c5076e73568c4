"""Each trial's settings and agreement. It shows no score, so nobody chooses by one."""

from collections.abc import Collection, Mapping, Sequence
from math import nan
from typing import Any

import pandas as pd

from imvc.bench.analysis.cells import Cells
from imvc.bench.plan.checkpoints import Rule
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.slots import TrialOutcome, best_outcome
from imvc.bench.render import captions
from imvc.bench.render.footnotes import flags
from imvc.bench.render.table import Caption, Table, plain_table

_OUTCOMES = {"ok": "", "failed": "failed", "unsupported": "n/a"}


def trial_records(
    values: Sequence[Mapping[str, Any]], outcomes: Sequence[TrialOutcome]
) -> list[dict[str, Any]]:
    """Return the lines of one search."""
    best = best_outcome(outcomes)
    return [
        {
            "Trial": place + 1,
            "Settings": format_settings(own),
            "Agreement": nan if outcome.agreement is None else outcome.agreement,
            "Outcome": _OUTCOMES[outcome.status] or ("won" if place == best else ""),
        }
        for place, (own, outcome) in enumerate(zip(values, outcomes, strict=True))
    ]


def trials_table(trials: pd.DataFrame, rules: Collection[Rule]) -> Table:
    """The columns before `Trial` say which search a trial belongs to."""
    places = " or ".join(sorted(rule.place for rule in rules))
    caption = Caption(
        "The trials of tuning",
        f"Agreement is taken {places}. The first is the preset, and the highest wins. Agreement "
        "favours graph methods, and does not compare one method with another.",
    )
    stub = list(trials.columns).index("Trial") + 1
    return plain_table(caption, trials, stub, formats={"Agreement": ".4f"})


def tuning_table(cells: Cells) -> Table | None:
    searched = cells.where(lambda cell: cell.search)
    records = []
    marks = []
    rules = set()
    for cell in (cell for rivals in searched.rivals() for cell in rivals):
        assert cell.search is not None
        place = {"Rate": cell.block, "Dataset": cell.column, "Method": cell.row.label}
        own = trial_records([trial.values for trial in cell.search.trials], cell.search.outcomes)
        records += [place | record for record in own]
        marks += [flags(note for note in cell.notes if note.kind.is_serious)] * len(own)
        rules.add(cell.search.rule)
    if not records:
        return None
    table = trials_table(pd.DataFrame(records), rules)
    table.data = table.data.assign(flags=marks)
    table.notes += captions.warnings(searched)
    return table
