"""Scores that other people published, in percent, each with its source and protocol.

"HSACC paper" is Ding, Zhao, Li and Zhu (NeurIPS 2025, arXiv 2510.13887). "DCP's repository" is
Results_missing_rate.xlsx in XLearning-SCU/2022-TPAMI-DCP at d7a4b47, by Lin, Gou, Liu, Bai, Lv and
Peng. "GAVIM paper" is Chen, Gao, Wang, Guo and Liang (AAAI 2026). "CAMERA's repository" is the
README of XLearning-SCU/2025-TPAMI-CAMERA at 65a2840, by Li, Lin, Hu, Yang and Peng. "RAC-DMVC
paper" is of AAAI 2026. `without` lists the loss terms that an ablation leaves out.
"""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

# The loss terms of Table 2, and the parameters of our HSACC that weight them.
TABLE2_TERMS = {term: f"lambda_{term}" for term in ("rec", "mmi", "mmd", "inf")}


class Published(NamedTuple):
    """One method's published scores on one dataset, with their source and protocol."""

    dataset: str
    method: str
    views: tuple[int, ...]
    without: tuple[str, ...]
    rate: float | None
    """The missing rate, or None if the source does not state it."""
    scores: Mapping[str, float]
    seconds: float | None
    source: str
    protocol: str


@cache
def read_published() -> list[Published]:
    """Return all published scores, read from `scores.csv`."""
    with Path(__file__).with_name("scores.csv").open(encoding="utf-8", newline="") as file:
        return [_parse_row(row) for row in csv.DictReader(file)]


def _parse_row(row: Mapping[str, str]) -> Published:
    """Convert a row of `scores.csv` to a record."""
    return Published(
        dataset=row["dataset"],
        method=row["method"],
        views=tuple(map(int, row["views"].split())),
        without=tuple(filter(None, row["without"].split("+"))),
        rate=float(row["rate"]) if row["rate"] else None,
        scores={name: float(row[name]) for name in ("acc", "nmi", "ari") if row[name]},
        seconds=float(row["train_seconds"]) if row["train_seconds"] else None,
        source=row["source"],
        protocol=row["protocol"],
    )


def table2_subsets() -> list[tuple[str, ...]]:
    """Return the terms that each row of the HSACC paper's Table 2 leaves out."""
    return [row.without for row in read_published() if row.source == "HSACC paper, Table 2"]
