"""The figures of cells and rankings: each one's data, caption, notes and drawing function."""

from collections.abc import Callable, Sequence
from math import nan
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells, mean_of
from imvc.bench.analysis.curves import mean_curves
from imvc.bench.analysis.embedding import MOST_POINTS, peak_points, run_points
from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.notes import Kind, Note
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.analysis.significance import LEVEL
from imvc.bench.analysis.timing import Times
from imvc.bench.analysis.variants import Variants
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.plan.parsing import format_value
from imvc.bench.render import captions, figures
from imvc.bench.render.table import Caption, Table
from imvc.bench.render.tables import variants as variant_tables
from imvc.bench.render.tables.ranking import ranked_by, ranking_numbers
from imvc.bench.render.verdict import left_out, method_note, verdict_sentences
from imvc.bench.store.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_X_AXES: dict[str, tuple[Callable[[Run], float], str]] = {
    "rate": (lambda run: run.experiment.rate, "Missing rate"),
    "incomplete": (lambda run: run.incomplete_share, "Measured share of incomplete samples"),
    "missing": (lambda run: run.missing_share, "Measured share of missing entries"),
}


class Drawing(NamedTuple):
    """A figure that is not drawn yet, so that an unchanged one need not be drawn at all."""

    caption: Caption
    data: pd.DataFrame
    """With the caption, all that the picture depends on."""
    draw: Callable[[], "Figure"]
    notes: Sequence[Note] = ()
    sources: FigureSources | None = None
    """The runs that it shows, or None if no later report may include it."""
    is_wide: bool = False
    """Whether it spans both columns of a paper."""


def point(cell: Cell, metrics: Sequence[str] = METRICS) -> dict[str, Any]:
    """Return the record of `cell` in a figure's data, with the mean and sd of `metrics`."""
    numbers = {metric: cell.mean(metric) for metric in metrics}
    numbers |= {f"{metric}_sd": cell.sd(metric) for metric in metrics}
    place = {"row": cell.row.name, "method": cell.row.method, "dataset": cell.column}
    known = {name: nan if number is None else number for name, number in numbers.items()}
    return place | {"rate": cell.rate, "seeds": len(cell.successes)} | known


def _scores_caption(cells: Cells, title: str, *more: str) -> Caption:
    """Return a caption on how the cells were scored and tuned, followed by `more`."""
    text = captions.scores_sentence(cells), captions.tuning_sentence(cells), *more
    return Caption(title, captions.sentences(*text))


def convergence(cells: Cells, curves: pd.DataFrame) -> Drawing:
    """Return the figure of the loss and score `curves` of the one cell in `cells`."""
    (cell,) = cells
    peaks = sorted({run.at(PEAK).epoch or 0 for run in cell.successes if not run.lacks(PEAK)})
    caption = Caption(
        f"Loss terms and scores by epoch of {cell.place}",
        captions.sentences(
            f"Curves show {captions.seeds_phrase(cells, 'the mean ± standard deviation')}.",
            "A dotted line marks each run's highest agreement." if peaks else "",
        ),
    )
    return Drawing(
        caption,
        mean_curves(curves),
        lambda: figures.curves.convergence_figure(curves, cell.row.method, peaks),
        captions.figure_notes(cells),
    )


def tsne_caption(subject: str, run: Run) -> Caption:
    """Return the caption of a t-SNE plot of `subject`, drawn from `run`."""
    drawn = f" {MOST_POINTS} samples are drawn at random." if run.n_samples > MOST_POINTS else ""
    return Caption(
        f"t-SNE of {subject}", f"Colours are the true classes, from seed {run.seed}'s run.{drawn}"
    )


def tsne(cells: Cells, epochs: Sequence[int]) -> Drawing:
    """Return the t-SNE figure of the one cell in `cells`.

    It shows the given `epochs`, or else those stored, or else the chosen checkpoint.
    """
    (cell,) = cells
    is_peak = cell.rule is PEAK and not epochs
    run, points = peak_points(cell) if is_peak else run_points(cell, epochs)
    subject = f"the embedding of {cell.place}"
    if is_peak and run.epochs and points["panel"].nunique() == 1 and not run.lacks(PEAK):
        subject += f", {PEAK.place}"
    return Drawing(
        tsne_caption(subject, run),
        points,
        lambda: figures.tsne.tsne_figure(points),
        captions.figure_notes(cells),
    )


def rates(cells: Cells, metric: str, x: str = "rate") -> Drawing:
    """Return the figure of a score against the missing rate, with a panel for each dataset.

    Parameters
    ----------
    cells
        The cells to plot, with a line for each row.
    metric
        The score to plot.
    x
        "rate" for the nominal rate, or "incomplete" or "missing" for the measured share of
        incomplete samples or of missing entries.
    """
    position, label = _X_AXES[x]
    points = pd.DataFrame(
        point(cell) | {"x": mean_of(map(position, cell.successes))}
        for row in cells.rows
        for cell in cells
        if cell.row == row
    )
    where = f" on {cells.columns[0]}" if len(cells.columns) == 1 else ""
    return Drawing(
        _scores_caption(cells, f"{METRIC_NAMES[metric]}{where} against the {label.lower()}"),
        points,
        lambda: figures.comparison.lines_figure(points, metric, label, cells.columns),
        captions.figure_notes(cells),
        is_wide=len(cells.columns) > 1,
    )


def time(cells: Cells, times: Times, metric: str) -> Drawing:
    """Return the figure of `metric` against training `times`, at one rate and on one dataset."""
    points = pd.DataFrame(point(cell) | {"x": seconds} for cell, seconds in times.seconds.items())
    first = cells.cells[0]
    title = f"{METRIC_NAMES[metric]} on {first.column} against training time, at rate {first.block}"
    return Drawing(
        _scores_caption(cells, title),
        points,
        lambda: figures.comparison.cost_figure(points, metric, "Training time (s)"),
        [
            Note(Kind.VERDICT, captions.times_sentence(times)),
            *captions.times_notes(times),
            *captions.figure_notes(cells),
        ],
    )


def effects(variants: Variants, table: Table, cells: Cells) -> Drawing:
    """Return the figure of each loss term's effect, at one rate and on one dataset.

    Parameters
    ----------
    variants
        The ablation.
    table
        Its table of effects.
    cells
        Its cells of that rate and dataset.
    """
    first = cells.cells[0]
    data = table.data[(table.data["Rate"] == first.block) & (table.data["Dataset"] == first.column)]
    return Drawing(
        variant_tables.effects_caption(variants, f"on {first.column} at rate {first.block}"),
        data,
        lambda: figures.effects.effects_figure(data),
        table.notes,
    )


def sweeps(variants: Variants, cells: Cells) -> dict[str, Drawing]:
    """Return the figures of the sweep `variants`, for its `cells` of one rate and dataset.

    They are keyed by the ending of their file names.
    """
    first = cells.cells[0]
    metric = variants.study.metric
    values = [tuple(map(format_value, variants.places[cell.row.label].values())) for cell in cells]
    index = pd.MultiIndex.from_tuples(values, names=variants.varied)
    grid = pd.DataFrame(map(point, cells), index).drop(columns=["row", "method", "dataset", "rate"])
    named = grid.rename_axis(variant_tables.axis_names(variants))
    title = f"{variant_tables.sweep_title(variants)} on {first.column} at rate {first.block}"
    star = f"The star marks the best {METRIC_NAMES[metric]}, chosen by the labels."
    notes = captions.warnings(cells) + captions.protocol_notes(cells)
    notes += captions.settings_notes(cells, variants.varied, variants.title)

    def drawing(draw: Callable[[], Any]) -> Drawing:
        """Combine a drawing function with the sweep's caption, data and notes."""
        data = grid.reset_index(allow_duplicates=True)
        return Drawing(_scores_caption(cells, title, star), data, draw, notes)

    if index.nlevels == 1:
        return {"": drawing(lambda: figures.sweep.line_figure(named, metric))}
    return {
        "_heatmap": drawing(lambda: figures.sweep.heatmap_figure(named, metric)),
        "_bars": drawing(lambda: figures.sweep.bars_figure(named, metric)),
    }


def _ranking_drawing(ranking: Ranking, caption: Caption, data: pd.DataFrame, draw: Any) -> Drawing:
    """Return a figure of a ranking, with its verdict and the usual notes."""
    notes = [
        Note(Kind.TEST, " ".join(verdict_sentences(ranking))),
        *left_out(ranking),
        method_note(ranking.rival.name, ranking.is_named),
        *captions.figure_notes(ranking.cells, [ranking.metric]),
    ]
    return Drawing(caption, data, draw, notes, FigureSources.of(ranking.cells))


def _ranked_rows(ranking: Ranking) -> pd.DataFrame:
    """Return the numbers of the ranked methods, with the columns `name` and `differs`."""
    numbers = ranking_numbers(ranking)[: len(ranking.ranked)]
    names = [each.row.name for each in ranking.ranked]
    return numbers.assign(name=names, differs=list(map(ranking.differs, ranking.ranked)))


def _rival_name(ranking: Ranking) -> str:
    """Return the named rival's name, or else "the best"."""
    return ranking.rival.name if ranking.is_named else "the best"


def standings(ranking: Ranking) -> Drawing:
    """Return the figure of each method's rank in `ranking`, with its interval of places."""
    rows = _ranked_rows(ranking)
    bars = "Bars span the places that each may have, at 95%." if ranking.places else ""
    caption = Caption(
        f"Rank across {len(ranking.datasets)} datasets at rate {ranking.block}",
        captions.sentences(ranked_by(ranking), bars),
    )
    metric = METRIC_NAMES[ranking.metric]
    return _ranking_drawing(
        ranking,
        caption,
        rows,
        lambda: figures.standing.standing_figure(rows, metric, _rival_name(ranking)),
    )


def heat_map(cells: Cells, ranking: Ranking) -> Drawing:
    """Return the heat map of each method's mean on each dataset, for `cells` of one block.

    The methods are in the order of `ranking`.
    """
    metric = ranking.metric
    means = {(cell.row, cell.column): cell.mean(metric) for cell in cells}
    rows = [each.row for each in (*ranking.ranked, *ranking.unranked)]
    scores = pd.DataFrame(
        [[means.get((row, column)) for column in cells.columns] for row in rows],
        index=[row.name for row in rows],
        columns=cells.columns,
        dtype=float,
    )
    caption = Caption(
        f"Mean {METRIC_NAMES[metric]} of each method on each dataset, at rate {ranking.block}",
        f"Scores are in percent, {cells.rule.caption}. A blank cell has no score.",
    )
    return Drawing(
        caption,
        scores.reset_index(names="method"),
        lambda: figures.heatmap.board_figure(scores, METRIC_NAMES[metric]),
        captions.figure_notes(cells, [metric]),
        FigureSources.of(cells),
        is_wide=True,
    )


def differences(ranking: Ranking) -> Drawing:
    """Return the figure that marks the methods of `ranking` that do not differ significantly.

    They are compared with the named rival, or else with the best.
    """
    rows = _ranked_rows(ranking)
    caption = Caption(
        f"Which methods differ across {len(ranking.datasets)} datasets at rate {ranking.block}",
        f"{ranked_by(ranking)} A bar stands beside each that cannot be told from "
        f"{_rival_name(ranking)}, at {LEVEL}.",
    )
    return _ranking_drawing(
        ranking, caption, rows, lambda: figures.standing.difference_figure(rows)
    )
