"""What each loss term of an ablation adds."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from imvc.bench.analysis.cells import Cells
from imvc.bench.analysis.significance import by_mask
from imvc.bench.analysis.statistics import Estimate, t_estimate


class Effect(NamedTuple):
    block: str
    column: str
    term: str
    metric: str
    gain: Estimate


def term_effects(cells: Cells, metrics: Sequence[str]) -> Iterator[Effect]:
    """Yield what adding each loss term gains, averaged over the subsets of the others.

    Subsets are no independent samples, so each seed gives one average and the interval is over
    seeds. A seed counts only if all the runs of its average succeeded.
    """
    of_terms = cells.where(lambda cell: not cell.slot.cell)  # and no named variant
    for rivals in of_terms.rivals():
        first = rivals.cells[0]
        by_subset = {
            frozenset(term for term, is_kept in (cell.slot.terms or {}).items() if is_kept): cell
            for cell in rivals
        }
        terms = list(first.slot.terms or {})
        for term in terms if len(terms) > 1 else []:
            others = [other for other in terms if other != term]
            sizes = range(1, len(terms))
            without = [frozenset(kept) for size in sizes for kept in combinations(others, size)]
            subsets = [*without, *(kept | {term} for kept in without)]
            for metric in metrics:
                scores = [by_subset[x].scores(metric) if x in by_subset else {} for x in subsets]
                before, after = np.hsplit(by_mask(scores), 2)
                gains = (after - before).mean(axis=1)
                gain = t_estimate(gains[~np.isnan(gains)].tolist())
                yield Effect(first.block, first.column, term, metric, gain)
