"""Which row is best across datasets: mean ranks, mean scores, wins, and Demšar's tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.pairs import Rivals, leads, pair_tests, rivals_of, standings
from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL

FEWEST_DATASETS = 5
_RESAMPLES = 2000


@dataclass
class RankTest:
    name: str
    p: float
    least_p: float
    """The smallest that so many datasets can give."""
    pairs: pd.DataFrame | None = None
    """Nemenyi's p for each two rows."""
    critical_difference: float | None = None


@dataclass
class Verdict:
    block: str
    metric: str
    scores: pd.DataFrame
    """The mean of each row on each dataset. Those with a gap are in no other field."""
    rows: pd.DataFrame
    """By mean rank: `rank`, `mean`, `low`, `high`, and counts of datasets against the `rival`."""
    rival: str
    test: RankTest | None

    @property
    def unranked(self) -> list[str]:
        return [row for row in self.scores.index if row not in self.rows.index]


def _whole(own: list[Rivals]) -> list[Rivals]:
    """Among the rows that have every dataset."""
    rows = [row for row in own[0].rows if all(row in each.rows for each in own)]
    return [
        each._replace(rows=rows, scores=each.scores[:, [each.rows.index(row) for row in rows]])
        for each in own
    ]


def _ranks(whole: list[Rivals]) -> pd.DataFrame:
    """Datasets × rows."""
    ranks = [scipy.stats.rankdata(-standings(each.scores)) for each in whole]
    return pd.DataFrame(ranks, columns=whole[0].rows)


def _by_block(runs: pd.DataFrame, metric: str) -> Iterator[tuple[str, list[Rivals]]]:
    for block, own in runs[runs["status"] == "ok"].groupby("block", observed=True):
        yield block, list(rivals_of(own, [metric]))


def mean_ranks(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Per rate with several datasets, and among the rows that have them all."""
    found: dict[tuple[str, str], dict[str, float]] = {}
    for metric in metrics:
        for block, own in _by_block(runs, metric):
            if len(own) > 1 and len((whole := _whole(own))[0].rows) > 1:
                for row, rank in _ranks(whole).mean().items():
                    found.setdefault((block, row), {})[metric] = rank
                    found[block, row] |= {"datasets": len(own)} if metric == metrics[-1] else {}
    return pd.DataFrame({"block": block, "row": row} | x for (block, row), x in found.items())


def mean_interval(cells: list[np.ndarray]) -> tuple[float, float]:
    """Of the mean over datasets, by resampling the seeds of each."""
    if min(map(len, cells)) < FEWEST_SEEDS:
        return np.nan, np.nan
    # Resampling understates the variance of so few values, and takes it for certain. So each
    # dataset's are spread out, by n / (n − 1) and by Student's t at Welch's degrees of freedom.
    sizes, errors = np.array([(len(x), x.var(ddof=1) / len(x) + 1e-30) for x in cells]).T
    freedom = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    factors = np.sqrt(sizes / (sizes - 1)) * scipy.stats.t.isf(LEVEL / 2, freedom)
    factors /= scipy.stats.norm.isf(LEVEL / 2)
    widened = [x.mean() + (x - x.mean()) * by for x, by in zip(cells, factors, strict=True)]
    return scipy.stats.bootstrap(
        widened,
        lambda *each, axis: np.mean([x.mean(axis=axis) for x in each], axis=0),
        n_resamples=_RESAMPLES,
        confidence_level=1 - LEVEL,
        method="percentile",
        random_state=np.random.RandomState(0),
    ).confidence_interval


def _rank_test(ranks: pd.DataFrame, scores: pd.DataFrame) -> RankTest | None:
    n_datasets, n_rows = ranks.shape
    if n_datasets < FEWEST_DATASETS:
        return None
    all_tied = (ranks.nunique(axis=1) == 1).all()
    if n_rows == 2:  # Friedman's needs three
        p = 1 if all_tied else scipy.stats.wilcoxon(*scores.to_numpy()).pvalue
        return RankTest("Wilcoxon's signed-rank test", p, 2 ** (1 - n_datasets))
    from scikit_posthocs import posthoc_nemenyi_friedman

    p = 1 if all_tied else scipy.stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    least_p = scipy.stats.chi2.sf(n_datasets * (n_rows - 1), n_rows - 1)
    pairs = pd.DataFrame(
        posthoc_nemenyi_friedman(ranks.to_numpy()).to_numpy(), *[ranks.columns] * 2
    )
    quantile = scipy.stats.studentized_range.isf(LEVEL, n_rows, np.inf)
    difference = quantile * np.sqrt(n_rows * (n_rows + 1) / (12 * n_datasets))
    return RankTest("Friedman's test", p, least_p, pairs, difference)


def _record(own: list[Rivals], rival: str, is_named: bool) -> pd.DataFrame:
    """Each row's datasets, by how it stands to the rival. The tests are those of Table 1."""
    outcomes = []
    for each in (each for each in own if rival in each.rows):
        place = each.rows.index(rival)
        lead = leads(each.scores)[:, place]
        p = pair_tests(each.scores, place if is_named else None)["p_holm"][:, place]
        counts = {
            "ahead": lead > 0,
            "wins": (p < LEVEL) & (lead > 0),
            "ties": p >= LEVEL,
            "losses": (p < LEVEL) & (lead < 0),
            "untested": np.isnan(p),
        }
        outcomes.append(pd.DataFrame(counts, each.rows).drop(index=rival))
    return pd.concat(outcomes).groupby(level=0).sum()


def verdicts(runs: pd.DataFrame, metric: str, named: str | None = None) -> Iterator[Verdict]:
    """One per rate at which two rows have every dataset. With `named`, on that row's datasets."""
    for block, own in _by_block(runs, metric):
        own = [each for each in own if named is None or named in each.rows]
        if not own or len((whole := _whole(own))[0].rows) < 2:
            continue
        means = {x.column: pd.Series(np.nanmean(x.scores, axis=0), x.rows) for x in own}
        scores, ranks = pd.concat(means, axis=1), _ranks(whole)
        intervals = [
            mean_interval([x.scores[~np.isnan(x.scores[:, place]), place] for x in whole])
            for place in range(ranks.shape[1])
        ]
        rows = pd.DataFrame(intervals, ranks.columns, ["low", "high"])
        rows = rows.assign(rank=ranks.mean(), mean=scores.mean(axis=1))
        rows = rows.sort_values(["rank", "mean"], ascending=[True, False], kind="stable")
        rival, test = named or rows.index[0], _rank_test(ranks, scores.loc[ranks.columns])
        rows = rows.join(_record(own, rival, bool(named)).astype("Int64"))
        yield Verdict(block, metric, scores, rows, rival, test)
