"""Rank methods across datasets, for every page, table and figure that gives a verdict.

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

_MIN_LEAD = 1e-6


class Deficit(NamedTuple):
    """How far a method is below the rival that leads it most on one dataset."""

    dataset: str
    points: float
    rival: TableRow


@dataclass(frozen=True)
class Standing:
    """One row's place in a ranking, and its comparison with the ranking's rival."""

    row: TableRow
    cells: Sequence[Cell]
    """Its cells on the datasets that count."""
    mean: float | None
    n_in_mean: int
    """The number of datasets on which it has a score."""
    mean_interval: tuple[float, float]
    rank: float
    """Its mean rank, from 1 to the number of ranked methods. NaN if it is not ranked."""
    leads: np.ndarray
    """Its score minus the rival's, on each dataset that both have."""
    p: float
    """The p-value of Wilcoxon's test against a named rival, or NaN."""
    p_holm: float
    """The same, with Holm's correction."""

    @cached_property
    def seconds_by_dataset(self) -> list[float]:
        """Return the median seconds of a run, for each dataset with a timed CPU run."""
        return [median(timed) for timed in map(cpu_seconds, self.cells) if timed]

    @property
    def typical_seconds(self) -> float | None:
        """Return the median of `seconds_by_dataset`, or None if that is empty."""
        return median(self.seconds_by_dataset) if self.seconds_by_dataset else None

    @property
    def record(self) -> tuple[int, int, int]:
        """Return the numbers of datasets on which it beats, ties with and loses to the rival."""
        signs = np.sign(self.leads)
        return int((signs > 0).sum()), int((signs == 0).sum()), int((signs < 0).sum())

    @property
    def is_ahead(self) -> bool:
        """Return whether the signed ranks of its leads favour it over the rival."""
        leads = self.leads[self.leads != 0]
        return bool(np.sign(leads) @ scipy.stats.rankdata(np.abs(leads)) > 0)


@dataclass(frozen=True)
class Ranking:
    """The order of one block's rows across datasets, by one metric, and its tests."""

    block: str
    metric: str
    cells: Cells
    """The cells on the datasets that count."""
    left_out: Sequence[str]
    """The datasets that do not count, because too few methods have them."""
    ranked: Sequence[Standing]
    """The ranked rows, best first."""
    unranked: Sequence[Standing]
    """The rows with too few datasets, or with no comparison."""
    rival: TableRow
    """The row that the others are compared with: the named one, or else the leader."""
    is_named: bool
    """Whether the rival was named in advance."""
    leads: np.ndarray
    """One row's score minus another's, datasets × ranked rows × ranked rows."""

    @property
    def datasets(self) -> Sequence[str]:
        """Return the column labels of the datasets that count."""
        return self.cells.columns

    @property
    def leaders(self) -> list[Standing]:
        """Return the rows that share the best mean rank."""
        return [each for each in self.ranked if each.rank == self.ranked[0].rank]

    @property
    def first_three(self) -> list[Standing]:
        """Return the three best, and any that ties with the last of them."""
        third = self.ranked[:3][-1]
        return [each for each in self.ranked if each.rank <= third.rank]

    @property
    def others(self) -> list[Standing]:
        """Return the ranked rows other than the rival."""
        return [each for each in self.ranked if each.row != self.rival]

    def standing_of(self, row: TableRow) -> Standing:
        """Return a row's standing, whether or not it is ranked."""
        return next(each for each in (*self.ranked, *self.unranked) if each.row == row)

    def place_of(self, row: TableRow) -> int | None:
        """Return a row's place, from 1, or None if it is not ranked. Ties share a place."""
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
        """Return the fewest datasets on which a method that wins them all is significant."""
        if not self.is_named:
            return FEWEST_DATASETS
        return ceil(log2(2 * len(self.others) / LEVEL) + 1e-9)

    @property
    def can_test(self) -> bool:
        """Return whether some row shares enough datasets with the rival for a test."""
        return max(len(each.leads) for each in self.others) >= self.datasets_needed

    @cached_property
    def set_p(self) -> dict[TableRow, float]:
        """Return the p-value at which each ranked row is eliminated from the confidence set."""
        return self._by_row(confidence_set_p(self.leads).tolist())

    @cached_property
    def places(self) -> dict[TableRow, tuple[int, int]]:
        """Return each ranked row's best and worst place, or none with too few datasets."""
        is_enough = len(self.datasets) >= FEWEST_DATASETS
        return self._by_row(place_intervals(self.leads)) if is_enough else {}

    def _by_row(self, values: Sequence[Item]) -> dict[TableRow, Item]:
        """Return one value per ranked row, keyed by that row."""
        return {each.row: value for each, value in zip(self.ranked, values, strict=True)}

    def p_of(self, standing: Standing) -> float:
        """Return the verdict's p-value: against the named rival, or else of the confidence set."""
        return standing.p_holm if self.is_named else self.set_p.get(standing.row, nan)

    def differs(self, standing: Standing) -> bool:
        """Return whether a row differs significantly from the named rival, or else the best."""
        return self.can_test and self.p_of(standing) < LEVEL

    def paired_tests(self) -> list[Comparison]:
        """Return each dataset's tests of the other ranked rows against the rival."""
        rows = {each.row for each in self.others}
        tests = []
        for rivals in self.cells.rivals():
            tests += compare(rivals, self.metric, self.rival, was_chosen=not self.is_named)
        return [test for test in tests if test.cell.row in rows]


def rankings(cells: Cells, metric: str, against: TableRow | None = None) -> list[Ranking]:
    """Return the ranking of each block that has one.

    Those with more methods come first, and then those whose rate is nearer to 0.5.
    """

    def prominence(ranking: Ranking) -> tuple[int, float]:
        """Return a ranking's sort key."""
        methods = len(ranking.ranked) + len(ranking.unranked)
        return -methods, distance_from_half(ranking.cells.cells[0].rate)

    found = (rank(block, metric, against) for block in cells.blocks().values())
    return sorted(filter(None, found), key=prominence)


def rank(
    cells: Cells, metric: str, against: TableRow | None = None, newcomer: TableRow | None = None
) -> Ranking | None:
    """Rank the rows of one block. Return None if fewer than two can be compared.

    A dataset counts if at least half of the rows, and at least two, were run on it. A row is ranked
    if it has at least half of the datasets that count.

    Parameters
    ----------
    cells : Cells
        The cells of one block.
    metric : str
        The metric to rank by.
    against : TableRow, optional
        The row that the others are tested against.
    newcomer : TableRow, optional
        A row that joins an existing ranking, and so does not affect which datasets count.
    """
    tried = cells.where(lambda cell: _scores_with_failures(cell, metric))
    voting = tried.where(lambda cell: cell.row != newcomer)
    quorum = max(2, len(voting.rows) / 2)
    common = [rivals.columns[0] for rivals in voting.rivals() if len(rivals) >= quorum]
    counted = tried.where(lambda cell: cell.column in common)
    if not any(cell.successes for cell in counted):
        return None
    rows = list(tried.rows)
    block = counted.cells[0].block
    table = [[counted.at(block, row, column) for row in rows] for column in common]
    leads = np.array([_leads(rivals, metric) for rivals in table])
    cells_by_row = [list(filter(None, of_row)) for of_row in zip(*table, strict=True)]

    enough = [index for index, of_row in enumerate(cells_by_row) if 2 * len(of_row) >= len(common)]
    ranks = _mean_ranks(leads[:, enough][:, :, enough])
    kept = [index for index, each in zip(enough, ranks, strict=True) if not isnan(each)]
    if len(kept) < 2:
        return None
    means = [mean_of(cell.mean(metric) for cell in of_row) for of_row in cells_by_row]
    ranks = _mean_ranks(leads[:, kept][:, :, kept])
    rank_of = dict(zip(kept, ranks.tolist(), strict=True))
    kept.sort(key=lambda index: (rank_of[index], -(means[index] or 0)))

    rival = rows.index(against) if against in rows else kept[0]
    # The leader is chosen by these very scores, so a test against it would err too often.
    tested = [index for index in kept if index != rival] if against in rows else []
    p = {index: signed_rank_p(leads[:, index, rival]) for index in tested}
    p_holm = dict(zip(tested, holm(list(p.values())).tolist(), strict=True))

    def standing(index: int) -> Standing:
        """Return the standing of the row at this index."""
        over_rival = leads[:, index, rival] if index != rival else np.empty(0)
        scores = [list(cell.scores(metric).values()) for cell in cells_by_row[index]]
        return Standing(
            row=rows[index],
            cells=cells_by_row[index],
            mean=means[index],
            n_in_mean=sum(map(bool, scores)),
            mean_interval=mean_interval(list(filter(None, scores))),
            rank=rank_of.get(index, nan),
            leads=over_rival[~np.isnan(over_rival)],
            p=p.get(index, nan),
            p_holm=p_holm.get(index, nan),
        )

    return Ranking(
        block=block,
        metric=metric,
        cells=counted,
        left_out=[column for column in tried.columns if column not in common],
        ranked=list(map(standing, kept)),
        unranked=[standing(index) for index in range(len(rows)) if index not in kept],
        rival=rows[rival],
        is_named=against in rows,
        leads=leads[:, kept][:, :, kept],
    )


def signed_rank_p(leads: np.ndarray) -> float:
    """Return Wilcoxon's two-sided p over the datasets that have a lead. Ties drop out."""
    leads = leads[~np.isnan(leads)]
    if not leads.any():
        return 1 if len(leads) else nan
    return float(scipy.stats.wilcoxon(leads[leads != 0], method="exact").pvalue)


def _mean_ranks(leads: np.ndarray) -> np.ndarray:
    """Return each row's share of comparisons lost, with half for a tie, on the scale of ranks.

    With no missing cells, that is its mean rank over the datasets.
    """
    count = leads.shape[1]
    is_compared = ~np.isnan(leads) & ~np.eye(count, dtype=bool)
    lost = np.where(is_compared, (1 - np.sign(leads)) / 2, 0).sum(axis=(0, 2))
    with np.errstate(invalid="ignore"):
        shares = lost / is_compared.sum(axis=(0, 2))
    return np.asarray(np.round(1 + (count - 1) * shares, EXACT))


def _leads(rivals: Sequence[Cell | None], metric: str) -> np.ndarray:
    """Return each row's mean lead over each other row on one dataset, rows × rows.

    A pair is compared on the masks that both have been run on, and is NaN if there are none.
    """
    scores = by_mask([_scores_with_failures(cell, metric) for cell in rivals])
    was_run = (~np.isnan(scores)).astype(float)
    with np.errstate(invalid="ignore"):
        means = (np.nan_to_num(scores).T @ was_run) / (was_run.T @ was_run)
    leads = np.round(means - means.T, EXACT)
    # A cell without a success loses to every other, whatever their seeds and scores.
    for loser, lost in enumerate(rivals):
        if lost and not lost.successes:
            for winner, won in enumerate(rivals):
                if won and (mean := won.mean(metric)) is not None:
                    leads[winner, loser] = max(mean, _MIN_LEAD)
                    leads[loser, winner] = -leads[winner, loser]
    return leads


def _scores_with_failures(cell: Cell | None, metric: str) -> dict[Mask, float]:
    """Return a cell's scores by mask, with 0 for a run that failed or is not applicable."""
    if cell is None:
        return {}
    failed = ((run.seed, run.mask_hash) for run in cell.runs if not run.is_ok)
    failures: dict[Mask, float] = dict.fromkeys(failed, 0)
    return failures | cell.scores(metric)
