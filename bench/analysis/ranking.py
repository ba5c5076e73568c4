"""The verdict across datasets, for every page, table and figure that gives one.

docs/statistics.md gives the method, and benchmarks/ranks.py its error rate and power.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isnan, log2, nan
from statistics import median
from typing import NamedTuple

import numpy as np
import scipy

from imvc.bench.analysis.cells import Cell, Cells, Mask, TableRow, distance_from_half, mean_of
from imvc.bench.analysis.confidence_set import FEWEST_DATASETS, confidence_set_p, place_intervals
from imvc.bench.analysis.notes import Item
from imvc.bench.analysis.significance import (
    EXACT,
    LEVEL,
    Comparison,
    by_mask,
    compare,
    holm,
    mean_interval,
)
from imvc.bench.analysis.timing import cpu_seconds

_LEAST_LEAD = 1e-6


class Deficit(NamedTuple):
    """How far a method is below the rival that leads it most on one dataset."""

    dataset: str
    points: float
    rival: TableRow


@dataclass(frozen=True)
class Standing:
    row: TableRow
    cells: Sequence[Cell]
    """On the datasets that count."""
    mean: float | None
    n_in_mean: int
    """The datasets on which it has a score."""
    mean_interval: tuple[float, float]
    rank: float
    """From 1 to the number of ranked methods. NaN for one that is not ranked."""
    leads: np.ndarray
    """Over the rival, on each dataset that both have."""
    p: float
    """Of Wilcoxon's test against a named rival, or NaN."""
    p_holm: float

    @cached_property
    def seconds_by_dataset(self) -> list[float]:
        """Return the median seconds of a run, on each dataset where a processor timed one."""
        return [median(timed) for timed in map(cpu_seconds, self.cells) if timed]

    @property
    def typical_seconds(self) -> float | None:
        """Return the median of those over the datasets, or None if it has none."""
        return median(self.seconds_by_dataset) if self.seconds_by_dataset else None

    @property
    def record(self) -> tuple[int, int, int]:
        """The datasets on which it is above the rival, level with it, and below it."""
        signs = np.sign(self.leads)
        return int((signs > 0).sum()), int((signs == 0).sum()), int((signs < 0).sum())

    @property
    def is_ahead(self) -> bool:
        """Whether the signed ranks of its leads favour it over the rival."""
        leads = self.leads[self.leads != 0]
        return bool(np.sign(leads) @ scipy.stats.rankdata(np.abs(leads)) > 0)


@dataclass(frozen=True)
class Ranking:
    block: str
    metric: str
    cells: Cells
    """On the datasets that count."""
    left_out: Sequence[str]
    """The datasets that most methods lack."""
    ranked: Sequence[Standing]
    """The best first."""
    unranked: Sequence[Standing]
    rival: TableRow
    """The row that the others are compared with: the named one, or else the leader."""
    is_named: bool
    leads: np.ndarray
    """Datasets × ranked rows × ranked rows."""

    @property
    def datasets(self) -> Sequence[str]:
        return self.cells.columns

    @property
    def leaders(self) -> list[Standing]:
        return [each for each in self.ranked if each.rank == self.ranked[0].rank]

    @property
    def first_three(self) -> list[Standing]:
        """Return the three best, and any that ties with the last of them."""
        third = self.ranked[:3][-1]
        return [each for each in self.ranked if each.rank <= third.rank]

    @property
    def others(self) -> list[Standing]:
        return [each for each in self.ranked if each.row != self.rival]

    def standing_of(self, row: TableRow) -> Standing:
        return next(each for each in (*self.ranked, *self.unranked) if each.row == row)

    def place_of(self, row: TableRow) -> int | None:
        rank = self.standing_of(row).rank
        return None if isnan(rank) else 1 + sum(each.rank < rank for each in self.ranked)

    def deficits(self, row: TableRow) -> list[Deficit]:
        """Return the datasets on which a rival leads a ranked row, the largest deficit first."""
        rows = [each.row for each in self.ranked]
        found = []
        for dataset, leads in zip(self.datasets, self.leads[:, rows.index(row)], strict=True):
            if (leads < 0).any():
                rival = int(np.nanargmin(leads))
                found.append(Deficit(dataset, -float(leads[rival]), rows[rival]))
        return sorted(found, key=lambda deficit: -deficit.points)

    @property
    def datasets_needed(self) -> int:
        """The fewest with which a method that wins on all of them passes the test."""
        if not self.is_named:
            return FEWEST_DATASETS
        return ceil(log2(2 * len(self.others) / LEVEL) + 1e-9)

    @property
    def can_test(self) -> bool:
        return max(len(each.leads) for each in self.others) >= self.datasets_needed

    @cached_property
    def set_p(self) -> dict[TableRow, float]:
        """The p at which each ranked row leaves the set of those that may be the best."""
        return self._by_row(confidence_set_p(self.leads).tolist())

    @cached_property
    def places(self) -> dict[TableRow, tuple[int, int]]:
        """Each ranked row's best and worst place. With too few datasets, none has them."""
        is_enough = len(self.datasets) >= FEWEST_DATASETS
        return self._by_row(place_intervals(self.leads)) if is_enough else {}

    def _by_row(self, values: Sequence[Item]) -> dict[TableRow, Item]:
        return {each.row: value for each, value in zip(self.ranked, values, strict=True)}

    def p_of(self, standing: Standing) -> float:
        """Return the p that the verdict goes by: against the named rival, or else of the set."""
        return standing.p_holm if self.is_named else self.set_p.get(standing.row, nan)

    def differs(self, standing: Standing) -> bool:
        """Return whether a row is told from the named rival, or else from the best."""
        return self.can_test and self.p_of(standing) < LEVEL

    def paired_tests(self) -> list[Comparison]:
        """Return each dataset's tests of the other ranked rows against the rival."""
        rows = {each.row for each in self.others}
        return [
            test
            for rivals in self.cells.rivals()
            for test in compare(rivals, self.metric, self.rival, was_chosen=not self.is_named)
            if test.cell.row in rows
        ]


def signed_rank_p(leads: np.ndarray) -> float:
    """Return Wilcoxon's two-sided p over the datasets that have a lead. Ties drop out."""
    leads = leads[~np.isnan(leads)]
    if not leads.any():
        return 1 if len(leads) else nan
    return float(scipy.stats.wilcoxon(leads[leads != 0], method="exact").pvalue)


def mean_ranks(leads: np.ndarray) -> np.ndarray:
    """Return each row's share of its comparisons lost, with half for a tie, on the scale of ranks.

    With no holes, that is its mean rank over the datasets.
    """
    count = leads.shape[1]
    is_compared = ~np.isnan(leads) & ~np.eye(count, dtype=bool)
    lost = np.where(is_compared, (1 - np.sign(leads)) / 2, 0).sum(axis=(0, 2))
    with np.errstate(invalid="ignore"):
        shares = lost / is_compared.sum(axis=(0, 2))
    return np.asarray(np.round(1 + (count - 1) * shares, EXACT))


def _attempts(cell: Cell | None, metric: str) -> dict[Mask, float]:
    """A run that failed or is not applicable scores 0."""
    if cell is None:
        return {}
    return {(x.seed, x.mask_hash): 0 for x in cell.runs if not x.is_ok} | cell.scores(metric)


def _leads(rivals: Sequence[Cell | None], metric: str) -> np.ndarray:
    """Rows × rows on one dataset, over the masks that both have met; NaN where there is none."""
    scores = by_mask([_attempts(cell, metric) for cell in rivals])
    met = (~np.isnan(scores)).astype(float)
    with np.errstate(invalid="ignore"):
        means = (np.nan_to_num(scores).T @ met) / (met.T @ met)
    leads = np.round(means - means.T, EXACT)
    # A cell without a success loses to every other, whatever their seeds and scores.
    for loser, lost in enumerate(rivals):
        if lost and not lost.successes:
            for winner, won in enumerate(rivals):
                if won and (mean := won.mean(metric)) is not None:
                    leads[winner, loser] = max(mean, _LEAST_LEAD)
                    leads[loser, winner] = -leads[winner, loser]
    return leads


def rank(
    cells: Cells, metric: str, against: TableRow | None = None, newcomer: TableRow | None = None
) -> Ranking | None:
    """Rank the rows of one block. None where fewer than two can be compared.

    A `newcomer` joins a ranking that stands, and so has no say in which datasets count.
    """
    tried = cells.where(lambda cell: _attempts(cell, metric))
    voting = tried.where(lambda cell: cell.row != newcomer)
    quorum = max(2, len(voting.rows) / 2)
    common = [rivals.columns[0] for rivals in voting.rivals() if len(rivals) >= quorum]
    counting = tried.where(lambda cell: cell.column in common)
    if not any(cell.successes for cell in counting):
        return None
    rows = list(tried.rows)
    block = counting.cells[0].block
    table = [[counting.at(block, row, column) for row in rows] for column in common]
    leads = np.array([_leads(rivals, metric) for rivals in table])
    own_cells = [list(filter(None, own)) for own in zip(*table, strict=True)]

    enough = [place for place, own in enumerate(own_cells) if 2 * len(own) >= len(common)]
    ranks = mean_ranks(leads[:, enough][:, :, enough])
    kept = [place for place, each in zip(enough, ranks, strict=True) if not isnan(each)]
    if len(kept) < 2:
        return None
    means = [mean_of(cell.mean(metric) for cell in own) for own in own_cells]
    ranks = mean_ranks(leads[:, kept][:, :, kept])
    rank_of = dict(zip(kept, ranks.tolist(), strict=True))
    kept.sort(key=lambda place: (rank_of[place], -(means[place] or 0)))

    rival = rows.index(against) if against in rows else kept[0]
    # The leader is chosen by these very scores, so a test against it would err too often.
    tested = [place for place in kept if place != rival] if against in rows else []
    p = {place: signed_rank_p(leads[:, place, rival]) for place in tested}
    p_holm = dict(zip(tested, holm(list(p.values())).tolist(), strict=True))

    def standing(place: int) -> Standing:
        """Return the standing of the row at this index."""
        over_rival = leads[:, place, rival] if place != rival else np.empty(0)
        scores = [list(cell.scores(metric).values()) for cell in own_cells[place]]
        return Standing(
            row=rows[place],
            cells=own_cells[place],
            mean=means[place],
            n_in_mean=sum(map(bool, scores)),
            mean_interval=mean_interval(list(filter(None, scores))),
            rank=rank_of.get(place, nan),
            leads=over_rival[~np.isnan(over_rival)],
            p=p.get(place, nan),
            p_holm=p_holm.get(place, nan),
        )

    return Ranking(
        block=block,
        metric=metric,
        cells=counting,
        left_out=[column for column in tried.columns if column not in common],
        ranked=list(map(standing, kept)),
        unranked=[standing(place) for place in range(len(rows)) if place not in kept],
        rival=rows[rival],
        is_named=against in rows,
        leads=leads[:, kept][:, :, kept],
    )


def rankings(cells: Cells, metric: str, against: TableRow | None = None) -> list[Ranking]:
    """Return one for each block that has one: that of the most methods first, then rate 0.5's."""

    def prominence(ranking: Ranking) -> tuple[int, float]:
        methods = len(ranking.ranked) + len(ranking.unranked)
        return -methods, distance_from_half(ranking.cells.cells[0].rate)

    found = (rank(block, metric, against) for block in cells.blocks().values())
    return sorted(filter(None, found), key=prominence)
