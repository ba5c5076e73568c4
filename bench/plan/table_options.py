"""How tables look. None of this changes a run, or takes a column from a CSV file."""

from typing import Annotated

from pydantic import AfterValidator, Field

from imvc.bench.metrics import ALL_METRICS, METRICS
from imvc.datasets.checked import Checked, listed, one_of, split_list

Metric = Annotated[str, one_of(ALL_METRICS, "metric")]
MainMetric = Annotated[str, one_of(METRICS, "metric")]


class TableOptions(Checked):
    metrics: Annotated[
        list[Metric],
        Field(min_length=1),
        listed(split_list),
        AfterValidator(lambda names: list(dict.fromkeys(names))),
    ] = list(METRICS)
    """The first is that of the verdict."""
    decimals: Annotated[int, Field(ge=0, le=6)] = 2
    no_spread: bool = False
    no_marks: bool = False
    cite: bool = False
    against: Annotated[str, Field(min_length=1)] | None = None
    """The method that all rows are tested against, in place of the best."""

    def over(self, other: "TableOptions") -> "TableOptions":
        """What was given here, and for the rest what `other` has."""
        given = self.model_fields_set
        keys = TableOptions.model_fields
        return TableOptions(**{key: getattr(self if key in given else other, key) for key in keys})
