"""What a paper is asked to hold. Whatever is not said follows the leaderboard's protocol."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imvc.bench.plan.config import load_study
from imvc.bench.plan.protocol import PROTOCOL
from imvc.bench.plan.study import Row, Study
from imvc.datasets.errors import InputError

_DEFAULTS = PROTOCOL | {"decimals": 1, "mask": None}


@dataclass(frozen=True)
class PaperRequest:
    study: Study
    """Of the main table, with the author's method alone."""
    rivals: list[Row]
    """Those that were asked for. With none, the shipped ones stand in."""
    out: Path

    @property
    def own(self) -> Row:
        return self.study.methods[0]


def read_request(
    method: str | None = None,
    rivals: str | None = None,
    config: str | None = None,
    out: str = "paper",
    **flags: Any,
) -> PaperRequest:
    """Flags win over the study file. Its last method is the author's, unless one is named."""
    asked = load_study(config, **flags) if config else Study(**flags)
    if asked.kind != "run":
        raise InputError(f'A paper starts from a study of kind "run", and {config} is none.')
    fields = {name: getattr(asked, name) for name in asked.model_fields_set}
    rows: list[Row] = fields.get("methods", [])
    own = _own_row(method, rows)
    others = Study(methods=rivals).methods if rivals else [row for row in rows if row is not own]
    if any(row.method == own.method for row in others):
        raise InputError(f"{own.method} is the paper's own method. Leave it out of the rivals.")
    values = _DEFAULTS | fields | {"methods": [own], "name": None, "against": None, "cite": False}
    if values["tune"] == 1:
        values["tune_fraction"] = 1
    return PaperRequest(Study(**values), others, Path(out).expanduser())


def _own_row(method: str | None, rows: list[Row]) -> Row:
    if method is None and rows:
        return rows[-1]
    typed = Study(methods=method).methods if method else []
    if len(typed) != 1 or typed[0].method.lower() == "all":
        raise InputError("Name one method, as in: bench paper my.py:Mine")
    same = (row for row in reversed(rows) if Path(row.method) == Path(typed[0].method))
    return next(same, typed[0])
