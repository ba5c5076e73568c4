"""What a paper is asked to hold. Whatever is not said follows the leaderboard's protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from imvc.bench.plan.protocol import PROTOCOL
from imvc.bench.plan.study import Grid, Names, Row, Study
from imvc.bench.plan.study_files import read_study
from imvc.bench.plugins.references import parse_reference
from imvc.bench.plugins.registry import expand_all
from imvc.datasets.checked import Checked
from imvc.datasets.errors import InputError, fold

BOARD = "board"
"""Among the rivals, it stands for the default field."""
_DEFAULTS = PROTOCOL | {"decimals": 1, "mask": None}


class PaperOptions(Checked):
    """The `[paper]` table of a study file."""

    include: Names = []
    """Files to copy for reviewers, beside the plugins' code."""
    rival_curves: bool = False
    """Whether the named rivals are trained at the other missing rates too."""
    ablation_datasets: Names = []
    """Some of the paper's datasets. Without any, the ablation is on the first."""
    variants: dict[str, dict[str, Any]] = {}
    """Further rows of the ablation: each name, with the parameters that it changes."""
    grids: list[Grid] = []
    """The grids of the sensitivity figures, in place of the method's own."""


class PaperStudy(Study):
    """A study file as `bench paper` reads it."""

    paper: PaperOptions = PaperOptions()


@dataclass(frozen=True)
class PaperRequest:
    """All that the author has asked for."""

    study: Study
    """The study of the main table, with the author's method alone."""
    rivals: list[Row]
    """The rivals that the author named."""
    has_board: bool
    """Whether the default field stands beside them."""
    holdout: float | None
    options: PaperOptions
    out: Path

    @property
    def own(self) -> Row:
        """Return the row of the author's method."""
        return self.study.methods[0]


def read_request(
    method: str | None = None,
    rivals: str | None = None,
    config: str | None = None,
    out: str = "paper",
    **flags: Any,
) -> PaperRequest:
    """Return the request that the flags and the study file make. Flags win over the file.

    The file's last method is the author's, unless `method` names one.
    """
    option_flags = {name: flags.pop(name) for name in PaperOptions.model_fields if name in flags}
    asked = read_study(PaperStudy, config, flags) if config else PaperStudy(**flags)
    if not asked.traits.compares_methods:
        raise InputError(f'A paper starts from a study of kind "run", and {config} is none.')
    fields = {name: getattr(asked, name) for name in asked.model_fields_set}
    options = _options(fields.pop("paper", PaperOptions()), asked.file, option_flags)
    holdout = fields.pop("holdout", None)

    rows: list[Row] = fields.get("methods", [])
    own = _own_row(method, rows)
    listed = Study(methods=rivals).methods if rivals else [row for row in rows if row is not own]
    if any(row.method == own.method for row in listed):
        raise InputError(f"{own.method} is the paper's own method. Leave it out of the rivals.")
    has_board = not listed or any(row.method.lower() == BOARD for row in listed)
    named = [
        row.model_copy(update={"method": reference})
        for row in listed
        for reference in expand_all(row.method)
        if reference.lower() not in (BOARD, own.method.lower())
    ]
    named, own_changes = _share_out(asked.set, named)

    values = _DEFAULTS | fields | {"methods": [own], "name": None, "against": None}
    if "set" in values:
        values["set"] = own_changes
    if values["tune"] == 1:
        values["tune_fraction"] = 1
    return PaperRequest(Study(**values), named, has_board, holdout, options, Path(out).expanduser())


def _options(in_file: PaperOptions, file: Path | None, flags: Mapping[str, Any]) -> PaperOptions:
    """Return the file's options under the flags. The file's paths start at its folder."""
    values = in_file.model_dump(exclude_unset=True)
    if file and in_file.include:
        values["include"] = [str(file.parent / name) for name in in_file.include]
    if file and in_file.ablation_datasets:
        values["ablation_datasets"] = [
            str(file.parent / name) if (file.parent / name).is_file() else name
            for name in in_file.ablation_datasets
        ]
    options = PaperOptions(**values | dict(flags))
    for name in options.include:
        if not Path(name).expanduser().is_file():
            raise InputError(f"There is no file {name} to include. Name files, and no folders.")
    return options


def _own_row(method: str | None, rows: list[Row]) -> Row:
    """Return the row of the author's method: the study file's, if that has one."""
    if method is None and rows:
        return rows[-1]
    typed = Study(methods=method).methods if method else []
    if len(typed) != 1 or typed[0].method.lower() in ("all", BOARD):
        raise InputError("Name one method, as in: bench paper my.py:Mine")
    same = (row for row in reversed(rows) if Path(row.method) == Path(typed[0].method))
    return next(same, typed[0])


def _share_out(
    changes: Mapping[str, Any], rivals: Sequence[Row]
) -> tuple[list[Row], dict[str, Any]]:
    """Give each rival the changes that name it, as `dcp.epochs` does. Return the rest too."""
    rest = dict(changes)
    rows = []
    for row in rivals:
        reference = parse_reference(row.method)
        names = set(map(fold, (row.method, reference.class_name, PurePath(reference.place).stem)))
        theirs = {}
        for key, value in changes.items():
            owner, _, parameter = key.rpartition(".")
            if owner and fold(owner) in names:
                theirs[parameter] = value
                rest.pop(key, None)
        rows.append(row.model_copy(update={"set": row.set | theirs}))
    return rows, rest
