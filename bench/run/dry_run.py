"""A study's runs, listed and not made."""

import math
from datetime import timedelta
from typing import Any

import pandas as pd

from imvc.bench.analysis.notes import counted
from imvc.bench.analysis.timing import time_estimator
from imvc.bench.plan.values import format_settings
from imvc.bench.run.devices import is_card, place_here
from imvc.bench.run.rounds import Rounds
from imvc.bench.store.reference import shipped_runs
from imvc.methods.core.devices import device_name


def listed_runs(*studies: Rounds) -> pd.DataFrame:
    """Return a row for each trial and run: whether it is stored, and its likely seconds."""
    rows: dict[str, dict[str, Any]] = {}
    for rounds in studies:
        rows |= _listed(rounds)
    table = pd.DataFrame(rows.values())
    return table.assign(trial=table["trial"].notna()) if "trial" in table else table


def _card_count(rounds: Rounds) -> int:
    """Return how many cards will train. A named one counts, so that a dry run can ask about it."""
    study = rounds.study
    names = list(map(device_name, study.device.split(",")))
    if names == ["auto"] and not study.scheduler:
        return place_here("auto", rounds.plan.methods).cards
    return sum(map(is_card, set(names)))


def _listed(rounds: Rounds) -> dict[str, dict[str, Any]]:
    """Return the rows of one study's trials and runs, by run id."""
    trials, runs, searches = rounds.outlook()
    to_train = {spec.run_id for spec in (*trials.to_train, *runs.to_train)}
    cards = _card_count(rounds)
    known = [*rounds.stored.values(), *shipped_runs().values()]
    estimate_on_cpu = time_estimator(run for run in known if not is_card(run.device))
    estimate_on_card = time_estimator(run for run in known if is_card(run.device))

    def described(run_id: str) -> dict[str, Any]:
        spec, dataset = rounds.plan.specs[run_id]
        on_card = bool(cards) and not runs.needs_cpu(spec)
        estimate = estimate_on_card if on_card else estimate_on_cpu
        is_declined = spec.holdout and spec.settings.method.contract.why_it_cannot_predict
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
            "seconds": 0 if is_declined else estimate(spec, dataset),
            "cards": cards if on_card else 0,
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
                "Time": duration(seconds.sum()) if seconds.notna().all() else "?",
            }
        )
    return pd.DataFrame(rows)


def likely_time(runs: pd.DataFrame, workers: int, on_cluster: bool = False) -> str:
    """How long the listed runs that are not stored will take, in a sentence."""
    to_do = runs[~runs["stored"]]
    seconds = to_do["seconds"]
    if not seconds.count():
        return "No similar run is stored, so the time that this takes is not known yet."
    cards = to_do["cards"].max()
    # Workers that share a card take turns on it. On a cluster, each has its own.
    on_cards = seconds[to_do["cards"] > 0].sum() / cards if cards and not on_cluster else 0
    wall = duration(max(seconds.sum() / workers, on_cards, seconds.max()))
    crew = counted(workers, "worker") + (" and a GPU" if cards else " on the CPU")
    sentence = f"Going by similar runs, training takes about {wall} with {crew}"
    if unknown := seconds.isna().sum():
        return f"{sentence}, not counting {counted(unknown, 'run')} unlike any that is stored."
    return f"{sentence}."
