"""What the untuned reference runs say about the published claims. Scores are ACC."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells, arrange, mean_of
from imvc.bench.analysis.labelling import dataset_order
from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.published import Counterpart, counterparts
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.statistics import LEVEL, Estimate, holm, t_estimate
from imvc.bench.analysis.variants import Variants, variants_of
from imvc.bench.plan.selection import BEST, LAST, Rule
from imvc.bench.store.run import Run

RIVALS = ("comp", "dcp", "graph")


class Lead(NamedTuple):
    rival: Cell
    estimate: Estimate
    p: float
    verdict: str


def _is_at(cell: Cell, dataset: str, rate: float) -> bool:
    return (cell.first.dataset, cell.rate) == (dataset, rate)


def _is_ours(cell: Cell) -> bool:
    return cell.first.experiment.mask == "sample"


class Findings:
    def __init__(self) -> None:
        self.results = Results.shipped()
        self.cells = arrange(self.results.untuned(), LAST).where(
            lambda x: x.successes and _is_ours(x)
        )
        self.runs = [entry.run for entry in self.results.untuned(("ablate", "sweep", "views"))]

    def _counterparts(self, rule: Rule) -> list[Counterpart]:
        return counterparts(arrange(self.results.untuned(also=["views"]), rule))

    def _varied(self, kind: str, method: str) -> Iterator[Variants]:
        for study in (study for study in self.results.studies if study.kind == kind):
            tables = variants_of(study, self.results.listed_by(study), LAST)
            yield from (table for table in tables if table.method == method)

    def _landuse(self) -> Cells:
        return self.cells.where(lambda cell: _is_at(cell, "landuse_21", 0.5))

    def headline(self) -> list[Cell]:
        return sorted(self._landuse(), key=lambda cell: -(cell.mean("acc") or 0))

    def distances(self) -> list[tuple[Counterpart, float]]:
        """Under our own protocol, against every published cell that has a run."""
        pairs = sorted(
            (pair for pair in self._counterparts(LAST) if _is_ours(pair.cell)),
            key=lambda x: (dataset_order(x.published.dataset), x.cell.column, x.cell.rate),
        )
        return [(x, (x.cell.mean("acc") or 0) - x.published.scores["acc"]) for x in pairs]

    def protocol_steps(self) -> Iterator[dict[str, Any]]:
        """HSACC from our protocol to its paper's: first the mask, then the checkpoint."""
        ours, masked, theirs = (
            {
                (pair.cell.column, pair.cell.rate): pair
                for pair in self._counterparts(rule)
                if (pair.cell.row.method, pair.cell.first.experiment.mask) == ("hsacc", mask)
            }
            for mask, rule in (("sample", LAST), ("hsacc", LAST), ("hsacc", BEST))
        )
        for place in (place for place in ours if place in masked):
            cells = {"ours": ours[place].cell, "masked": masked[place].cell}
            cells["theirs"] = theirs[place].cell
            # On the same seeds, so that the steps are not those of the seeds.
            seeds = set.intersection(*({run.seed for run in x.successes} for x in cells.values()))
            scores = {
                name: mean_of(x for (seed, _), x in cell.scores("acc").items() if seed in seeds)
                for name, cell in cells.items()
            }
            where = {"column": place[0], "rate": place[1], "seeds": len(seeds)}
            yield {**where, **scores, "published": ours[place].published.scores["acc"]}

    def checkpoint_gains(self) -> pd.Series:
        """On LandUse-21 at rate 0.5, each deep method's best checkpoint less its last epoch."""
        gains = {
            cell.first.title: mean_of(
                run.at(BEST).scores["acc"] - run.at(LAST).scores["acc"] for run in cell.successes
            )
            for cell in self._landuse()
            if cell.first.epochs
        }
        return pd.Series(gains).sort_values(kind="stable")

    def mfeat_peaks(self) -> list[tuple[int | None, int | None]]:
        """HSACC's best epoch and its last, in rising order."""
        runs = (run for run in self.runs if (run.method, run.dataset) == ("hsacc", "mfeat"))
        return sorted((run.at(BEST).epoch, run.epochs) for run in runs)

    def comp_by_batch_size(self) -> dict[int, Cell]:
        sweeps = self._varied("sweep", "comp")
        return {cell.first.params["batch_size"]: cell for each in sweeps for cell in each.cells}

    def leads(self) -> list[Lead]:
        """HSACC less each rival, paired by mask. All these tests are one family for Holm."""
        found = []
        for rivals in sorted(
            self.cells.rivals(), key=lambda x: self.cells.columns.index(x.columns[0])
        ):
            cells = {cell.row.method: cell for cell in rivals}
            for rival in (cells[name] for name in RIVALS if name in cells and "hsacc" in cells):
                ours, theirs = cells["hsacc"].scores("acc"), rival.scores("acc")
                found.append(
                    (rival, t_estimate([ours[x] - theirs[x] for x in ours if x in theirs]))
                )
        adjusted = holm([estimate.p for _, estimate in found])
        return [
            Lead(rival, estimate, p, _verdict(estimate.mean, p))
            for (rival, estimate), p in zip(found, adjusted, strict=True)
        ]

    def loss_sizes(self) -> pd.Series:
        """The largest size of each weighted term of HSACC, at any epoch of any LandUse-21 run."""
        runs = [x for x in self.cells.runs if (x.method, x.dataset) == ("hsacc", "landuse_21")]
        losses = runs[0].store.history([run.id for run in runs]).query("kind == 'loss'")
        return losses["value"].abs().groupby(losses["name"]).max()

    def mmd_pairs(self) -> list[tuple[str, float | None, float | None]]:
        """Each subset of the other terms, with its score without and with MMD."""
        cells = next(self._varied("ablate", "hsacc")).cells

        def others(cell: Cell) -> str:
            terms = (cell.slot.terms or {}).items()
            return "+".join(term.upper() for term, is_kept in terms if is_kept and term != "mmd")

        pairs = {
            name: sorted(own, key=lambda cell: (cell.slot.terms or {})["mmd"])
            for name, own in sorted(grouped(cells, others).items())
            if name
        }
        return [(name, one.mean("acc"), two.mean("acc")) for name, (one, two) in pairs.items()]

    def weight_grid(self) -> pd.DataFrame:
        """Figure 2's second grid: a row for each weight of MMD, and a column for each of MMI."""
        grid = next(x for x in self._varied("sweep", "hsacc") if "lambda_mmd" in x.varied)
        cells = pd.DataFrame({**(x.slot.cell or {}), "acc": x.mean("acc")} for x in grid.cells)
        return cells.pivot_table("acc", "lambda_mmd", "lambda_mmi")

    def machines(self) -> list[tuple[str, int]]:
        """The number of runs on each."""
        return Counter(sorted(map(_machine, self.runs))).most_common()


def _machine(run: Run) -> str:
    return f"{run.machine.hardware} with torch {run.versions['torch']}"


def _verdict(lead: float, p: float) -> str:
    if pd.isna(p):
        return "(too few seeds)"
    if p >= LEVEL:
        return "cannot be told apart"
    return "ahead" if lead > 0 else "behind"
