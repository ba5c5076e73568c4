"""Each trial's settings and agreement. It shows no score, so nobody chooses by one."""

import pandas as pd

from imvc.bench.analysis.tuning import searches_of, trial_rows
from imvc.bench.plan.selection import Rule
from imvc.bench.render.table import Table, plain_table


def trials_table(trials: pd.DataFrame, rules: set[Rule]) -> Table:
    """The columns before `Trial` say which search a trial belongs to."""
    places = " or ".join(sorted(rule.place for rule in rules))
    caption = (
        f"The trials of tuning. Agreement is taken {places}. The first is the preset, and the "
        "highest wins. Agreement favours graph methods, and does not compare one method with "
        "another."
    )
    stub = list(trials.columns).index("Trial") + 1
    return plain_table(caption, trials, stub, formats={"Agreement": ".4f"})


def tuning_table(runs: pd.DataFrame) -> Table | None:
    cells = list(searches_of(runs).itertuples())
    trials = [
        {"Rate": cell.block, "Dataset": cell.column, "Method": cell.row} | trial
        for cell in cells
        for trial in trial_rows(cell.search["trials"], cell.search["winner"])
    ]
    rules = {cell.search["rule"] for cell in cells}
    return trials_table(pd.DataFrame(trials), rules) if trials else None
