"""The tables of ablations, sweeps and view studies."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from imvc.bench.analysis.notes import Kind, Note, detail, listing
from imvc.bench.analysis.significance import FEWEST_SEEDS
from imvc.bench.analysis.timing import comparable_times
from imvc.bench.analysis.variants import Effect, Variants
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.parsing import format_settings, format_value
from imvc.bench.plan.study import TableOptions
from imvc.bench.render import captions
from imvc.bench.render.footnotes import flags
from imvc.bench.render.parameter_names import capitalised, parameter_name
from imvc.bench.render.table import Caption, Table, Value, plain_table
from imvc.bench.render.tables.scores import score_table

_BEST_BY_LABELS = Note(
    Kind.BY_LABELS, "The best cell is chosen by the labels: it is no unsupervised result."
)


def axis_names(variants: Variants) -> list[str]:
    """Return the printed names of what `variants` varies, for headings and axis labels."""
    place = variants.places[variants.cells.rows[0].label]
    return [capitalised(parameter_name(variants.method, key)) for key in place]


def _variants_table(
    variants: Variants, options: TableOptions, title: str, has_best: bool = True
) -> Table:
    """Return a table of scores whose lines are named by the varied values."""
    cells = variants.cells
    blocks = list(cells.blocks())
    if len(blocks) == 1:
        title += f" at rate {blocks[0]}"
    table = score_table(cells, options, title, has_best)
    places = [variants.places[line.stub[1]] for line in table.lines]

    def shown(value: Any) -> str:
        """Format a varied value. A loss term is a tick if it is on, and blank if off."""
        if isinstance(value, bool) and variants.study.traits.varies_terms:
            return "✓" if value else ""
        return format_value(value)

    table.lines = [
        line._replace(stub=(line.stub[0], *map(shown, place.values())), cite="")
        for line, place in zip(table.lines, places, strict=True)
    ]
    table.stub = (table.stub[0], *axis_names(variants))
    table.cite = cells.rows[0].cite if options.cite else ""
    table.data = pd.concat([pd.DataFrame(places), table.data.assign(method=variants.title)], axis=1)
    table.notes += captions.settings_notes(cells, variants.varied, variants.title)
    return table.without_first_stub() if len(blocks) == 1 else table


def ablation_table(variants: Variants, options: TableOptions) -> Table:
    """Return the scores of each subset of the loss terms, and of each named variant."""
    named = {cell.row: cell for cell in variants.cells if cell.slot.cell and cell.slot.varied}
    subject = variants.title if named else f"{variants.title}'s loss terms"
    table = _variants_table(variants, options, f"Ablation of {subject}")
    for cell in named.values():
        changes = {key: cell.first.params[key] for key in cell.slot.varied}
        table.notes.append(detail(f"{cell.row.label}: {format_settings(changes)}."))
    return table


def effects_caption(variants: Variants, where: str = "") -> Caption:
    """Return the caption for the effects in `variants`. `where` ends its title."""
    return Caption(
        f"What each of {variants.title}'s loss terms adds {where}".strip(),
        f"The mean gain, in points {variants.cells.rule.caption}, from adding the term to the "
        "subsets of the others, with its 95% t interval over seeds.",
    )


def effects_table(variants: Variants, effects: Sequence[Effect], shown: Sequence[str]) -> Table:
    """Return the table of what each loss term adds to the scores.

    Parameters
    ----------
    variants
        The ablation.
    effects
        Its effects, all of which go into the CSV file.
    shown
        The metrics to print.
    """
    serious = {}
    for rivals in variants.cells.rivals():
        first = rivals.cells[0]
        all_notes = [note for cell in rivals for note in cell.notes]
        serious[first.block, first.column] = [note for note in all_notes if note.kind.is_serious]
    data = pd.DataFrame(
        {
            "Rate": effect.block,
            "Dataset": effect.column,
            "Term": effect.term.upper(),
            "Metric": METRIC_NAMES[effect.metric],
            "Seeds": effect.gain.seeds,
            "Gain": effect.gain.mean,
            "95% low": effect.gain.low,
            "95% high": effect.gain.high,
        }
        for effect in effects
    )
    notes = captions.warnings(variants.cells)
    if any(effect.gain.seeds < FEWEST_SEEDS for effect in effects):
        text = f"With fewer than {FEWEST_SEEDS} seeds, no interval is given and nothing is claimed."
        notes.append(Note(Kind.VERDICT, text))
    printed = data[[effect.metric in shown for effect in effects]]
    table = plain_table(effects_caption(variants), printed, 4, notes)
    table.data = data.assign(flags=[flags(serious[x.block, x.column]) for x in effects])
    return table


def sweep_title(variants: Variants) -> str:
    """Return the title of the sweep `variants`, which names its method and parameters."""
    names = [parameter_name(variants.method, key) for key in variants.varied]
    return f"Sensitivity of {variants.title} to {' and '.join(names)}"


def sweep_table(variants: Variants, options: TableOptions) -> Table:
    """Return the scores of the sweep `variants`, noting that the labels choose the best."""
    table = _variants_table(variants, options, sweep_title(variants))
    table.notes.insert(0, _BEST_BY_LABELS)
    return table


def views_table(variants: Variants, options: TableOptions) -> Table:
    """Return the scores by number of views, with a column of seconds before each dataset's."""
    cells = variants.cells
    title = f"{variants.title} with more and more views"
    table = _variants_table(variants, options, title, has_best=False)
    times = comparable_times(cells)
    if times.machine:
        table.notes.insert(0, Note(Kind.TIMES, captions.times_sentence(times)))
    table.notes += captions.times_notes(times)
    first_cells = [row.cells[0] for row in cells.split(lambda cell: (cell.block, cell.row))]
    for column in cells.columns:
        views = max((cell.first.views for cell in cells if cell.column == column), key=len)
        table.notes.append(
            detail(f"The views of {column} are added in the order {listing(views)}.")
        )
        position = [group for group, _ in table.columns].index(column)
        table.columns.insert(position, (column, "Time (s)"))
        column_cells = (cells.at(first.block, first.row, column) for first in first_cells)
        seconds = [times.seconds.get(cell) if cell else None for cell in column_cells]
        table.data[f"{column} seconds"] = pd.Series(seconds, dtype=float)
        for line, time in zip(table.lines, seconds, strict=True):
            line.values.insert(position, Value(time, form=".1f"))
    return table
