"""The leaderboard's report, alone or with one more method."""

from collections.abc import Sequence
from pathlib import Path

from imvc.bench.analysis.baselines import board_entries, older_searches
from imvc.bench.analysis.cells import Cells, Row, arrange
from imvc.bench.analysis.notes import Kind, Note
from imvc.bench.analysis.ranking import rank
from imvc.bench.plan.protocol import PROTOCOL, VERSION
from imvc.bench.plan.selection import RULES
from imvc.bench.plan.table_options import TableOptions
from imvc.bench.render import plots
from imvc.bench.render.output import OutputFolder
from imvc.bench.render.pages.writing import write_page
from imvc.bench.render.report import Report, Written
from imvc.bench.render.sections import reports_folder, verdict_of
from imvc.bench.render.tables.comparison import comparison_table, comparisons
from imvc.bench.render.tables.ranking import summary_table
from imvc.bench.render.verdict import place_sentences, verdict_sentences
from imvc.datasets.catalogue import BOARD, FROM_CATALOGUE, expand_names
from imvc.datasets.errors import InputError, match_name

RULE = RULES[PROTOCOL["select"]]
_OPTIONS = TableOptions(metrics=["acc"], decimals=1)


def board_datasets(typed: Sequence[str]) -> list[str]:
    """Return the datasets that --datasets names, all of which must be on the board."""
    names = (name.removeprefix(FROM_CATALOGUE) for name in expand_names(list(typed)))
    return list(dict.fromkeys(match_name(x, BOARD, "leaderboard dataset") for x in names)) or BOARD


def show_board(datasets: Sequence[str], reports: Path, command: str) -> Written:
    output = reports_folder(reports, "leaderboard", inputs=[])
    cells = arrange(board_entries(datasets), RULE)
    return Written(draw_board(cells, None, datasets, output, command))


def draw_board(
    cells: Cells, row: Row | None, datasets: Sequence[str], output: OutputFolder, command: str
) -> Report:
    is_new = not any(run.is_shipped for cell in cells if cell.row == row for run in cell.runs)
    ranking = rank(cells, "acc", against=row, newcomer=row if is_new else None)
    if ranking is None:
        raise InputError("The leaderboard has no runs on these datasets. Choose others.")
    sentences = place_sentences(ranking) if row else verdict_sentences(ranking)
    if len(datasets) < len(BOARD):
        scope = f"This is not the leaderboard: it has {len(datasets)} of its {len(BOARD)} datasets."
    else:
        scope = f"This is version {VERSION} of the leaderboard."
    scope = " ".join([scope, *older_searches(cells)])
    with Report(output, _OPTIONS) as report:
        report.verdicts.append(verdict_of(ranking, [*sentences, scope]))
        table = summary_table([ranking], has_verdicts=False).without_first_stub()
        table.notes.insert(0, Note(Kind.VERDICT, scope))
        report.add_table("leaderboard", table, command)
        scores = comparison_table(cells, _OPTIONS, comparisons(cells, _OPTIONS, row), row)
        report.add_table("scores", scores, command, is_detail=True)
        report.retire_figures("ranking")
        if len(ranking.datasets) > 1:
            report.add_figure("ranking", plots.standings(ranking), command)
        report.add_figure("heat_map", plots.heat_map(cells, ranking), command)
        write_page(report, cells.runs, command, [])
    return report
