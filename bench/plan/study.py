"""A study: everything that the flags of a training command can say."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from imvc.bench.plan.values import parse_integers, parse_rates, parse_values, split_list
from imvc.datasets.errors import InputError, match_name
from imvc.datasets.masks import PROTOCOLS, check_rate
from imvc.datasets.scaling import Scaling

SCALINGS = get_args(Scaling)


def listed(parse: Callable[[str], list[Any]]) -> BeforeValidator:
    """A list may also be given as the command line takes it, or as its only item."""

    def convert(value: Any) -> Any:
        if isinstance(value, str):
            return parse(value)
        return [value] if isinstance(value, int | float | Path) else value

    return BeforeValidator(convert)


def _integers(what: str) -> BeforeValidator:
    return listed(partial(parse_integers, what=what))


def _one_of(known: Any, what: str) -> AfterValidator:
    return AfterValidator(lambda name: match_name(name, known, what))


_ONCE_EACH = AfterValidator(lambda items: list(dict.fromkeys(items)))
_NOT_EMPTY = Field(min_length=1)
Index = Annotated[int, Field(ge=0, lt=2**31)]
Names = Annotated[list[Annotated[str, BeforeValidator(str)]], listed(split_list), _ONCE_EACH]
Rates = Annotated[
    list[Annotated[float, AfterValidator(check_rate)]], _NOT_EMPTY, listed(parse_rates), _ONCE_EACH
]
Seeds = Annotated[list[Index], _NOT_EMPTY, _integers("seeds"), _ONCE_EACH]
Views = Annotated[list[Index], _NOT_EMPTY, _integers("views")]
MaskName = Annotated[str, _one_of(PROTOCOLS, "mask")]
Count = Annotated[int, Field(ge=1)]
Epochs = Annotated[list[Count], _integers("epochs"), _ONCE_EACH]
EpochRule = Annotated[str, _one_of(("last", "best"), "epoch rule")]
Metric = Annotated[str, _one_of(("acc", "nmi", "ari"), "metric")]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]


def _flattened(changes: Any) -> Any:
    """TOML reads `hsacc.epochs = 5` as a table under `hsacc`."""
    if not isinstance(changes, dict):
        return changes
    nested = {key: table for key, table in changes.items() if isinstance(table, dict)}
    plain = {key: value for key, value in changes.items() if key not in nested}
    return plain | {f"{owner}.{k}": v for owner, table in nested.items() for k, v in table.items()}


Changes = Annotated[dict[str, Any], BeforeValidator(_flattened)]
Grid = Annotated[
    dict[str, Annotated[list[Any], _NOT_EMPTY, listed(parse_values)]],
    Field(min_length=1, max_length=2),
]


class Checked(BaseModel):
    """Values from a user. A fault is an InputError of one sentence."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        try:
            super().__init__(**{match_name(key, fields, "key"): v for key, v in values.items()})
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
                raise cause from None
            place = ".".join(part for part in fault["loc"] if str(part).isidentifier())
            if fault["type"] == "missing":
                raise InputError(f"The key '{place}' is missing.") from None
            raise InputError(f"{place} cannot be {fault['input']!r}. {fault['msg']}.") from None


class Row(Checked):
    """One row of a table: a method, or a named variant of it."""

    method: str
    label: Annotated[str, _NOT_EMPTY] | None = None
    set: dict[str, Any] = {}
    per_dataset: dict[str, dict[str, Any]] = {}


def _as_rows(items: Any) -> Any:
    if not isinstance(items, list | tuple):
        return items
    references = {str(item) for item in items if isinstance(item, str | Path)}
    rows = []
    for item in items:
        if not isinstance(item, str | Path):
            rows.append(item)
        elif str(item) in references:
            references.remove(str(item))
            rows.append(Row(method=str(item)))
    return rows


class Study(Checked):
    """The runs to make, and where they go. Each field is the flag of the same name."""

    kind: Literal["run", "ablate", "sweep", "views"] = "run"
    name: Annotated[str, _NOT_EMPTY] | None = None
    """A named study reports its own runs only, into a folder of that name."""
    methods: Annotated[list[Row], _NOT_EMPTY, BeforeValidator(_as_rows), listed(split_list)] = [
        Row(method=name) for name in ("hsacc", "comp", "graph", "kmeans")
    ]
    datasets: Names = []
    rates: Rates = Field(
        default_factory=lambda given: [0.3, 0.5, 0.7] if given.get("kind") == "run" else [0.5]
    )
    seeds: Seeds = [0, 1, 2, 3, 4]
    mask: MaskName = "sample"
    views: Views | None = None
    scaling: Annotated[str, _one_of(SCALINGS, "scaling")] | None = None
    set: Changes = {}
    snapshots: Epochs = []
    grids: list[Grid] = []
    counts: Annotated[list[Count], _integers("view counts"), _ONCE_EACH] = []
    select: EpochRule = "last"
    metric: Metric = "acc"

    data_dir: Folder | None = None
    offline: bool = False
    results: Folder = Path("results")
    reports: Folder = Path("reports")
    device: str = "auto"
    jobs: Count | Literal["auto"] = 1
    """The command's default is `auto`. Workers import the main script again, so a script that
    asks for them needs `if __name__ == "__main__":`."""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    force: bool = False
    debug: bool = False

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for field, kind in (("grids", "sweep"), ("counts", "views")):
            if getattr(self, field) and self.kind != kind:
                raise InputError(f'{field} belongs to a study with kind = "{kind}".')
        if self.kind != "run" and (len(self.methods) > 1 or self.methods[0].method == "all"):
            raise InputError(f"Name one method for {self.kind}, as in: bench {self.kind} hsacc")
        return self

    @property
    def names_its_rows(self) -> bool:
        """Whether the study, and not the store, decides the labels and order of the rows."""
        return bool(self.name or any(r.label or r.set or r.per_dataset for r in self.methods))
