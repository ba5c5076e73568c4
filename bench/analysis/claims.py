"""The claims of the HSACC paper, each with what we measured and what the seeds support.

A claim is a list of gaps that must all be above zero. They are in points of ACC, unless it says so.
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
LITTLE = 5
STEADY = 2
_TERMS = 4
_SUBSETS = 2**_TERMS - 1
_SWEPT_CELLS = 48  # two grids of 5×5, less the paper's weights in each
_ADDED_VIEWS = 3


class Support(Enum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "cannot be told"
    POINTS_TO = "untested; points that way"
    POINTS_AWAY = "untested; points against it"
    NOT_RUN = "not run"
    PICTURE = "needs none"


class Claim(NamedTuple):
    where: str
    text: str
    measured: str
    support: Support


class Gap(NamedTuple):
    name: str
    estimate: Estimate
    """Over the seeds."""
    is_faithful: bool

    @property
    def is_tested(self) -> bool:
        return self.is_faithful and self.estimate.seeds >= FEWEST_SEEDS


def judge(gaps: Sequence[Gap], needed: int) -> Support:
    """Return what the gaps say of a claim that has `needed` of them.

    One gap below zero refutes it, so that test has Holm's correction. It holds only if each gap
    passes its own test, which needs no correction.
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
    return Support.POINTS_TO if all(x.estimate.mean > 0 for x in gaps) else Support.POINTS_AWAY


def _gaps(name: str, values: Sequence[float], *cells: Cell) -> list[Gap]:
    """Return one gap, or none without a seed."""
    return [Gap(name, t_estimate(values), all(map(is_faithful, cells)))] if values else []


def _accuracies(*cells: Cell) -> list[tuple[float, ...]]:
    """Return the cells' ACC on each shared seed: at the last epoch, if some lack checkpoints."""
    if any(run.lacks(cell.rule) for cell in cells for run in cell.successes):
        cells = tuple(replace(cell, rule=LAST) for cell in cells)
    by_seed = [{seed: acc for (seed, _), acc in cell.scores("acc").items()} for cell in cells]
    return _on_shared_seeds(by_seed)


def _on_shared_seeds(by_seed: Sequence[Mapping[int, float]]) -> list[tuple[float, ...]]:
    shared = [seed for seed in by_seed[0] if all(seed in own for own in by_seed)]
    return [tuple(own[seed] for own in by_seed) for seed in shared]


def _lead(name: str, first: Cell | None, second: Cell | None) -> list[Gap]:
    if first is None or second is None:
        return []
    return _gaps(name, [a - b for a, b in _accuracies(first, second)], first, second)


def _least(gaps: Sequence[Gap]) -> Gap:
    return min(gaps, key=lambda gap: gap.estimate.mean)


def _count_negative(gaps: Sequence[Gap]) -> int:
    return sum(gap.estimate.mean < 0 for gap in gaps)


def _listed(gaps: Sequence[Gap], form: str = "+z.1f") -> str:
    return in_words(f"{gap.estimate.mean:{form}} {gap.name}" for gap in gaps)


def _basis(gaps: Sequence[Gap], *cells: Cell) -> str:
    """Say on which data and on how many seeds."""
    low, high = (f(gap.estimate.seeds for gap in gaps) for f in (min, max))
    seeds = counted(high, "seed") if low == high else f"{low} to {high} seeds"
    datasets = in_words(dict.fromkeys(dataset_title(cell.first.dataset) for cell in cells))
    return f"On {datasets}, with {seeds}"


def _claim(
    where: str, text: str, gaps: Sequence[Gap], needed: int, measured: Callable[[], str]
) -> Claim:
    return Claim(where, text, measured() if gaps else "–", judge(gaps, needed))


def _ahead_of_all(found: Reproduction) -> Claim:
    rivals = [row for row in published_table(1) if row.method != "hsacc"]
    gaps = []
    for row in rivals:
        assert row.rate is not None
        hsacc, rival = (found.cell(x, row.dataset, row.rate) for x in ("hsacc", row.method))
        if rival:
            name = f"{rival.first.title} on {rival.column} at rate {rival.block}"
            gaps += _lead(name, hsacc, rival)

    def measured() -> str:
        ahead = sum(gap.estimate.mean > 0 for gap in gaps)
        tested = sum(gap.is_tested for gap in gaps)
        worst = _least(gaps)
        return (
            f"Its mean is higher in {ahead} of the {len(gaps)} comparisons that were run on the "
            f"real data, out of {len(rivals)}; {tested} have three seeds. Its least lead is "
            f"{worst.estimate.mean:+z.1f}, over {worst.name}."
        )

    text = "HSACC is ahead of all nine baselines, on all five datasets, at all three rates."
    return _claim("Table 1", text, gaps, len(rivals), measured)


def _robust(found: Reproduction) -> Claim:
    text = "On Noisy MNIST, from rate 0.3 to 0.7, HSACC loses less (6.92) than ICMVC (35.19)."
    for dataset in (x for x in found.table1_datasets if x.startswith("noisy_mnist")):
        places = product(("hsacc", "icmvc"), (0.3, 0.7))
        cells = [cell for x, rate in places if (cell := found.cell(x, dataset, rate))]
        if len(cells) == 4 and (seeds := _accuracies(*cells)):
            hsacc = [scores[0] - scores[1] for scores in seeds]
            icmvc = [scores[2] - scores[3] for scores in seeds]
            gaps = _gaps("", [b - a for a, b in zip(hsacc, icmvc, strict=True)], *cells)
            losses = [f"{t_estimate(own).mean:z.1f}" for own in (hsacc, icmvc)]
            measured = f"{_basis(gaps, *cells)}, HSACC loses {losses[0]} and ICMVC {losses[1]}."
            return Claim("Table 1", text, measured, judge(gaps, 1))
    return Claim("Table 1", text, "–", Support.NOT_RUN)


def _cells_of(found: Reproduction, study: str) -> list[Cell]:
    return [cell for table in found.varied(study) for cell in table.cells if cell.successes]


def _ablation(found: Reproduction) -> Iterator[Claim]:
    def left_out(cell: Cell) -> tuple[str, ...]:
        return tuple(x.upper() for x, is_kept in (cell.slot.terms or {}).items() if not is_kept)

    cells = _cells_of(found, "table2")
    subsets = {left_out(cell): cell for cell in cells}
    full = subsets.pop((), None)
    single = {terms[0]: cell for terms, cell in subsets.items() if len(terms) == 1}
    terms = [gap for term, cell in single.items() for gap in _lead(f"for {term}", full, cell)]
    yield _claim(
        "Table 2",
        "On Caltech101-20, each of the four loss terms matters.",
        terms,
        _TERMS,
        lambda: f"{_basis(terms, *cells)}, adding the last term gives {_listed(terms)}.",
    )
    leads = [gap for cell in subsets.values() for gap in _lead(cell.row.name, full, cell)]

    def measured() -> str:
        place = 1 + _count_negative(leads)
        best = _least(leads)
        return (
            f"{_basis(leads, *cells)}, it is in place {place} of {len(leads) + 1}. Its lead over "
            f"the best other, {best.name}, is {best.estimate.mean:+z.1f}."
        )

    yield _claim("Table 2", "The full model is the best of the 15.", leads, _SUBSETS - 1, measured)


def _sweeps(found: Reproduction) -> Iterator[Claim]:
    cells = _cells_of(found, "figure2")
    released = next((cell for cell in cells if cell.slot.base), None)
    others = {format_settings(x.slot.cell or {}): x for x in cells if not x.slot.base}
    leads = [gap for name, cell in others.items() for gap in _lead(name, released, cell)]

    def best() -> str:
        rival = _least(leads)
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
            margins += _gaps("", [LITTLE - move for move in moves], released, cell)

    def spread() -> str:
        means = [cell.mean("acc") or 0 for cell in cells]
        return f"{_basis(margins, *cells)}, ACC goes from {min(means):.1f} to {max(means):.1f}."

    text = f"The scores move little with the weights, which we take as under {LITTLE} points."
    yield _claim("Figure 2", text, margins, _SWEPT_CELLS, spread)


def _course(points: pd.DataFrame) -> pd.Series:
    """Return how far one run's loss falls, and how far its ACC rises and drops on the way."""
    loss = points[points["kind"] == "loss"].groupby("epoch")["value"].sum()
    acc = points[(points["kind"] == "score") & (points["name"] == "acc")]["value"]
    return pd.Series(
        {
            "fall": loss.iloc[0] - loss.iloc[-1],
            "rise": acc.iloc[-1] - acc.iloc[0],
            "drop": (acc.cummax() - acc).max(),
        }
    )


def _convergence(found: Reproduction) -> Claim:
    gaps = []
    sentences = []
    for cell, points in seed_curves(filter(None, found.figure4().values())).items():
        runs = pd.DataFrame(_course(own) for _, own in points.groupby("run_id"))
        own = [
            *_gaps("", list(runs["fall"]), cell),
            *_gaps("", list(runs["rise"]), cell),
            *_gaps("", list(STEADY - runs["drop"]), cell),
        ]
        gaps += own
        fall, rise, drop = runs.mean()
        sentences.append(
            f"{_basis(own, cell)}, the loss {'falls' if fall > 0 else 'does not fall'}; ACC moves "
            f"by {rise:+z.1f} from the first checkpoint to the last, and drops by {drop:.1f}."
        )
    text = (
        "On Caltech101-20, Noisy MNIST and LandUse-21, the loss falls and the scores rise "
        f"steadily, which we take as never {STEADY} points below an earlier checkpoint."
    )
    return _claim("Figure 4", text, gaps, 3 * len(FIGURE4_DATASETS), lambda: " ".join(sentences))


def _added_seconds(fewer: Cell, more: Cell) -> list[float]:
    runs = [{run.seed: run for run in cell.successes} for cell in (fewer, more)]
    pairs = [(run, runs[1][seed]) for seed, run in runs[0].items() if seed in runs[1]]
    times = [(run_seconds(a), run_seconds(b)) for a, b in pairs if a.machine == b.machine]
    return [after - before for before, after in times if before and after]


def _views(found: Reproduction) -> Iterator[Claim]:
    cells = _cells_of(found, "table3")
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
        lambda: f"{_basis(gains, *cells)}, ACC moves by {_listed(gains)}.",
    )
    yield _claim(
        "Table 3",
        "The training time rises with each view.",
        costs,
        _ADDED_VIEWS,
        lambda: f"{_basis(costs, *cells)}, it moves by {_listed(costs, '+z.0f')}.",
    )


def claims(found: Reproduction) -> list[Claim]:
    """Return the paper's claims in its order, judged under our protocol."""
    drawn = [cell.column for cell, _ in found.figure3().values() if cell]
    picture = Claim(
        "Figure 3",
        "In t-SNE, the classes draw apart as training goes on.",
        f"A picture, drawn for {in_words(drawn)}." if drawn else "–",
        Support.PICTURE if drawn else Support.NOT_RUN,
    )
    return [
        _ahead_of_all(found),
        _robust(found),
        *_ablation(found),
        *_sweeps(found),
        picture,
        _convergence(found),
        *_views(found),
    ]
