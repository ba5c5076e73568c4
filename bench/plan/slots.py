"""The places in a study's tables, and the searches that choose their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from imvc.bench.plan.checkpoints import Rule
from imvc.bench.plan.run_spec import digest

Status = Literal["ok", "failed", "unsupported"]
SEARCH_SEED = 0
"""Trials meet this seed's mask whichever seeds are asked for, so that more seeds join a winner."""


class TrialOutcome(NamedTuple):
    status: Status
    agreement: float | None = None


class Trial(NamedTuple):
    run_id: str
    settings_id: str
    """Of its settings at full length."""
    values: Mapping[str, Any]
    """Of the parameters that are tuned."""
    outcome: TrialOutcome | None = None


def best_outcome(outcomes: Sequence[TrialOutcome]) -> int:
    """Return the place of the highest agreement; of equals, the first. No agreement loses."""
    agreements = [-1 if each.agreement is None else each.agreement for each in outcomes]
    return agreements.index(max(agreements))


@dataclass(frozen=True)
class Search:
    cell: str
    """A hash of the settings that were asked for, the data, the mask and the rate."""
    settings_id: str
    """Of the settings that were asked for, which are the first trial's."""
    fixed: Mapping[str, Any]
    """The user's changes, which every trial has."""
    seed: int
    fraction: float
    rule: Rule
    """The checkpoint at which trials are compared."""
    trials: tuple[Trial, ...]

    @cached_property
    def id(self) -> str:
        return digest([self.cell, self.rule.name, [trial.run_id for trial in self.trials]])

    @cached_property
    def outcomes(self) -> list[TrialOutcome]:
        return [trial.outcome for trial in self.trials if trial.outcome]

    @cached_property
    def winner(self) -> int | None:
        """The place of the trial whose settings are run. None until every trial has ended."""
        return best_outcome(self.outcomes) if len(self.outcomes) == len(self.trials) else None

    @property
    def winning(self) -> Trial:
        assert self.winner is not None
        return self.trials[self.winner]

    @property
    def has_kept_preset(self) -> bool:
        """Whether the winner is the preset, under its own scaling or another."""
        if self.winner is None:
            return False
        preset = self.trials[0].values
        return all(x == preset[key] for key, x in self.winning.values.items() if key != "scaling")

    @property
    def has_failed(self) -> bool:
        """Whether trials failed and none succeeded. The first then stands in, untuned."""
        statuses = {outcome.status for outcome in self.outcomes}
        return "failed" in statuses and "ok" not in statuses

    @property
    def is_final(self) -> bool:
        """Whether it has a true winner. Its failed trials have then lost for good."""
        return self.winner is not None and not self.has_failed

    def decided(self, outcomes: Mapping[str, TrialOutcome]) -> Self:
        """Return the search with these outcomes, by run id; or with none, unless all are there."""
        is_whole = all(trial.run_id in outcomes for trial in self.trials)
        trials = [
            trial._replace(outcome=outcomes[trial.run_id] if is_whole else None)
            for trial in self.trials
        ]
        return replace(self, trials=tuple(trials))


@dataclass(frozen=True)
class Slot:
    """The place of one run. A tuned one has a `search` and `candidates`, and no `run_id`."""

    label: str
    run_id: str = ""
    search: int | None = None
    """Its place among the study's searches."""
    candidates: Sequence[str] = ()
    """The run that each trial would bring by winning."""
    base: bool = True
    """Whether it has the settings that the study varies from."""
    varied: Sequence[str] = ()
    terms: Mapping[str, bool] | None = None
    """In an ablation: whether each loss term is kept."""
    cell: Mapping[str, Any] | None = None
    """In a sweep: its values."""
    n_views: int | None = None

    def filled_by(self, searches: Sequence[Search]) -> str | None:
        """Return the id of its run, or None while its search has no winner."""
        if self.search is None:
            return self.run_id
        winner = searches[self.search].winner
        return None if winner is None else self.candidates[winner]
