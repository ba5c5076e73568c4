"""A study: everything that the flags of a training command can say."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from imvc.bench.plan.values import parse_integers, parse_rates, split_list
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
Folder = Annotated[Path, AfterValidator(Path.expanduser)]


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
            place = ".".join(part for part in fault["loc"] if isinstance(part, str))
            if fault["type"] == "missing":
                raise InputError(f"The key '{place}' is missing.") from None
            raise InputError(f"{place} cannot be {fault['input']!r}. {fault['msg']}.") from None


class Study(Checked):
    """The runs to make, and where they go. Each field is the flag of the same name."""

    methods: Annotated[Names, _NOT_EMPTY] = ["hsacc", "comp", "graph", "kmeans"]
    datasets: Names = []
    rates: Rates = [0.3, 0.5, 0.7]
    seeds: Seeds = [0, 1, 2, 3, 4]
    mask: MaskName = "sample"
    views: Views | None = None
    scaling: Annotated[str, _one_of(SCALINGS, "scaling")] | None = None
    set: dict[str, Any] = {}

    data_dir: Folder | None = None
    offline: bool = False
    results: Folder = Path("results")
    reports: Folder = Path("reports")
    device: str = "auto"
    force: bool = False
    debug: bool = False
