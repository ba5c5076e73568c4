"""The places in a study's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imvc.bench.plan.search import Search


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
