"""A study's runs, listed and not made."""

import math
from datetime import timedelta
from typing import Any

import pandas as pd

from imvc.bench.analysis.notes import counted
from imvc.bench.analysis.timing import time_estimator
from imvc.bench.plan.values import format_settings
from imvc.bench.run.devices import is_card
from imvc.bench.run.rounds import Rounds
from imvc.bench.store.reference import shipped_runs


def listed_runs(*studies: Rounds) -> pd.DataFrame:
    """Return a row for each trial and run: whether it is stored, and its likely seconds."""
    rows: dict[str, dict[str, Any]] = {}
    for rounds in studies:
        rows |= _listed(rounds)
    table = pd.DataFrame(rows.values())
    return table.assign(trial=table["trial"].notna()) if "trial" in table else table


def _listed(rounds: Rounds) -> dict[str, dict[str, Any]]:
    trials, runs, searches = rounds.outlook()
    to_train = {spec.run_id for spec in (*trials.to_train, *runs.to_train)}
    on_card = is_card(rounds.study.device)
    shipped = [run for run in shipped_runs().values() if is_card(run.device) == on_card]
    estimate = time_estimator([*rounds.stored.values(), *shipped])

    def described(run_id: str) -> dict[str, Any]:
        spec, dataset = rounds.plan.specs[run_id]
        return {
            "run_id": run_id,
            "method": spec.settings.method.name,
            "method_title": spec.settings.method.contract.title,
            "dataset": spec.dataset,
            "views": ",".join(map(str, spec.views)),
            "rate": spec.rate,
            "seed": spec.seed,
            "changes": format_settings(spec.settings.overrides),
            "stored": run_id not in to_train,
            "seconds": estimate(spec, dataset),
        }

    # Until a search has its winner, the first trial's runs stand in for the winner's.
    tried = [spec.run_id for spec in trials.planned]
    open_slots = [slot for slot in rounds.plan.slots if slot.filled_by(searches) is None]
    waiting = dict.fromkeys(slot.candidates[0] for slot in open_slots)
    unknown = {"run_id": "?", "changes": "the winning trial's", "stored": False}
    rows = {run_id: described(run_id) | {"trial": True} for run_id in tried}
    rows |= {x: described(x) | unknown for x in waiting if x in rounds.plan.specs and x not in rows}
    return rows | {spec.run_id: described(spec.run_id) for spec in runs.planned}


def duration(seconds: float) -> str:
    return str(timedelta(seconds=math.ceil(seconds)))


def by_method(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each method of the listed runs, with the time of those that are to do."""
    rows = []
    for _, own in runs.groupby("method", sort=False):
        seconds = own.loc[~own["stored"], "seconds"]
        rows.append(
            {
                "Method": own["method_title"].iloc[0],
                "Runs": len(own),
                "Stored": len(own) - len(seconds),
                "To do": len(seconds),
                "Time on one core": duration(seconds.sum()) if seconds.notna().all() else "?",
            }
        )
    return pd.DataFrame(rows)


def likely_time(runs: pd.DataFrame, workers: int) -> str:
    """How long the listed runs that are not stored will take, in a sentence."""
    seconds = runs.loc[~runs["stored"], "seconds"]
    if not seconds.count():
        return "No similar run is stored, so the time that this takes is not known yet."
    wall = duration(max(seconds.sum() / workers, seconds.max()))
    crew = counted(workers, "worker")
    sentence = f"Going by similar runs, training takes about {wall} with {crew}"
    if unknown := seconds.isna().sum():
        return f"{sentence}, not counting {counted(unknown, 'run')} unlike any that is stored."
    return f"{sentence}."
