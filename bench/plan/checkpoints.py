"""The rules that choose the checkpoint at which a run is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imvc.bench.metrics import ALL_METRICS

MEASURES = (*ALL_METRICS, "epoch", "clusters_found", "agreement", "gap_ami")
"""What is known of each checkpoint. Only the metrics read the labels."""


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    highest: str
    """The measure that it goes by. Of equal checkpoints, it takes the latest."""
    columns: Mapping[str, str]
    """Measure → the stored column that holds it, at the chosen checkpoint."""
    place: str
    reads_labels: bool = False

    def choose(self, checkpoints: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
        """Return one of the checkpoints, which are given in turn, each as its measures."""
        from imvc.methods.core.checkpoints import latest_highest  # --help does without it

        return latest_highest(checkpoints, lambda measures: measures[self.highest])

    def stored(self, checkpoints: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        chosen = self.choose(checkpoints)
        return {column: chosen[measure] for measure, column in self.columns.items()}

    @property
    def caption(self) -> str:
        return f"{self.place}, chosen by the labels" if self.reads_labels else self.place

    @property
    def short_caption(self) -> str:
        return f"{self.name} by labels" if self.reads_labels else self.name


def _columns(prefix: str) -> dict[str, str]:
    return {measure: prefix + measure for measure in MEASURES}


LAST = Rule("last", "epoch", _columns("") | {"epoch": "epochs"}, "at the last epoch")
BEST = Rule("best", "acc", _columns("best_"), "at the checkpoint with the best ACC", True)
PEAK = Rule(
    "agreement",
    "agreement",
    _columns("chosen_"),
    "at the checkpoint of highest agreement, which reads no labels",
)
RULES = {rule.name: rule for rule in (LAST, BEST, PEAK)}
DEFAULT_RULE = PEAK.name


def tuning_rule(select: str) -> Rule:
    """Trials are compared where they would be shown, unless the labels choose that checkpoint."""
    return LAST if RULES[select].reads_labels else RULES[select]
