"""Clusters without labels, and evidence on how many there are."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from imvc.bench.analysis.troubles import troubles
from imvc.bench.commands.cluster.structure import Answer
from imvc.bench.plan.checkpoints import PEAK, RULES
from imvc.bench.plan.run_spec import Settings
from imvc.bench.plan.slots import TrialOutcome, best_outcome
from imvc.bench.plan.tuning import Candidate
from imvc.bench.plugins.registered import describe_error
from imvc.bench.render.tables.trials import trial_records
from imvc.bench.run.fit import DeclinedError, fit, shuffle
from imvc.bench.run.hardware import all_threads
from imvc.bench.run.isolation import isolated
from imvc.bench.run.progress import counting_fits
from imvc.bench.run.recorder import Fitted, shared_judge
from imvc.bench.run.task import Conditions
from imvc.bench.store.runs import Checkpoint
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.masks import GIVEN, hide
from imvc.datasets.preparation import component_count
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.core.base import Method, Snapshot
from imvc.methods.core.contract import checked_answer

log = logging.getLogger("imvc")
SUBSAMPLES = 4
"""The subsamples for each count. A count whose stability is still uncertain gets as many again."""
_LARGEST_ERROR = 0.025  # the standard error of a stability: half the margin between counts
_SUBSAMPLE_SHARE = 0.8
_LARGEST_SUBSAMPLE = 600
_SUBSAMPLE_PER_CLUSTER = 40
_SECONDS_TO_FORECAST_FROM = 2


class MethodFailedError(Exception):
    """The method raised an error of its own."""


class _Forecast:
    """An estimate, logged once, of how long the fits will take.

    It is logged as soon as their pace is known.
    Work is counted in samples: a fit is as much work as it has.
    """

    def __init__(self, n_fits: int, work: int) -> None:
        """Start the clock for so many fits, which are so much work together."""
        self._n_fits = n_fits
        self._work = work
        self._is_said = False
        self.restart(0)

    def restart(self, done: float) -> None:
        """Measure the pace from here, with so much work done."""
        self._since = time.monotonic()
        self._done_before = done

    def say(self, done: float, after_seconds: float = 0) -> None:
        """Say what time is left with so much work done, if the clock has run long enough."""
        seconds = time.monotonic() - self._since
        if self._is_said or seconds < after_seconds or not self._done_before < done < self._work:
            return
        self._is_said = True
        left = seconds * (self._work - done) / (done - self._done_before)
        duration = f"{max(1, round(left))} s" if left < 120 else f"{left / 60:.0f} minutes"
        fits = "The fit" if self._n_fits == 1 else f"The {self._n_fits} fits"
        log.info("%s will take about %s.", fits, duration)


@dataclass
class Clusterer:
    """The fits of one method to a dataset and to its subsamples, for each number of clusters.

    Parameters
    ----------
    dataset
        Its own gaps are the mask.
    trials
        The settings to choose among. With one, nothing is tuned.
    counts
        The numbers of clusters, rising.
    n_subsamples
        On how many subsamples each count is fitted at first. With 0, stability is not judged.
    select, seed, device
        As the command's options.
    """

    dataset: Dataset
    trials: list[Candidate]
    counts: list[int]
    n_subsamples: int
    select: str
    seed: int
    device: str

    def __post_init__(self) -> None:
        """Draw the subsamples, and start the records that the fits fill."""
        self.mask = self.dataset.masked(GIVEN, 0, self.seed)
        self.notes: dict[str, None] = {}
        self.tried: list[dict[str, Any]] = []
        self.troubles: dict[int, list[str]] = {}
        self.view_weights: dict[int, np.ndarray | None] = {}
        self.has_checkpoints = False
        self.subsample_size = self._subsample_size()
        self._method = self.trials[0].settings.method
        self._prepared: dict[int, list[np.ndarray]] = {}
        self._settings = dict.fromkeys(self.counts, self.trials[0].settings)
        rng = random_stream(self.seed, Stream.DATA)
        orders = (rng.permutation(len(self.mask)) for _ in range(2 * self.n_subsamples))
        self._subsamples = [np.sort(order[: self.subsample_size]) for order in orders]

    def _subsample_size(self) -> int:
        """Return how many samples each refit gets: 80% of them, or fewer of large data."""
        size = round(_SUBSAMPLE_SHARE * self.dataset.n_samples)
        if not self.trials[0].settings.epochs:  # fewer samples would shorten a network's training
            size = min(size, max(_LARGEST_SUBSAMPLE, _SUBSAMPLE_PER_CLUSTER * self.counts[-1]))
        return max(size, self.counts[-1])

    def run(self) -> tuple[dict[int, Snapshot], pd.DataFrame | None]:
        """Make every fit.

        Returns
        -------
        answers : dict
            By count: the clusters of all samples, numbered from 0 with the largest first.
        stability : DataFrame or None
            By count: the mean and the spread of the ARI between those and the subsamples' clusters.
        """
        first = self._subsamples[: self.n_subsamples]
        n_fits = len(self.counts) * (len(self.trials) + len(first))
        work = len(self.trials) * len(self.mask) + len(first) * self.subsample_size
        self._forecast = _Forecast(n_fits, len(self.counts) * work)
        # A subsample tells the pace soonest, but under tuning it must wait for the settings.
        n_early = int(len(self.trials) == 1)
        with counting_fits(n_fits) as self._on_fit:
            refits = [self._refit(self.counts, rows) for rows in first[:n_early]]
            answers = self._answers()
            refits += [self._refit(self.counts, rows) for rows in first[n_early:]]
        return answers, self._stability(answers, refits) if refits else None

    def _stability(
        self, answers: dict[int, Snapshot], refits: list[dict[int, np.ndarray]]
    ) -> pd.DataFrame:
        """Return each count's stability, after more refits of those for which it is uncertain."""

        def scores() -> pd.DataFrame:
            """Return the ARI of each subsample so far, with a column for each count."""
            return pd.DataFrame(
                {k: adjusted_rand_score(answers[k].labels[rows], again[k]) for k in again}
                for rows, again in zip(self._subsamples, refits, strict=False)
            )

        errors = scores().sem()
        if uncertain := errors.index[errors > _LARGEST_ERROR].tolist():
            more = self._subsamples[len(refits) :]
            n_fits = len(uncertain) * len(more)
            log.info("The subsamples differ, so stability takes %d more fits.", n_fits)
            with counting_fits(n_fits) as self._on_fit:
                refits = refits + [self._refit(uncertain, rows) for rows in more]
        found = scores()
        stability = pd.DataFrame({"Stability": found.mean(), "Stability sd": found.std()})
        return stability.reset_index(names="Clusters")

    def _components(self, count: int) -> int:
        """Return what the preparation takes from the count: LSI's components, or else 0."""
        has_lsi = any(recipe.kind == "lsi" for recipe in self.dataset.view_recipes)
        return component_count(count) if has_lsi else 0

    def views(self, count: int) -> list[np.ndarray]:
        """Return the views as prepared for `count` clusters."""
        components = self._components(count)
        if components not in self._prepared:
            self._prepared[components] = self.dataset.prepared(self.mask, count)
        return self._prepared[components]

    @contextmanager
    def _fitting(self, n_fits: int, n_samples: int) -> Iterator[None]:
        """Count the fits that the block makes, and put the method's errors into words."""
        self._forecast.restart(0)
        try:
            yield
        except DeclinedError as reason:
            raise InputError(f"{self._method.name} cannot run on this data: {reason}.") from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise MethodFailedError(describe_error(error, self._method.sources)) from error
        finally:
            for _ in range(n_fits):
                self._on_fit()
        self._forecast.say(n_fits * n_samples)

    def _fit(self, settings: Settings, count: int, rows: np.ndarray | None = None) -> Fitted:
        """Fit the method to these rows, or to all."""
        # Only networks gain from threads. On small matrices, BLAS's threads wait for each other.
        threads = all_threads() if self._method.contract.takes("device") else 1
        conditions = Conditions(self.device, threads)
        # The same arrays share their links.
        views = self.views(count)
        mask = self.mask
        if rows is not None:
            views = [view[rows] for view in views]
            mask = mask[rows]
        forecast = self._forecast  # `self` leads to the labels, so the callback must not hold it

        def on_epoch(epoch: int) -> None:
            """Forecast from the first epochs, so that a long fit need not end first."""
            done = len(mask) * epoch / (settings.epochs or np.inf)
            if epoch == 1:  # it holds the set-up
                forecast.restart(done)
            forecast.say(done, _SECONDS_TO_FORECAST_FROM)

        with self._fitting(1, len(mask)):
            return fit(settings, views, mask, count, self.seed, conditions, on_epoch, self.seed)

    def _tuned(self, count: int) -> Fitted:
        """Return the winning trial's fit. Each count has its own search, as agreement needs."""
        outcomes: list[TrialOutcome] = []
        best = 0
        kept = None
        for place, trial in enumerate(self.trials if len(self.trials) > 1 else []):
            try:
                fitted = self._fit(trial.tried, count)
            except (InputError, MethodFailedError) as error:
                log.warning("Trial %d has no result: %s", place + 1, error)
                outcomes.append(
                    TrialOutcome("unsupported" if isinstance(error, InputError) else "failed")
                )
                continue
            outcomes.append(TrialOutcome("ok", fitted.chosen(RULES[self.select])["agreement"]))
            if (best := best_outcome(outcomes)) == place:
                kept = fitted if trial.tried.id == trial.settings.id else None
        if outcomes:
            records = trial_records([trial.values for trial in self.trials], outcomes)
            self.tried += [{"Clusters": count} | record for record in records]
        self._settings[count] = self.trials[best].settings
        return kept or self._fit(self._settings[count], count)

    def _answers(self) -> dict[int, Snapshot]:
        """Return the clusters of all samples by count, and record what each fit says of itself."""
        if not self._shares_work():
            return {count: self._answer(count, self._tuned(count)) for count in self.counts}
        answers = {}
        for count, fitted in self._fit_each(self.counts, np.arange(len(self.mask))):
            judge = shared_judge(self.views(count), self.mask, count)
            fitted.measures[None] = judge.measure(fitted.answer.labels) | {"epoch": None}
            fitted.whole[None] = fitted.answer
            answers[count] = self._answer(count, fitted)
        return answers

    def _answer(self, count: int, fitted: Fitted) -> Snapshot:
        """Return a fit's chosen clusters, the largest first, and record its notes and troubles."""
        self.notes |= dict.fromkeys(fitted.notes)
        self.has_checkpoints = len(fitted.checkpoints) > 1
        self.view_weights[count] = fitted.view_weights
        shown = fitted.chosen(RULES[self.select])
        peak = fitted.chosen(PEAK)
        could_tune = len(self.trials) == 1 and self._method.contract.declares_search_space
        self.troubles[count] = troubles(Checkpoint({}, **shown), Checkpoint({}, **peak), could_tune)
        labels, embedding = fitted.whole[shown["epoch"]]
        by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return Snapshot(by_size[labels], embedding)

    def _refit(self, counts: list[int], rows: np.ndarray) -> dict[int, np.ndarray]:
        """Return the clusters of a subsample, by count."""
        if self._shares_work():
            return {count: fitted.answer.labels for count, fitted in self._fit_each(counts, rows)}
        found = {}
        for count in counts:
            fitted = self._fit(self._settings[count], count, rows)
            self.notes |= dict.fromkeys(fitted.notes)
            found[count] = fitted.checkpoints[fitted.chosen(RULES[self.select])["epoch"]]
        return found

    def _shares_work(self) -> bool:
        """Return whether the method has a `fit_each` of its own, and it can stand for `fit`.

        It cannot where the counts' settings differ, or a checkpoint is to be chosen. Nor for a
        plugin, which needs the rest of the harness.
        """
        fit_each = getattr(self._method.contract.factory, "fit_each", Method.fit_each)
        is_plain = len(self.trials) == 1 and not self.trials[0].settings.epochs
        return fit_each is not Method.fit_each and is_plain and self._method.file is None

    def _fit_each(self, counts: list[int], rows: np.ndarray) -> Iterator[tuple[int, Fitted]]:
        """Yield each count with the answer and weights that `fit` gives on these rows.

        Counts whose views are prepared alike take one call of the method's `fit_each`.
        """
        order, back = shuffle(len(rows), self.seed)
        params = self.trials[0].settings.params
        for _, group in groupby(counts, self._components):
            alike = list(group)
            shuffled = (view[rows[order]] for view in self.views(alike[0]))
            views = hide(shuffled, self.mask[rows[order]])
            with self._fitting(len(alike), len(rows)), isolated(self.seed, 1, {}) as notes:
                method = self._method.contract.create(params, alike[0], self.seed, self.device)
                models = method.fit_each(views, alike)
            self.notes |= dict.fromkeys(notes)
            for count, model in models.items():
                labels, embedding = checked_answer((model.labels_, model.embedding_), len(rows))
                fitted = Fitted(view_weights=getattr(model, "view_weights_", None))
                fitted.answer = Snapshot(
                    labels[back], None if embedding is None else embedding[back]
                )
                yield count, fitted


def suggested_count(comparison: pd.DataFrame) -> int:
    """Return the count with the best silhouette, of those within 0.05 of the best stability.

    Parameters
    ----------
    comparison
        A row for each count. Only those with the strongest answer under `Structure` compete.
    """
    for answer in Answer:
        if (is_given := comparison["Structure"].eq(answer)).any():
            comparison = comparison[is_given]
            break
    stable = comparison[comparison["Stability"] >= comparison["Stability"].max() - 0.05]
    return int(stable.sort_values("Silhouette", ascending=False, kind="stable")["Clusters"].iloc[0])
