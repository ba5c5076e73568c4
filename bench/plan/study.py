"""The `Study` model: the options of a training command, and those of its tables."""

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

_UNIQUE = AfterValidator(lambda items: list(dict.fromkeys(items)))
_NOT_EMPTY = Field(min_length=1)


def integers(what: str) -> BeforeValidator:
    """Return a validator that parses text such as `0-2,7`. `what` names the list in errors."""
    return listed(partial(parse_integers, what=what))


def _split_names(text: str) -> list[str]:
    """Split a comma-separated list, unless the whole text is an existing path."""
    return [text] if "," in text and os.path.exists(text) else split_list(text)  # noqa: PTH110


def _check_holdout(share: float) -> float:
    """Return the share of samples to hold out, or refuse one that leaves nothing to fit on."""
    if not 0 <= share < 1:
        hint = f" For {share:g}%, write {share / 100:g}." if 1 < share < 100 else ""
        raise InputError(f"--holdout is a share from 0 to below 1, and {share:g} is not.{hint}")
    return abs(round(share, 12))


def _flatten_tables(changes: Any) -> Any:
    """Flatten nested tables to dotted keys, as TOML reads `hsacc.epochs = 5` as a table."""
    if not isinstance(changes, dict):
        return changes
    flat = {key: value for key, value in changes.items() if not isinstance(value, dict)}
    for method, table in changes.items():
        if isinstance(table, dict):
            flat |= {f"{method}.{name}": value for name, value in table.items()}
    return flat


def _class_to_reference(method: Any) -> Any:
    """Return the text that names a class in a study. Return any other value unchanged."""
    return reference_of(method) if isinstance(method, type) else method


def _as_rows(items: Any) -> Any:
    """Convert method names, paths and classes to rows, dropping repeats. Keep other items."""
    if not isinstance(items, list | tuple):
        return items
    items = list(map(_class_to_reference, items))
    references = {str(item) for item in items if isinstance(item, str | Path)}
    rows = []
    for item in items:
        if not isinstance(item, str | Path):
            rows.append(item)
        elif str(item) in references:
            references.remove(str(item))
            rows.append(Row(method=str(item)))
    return rows


Metric = Annotated[str, one_of(ALL_METRICS, "metric")]
MainMetric = Annotated[str, one_of(METRICS, "metric")]
Index = Annotated[int, Field(ge=0, lt=2**31)]
Names = Annotated[list[Annotated[str, BeforeValidator(str)]], listed(_split_names), _UNIQUE]
Rates = Annotated[
    list[Annotated[float, AfterValidator(check_rate)]], _NOT_EMPTY, listed(parse_rates), _UNIQUE
]
Seeds = Annotated[list[Index], _NOT_EMPTY, integers("seeds"), _UNIQUE]
Views = Annotated[Annotated[list[Index], _NOT_EMPTY] | Literal["all"], listed(parse_views)]
Holdout = Annotated[float, AfterValidator(_check_holdout)]
_MaskName = Annotated[str, one_of(MEANINGS, "mask")]
Count = Annotated[int, Field(ge=1)]
Epochs = Annotated[list[Count], integers("epochs"), _UNIQUE]
EpochRule = Annotated[str, one_of(RULES, "epoch rule")]
_Fraction = Annotated[float, Field(gt=0, le=1)]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
Changes = Annotated[dict[str, Any], BeforeValidator(_flatten_tables)]
Grid = Annotated[
    dict[str, Annotated[list[Any], _NOT_EMPTY, listed(parse_values)]],
    Field(min_length=1, max_length=2),
]
Precision = Literal["float32", "tf32", "bf16"]


class Row(Checked):
    """One row of a table: a method, or a named variant of it."""

    method: Annotated[str, BeforeValidator(_class_to_reference)]
    label: Annotated[str, _NOT_EMPTY] | None = None
    set: dict[str, Any] = {}
    """The row's parameter changes, on every dataset."""
    per_dataset: dict[str, dict[str, Any]] = {}
    """Further parameter changes, by dataset."""


class TableOptions(Checked):
    """The options that change how tables look, and no run."""

    metrics: Annotated[list[Metric], _NOT_EMPTY, listed(split_list), _UNIQUE] = list(METRICS)
    """The metrics that tables show. The verdict uses the first."""
    decimals: Annotated[int, Field(ge=0, le=6)] = 2
    no_spread: bool = False
    no_marks: bool = False
    cite: bool = False
    against: Annotated[str, _NOT_EMPTY] | None = None
    """The method that all rows are tested against, in place of the best."""

    def over(self, other: "TableOptions") -> "TableOptions":
        """Return the options that were set explicitly here, with the rest taken from `other`."""
        values = {}
        for key in TableOptions.model_fields:
            source = self if key in self.model_fields_set else other
            values[key] = getattr(source, key)
        return TableOptions(**values)


class _LoadOptions(ReadOptions):
    """The options that say where datasets are, and how they are read."""

    data_dir: Folder | None = None
    offline: bool = False

    def loading(self) -> dict[str, Any]:
        """Return these options as keyword arguments of `load_dataset`."""
        return self.reading() | {"data_dir": self.data_dir, "offline": self.offline}


class SelectionOptions(_LoadOptions):
    """The options of model selection: how the checkpoint and the settings are chosen."""

    select: EpochRule = DEFAULT_RULE
    tune: Count = 1
    """The number of tuning trials for each method. The first trial is its preset."""
    tune_fraction: _Fraction = 1

    @model_validator(mode="after")
    def _check_tune_fraction(self) -> Self:
        """Refuse `tune_fraction` without `tune`."""
        if self.tune_fraction < 1 and self.tune == 1:
            raise InputError("--tune-fraction shortens the trials of --tune. Add --tune 8.")
        return self


class Study(SelectionOptions, TableOptions):
    """An experiment: the methods, datasets, missing rates and seeds to run, and how to report it.

    A study has one run for each combination of these. Pass it to `run_study` to make the runs, or
    to `list_runs` to preview them. `load_study` reads one from a TOML file, whose keys are these
    fields.

    Most fields are the command-line flags of the same name, and also accept the flag's text, as in
    `seeds="0-4"`. A study is immutable. An unknown field or an invalid value raises an
    `InputError`; methods and datasets are looked up only when the study is run or listed.
    """

    kind: KindName = "run"
    """The command: `run` compares methods; `ablate`, `sweep` and `views` vary one method."""
    name: Annotated[str, _NOT_EMPTY] | None = None
    """The study's name. A named study reports only its own runs, in a folder of that name."""
    methods: Annotated[list[Row], _NOT_EMPTY, BeforeValidator(_as_rows), listed(split_list)] = [
        Row(method=name) for name in ("hsacc", "comp", "concur", "graph", "kmeans")
    ]
    datasets: Names = []
    rates: Rates = Field(
        default_factory=lambda given: list(kind_named(given.get("kind", "")).default_rates)
    )
    seeds: Seeds = [0, 1, 2, 3, 4]
    mask: _MaskName | None = None
    """The mask protocol. By default `sample`, or `given` for data with missing views or masks."""
    views: Views | None = None
    """The views' indices from 0, or "all". The default is each dataset's usual views."""
    holdout: Holdout = 0
    """The share of the samples that no fit, tuning or checkpoint sees. Only they are scored."""
    scaling: Annotated[str, AfterValidator(scaling_name)] | None = None
    precision: Precision = "float32"
    set: Changes = {}
    overriding: list[str] = []
    """The keys of `set`, or `scaling`, that override the rows' own settings, as flags do."""
    snapshots: Epochs = []
    grids: list[Grid] = []
    """The grids of a sweep. Each maps one or two parameters to lists of values."""
    variants: dict[Annotated[str, _NOT_EMPTY], Annotated[dict[str, Any], _NOT_EMPTY]] = {}
    """Further rows of an ablation: each name, with the parameters that it changes."""
    counts: Annotated[list[Count], integers("view counts"), _UNIQUE] = []
    metric: MainMetric = "acc"
    reference: bool = False
    """Whether to reuse a shipped run wherever one has the same id."""

    results: Folder = Path("results")
    reports: Folder = Path("reports")
    device: str = "auto"
    jobs: Count | Literal["auto"] = 1
    """The number of runs made at once, or `auto`, which is the command's default.

    Workers import the main script again, so a script that uses them needs `if __name__ ==
    "__main__":`.
    """
    threads: Count = 1
    """The threads of each run. Another number rounds sums differently, and can move a score."""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    compile: bool = False
    scheduler: Annotated[str, _NOT_EMPTY] | None = None
    """The address of a Dask scheduler, whose workers then make the runs."""
    shard: Annotated[tuple[int, Count], BeforeValidator(parse_shard)] | None = None
    max_runs: Count = 100_000
    """The limit on the number of runs. A larger study is refused as a likely mistake."""
    force: bool = False
    debug: bool = False

    _file: Path | None = None

    if TYPE_CHECKING:  # each field also takes the text of its flag

        def __init__(self, /, **values: Any) -> None:
            """Validate the fields."""

    @model_validator(mode="after")
    def _check_fields_agree(self) -> Self:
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
        """Return the traits of this kind of study."""
        return KINDS[self.kind]

    @property
    def file(self) -> Path | None:
        """Return the user's file that the study was read from, if any."""
        return self._file

    def read_from(self, file: Path) -> Self:
        """Record the file that the study was read from, and return the study."""
        self._file = file.resolve()
        return self

    @property
    def names_its_rows(self) -> bool:
        """Return whether the study, and not the store, decides the rows' labels and order."""
        has_custom_row = any(row.label or row.set or row.per_dataset for row in self.methods)
        return bool(self.name) or has_custom_row
