"""Clusters without labels, and evidence on how many there are."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from imvc.bench.analysis.troubles import troubles
from imvc.bench.plan.search import Outcome, best_outcome
from imvc.bench.plan.selection import PEAK, RULES
from imvc.bench.plan.spec import Settings
from imvc.bench.plan.trials import Candidate
from imvc.bench.plugins.registered import describe_error
from imvc.bench.render.tables.trials import trial_records
from imvc.bench.run.fit import DeclinedError, fit
from imvc.bench.run.machine import all_threads
from imvc.bench.run.recorder import Fitted
from imvc.bench.run.task import Conditions
from imvc.bench.store.run import Checkpoint
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.masks import GIVEN
from imvc.datasets.preparation import component_count
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.core.base import Snapshot

log = logging.getLogger("imvc")
SUBSAMPLES, SUBSAMPLE_SHARE = 10, 0.8


class MethodFailedError(Exception):
    pass


@dataclass
class Clusterer:
    dataset: Dataset
    trials: list[Candidate]
    select: str
    seed: int
    device: str
    on_fit: Callable[[], Any] = lambda: None

    def __post_init__(self) -> None:
        self.mask = self.dataset.masked(GIVEN, 0, self.seed)
        self.notes: dict[str, None] = {}
        self.tried: list[dict[str, Any]] = []
        self.troubles: dict[int, list[str]] = {}
        self.view_weights: dict[int, np.ndarray | None] = {}
        self.has_checkpoints = False
        self._prepared: dict[int, list[np.ndarray]] = {}
        self._settings: dict[int, Settings] = {}

    def views(self, count: int) -> list[np.ndarray]:
        """As prepared for so many clusters."""
        has_lsi = any(recipe.kind == "lsi" for recipe in self.dataset.view_recipes)
        components = component_count(count) if has_lsi else 0
        if components not in self._prepared:
            self._prepared[components] = self.dataset.prepared(self.mask, count)
        return self._prepared[components]

    def _fit(self, settings: Settings, count: int, rows: np.ndarray | None = None) -> Fitted:
        method = settings.method
        # Only networks gain from threads. On small matrices, BLAS's threads wait for each other.
        threads = all_threads() if method.contract.takes("device") else 1
        conditions = Conditions(self.device, threads)
        # The same arrays share their links.
        views = self.views(count)
        mask = self.mask
        if rows is not None:
            views, mask = [view[rows] for view in views], mask[rows]
        try:
            return fit(settings, views, mask, count, self.seed, conditions, random_state=self.seed)
        except DeclinedError as reason:
            raise InputError(f"{method.name} cannot run on this data: {reason}.") from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise MethodFailedError(describe_error(error, method.sources)) from error
        finally:
            self.on_fit()

    def _tuned(self, count: int) -> Fitted:
        """The winning trial's fit. Each count has its own search, as agreement depends on it."""
        outcomes: list[Outcome] = []
        best, kept = 0, None
        for place, trial in enumerate(self.trials if len(self.trials) > 1 else []):
            try:
                fitted = self._fit(trial.tried, count)
            except (InputError, MethodFailedError) as error:
                log.warning("Trial %d has no result: %s", place + 1, error)
                outcomes.append(
                    Outcome("unsupported" if isinstance(error, InputError) else "failed")
                )
                continue
            outcomes.append(Outcome("ok", fitted.chosen(RULES[self.select])["agreement"]))
            if (best := best_outcome(outcomes)) == place:
                kept = fitted if trial.tried.id == trial.settings.id else None
        if outcomes:
            records = trial_records([trial.values for trial in self.trials], outcomes)
            self.tried += [{"Clusters": count} | record for record in records]
        self._settings[count] = self.trials[best].settings
        return kept or self._fit(self._settings[count], count)

    def clusters(self, count: int) -> Snapshot:
        """Numbered from 0, the largest first."""
        fitted = self._tuned(count)
        self.notes |= dict.fromkeys(fitted.notes)
        self.has_checkpoints = len(fitted.checkpoints) > 1
        self.view_weights[count] = fitted.view_weights
        shown = fitted.chosen(RULES[self.select])
        peak = fitted.chosen(PEAK)
        method = self._settings[count].method
        could_tune = len(self.trials) == 1 and method.contract.declares_search_space
        self.troubles[count] = troubles(Checkpoint({}, **shown), Checkpoint({}, **peak), could_tune)
        labels, embedding = fitted.whole[shown["epoch"]]
        by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return Snapshot(by_size[labels], embedding)

    def _again(self, count: int, rows: np.ndarray) -> np.ndarray:
        fitted = self._fit(self._settings[count], count, rows)
        self.notes |= dict.fromkeys(fitted.notes)
        return fitted.checkpoints[fitted.chosen(RULES[self.select])["epoch"]]

    def stability(self, answers: dict[int, Snapshot]) -> pd.DataFrame:
        """Per count: how well subsamples give the same clusters again."""
        n, rng = self.dataset.n_samples, random_stream(self.seed, Stream.DATA)
        size = max(round(SUBSAMPLE_SHARE * n), max(answers))
        subsamples = [np.sort(rng.permutation(n)[:size]) for _ in range(SUBSAMPLES)]
        records = []
        for count, (labels, _) in answers.items():
            again = [
                adjusted_rand_score(labels[rows], self._again(count, rows)) for rows in subsamples
            ]
            records.append((count, np.mean(again), np.std(again, ddof=1)))
        return pd.DataFrame(records, columns=["Clusters", "Stability", "Stability sd"])


def suggested_count(comparison: pd.DataFrame) -> int:
    """Of the counts within 0.05 of the best stability, the one with the best silhouette."""
    if (has_structure := comparison["Structure"].eq(True)).any():
        comparison = comparison[has_structure]
    stable = comparison[comparison["Stability"] >= comparison["Stability"].max() - 0.05]
    return int(stable.sort_values("Silhouette", ascending=False, kind="stable")["Clusters"].iloc[0])
