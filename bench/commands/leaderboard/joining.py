"""Run the protocol on one method, and rank it among the shipped ones."""

from collections.abc import Sequence

from imvc.bench.analysis.baselines import beside
from imvc.bench.analysis.results import Entry
from imvc.bench.commands.leaderboard.board import Scope, board_cells, board_folder, draw_board
from imvc.bench.plan.protocol import PROTOCOL
from imvc.bench.plan.study import Study
from imvc.bench.render.report import Written
from imvc.bench.run.study_runner import StudyRunner
from imvc.datasets.catalogue import FROM_CATALOGUE
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError


def protocol_study(method: str, scope: Scope, **run_options: object) -> Study:
    """Return the protocol's study of one method. A built-in one trains only what is not shipped."""
    names = [FROM_CATALOGUE + name for name in scope.datasets]
    fields = PROTOCOL | {"methods": method, "datasets": names, "reference": True}
    if scope.all_views:
        fields["views"] = "all"
    study = Study(**fields | run_options)
    if len(study.methods) > 1 or method.lower() == "all":
        raise InputError("Name one method, as in: bench leaderboard my.py:Mine")
    return study


def join_board(study: Study, scope: Scope, command: str) -> Written:
    """Run the protocol on the study's method alone, and rank it among the shipped ones."""
    runner = StudyRunner(study)
    output = board_folder(scope, study.reports, runner.plan.inputs)
    shipped = scope.shipped_entries()
    _refuse_other_data(runner.plan.datasets, shipped)
    record, failures = runner.make(command)
    user_entries = runner.entries(record)
    cells = board_cells(user_entries + beside(user_entries, shipped))
    row = next(cell.row for cell in cells if user_entries[0] in cell.entries)
    return Written(draw_board(cells, row, scope, output, command), failures)


def _refuse_other_data(datasets: Sequence[Dataset], shipped: Sequence[Entry]) -> None:
    """Raise an InputError if a dataset's contents differ from those of the shipped runs."""
    hashes = {entry.run.dataset: entry.run.experiment.data_hash for entry in shipped}
    for dataset in datasets:
        if hashes.get(dataset.name, dataset.content_hash) != dataset.content_hash:
            raise InputError(
                f"Your copy of {dataset.name} is not the leaderboard's, so its runs cannot be "
                "compared. Move that file away, and fetch it again: "
                f"bench data fetch {dataset.name}"
            )
