"""A study's runs, listed and not made."""

from datetime import timedelta
from typing import Any

import pandas as pd

from imvc.bench.analysis.timing import time_estimator
from imvc.bench.analysis.tuning import settled
from imvc.bench.plan.planner import Plan, Runs
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.plan.values import format_settings
from imvc.bench.run.runner import pending, standing_in
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord


def listed_runs(study: Study, planned: Plan, record: StudyRecord) -> pd.DataFrame:
    store = Store(study.results)
    shipped = shipped_runs().runs()
    stored, to_do = store.runs(), set[str]()

    def note_pending(runs: Runs, are_trials: bool) -> pd.DataFrame:
        specs = pending(runs, study, store, are_trials)
        taken = standing_in(specs, shipped, study, are_trials)
        to_do.update({spec.run_id for spec in specs} - set(taken["run_id"]))
        return taken

    known = pd.concat([note_pending(planned.trials, True), stored]).drop_duplicates("run_id")
    record = settled(record, known[~known["run_id"].isin(to_do) | (known["status"] == "failed")])
    note_pending(runs := planned.filling(record.slots), False)
    estimate = time_estimator(stored, shipped, study.device.startswith("cuda"))
    datasets = planned.runs | planned.trials | planned.candidates

    def described(spec: RunSpec) -> dict[str, Any]:
        return {
            "run_id": spec.run_id,
            "method": spec.settings.method.name,
            "method_title": spec.settings.method.contract.title,
            "dataset": spec.dataset,
            "views": ",".join(map(str, spec.views)),
            "rate": spec.rate,
            "seed": spec.seed,
            "changes": format_settings(spec.settings.overrides),
            "stored": spec.run_id not in to_do,
            "seconds": estimate(spec, datasets[spec].n_samples),
        }

    # Until a search has its winner, the preset's runs stand in for the winner's.
    waiting = {slot["candidates"][0] for slot in record.slots if not slot["run_id"]}
    waiting -= {spec.run_id for spec in planned.trials}
    unknown = {"run_id": "?", "changes": "the winning trial's", "stored": False}
    listed = [described(spec) | {"trial": True} for spec in planned.trials]
    listed += [described(spec) | unknown for spec in planned.candidates if spec.run_id in waiting]
    table = pd.DataFrame([*listed, *map(described, runs)])
    return table.assign(trial=table["trial"].notna()) if planned.trials else table


def likely_time(runs: pd.DataFrame, workers: int) -> str:
    """How long the listed runs that are not stored will take, in a sentence."""
    seconds = runs.loc[~runs["stored"], "seconds"]
    if not seconds.count():
        return "No similar run is stored, so the time that this takes is not known yet."
    wall = timedelta(seconds=round(max(seconds.sum() / workers, seconds.max())))
    sentence = f"Going by similar runs, training takes about {wall} with {workers} at a time"
    if unknown := seconds.isna().sum():
        return f"{sentence}, without the {unknown} runs that are like no stored one."
    return f"{sentence}."
