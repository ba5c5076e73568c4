"""Write the leaderboard's report: on the usual views or all, with or without one more method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from imvc.bench.analysis.baselines import board_entries
from imvc.bench.analysis.cells import Cells, TableRow, arrange
from imvc.bench.analysis.citations import facts_of
from imvc.bench.analysis.notes import Kind, Note, in_words
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.analysis.results import Entry
from imvc.bench.commands.leaderboard.categories import ALL_DATA, Category, categories
from imvc.bench.commands.report import reports_folder, verdict_of
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.protocol import PROTOCOL, VERSION
from imvc.bench.plan.study import TableOptions
from imvc.bench.plugins.registry import find_method
from imvc.bench.render import drawings
from imvc.bench.render.html import write_page
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.report import Report, Verdict, Written
from imvc.bench.render.tables.comparison import comparison_table, comparisons
from imvc.bench.render.tables.ranking import categories_table, standings_table
from imvc.bench.render.verdict import loss_sentence, place_sentences, untested_sentences
from imvc.datasets.catalogue import BOARD, FROM_CATALOGUE, expand_names
from imvc.datasets.errors import match_name
from imvc.methods.core.needs import two_views
from imvc.methods.core.shipped import BUILT_IN, row_order

RULE = RULES[PROTOCOL["select"]]
_OPTIONS = TableOptions(metrics=["acc"], decimals=1)
_DESIGN = (
    "the leaderboard is no blind test of it: none of these datasets was loaded for its design, but "
    "the design set out from the kinds of data on which the first version had lost here."
)


@dataclass(frozen=True)
class Scope:
    """The datasets, views and table options that a board is asked for."""

    datasets: Sequence[str]
    all_views: bool = False
    typed_options: TableOptions = field(default_factory=TableOptions)

    @property
    def options(self) -> TableOptions:
        """Return the options that the user typed, with the board's defaults for the rest."""
        return self.typed_options.over(_OPTIONS)

    def shipped_entries(self) -> list[Entry]:
        """Return the shipped entries of this board."""
        return with_further_views(board_entries(self.datasets, self.all_views))

    def sentence(self) -> str:
        """Return a sentence that says whether this is the leaderboard, or how it differs."""
        differences = []
        if len(self.datasets) < len(BOARD):
            differences.append(f"has {len(self.datasets)} of its {len(BOARD)} datasets")
        if self.all_views:
            differences.append("takes all views of each dataset, and not the usual two")
        if (metric := self.options.metrics[0]) != _OPTIONS.metrics[0]:
            differences.append(f"ranks by {METRIC_NAMES[metric]}")
        if not differences:
            return f"This is version {VERSION} of the leaderboard."
        return f"This is not the leaderboard: it {in_words(differences)}."


def board_datasets(typed: Sequence[str]) -> list[str]:
    """Return the datasets that --datasets names, or else all. Each must be on the board."""
    names = (name.removeprefix(FROM_CATALOGUE) for name in expand_names(list(typed)))
    matched = (match_name(name, BOARD, "leaderboard dataset") for name in names)
    return list(dict.fromkeys(matched)) or BOARD


def show_board(scope: Scope, reports: Path, command: str) -> Written:
    """Write the report of the shipped methods alone. `command` is quoted in it."""
    output = board_folder(scope, reports, inputs=[])
    return Written(draw_board(board_cells(scope.shipped_entries()), None, scope, output, command))


def board_folder(scope: Scope, reports: Path, inputs: Sequence[Path]) -> OutputFolder:
    """Return a board's output folder. The all-views board has a separate one."""
    name = "leaderboard_all_views" if scope.all_views else "leaderboard"
    return reports_folder(reports, name, inputs)


def board_cells(entries: Sequence[Entry]) -> Cells:
    """Return the cells of runs that followed the protocol.

    The protocol tunes every method that has a search space. So a row without a search has nothing
    to tune, and is not marked as untuned, as it would be in a user's table.
    """
    cells = arrange(entries, RULE)
    searched = {cell.row for cell in cells if cell.search}
    rows = {row: row if row in searched else row._replace(name=row.label) for row in cells.rows}
    renamed = [replace(cell, row=rows[cell.row]) for cell in cells]
    return replace(cells, cells=renamed, rows=list(rows.values()))


def draw_board(
    cells: Cells, row: TableRow | None, scope: Scope, output: OutputFolder, command: str
) -> Report:
    """Write a board's tables, figures and page.

    Parameters
    ----------
    cells : Cells
        The shipped cells, and those of any method that joins the board.
    row : TableRow or None
        The method whose place is asked for.
    scope : Scope
        The datasets, views and table options.
    output : OutputFolder
        The folder to write to.
    command : str
        The command to quote under each table and figure.
    """
    options = scope.options
    by_category = categories(cells, row, options.metrics[0])
    ranking = by_category[ALL_DATA].ranking
    absent = []
    if scope.all_views:
        shown = [entry for cell in cells for entry in cell.entries]
        absent = absence_sentences(shown, board_entries(scope.datasets))
    about = " ".join([scope.sentence(), *nothing_to_tune(cells)])
    with Report(output, options, cells=list(cells)) as report:
        report.verdicts += [
            _verdict(name, each, about, absent) for name, each in by_category.items()
        ]
        table = standings_table(ranking)
        table.notes[:0] = [Note(Kind.VERDICT, text) for text in (about, *absent)]
        report.add_table("leaderboard", table, command, is_detail=True)
        rankings = {name: each.ranking for name, each in by_category.items()}
        report.add_table("categories", categories_table(rankings, row), command)
        scores = comparison_table(cells, options, comparisons(cells, options, row), row)
        report.add_table("scores", scores, command, is_detail=True)
        report.retire_figures("ranking")
        if len(ranking.datasets) > 1:
            report.add_figure("ranking", drawings.standings(ranking), command)
        report.add_figure("heat_map", drawings.heat_map(cells, ranking), command)
        write_page(report, cells.runs, command, [])
    return report


def _verdict(name: str, category: Category, scope: str, absent: Sequence[str]) -> Verdict:
    """Return one category's verdict. `absent` has the sentences on the methods that it lacks."""
    ranking = category.ranking
    verdict = verdict_of(ranking)
    sentences = verdict.sentences
    if ranking.is_named:
        sentences = place_sentences(ranking)
    elif name != ALL_DATA and not ranking.can_test:
        sentences = untested_sentences(ranking)
    return verdict._replace(
        name=name,
        sentences=[*sentences, *filter(None, [category.scope]), scope],
        warnings=[*own_method_sentences(ranking), *verdict.warnings, *absent],
    )


def own_method_sentences(ranking: Ranking) -> list[str]:
    """Return sentences that disclose our own method, how it was designed, and where it loses."""
    sentences = []
    for standing in ranking.ranked:
        row = standing.row
        if facts_of(row.method).is_ours:
            sentences.append(f"{row.name} is our own method, and {_DESIGN}")
            sentences.append(loss_sentence(ranking, row))
    return sentences


def nothing_to_tune(cells: Cells) -> list[str]:
    """Return a list of at most one sentence, naming the methods that ran without a search."""
    tuned = {cell.row for cell in cells if cell.search}
    names = [row.name for row in cells.rows if row not in tuned]
    return [f"Run as they are, having nothing to tune: {in_words(names)}."] if names else []


def with_further_views(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of the methods that were run on more than two views, if any was.

    The others have runs on the two-view datasets alone, and would outvote the rest on which
    datasets count.
    """
    methods = {entry.run.method for entry in entries if len(entry.run.views) > 2}
    return [entry for entry in entries if not methods or entry.run.method in methods]


def absence_sentences(shown: Sequence[Entry], usual: Sequence[Entry]) -> list[str]:
    """Return sentences that name the methods missing from the all-views board, and say why.

    Parameters
    ----------
    shown : sequence of Entry
        The entries of the all-views board.
    usual : sequence of Entry
        The entries of the board on the usual two views.
    """
    titles = {entry.run.method: entry.run.title for entry in usual}
    absent = sorted(titles.keys() - {entry.run.method for entry in shown}, key=row_order)
    unable = [name for name in absent if _takes_two_views(name)]
    not_run = [name for name in absent if name not in unable]
    sentences = []
    if unable:
        sentences.append(f"n/a, for taking exactly two views: {in_words(map(titles.get, unable))}.")
    if not_run:
        sentences.append(
            f"Not ranked, for having no shipped runs on all views: "
            f"{in_words(map(titles.get, not_run))}. To add one: "
            f"bench leaderboard {not_run[0]} --views all"
        )
    return sentences


def _takes_two_views(method: str) -> bool:
    """Return whether a shipped method refuses a third view. None of imml's does."""
    if method not in BUILT_IN:
        return False
    return two_views in getattr(find_method(method).contract.factory, "needs_of_data", ())
