"""A verdict in sentences."""

import pandas as pd

from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL
from imvc.bench.analysis.verdict import FEWEST_DATASETS, Verdict
from imvc.bench.render.captions import listing


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def test_sentence(verdict: Verdict) -> str:
    test, count = verdict.test, verdict.scores.shape[1]
    if test is None:
        return f"With fewer than {FEWEST_DATASETS} datasets, ranks are not tested."
    if test.least_p >= LEVEL:
        return f"With {count} datasets, {test.name} cannot reach {LEVEL}."
    if test.p >= LEVEL:
        return f"{test.name} finds no difference ({_p(test.p)})."
    if test.critical_difference is None:
        return f"{test.name} tells the two apart ({_p(test.p)})."
    start = f"{test.name}: {_p(test.p)}"
    if test.critical_difference > len(verdict.rows) - 1:
        return f"{start}; the datasets are too few for Nemenyi's test to reach {LEVEL}."
    return f"{start}; by Nemenyi's test, a gap in rank counts from {test.critical_difference:.2f}."


def left_out(verdict: Verdict, names: dict[str, str]) -> list[str]:
    rows = listing(names[row] for row in names if row in verdict.unranked)
    return [f"Not ranked, since they lack a dataset: {rows}."] if rows else []


def record_of(row: pd.Series) -> str:
    """Wins, ties and losses."""
    if pd.isna(row["wins"]) or not row["wins"] + row["ties"] + row["losses"]:
        return "–"
    return "/".join(f"{row[outcome]:.0f}" for outcome in ("wins", "ties", "losses"))


def verdict_sentences(verdict: Verdict, names: dict[str, str], decimals: int) -> list[str]:
    rows, (_, count) = verdict.rows, verdict.scores.shape
    leaders = rows.index[rows["rank"] == rows["rank"].min()]
    best, metric = rows.iloc[0], verdict.metric.upper()
    where = f"{count} datasets" if count > 1 else verdict.scores.columns[0]
    opening = (
        f"{listing(map(names.get, leaders))} {'ranks' if len(leaders) == 1 else 'rank'} first of "
        f"{len(rows)} methods by {metric} on {where} at rate {verdict.block}"
    )
    if len(leaders) == 1:
        opening += f", with a mean of {best['mean']:.{decimals}f}%"
    sentences = [f"{opening}."]
    if verdict.rival not in leaders:
        place = int((rows["rank"] < rows.loc[verdict.rival, "rank"]).sum()) + 1
        sentences.append(f"{names[verdict.rival]} is in place {place}.")
    others = rows.drop(index=verdict.rival)
    if (others["untested"] == count).all():
        sentences.append(f"With fewer than {FEWEST_SEEDS} shared seeds, no difference is tested.")
    else:
        beaten, rival = int((others["losses"] == count).sum()), names[verdict.rival]
        everywhere = " on every dataset" * (count > 1)
        sentences.append(
            f"The tests put {rival} above {beaten} of the {len(others)} others{everywhere}."
        )
        if ahead := listing(map(names.get, others.index[others["wins"] > 0])):
            sentences.append(f"Better than it{' on some dataset' * (count > 1)}: {ahead}.")
    return sentences + [test_sentence(verdict)] * (count > 1) + left_out(verdict, names)
