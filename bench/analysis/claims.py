"""Test the claims of the HSACC paper against our runs.

A claim is a list of gaps that must all be above zero. Gaps are in points of ACC, except those of
time and of loss.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from itertools import pairwise, product
from typing import NamedTuple

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.curves import seed_curves
from imvc.bench.analysis.notes import counted, in_words
from imvc.bench.analysis.reproduction import (
    FIGURE4_DATASETS,
    Reproduction,
    is_faithful,
    published_table,
)
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL, Estimate, holm, t_estimate
from imvc.bench.analysis.timing import run_seconds
from imvc.bench.plan.checkpoints import LAST
from imvc.bench.plan.parsing import format_settings
from imvc.datasets.catalogue import dataset_title

# The paper puts no figure on "little" and "steadily". These are ours, in points of ACC.
_LITTLE = 5
_STEADY = 2
_TERMS = 4
_SUBSETS = 2**_TERMS - 1
_SWEPT_CELLS = 48  # two grids of 5×5, less the paper's weights in each
_ADDED_VIEWS = 3


class Support(Enum):
    """How far our runs support a claim. Each value is the text that tables show."""

    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "cannot be told"
    POINTS_TO = "untested; points that way"
    POINTS_AWAY = "untested; points against it"
    NOT_RUN = "not run"
    PICTURE = "needs none"


class Claim(NamedTuple):
    """A claim of the paper, with what we measured and the verdict."""

    where: str
    """The paper's table or figure."""
    text: str
    measured: str
    support: Support


class _Gap(NamedTuple):
    """A difference that a claim needs to be above zero."""

    name: str
    estimate: Estimate
    """Its mean, interval and p-value over the seeds."""
    is_faithful: bool
    """Whether all its runs used the real data and the preset."""

    @property
    def is_tested(self) -> bool:
        """Return whether it repeats the paper's experiment, on enough seeds for a test."""
        return self.is_faithful and self.estimate.seeds >= FEWEST_SEEDS


def claims(reproduction: Reproduction) -> list[Claim]:
    """Return the paper's claims in its order, judged under our protocol."""
    drawn = [cell.column for cell, _ in reproduction.figure3().values() if cell]
    picture = Claim(
        "Figure 3",
        "In t-SNE, the classes draw apart as training goes on.",
        f"A picture, drawn for {in_words(drawn)}." if drawn else "–",
        Support.PICTURE if drawn else Support.NOT_RUN,
    )
    return [
        _ahead_of_all(reproduction),
        _robustness(reproduction),
        *_ablation(reproduction),
        *_sweeps(reproduction),
        picture,
        _convergence(reproduction),
        *_views(reproduction),
    ]


def _ahead_of_all(reproduction: Reproduction) -> Claim:
    """Test the claim of Table 1 that HSACC beats every baseline."""
    rivals = [row for row in published_table(1) if row.method != "hsacc"]
    gaps = []
    for row in rivals:
        assert row.rate is not None
        hsacc = reproduction.cell("hsacc", row.dataset, row.rate)
        rival = reproduction.cell(row.method, row.dataset, row.rate)
        if rival:
            name = f"{rival.first.title} on {rival.column} at rate {rival.block}"
            gaps += _lead(name, hsacc, rival)

    def measured() -> str:
        """Describe how often HSACC is ahead, and its smallest lead."""
        ahead = sum(gap.estimate.mean > 0 for gap in gaps)
        tested = sum(gap.is_tested for gap in gaps)
        worst = _smallest(gaps)
        return (
            f"Its mean is higher in {ahead} of the {len(gaps)} comparisons that were run on the "
            f"real data, out of {len(rivals)}; {tested} have three seeds. Its least lead is "
            f"{worst.estimate.mean:+z.1f}, over {worst.name}."
        )

    text = "HSACC is ahead of all nine baselines, on all five datasets, at all three rates."
    return _claim("Table 1", text, gaps, len(rivals), measured)


def _robustness(reproduction: Reproduction) -> Claim:
    """Test the claim of Table 1 that HSACC loses less than ICMVC as the missing rate rises."""
    text = "On Noisy MNIST, from rate 0.3 to 0.7, HSACC loses less (6.92) than ICMVC (35.19)."
    for dataset in reproduction.table1_datasets:
        if not dataset.startswith("noisy_mnist"):
            continue
        cells = []
        for method, rate in product(("hsacc", "icmvc"), (0.3, 0.7)):
            if cell := reproduction.cell(method, dataset, rate):
                cells.append(cell)
        if len(cells) == 4 and (seeds := _accuracies(*cells)):
            hsacc = [scores[0] - scores[1] for scores in seeds]
            icmvc = [scores[2] - scores[3] for scores in seeds]
            gaps = _gaps("", [b - a for a, b in zip(hsacc, icmvc, strict=True)], *cells)
            losses = [f"{t_estimate(drops).mean:z.1f}" for drops in (hsacc, icmvc)]
            measured = f"{_basis(gaps, *cells)}, HSACC loses {losses[0]} and ICMVC {losses[1]}."
            return Claim("Table 1", text, measured, _judge(gaps, 1))
    return Claim("Table 1", text, "–", Support.NOT_RUN)


def _ablation(reproduction: Reproduction) -> Iterator[Claim]:
    """Yield the claims of Table 2: each loss term matters, and the full model is the best."""

    def left_out(cell: Cell) -> tuple[str, ...]:
        """Return the loss terms that a cell leaves out, in capitals."""
        kept = cell.slot.terms or {}
        return tuple(term.upper() for term, is_kept in kept.items() if not is_kept)

    cells = _cells_of(reproduction, "table2")
    subsets = {left_out(cell): cell for cell in cells}
    full = subsets.pop((), None)
    single = {terms[0]: cell for terms, cell in subsets.items() if len(terms) == 1}
    gains = []
    for term, cell in single.items():
        gains += _lead(f"for {term}", full, cell)
    yield _claim(
        "Table 2",
        "On Caltech101-20, each of the four loss terms matters.",
        gains,
        _TERMS,
        lambda: f"{_basis(gains, *cells)}, adding the last term gives {_format_gaps(gains)}.",
    )
    leads = []
    for cell in subsets.values():
        leads += _lead(cell.row.name, full, cell)

    def measured() -> str:
        """Describe the full model's place, and its lead over the best other subset."""
        place = 1 + _count_negative(leads)
        best = _smallest(leads)
        return (
            f"{_basis(leads, *cells)}, it is in place {place} of {len(leads) + 1}. Its lead over "
            f"the best other, {best.name}, is {best.estimate.mean:+z.1f}."
        )

    yield _claim("Table 2", "The full model is the best of the 15.", leads, _SUBSETS - 1, measured)


def _sweeps(reproduction: Reproduction) -> Iterator[Claim]:
    """Yield the claims of Figure 2: the paper's weights are the best, and weights matter little."""
    cells = _cells_of(reproduction, "figure2")
    released = next((cell for cell in cells if cell.slot.base), None)
    others = {format_settings(cell.slot.cell or {}): cell for cell in cells if not cell.slot.base}
    leads = []
    for name, cell in others.items():
        leads += _lead(name, released, cell)

    def best() -> str:
        """Describe how the paper's weights compare with the other cells."""
        rival = _smallest(leads)
        return (
            f"{_basis(leads, *cells)}, {_count_negative(leads)} of the "
            f"{len(leads)} other cells score higher. The paper's weights lead the best other "
            f"({rival.name}) by {rival.estimate.mean:+z.1f}."
        )

    text = "On Caltech101-20, the best weights are 0.1 for REC and INF, 10 for MMI and 1 for MMD."
    yield _claim("Figure 2", text, leads, _SWEPT_CELLS, best)
    margins = []
    for cell in others.values():
        if released:
            moves = [abs(a - b) for a, b in _accuracies(released, cell)]
            margins += _gaps("", [_LITTLE - move for move in moves], released, cell)

    def spread() -> str:
        """Describe the range of ACC over the cells."""
        means = [cell.mean("acc") or 0 for cell in cells]
        return f"{_basis(margins, *cells)}, ACC goes from {min(means):.1f} to {max(means):.1f}."

    text = f"The scores move little with the weights, which we take as under {_LITTLE} points."
    yield _claim("Figure 2", text, margins, _SWEPT_CELLS, spread)


def _convergence(reproduction: Reproduction) -> Claim:
    """Test the claim of Figure 4 that the loss falls and the scores rise steadily."""
    gaps = []
    sentences = []
    for cell, points in seed_curves(filter(None, reproduction.figure4().values())).items():
        runs = pd.DataFrame(_curve_summary(curves) for _, curves in points.groupby("run_id"))
        cell_gaps = [
            *_gaps("", list(runs["fall"]), cell),
            *_gaps("", list(runs["rise"]), cell),
            *_gaps("", list(_STEADY - runs["drop"]), cell),
        ]
        gaps += cell_gaps
        fall, rise, drop = runs.mean()
        sentences.append(
            f"{_basis(cell_gaps, cell)}, the loss {'falls' if fall > 0 else 'does not fall'}; "
            f"ACC moves by {rise:+z.1f} from the first checkpoint to the last, "
            f"and drops by {drop:.1f}."
        )
    text = (
        "On Caltech101-20, Noisy MNIST and LandUse-21, the loss falls and the scores rise "
        f"steadily, which we take as never {_STEADY} points below an earlier checkpoint."
    )
    return _claim("Figure 4", text, gaps, 3 * len(FIGURE4_DATASETS), lambda: " ".join(sentences))


def _curve_summary(points: pd.DataFrame) -> pd.Series:
    """Return one run's total fall in loss, total rise in ACC, and largest drop in ACC."""
    loss = points[points["kind"] == "loss"].groupby("epoch")["value"].sum()
    acc = points[(points["kind"] == "score") & (points["name"] == "acc")]["value"]
    return pd.Series(
        {
            "fall": loss.iloc[0] - loss.iloc[-1],
            "rise": acc.iloc[-1] - acc.iloc[0],
            "drop": (acc.cummax() - acc).max(),
        }
    )


def _views(reproduction: Reproduction) -> Iterator[Claim]:
    """Yield the claims of Table 3: the scores and the training time rise with each view."""
    cells = _cells_of(reproduction, "table3")
    gains = []
    costs = []
    for fewer, more in pairwise(cells):
        name = f"at {more.slot.n_views} views"
        gains += _lead(name, more, fewer)
        costs += _gaps(f"s {name}", _added_seconds(fewer, more), fewer, more)
    yield _claim(
        "Table 3",
        "On Mfeat, the scores rise with each view from two to five.",
        gains,
        _ADDED_VIEWS,
        lambda: f"{_basis(gains, *cells)}, ACC moves by {_format_gaps(gains)}.",
    )
    yield _claim(
        "Table 3",
        "The training time rises with each view.",
        costs,
        _ADDED_VIEWS,
        lambda: f"{_basis(costs, *cells)}, it moves by {_format_gaps(costs, '+z.0f')}.",
    )


def _added_seconds(fewer: Cell, more: Cell) -> list[float]:
    """Return the extra training seconds of `more` over `fewer`, for each shared seed.

    Only pairs of runs that were timed on the same kind of machine count.
    """
    fewer_runs = {run.seed: run for run in fewer.successes}
    more_runs = {run.seed: run for run in more.successes}
    added = []
    for seed, run in fewer_runs.items():
        other = more_runs.get(seed)
        if other is None or other.machine != run.machine:
            continue
        before = run_seconds(run)
        after = run_seconds(other)
        if before and after:
            added.append(after - before)
    return added


def _claim(
    where: str, text: str, gaps: Sequence[_Gap], needed: int, measured: Callable[[], str]
) -> Claim:
    """Return a claim with its verdict. `measured` is called only if there are gaps."""
    return Claim(where, text, measured() if gaps else "–", _judge(gaps, needed))


def _judge(gaps: Sequence[_Gap], needed: int) -> Support:
    """Return how far the gaps support a claim that consists of `needed` gaps.

    One gap below zero refutes the claim, so that test has Holm's correction. The claim holds only
    if each gap passes its own test, which needs no correction.
    """
    if not gaps:
        return Support.NOT_RUN
    tested = [gap.estimate for gap in gaps if gap.is_tested]
    corrected = holm([each.p for each in tested])
    if any(each.mean < 0 and p < LEVEL for each, p in zip(tested, corrected, strict=True)):
        return Support.FAILS
    if len(tested) == needed:
        holds = all(each.mean > 0 and each.p < LEVEL for each in tested)
        return Support.HOLDS if holds else Support.UNDECIDED
    are_positive = all(gap.estimate.mean > 0 for gap in gaps)
    return Support.POINTS_TO if are_positive else Support.POINTS_AWAY


def _cells_of(reproduction: Reproduction, study: str) -> list[Cell]:
    """Return the cells of a shipped study that have a successful run."""
    tables = reproduction.varied(study)
    return [cell for table in tables for cell in table.cells if cell.successes]


def _lead(name: str, first: Cell | None, second: Cell | None) -> list[_Gap]:
    """Return the ACC of `first` minus that of `second`, as a list of at most one gap."""
    if first is None or second is None:
        return []
    return _gaps(name, [a - b for a, b in _accuracies(first, second)], first, second)


def _gaps(name: str, values: Sequence[float], *cells: Cell) -> list[_Gap]:
    """Return a list of one gap with these per-seed values, or an empty list without values."""
    return [_Gap(name, t_estimate(values), all(map(is_faithful, cells)))] if values else []


def _accuracies(*cells: Cell) -> list[tuple[float, ...]]:
    """Return a tuple of the cells' ACC for each seed that they share.

    If some run lacks the checkpoint of its cell's rule, all are scored at the last epoch.
    """
    if any(run.lacks(cell.rule) for cell in cells for run in cell.successes):
        cells = tuple(replace(cell, rule=LAST) for cell in cells)
    by_seed = []
    for cell in cells:
        by_seed.append({seed: acc for (seed, _), acc in cell.scores("acc").items()})
    return _on_shared_seeds(by_seed)


def _on_shared_seeds(by_seed: Sequence[Mapping[int, float]]) -> list[tuple[float, ...]]:
    """Return a tuple of the mappings' values for each seed that all of them have."""
    shared = [seed for seed in by_seed[0] if all(seed in scores for scores in by_seed)]
    return [tuple(scores[seed] for scores in by_seed) for seed in shared]


def _smallest(gaps: Sequence[_Gap]) -> _Gap:
    """Return the gap with the lowest mean."""
    return min(gaps, key=lambda gap: gap.estimate.mean)


def _count_negative(gaps: Sequence[_Gap]) -> int:
    """Count the gaps whose mean is below zero."""
    return sum(gap.estimate.mean < 0 for gap in gaps)


def _format_gaps(gaps: Sequence[_Gap], form: str = "+z.1f") -> str:
    """Return each gap's mean, in the format `form`, and its name, as a list in words."""
    return in_words(f"{gap.estimate.mean:{form}} {gap.name}" for gap in gaps)


def _basis(gaps: Sequence[_Gap], *cells: Cell) -> str:
    """Return the opening of a sentence that names the datasets and the number of seeds."""
    low = min(gap.estimate.seeds for gap in gaps)
    high = max(gap.estimate.seeds for gap in gaps)
    seeds = counted(high, "seed") if low == high else f"{low} to {high} seeds"
    datasets = in_words(dict.fromkeys(dataset_title(cell.first.dataset) for cell in cells))
    return f"On {datasets}, with {seeds}"
