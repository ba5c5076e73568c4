"""The options that settle how a user's files are read, and the card that holds them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from imvc.datasets.checked import Checked, listed, one_of, split_list
from imvc.datasets.errors import fold
from imvc.datasets.preparation import Fill, Preparation
from imvc.datasets.readers.names import part_of
from imvc.datasets.scaling import SCALINGS

Names = Annotated[list[str], listed(split_list)]
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
Delimiter = Annotated[
    str, Field(min_length=1, max_length=1), BeforeValidator(lambda x: _SPELT_OUT.get(str(x), x))
]


class ReadOptions(Checked):
    """Each is a flag, a key of a dataset card, and a key of a study file."""

    labels: str | None = None
    variables: Names = []
    samples_in: Literal["rows", "columns"] | None = None
    id_column: str | None = None
    trust_ids: bool = False
    loose_ids: bool = False
    trim_ids: bool = False
    header: Literal["yes", "no"] | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: Delimiter | None = None
    encoding: str = "utf-8"
    prepare: Preparation = "auto"
    fill: Fill = "median"
    zeros_missing: bool = False
    mask_file: Path | None = None
    max_gb: Annotated[float, Field(gt=0)] = 16

    def reading(self) -> dict[str, Any]:
        """Those of these options that were given."""
        given = self.model_fields_set & ReadOptions.model_fields.keys()
        return {name: getattr(self, name) for name in sorted(given)}


class TableReadOptions(Checked):
    """What a card says of one table, or of one matrix in a file of arrays."""

    role: Literal["view", "describes", "unused"] | None = None
    samples_in: Literal["rows", "columns"] | None = None
    id_column: str | None = None
    header: Literal["yes", "no"] | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: Delimiter | None = None
    encoding: str | None = None
    prepare: Preparation | None = None
    fill: Fill | None = None
    scaling: Annotated[str, one_of([*SCALINGS, "log_cpm"], "scaling")] | None = None
    leave_out: Names = []
    keep: Names = []
    """Features, although they look like row numbers or labels."""


class Reading(ReadOptions):
    """The options, with what only a card can say."""

    tables: dict[str, TableReadOptions] = {}

    def of(self, table: str) -> TableReadOptions:
        """A table's own options, over the common ones that never need a second look."""
        named = {fold(name): own for name, own in self.tables.items()}
        own = self.tables.get(table) or named.get(fold(table))
        own = own or named.get(fold(part_of(table)[1])) or TableReadOptions()
        common = ("header", "decimal", "delimiter", "encoding", "prepare", "fill")
        return own.model_copy(update={x: getattr(own, x) or getattr(self, x) for x in common})


class Card(Reading):
    path: Annotated[list[Path], Field(min_length=1), listed(lambda text: [text])]
    name: Annotated[str, Field(min_length=1)] | None = None
    views: list[int | str] | None = None
    scaling: Annotated[str, one_of(SCALINGS, "scaling")] | None = None


def is_card(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".toml"
