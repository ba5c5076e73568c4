"""What docs/leaderboard.md asks of the shipped store."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from imvc.bench.analysis.baselines import board_entries, is_prepared_as_usual
from imvc.bench.analysis.cells import Cell, Cells, TableRow, arrange, mean_of
from imvc.bench.analysis.citations import DEEP, facts_of
from imvc.bench.analysis.ranking import Ranking, rank
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.significance import compare
from imvc.bench.analysis.timing import cpu_seconds
from imvc.bench.analysis.troubles import is_in_warm_up
from imvc.bench.commands.leaderboard.board import RULE, board_cells
from imvc.bench.commands.leaderboard.categories import (
    ALL_DATA,
    LARGER_HALF,
    SMALLER_HALF,
    categories,
)
from imvc.bench.plan.checkpoints import BEST, LAST
from imvc.bench.plan.protocol import RATE, SEEDS
from imvc.bench.render import drawings, figures
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.table import Caption


class Gap(NamedTuple):
    first: Cell
    second: Cell
    lead: float
    """Over the masks that both have met."""
    seeds: int
    is_tested: bool
    verdict: str


class Change(NamedTuple):
    before: float
    after: float
    cells: int


def best_of(rivals: Cells) -> Cell:
    """By the ranking, since means over unlike seeds do not compare."""
    ranking = rank(rivals, "acc")
    assert ranking, "a dataset has no two methods of a family to compare"
    return ranking.ranked[0].cells[0]


def _change(pairs: Sequence[tuple[float, float]]) -> Change:
    before, after = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    return Change(before, after, len(pairs))


class Board:
    def __init__(self) -> None:
        """Read the shipped store, and rank each category of the board."""
        self.results = Results.shipped()
        self.cells = board_cells(board_entries())
        self.scored = self.cells.where(lambda cell: cell.successes)
        self.categories = categories(self.cells)
        self.ranking = self.categories[ALL_DATA].ranking
        self.best_deep = next((x for x in self.ranking.ranked if _is_deep(x.row)), None)
        self.own = next(x.row for x in self.ranking.ranked if facts_of(x.row.method).is_ours)

    def half(self, is_larger: bool) -> Ranking:
        """Return the ranking on the larger or on the smaller half of the datasets."""
        return self.categories[LARGER_HALF if is_larger else SMALLER_HALF].ranking

    def not_led_by_own(self) -> dict[str, Ranking]:
        """Return the categories in which the benchmark's own method is ranked, and not first."""
        rankings = {name: each.ranking for name, each in self.categories.items()}
        return {
            name: ranking
            for name, ranking in rankings.items()
            if self.own in ranking.cells.rows and ranking.place_of(self.own) != 1
        }

    def _gap(self, rivals: Cells, first: Cell, second: Cell) -> Gap:
        """With the test of the marks in the table of scores."""
        tests = compare(rivals, "acc", first.row, was_chosen=True)
        test = next(each for each in tests if each.cell is second)
        verdict = "cannot be told apart" if test.is_tested else "too few seeds to test"
        if test.differs:
            verdict = "ahead" if test.below > 0 else "behind"
        return Gap(first, second, test.below, test.seeds, test.is_tested, verdict)

    def deep_against_others(self) -> Iterator[Gap]:
        for rivals in self.scored.rivals():
            best = {_family(cell): cell for cell in map(best_of, rivals.split(_family))}
            yield self._gap(rivals, best["deep"], best["other"])

    def hsacc_against(self, rival: str) -> list[Gap]:
        found = []
        for rivals in self.scored.rivals():
            cells = {cell.row.method: cell for cell in rivals}
            if "hsacc" in cells and rival in cells:
                found.append(self._gap(rivals, cells["hsacc"], cells[rival]))
        return found

    def preparation(self) -> dict[str, Change]:
        """Raw text against prepared text, on the seeds that both have."""
        raw = [
            entry
            for entry in self.results.main(RULE)
            if not is_prepared_as_usual(entry.run) and entry.run.seed in SEEDS
        ]
        earlier = {
            (cell.row.method, cell.first.dataset): cell.scores("acc")
            for cell in arrange(raw, RULE)
            if (cell.first.experiment.mask, cell.rate) == ("sample", RATE)
        }
        pairs: dict[str, list[Any]] = {}
        for cell in self.scored.where(lambda cell: cell.row.method != "random"):
            before, after = (
                earlier.get((cell.row.method, cell.first.dataset), {}),
                cell.scores("acc"),
            )
            if shared := before.keys() & after.keys():
                means = [mean_of(own[mask] for mask in shared) for own in (before, after)]
                pairs.setdefault(_family(cell), []).append(means)
        return {family: _change(own) for family, own in pairs.items()}

    def tuning(self) -> dict[str, Change]:
        """The first trial, which is the preset, against the winning one."""
        pairs: dict[str, list[Any]] = {}
        for cell in self.scored:
            if cell.search:
                trials = cell.search.trials[0], cell.search.winning
                runs = [self.results.stored[trial.run_id] for trial in trials]
                if all(run.is_ok for run in runs):
                    scores = [run.at(RULE).scores["acc"] for run in runs]
                    pairs.setdefault(_family(cell), []).append(scores)
        return {family: _change(own) for family, own in pairs.items()}

    def checkpoints(self) -> dict[str, Change]:
        """The deep methods' cells, from the last epoch to agreement, and on to the labels."""
        deep = [cell for cell in self.scored if _is_deep(cell.row)]
        last, chosen, best = (
            [mean_of(run.at(rule).scores["acc"] for run in cell.successes) or 0 for cell in deep]
            for rule in (LAST, RULE, BEST)
        )
        return {
            "agreement": _change(list(zip(last, chosen, strict=True))),
            "labels": _change(list(zip(chosen, best, strict=True))),
        }

    def mishaps(self) -> list[str]:
        """Why a cell has no score, or had fewer trials to choose from than the others."""
        found = []
        for cell in self.cells:
            place = f"{cell.first.title} on {cell.column}"
            outcomes = cell.search.outcomes if cell.search else []
            if cell.first.status == "unsupported":
                found.append(f"{place} is n/a: {cell.first.error}.")
            elif failed := sum(outcome.status != "ok" for outcome in outcomes):
                found.append(f"{place}: {failed} of its {len(outcomes)} trials failed.")
            if failed := sum(run.status == "failed" for run in cell.runs):
                found.append(f"{place}: {failed} of its {len(cell.runs)} seeds failed.")
        return sorted(found)

    def in_warm_up(self) -> tuple[int, int]:
        """Return how many runs of HSACC, COMP and DCP are shown in the warm-up, and of how many."""
        runs = [run for run in self.cells.runs if run.method in ("hsacc", "comp", "dcp")]
        return sum(is_in_warm_up(run, run.at(RULE)) for run in runs), len(runs)

    def sizes(self) -> list[int]:
        return sorted({x.first.dataset: x.first.n_samples for x in self.cells}.values())

    def hardware(self) -> list[str]:
        return sorted({str(run.machine.hardware) for run in self.cells.runs})


def _is_deep(row: TableRow) -> bool:
    """Return whether a row's method trains a neural network."""
    return facts_of(row.method).family == DEEP


def _family(cell: Cell) -> str:
    """Return the side that a cell is on, where deep methods are set against the others."""
    return "deep" if _is_deep(cell.row) else "other"


def _cpu_seconds(cell: Cell) -> float | None:
    """Return the mean seconds of a cell's runs on a processor."""
    return mean_of(cpu_seconds(cell))


def cost_drawing(cells: Cells) -> Drawing:
    """On the largest of the datasets on which most methods were timed on a processor."""
    timed = cells.where(lambda cell: cell.row.method != "random" and _cpu_seconds(cell))
    own = max(timed.rivals(), key=lambda rivals: (len(rivals), rivals.cells[0].first.n_samples))
    points = pd.DataFrame(drawings.point(cell) | {"x": _cpu_seconds(cell)} for cell in own)
    label = f"Seconds of one core on {own.columns[0]}"
    return Drawing(
        Caption(f"ACC against the seconds of one run on {own.columns[0]}"),
        points,
        lambda: figures.comparison.cost_figure(points, "acc", label),
    )
