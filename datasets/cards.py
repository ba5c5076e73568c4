"""A card: a TOML file that says how some files are read."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field

from imvc.datasets.checked import listed, one_of
from imvc.datasets.errors import InputError
from imvc.datasets.platforms import path_from
from imvc.datasets.read_options import Reading
from imvc.datasets.scaling import SCALINGS

_HELP = """
# The keys of each [tables.NAME]:
#   role        "view", "describes" (the samples) or "unused"
#   samples_in  "rows" or "columns"
#   id_column   its heading, or "none"
#   header      "yes" or "no"
#   delimiter   such as ","; likewise decimal and encoding
#   prepare     "auto", "none", "lsi" for sparse counts, or "log_cpm" for sequencing counts
#   fill        "median" or "mean", for single missing values
#   scaling     "log1p", "standard" or "minmax"
#   leave_out   a list of columns
#   keep        a list of columns that are features, though they look like row numbers or labels
"""


class Card(Reading):
    path: Annotated[list[Path], Field(min_length=1), listed(lambda text: [text])]
    name: Annotated[str, Field(min_length=1)] | None = None
    views: list[int | str] | None = None
    scaling: Annotated[str, one_of(SCALINGS, "scaling")] | None = None


def is_card(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".toml"


def card_text(
    card: Path, paths: Sequence[Path], keys: dict[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> str:
    if not is_card(card):
        raise InputError(f"Name a file that ends in .toml for --card, and not {card}.")

    from_card = partial(path_from, card.parent)
    keys = {"path": list(map(from_card, paths))} | keys
    keys |= {"mask_file": from_card(keys["mask_file"])} if keys.get("mask_file") else {}
    return tomli_w.dumps(keys | {"tables": dict(tables)}) + _HELP
