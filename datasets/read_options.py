"""The options that settle how a user's files are read, and the card that holds them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from imvc.datasets.checked import Checked, listed, one_of, split_list
from imvc.datasets.errors import fold
from imvc.datasets.preparation import Fill, Preparation
from imvc.datasets.readers.names import split_part_name
from imvc.datasets.scaling import SCALINGS

Names = Annotated[list[str], listed(split_list)]
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
Delimiter = Annotated[
    str, Field(min_length=1, max_length=1), BeforeValidator(lambda x: _SPELT_OUT.get(str(x), x))
]


class ReadOptions(Checked):
    """The options for reading files. Each is a flag, a key of a card and a key of a study.

    docs/own-data.md describes each of them.
    """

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
        """Return the reading options that were set explicitly."""
        given = self.model_fields_set & ReadOptions.model_fields.keys()
        return {name: getattr(self, name) for name in sorted(given)}


class TableReadOptions(Checked):
    """A card's options for one table, or for one matrix of an array file."""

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
    """Columns to keep as features, although they look like row numbers, labels or dates."""


class DatasetReadOptions(ReadOptions):
    """The reading options, with the per-table options that only a card can set."""

    tables: dict[str, TableReadOptions] = {}

    def of(self, table: str) -> TableReadOptions:
        """Return a table's options, with the common ones as defaults.

        `samples_in` and `id_column` are not inherited, since they may suit only some tables.

        Parameters
        ----------
        table
            The table's name. A train or test part takes the options of its whole table.
        """
        named = {fold(name): table_options for name, table_options in self.tables.items()}
        table_options = self.tables.get(table) or named.get(fold(table))
        table_options = (
            table_options or named.get(fold(split_part_name(table)[1])) or TableReadOptions()
        )
        common = ("header", "decimal", "delimiter", "encoding", "prepare", "fill")
        inherited = {key: getattr(table_options, key) or getattr(self, key) for key in common}
        return table_options.model_copy(update=inherited)


class Card(DatasetReadOptions):
    """A dataset card: a TOML file that names data files and says how they are read."""

    path: Annotated[list[Path], Field(min_length=1), listed(lambda text: [text])]
    name: Annotated[str, Field(min_length=1)] | None = None
    views: list[int | str] | None = None
    scaling: Annotated[str, one_of(SCALINGS, "scaling")] | None = None


def is_card(path: str | Path) -> bool:
    """Return whether a path names a card, going by its extension.

    Parameters
    ----------
    path
        The file.
    """
    return Path(path).suffix.lower() == ".toml"
