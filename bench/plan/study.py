"""A study: everything that the flags of a training command can say, and how its tables look."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from imvc.bench.metrics import ALL_METRICS, METRICS
from imvc.bench.plan.checkpoints import DEFAULT_RULE, RULES
from imvc.bench.plan.parsing import (
    parse_integers,
    parse_rates,
    parse_shard,
    parse_values,
    parse_views,
)
from imvc.bench.plan.study_kinds import KINDS, KindName, StudyKind, kind_named
from imvc.bench.plugins.classes import reference_of
from imvc.bench.plugins.references import Form, parse_reference
from imvc.datasets.checked import Checked, listed, one_of, split_list
from imvc.datasets.errors import InputError
from imvc.datasets.masks import MEANINGS, check_rate
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.scaling import scaling_name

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


def integers(what: str) -> BeforeValidator:
    return listed(partial(parse_integers, what=what))


def _split_names(text: str) -> list[str]:
    """A file may have a comma in its name."""
    return [text] if "," in text and os.path.exists(text) else split_list(text)  # noqa: PTH110


def _check_holdout(share: float) -> float:
    """Return the share of samples to hold out, or refuse one that leaves nothing to fit on."""
    if not 0 <= share < 1:
        hint = f" For {share:g}%, write {share / 100:g}." if 1 < share < 100 else ""
        raise InputError(f"--holdout is a share from 0 to below 1, and {share:g} is not.{hint}")
    return abs(round(share, 12))


_ONCE_EACH = AfterValidator(lambda items: list(dict.fromkeys(items)))
_NOT_EMPTY = Field(min_length=1)
Index = Annotated[int, Field(ge=0, lt=2**31)]
Names = Annotated[list[Annotated[str, BeforeValidator(str)]], listed(_split_names), _ONCE_EACH]
Rates = Annotated[
    list[Annotated[float, AfterValidator(check_rate)]], _NOT_EMPTY, listed(parse_rates), _ONCE_EACH
]
Seeds = Annotated[list[Index], _NOT_EMPTY, integers("seeds"), _ONCE_EACH]
Views = Annotated[Annotated[list[Index], _NOT_EMPTY] | Literal["all"], listed(parse_views)]
Holdout = Annotated[float, AfterValidator(_check_holdout)]
MaskName = Annotated[str, one_of(MEANINGS, "mask")]
Count = Annotated[int, Field(ge=1)]
Epochs = Annotated[list[Count], integers("epochs"), _ONCE_EACH]
EpochRule = Annotated[str, one_of(RULES, "epoch rule")]
Fraction = Annotated[float, Field(gt=0, le=1)]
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


Precision = Literal["float32", "tf32", "bf16"]


def _named(method: Any) -> Any:
    return reference_of(method) if isinstance(method, type) else method


class Row(Checked):
    """One row of a table: a method, or a named variant of it."""

    method: Annotated[str, BeforeValidator(_named)]
    label: Annotated[str, _NOT_EMPTY] | None = None
    set: dict[str, Any] = {}
    per_dataset: dict[str, dict[str, Any]] = {}


def _as_rows(items: Any) -> Any:
    if not isinstance(items, list | tuple):
        return items
    items = list(map(_named, items))
    references = {str(item) for item in items if isinstance(item, str | Path)}
    rows = []
    for item in items:
        if not isinstance(item, str | Path):
            rows.append(item)
        elif str(item) in references:
            references.remove(str(item))
            rows.append(Row(method=str(item)))
    return rows


class LoadOptions(ReadOptions):
    data_dir: Folder | None = None
    offline: bool = False

    def loading(self) -> dict[str, Any]:
        """The arguments of `load_dataset`."""
        return self.reading() | {"data_dir": self.data_dir, "offline": self.offline}


class SelectionOptions(LoadOptions):
    """How the checkpoint and the settings are chosen."""

    select: EpochRule = DEFAULT_RULE
    tune: Count = 1
    """The trials of each method. The first is its preset."""
    tune_fraction: Fraction = 1

    @model_validator(mode="after")
    def _has_trials_to_shorten(self) -> Self:
        if self.tune_fraction < 1 and self.tune == 1:
            raise InputError("--tune-fraction shortens the trials of --tune. Add --tune 8.")
        return self


class Study(SelectionOptions, TableOptions):
    """The runs to make, and where they go. Each field is the flag of the same name."""

    kind: KindName = "run"
    name: Annotated[str, _NOT_EMPTY] | None = None
    """A named study reports its own runs only, into a folder of that name."""
    methods: Annotated[list[Row], _NOT_EMPTY, BeforeValidator(_as_rows), listed(split_list)] = [
        Row(method=name) for name in ("hsacc", "comp", "concur", "graph", "kmeans")
    ]
    datasets: Names = []
    rates: Rates = Field(
        default_factory=lambda given: list(kind_named(given.get("kind", "")).default_rates)
    )
    seeds: Seeds = [0, 1, 2, 3, 4]
    mask: MaskName | None = None
    """`sample`; or `given`, for data that comes with missing views or masks."""
    views: Views | None = None
    """Indices from 0, or "all" for every view of each dataset. The default is its usual ones."""
    holdout: Holdout = 0
    """The share of the samples that no fit, tuning or checkpoint sees. Only they are scored."""
    scaling: Annotated[str, AfterValidator(scaling_name)] | None = None
    precision: Precision = "float32"
    set: Changes = {}
    overriding: list[str] = []
    """The keys of `set`, or `scaling`, that win over the rows' own settings, as flags do."""
    snapshots: Epochs = []
    grids: list[Grid] = []
    variants: dict[Annotated[str, _NOT_EMPTY], Annotated[dict[str, Any], _NOT_EMPTY]] = {}
    """Further rows of an ablation: each name, with the parameters that it changes."""
    counts: Annotated[list[Count], integers("view counts"), _ONCE_EACH] = []
    metric: MainMetric = "acc"
    reference: bool = False
    """Take a shipped run wherever one has the same id."""

    results: Folder = Path("results")
    reports: Folder = Path("reports")
    device: str = "auto"
    jobs: Count | Literal["auto"] = 1
    """The command's default is `auto`. Workers import the main script again, so a script that
    asks for them needs `if __name__ == "__main__":`."""
    threads: Count = 1
    """Of each run. Another number rounds sums differently, and so can move a score."""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    compile: bool = False
    scheduler: Annotated[str, _NOT_EMPTY] | None = None
    """The address of a Dask scheduler, whose workers then make the runs."""
    shard: Annotated[tuple[int, Count], BeforeValidator(parse_shard)] | None = None
    max_runs: Count = 100_000
    """A study with more is refused: it is more likely a slip than a plan."""
    force: bool = False
    debug: bool = False

    _file: Path | None = None

    if TYPE_CHECKING:  # each field also takes the text of its flag

        def __init__(self, /, **values: Any) -> None: ...

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        """Refuse fields that do not go with the kind of study, or with each other."""
        for kind in KINDS.values():
            if kind.own_field and getattr(self, kind.own_field) and kind is not self.traits:
                raise InputError(f'{kind.own_field} belongs to a study with kind = "{kind.name}".')
        if not self.traits.compares_methods and self.against:
            raise InputError(f"{self.kind} shows one method, so leave out --against.")
        if not self.traits.compares_methods and (
            len(self.methods) > 1 or self.methods[0].method.lower() == "all"
        ):
            raise InputError(f"Name one method for {self.kind}, as in: bench {self.kind} hsacc")
        if self.holdout and self.snapshots:
            raise InputError(
                "A run with --holdout keeps its held-out samples' clusters, and no embeddings. "
                "Leave out --snapshots or --holdout."
            )
        needs_workers = self.jobs != 1 or self.timeout or self.scheduler
        forms = [parse_reference(row.method).form for row in self.methods]
        if needs_workers and Form.MEMORY in forms:
            raise InputError(
                "Workers cannot load a class that only this program or notebook has. Save it in a "
                "file, or leave out jobs, timeout and scheduler."
            )
        if self.scheduler and "," in self.device:
            raise InputError(
                "On a cluster, name one device. For several cards, start a Dask worker for each, "
                "with its own CUDA_VISIBLE_DEVICES."
            )
        return self

    @property
    def traits(self) -> StudyKind:
        """Return what sets its kind of study apart."""
        return KINDS[self.kind]

    @property
    def file(self) -> Path | None:
        """The user's study file that it was read from."""
        return self._file

    def read_from(self, file: Path) -> Self:
        self._file = file.resolve()
        return self

    @property
    def names_its_rows(self) -> bool:
        """Whether the study, and not the store, decides the labels and order of the rows."""
        return bool(self.name or any(r.label or r.set or r.per_dataset for r in self.methods))
