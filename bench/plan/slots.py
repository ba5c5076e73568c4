"""Slots, the places of runs in a study's tables, and the searches that tune their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from imvc.bench.plan.checkpoints import Rule
from imvc.bench.plan.run_spec import digest

Status = Literal["ok", "failed", "unsupported"]
SEARCH_SEED = 0
"""The seed of all trials. It is fixed, so that seeds added later reuse the same winner."""


class TrialOutcome(NamedTuple):
    """A finished trial's status, and its agreement if it has one."""

    status: Status
    agreement: float | None = None


class Trial(NamedTuple):
    """One run of a search, which tries one candidate's settings."""

    run_id: str
    settings_id: str
    """The id of the candidate's settings, with the full number of epochs."""
    values: Mapping[str, Any]
    """The values of the tuned parameters."""
    outcome: TrialOutcome | None = None


def best_outcome(outcomes: Sequence[TrialOutcome]) -> int:
    """Return the index of the highest agreement. Ties go to the first, and None ranks last."""
    agreements = [-1 if each.agreement is None else each.agreement for each in outcomes]
    return agreements.index(max(agreements))


@dataclass(frozen=True)
class Search:
    """A hyperparameter search for one method, dataset, mask and rate."""

    cell: str
    """A hash of the requested settings, the data, the mask, the rate and any held-out split."""
    settings_id: str
    """The id of the requested settings, which are those of the first trial."""
    fixed: Mapping[str, Any]
    """The user's changes, which all trials share."""
    seed: int
    fraction: float
    """The share of the epochs that each trial runs."""
    rule: Rule
    """The rule that selects the checkpoint at which trials are compared."""
    trials: tuple[Trial, ...]

    @cached_property
    def id(self) -> str:
        """Return a hash of the cell, the rule and the trials' run ids."""
        return digest([self.cell, self.rule.name, [trial.run_id for trial in self.trials]])

    @cached_property
    def outcomes(self) -> list[TrialOutcome]:
        """Return the outcomes of the trials that have one."""
        return [trial.outcome for trial in self.trials if trial.outcome]

    @cached_property
    def winner(self) -> int | None:
        """Return the index of the winning trial, or None until every trial has ended."""
        return best_outcome(self.outcomes) if len(self.outcomes) == len(self.trials) else None

    @property
    def winning(self) -> Trial:
        """Return the winning trial. Every trial must have ended."""
        assert self.winner is not None
        return self.trials[self.winner]

    @property
    def has_kept_preset(self) -> bool:
        """Return whether the winner equals the preset in all but its scaling."""
        if self.winner is None:
            return False
        preset = self.trials[0].values
        tuned = self.winning.values
        return all(tuned[name] == preset[name] for name in tuned if name != "scaling")

    @property
    def has_failed(self) -> bool:
        """Return whether some trials failed and none succeeded.

        The first trial's settings are then used, untuned.
        """
        statuses = {outcome.status for outcome in self.outcomes}
        return "failed" in statuses and "ok" not in statuses

    @property
    def is_final(self) -> bool:
        """Return whether the search has ended and not failed, so that no trial is retried."""
        return self.winner is not None and not self.has_failed

    def decided(self, outcomes: Mapping[str, TrialOutcome]) -> Self:
        """Return a copy whose trials have these outcomes, which are keyed by run id.

        If any trial's outcome is missing, no trial gets one.
        """
        is_complete = all(trial.run_id in outcomes for trial in self.trials)
        trials = []
        for trial in self.trials:
            outcome = outcomes[trial.run_id] if is_complete else None
            trials.append(trial._replace(outcome=outcome))
        return replace(self, trials=tuple(trials))


@dataclass(frozen=True)
class Slot:
    """The place of one run in a study's tables.

    A tuned slot has a `search` and `candidates`, and no `run_id`.
    """

    label: str
    run_id: str = ""
    search: int | None = None
    """The index of its search among the study's searches."""
    candidates: Sequence[str] = ()
    """For each trial, the id of the run that fills the slot if that trial wins."""
    base: bool = True
    """Whether it has the base settings, from which the study's variants depart."""
    varied: Sequence[str] = ()
    """The names of the parameters that its variant changes."""
    terms: Mapping[str, bool] | None = None
    """In an ablation: whether each loss term is kept."""
    cell: Mapping[str, Any] | None = None
    """In a sweep: the grid point's values. In an ablation: a named row's name, as "Model"."""
    n_views: int | None = None
    """In a study of views: the number of views."""

    def filled_by(self, searches: Sequence[Search]) -> str | None:
        """Return the id of the slot's run, or None while its search has no winner."""
        if self.search is None:
            return self.run_id
        winner = searches[self.search].winner
        return None if winner is None else self.candidates[winner]
