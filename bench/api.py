"""Studies and reports, from end to end."""

import logging
from pathlib import Path

import pandas as pd

from imvc.bench.analysis.layout import arrange, newest_revisions
from imvc.bench.analysis.summary import with_scores
from imvc.bench.plan.planner import Plan, plan
from imvc.bench.plan.study import Study
from imvc.bench.plan.values import format_settings
from imvc.bench.render.files import write_table
from imvc.bench.render.scores import table1
from imvc.bench.render.table import Table
from imvc.bench.run.runner import pending, run_plan
from imvc.bench.store.files import ensure_writable
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")


def _plan(study: Study) -> Plan:
    planned = plan(study)
    for remark in planned.remarks:
        log.info(remark)
    return planned


def list_runs(study: Study) -> pd.DataFrame:
    """The study's runs, and which of them are stored. Nothing is trained or written."""
    planned = _plan(study)
    to_do = set(pending(planned, study, Store(study.results)))
    return pd.DataFrame(
        {
            "run_id": spec.run_id,
            "method": spec.settings.method.name,
            "dataset": spec.dataset,
            "rate": spec.rate,
            "seed": spec.seed,
            "changes": format_settings(spec.settings.overrides),
            "stored": spec not in to_do,
        }
        for spec in planned.runs
    )


def carry_out(study: Study) -> tuple[Table, int]:
    planned, store = _plan(study), Store(study.results)
    ensure_writable(study.reports, "--reports")
    failures = run_plan(planned, study, store)
    runs = store.runs()
    runs = runs[runs["run_id"].isin([spec.run_id for spec in planned.runs])]
    return _table1(runs, study.reports, "last"), failures


def draw(results: str = "results", reports: str = "reports", select: str = "last") -> Table:
    runs = Store(results).runs()
    if runs.empty:
        raise InputError(f"{results} holds no runs. Start with bench run, or correct --results.")
    ensure_writable(Path(reports), "--reports")
    return _table1(runs, Path(reports), select)


def _table1(runs: pd.DataFrame, folder: Path, select: str) -> Table:
    runs, notes = newest_revisions(runs)
    table = table1(with_scores(arrange(runs), select), select)
    table.notes += notes
    write_table(table, folder, "table1")
    log.info("Wrote %s.{md,tex,csv}", folder / "table1")
    return table
