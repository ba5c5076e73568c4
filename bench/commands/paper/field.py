"""The rivals of a paper: which they are, and which of them must be trained."""

from collections.abc import Sequence
from dataclasses import dataclass

from imvc.bench.analysis.baselines import board_entries
from imvc.bench.analysis.cells import arrange
from imvc.bench.analysis.citations import FAMILIES, facts_of
from imvc.bench.analysis.ranking import rank
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.commands.paper.request import PaperRequest
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.protocol import METHODS, PROTOCOL, SEEDS
from imvc.bench.plan.study import Row, Study
from imvc.bench.plugins.references import ALIASES
from imvc.datasets.errors import fold

RANDOM = "random"
_FIELD_SIZE = 10
_MOST_RECENT = 3
RULE = (
    "k-means, the three most recent methods, the best of each family on the benchmark's "
    "leaderboard, and its next best up to ten, of those that have a score on all its datasets"
)
"""The rule that chooses the default field, as the paper states it."""


@dataclass(frozen=True)
class Field:
    """The methods that the author's is compared with."""

    shipped: Sequence[str]
    """The rivals whose runs are taken as they ship."""
    trained: Sequence[Row]
    further: Sequence[str]
    """The other shipped methods, which only the appendix shows."""


def choose_field(request: PaperRequest, main: Plan) -> Field:
    """Return the field of a request. `main` is the plan of the author's runs in the main table."""
    on_offer = shipped_entries(request.study) if request.rivals else []
    named_shipped = []
    trained = []
    for row in request.rivals:
        name = shipped_name(row)
        entries = [entry for entry in on_offer if entry.run.method == name]
        if name and _is_shipped_whole(row, entries, request.study, main):
            named_shipped.append(name)
        else:
            trained.append(row)
    if not request.has_board:
        return Field(named_shipped, trained, further=[])
    own = main.methods[0].name
    taken = {own, *map(shipped_name, trained)}
    chosen = dict.fromkeys([*default_field(own), *named_shipped])
    shipped = [name for name in chosen if name not in taken]
    further = [name for name in METHODS if name not in taken and name not in shipped]
    return Field(shipped, trained, further)


def default_field(own: str) -> list[str]:
    """Return ten shipped methods by `RULE`, which looks at none of the author's scores."""
    cells = arrange(board_entries(), RULES[PROTOCOL["select"]])
    ranking = rank(cells, "acc")
    assert ranking is not None
    # One that lacks a dataset would leave a hole in the main table.
    best_first = [
        standing.row.method
        for standing in ranking.ranked
        if len(standing.cells) == len(ranking.datasets)
    ]
    best_first = [name for name in best_first if name not in (own, RANDOM)]
    published = [name for name in best_first if not facts_of(name).is_ours]
    newest_first = sorted(published, key=lambda name: -(facts_of(name).year or 0))
    chosen = ["kmeans", *newest_first[:_MOST_RECENT]]
    for family in FAMILIES:
        chosen += [name for name in best_first if facts_of(name).family == family][:1]
    in_order = dict.fromkeys([*chosen, *best_first])
    return [name for name in in_order if name != own][:_FIELD_SIZE]


def shipped_name(row: Row) -> str | None:
    """Return the name of the shipped method that a row means, if it means one."""
    names = {name: name for name in METHODS} | ALIASES
    return next((name for typed, name in names.items() if fold(typed) == fold(row.method)), None)


def shipped_entries(study: Study) -> list[Entry]:
    """Return the shipped runs that may stand in a table of this study's seeds."""
    entries = Results.shipped().main(RULES[study.select])
    return [entry for entry in entries if entry.run.seed in study.seeds and not entry.run.holdout]


def _is_shipped_whole(row: Row, entries: Sequence[Entry], study: Study, main: Plan) -> bool:
    """Return whether a rival's shipped entries fill its whole row of the main table."""
    if row.label or row.set or row.per_dataset or not set(study.seeds) <= set(SEEDS):
        return False
    experiments = (entry.run.experiment for entry in entries)
    shipped = {(each.data_hash, each.mask, each.rate) for each in experiments}
    specs = (spec for spec, _ in main.specs.values())
    return {(spec.data_hash, spec.mask_protocol, spec.rate) for spec in specs} <= shipped
