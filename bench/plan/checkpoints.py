"""Selection rules, which choose the checkpoint whose scores are reported for a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imvc.bench.metrics import ALL_METRICS

_MEASURES = (*ALL_METRICS, "epoch", "clusters_found", "agreement", "gap_ami")
"""The values recorded at each checkpoint. Only the metrics read the labels."""


@dataclass(frozen=True, eq=False)
class Rule:
    """A selection rule: take the checkpoint at which one measure is highest."""

    name: str
    highest: str
    """The measure to maximise. Ties go to the latest checkpoint."""
    columns: Mapping[str, str]
    """For each measure, the store's column that holds its value at the chosen checkpoint."""
    place: str
    """The checkpoint's description in captions, such as "at the last epoch"."""
    reads_labels: bool = False

    def choose(self, checkpoints: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
        """Return the chosen checkpoint. They are given in epoch order, each as its measures."""
        from imvc.methods.core.checkpoints import latest_highest  # --help does without it

        return latest_highest(checkpoints, lambda measures: measures[self.highest])

    def stored(self, checkpoints: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Return the chosen checkpoint's measures, keyed by their columns in the store."""
        chosen = self.choose(checkpoints)
        return {column: chosen[measure] for measure, column in self.columns.items()}

    @property
    def caption(self) -> str:
        """Return the rule's description for captions, which says so if it reads the labels."""
        return f"{self.place}, chosen by the labels" if self.reads_labels else self.place

    @property
    def short_caption(self) -> str:
        """Return the rule's name, followed by "by labels" if it reads them."""
        return f"{self.name} by labels" if self.reads_labels else self.name


def _columns(prefix: str) -> dict[str, str]:
    """Map each measure to its column name: the measure with a prefix."""
    return {measure: prefix + measure for measure in _MEASURES}


LAST = Rule("last", "epoch", _columns("") | {"epoch": "epochs"}, "at the last epoch")
BEST = Rule(
    "best", "acc", _columns("best_"), "at the checkpoint with the best ACC", reads_labels=True
)
PEAK = Rule(
    "agreement",
    "agreement",
    _columns("chosen_"),
    "at the checkpoint of highest agreement, which reads no labels",
)
RULES = {rule.name: rule for rule in (LAST, BEST, PEAK)}
DEFAULT_RULE = PEAK.name


def tuning_rule(select: str) -> Rule:
    """Return the rule under which tuning compares trials.

    That is the study's own rule, `select`, unless it reads the labels. Then it is the last epoch.
    """
    return LAST if RULES[select].reads_labels else RULES[select]
