"""The table of tuning trials, with each one's settings and agreement.

It shows no score, so that nobody chooses by one.
"""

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
    """Return a record for each trial of one search, given their `values` and `outcomes`."""
    best = best_outcome(outcomes)
    return [
        {
            "Trial": index + 1,
            "Settings": format_settings(settings),
            "Agreement": nan if outcome.agreement is None else outcome.agreement,
            "Outcome": _OUTCOMES[outcome.status] or ("won" if index == best else ""),
        }
        for index, (settings, outcome) in enumerate(zip(values, outcomes, strict=True))
    ]


def trials_table(trials: pd.DataFrame, rules: Collection[Rule]) -> Table:
    """Return the table of `trials`, which were compared under the checkpoint `rules`.

    The columns before `Trial` say which search a trial belongs to.
    """
    places = " or ".join(sorted(rule.place for rule in rules))
    caption = Caption(
        "The trials of tuning",
        f"Agreement is taken {places}. The first is the preset, and the highest wins. Agreement "
        "favours graph methods, and does not compare one method with another.",
    )
    stub = list(trials.columns).index("Trial") + 1
    return plain_table(caption, trials, stub, formats={"Agreement": ".4f"})


def tuning_table(cells: Cells) -> Table | None:
    """Return the table of the trials of all tuned `cells`, or None if there are none."""
    searched = cells.where(lambda cell: cell.search)
    records = []
    row_flags = []
    rules = set()
    for cell in (cell for rivals in searched.rivals() for cell in rivals):
        assert cell.search is not None
        place = {"Rate": cell.block, "Dataset": cell.column, "Method": cell.row.label}
        trials = trial_records([trial.values for trial in cell.search.trials], cell.search.outcomes)
        records += [place | record for record in trials]
        row_flags += [flags(note for note in cell.notes if note.kind.is_serious)] * len(trials)
        rules.add(cell.search.rule)
    if not records:
        return None
    table = trials_table(pd.DataFrame(records), rules)
    table.data = table.data.assign(flags=row_flags)
    table.notes += captions.warnings(searched)
    return table
