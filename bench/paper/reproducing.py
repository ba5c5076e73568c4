"""`paper/reproduce/`: all that a reviewer needs to make the numbers again, and no name or path."""

import getpass
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import tomli_w

from imvc.bench.paper.request import PaperRequest
from imvc.bench.plan.commands import LOCAL_OPTIONS
from imvc.bench.plan.study import Row, Study
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.watching import is_hidden
from imvc.bench.render.formats.safe_text import to_csv
from imvc.bench.render.report import Report
from imvc.bench.store.run import Run
from imvc.datasets.catalogue import GROUPS, is_catalogue_name

log = logging.getLogger("imvc")
FOLDER = "reproduce"
COMMAND = "bench paper --config paper.toml --out again"
_README = """\
# Making the numbers again

With the versions in `versions.txt`, type this in this folder:

```sh
{command}
```

It writes the whole section into `again/`. Its CSV files should equal those in `expected/`.
On another kind of processor, rounding can move a trained method's scores as far as a seed does.

`paper.toml` is the main table's study, and `studies/` has each study that the command runs.
{data}"""
_OWN_DATA = "\nThese files are not included. Put them in this folder first: {}.\n"
_PORTABLE_EXTRAS = {"name", "against", "cite"}


def _is_in_hidden_folder(file: Path, home: Path) -> bool:
    return any(is_hidden(x.name) for x in file.parents if not home.is_relative_to(x))


def _plugin_files(methods: Sequence[Registered], runs: Sequence[Run]) -> dict[Path, PurePath]:
    """Return the users' files that the methods ran or read, each with its place in the folder."""
    files: set[Path] = set()
    homes: set[Path] = set()
    for method in (method for method in methods if method.entry and method.file):
        assert method.file is not None
        homes.add(home := method.file.parent)
        read = {name for run in runs if run.method == method.name for name in run.extra.loaded}
        own = {*method.sources, *method.mentioned, *method.loaded, *(home / x for x in read)}
        existing = {Path(os.path.normpath(file)) for file in own if file.is_file()}
        # Hidden folders hold credentials and caches, which are not for reviewers.
        files |= {x for x in existing if x in method.sources or not _is_in_hidden_folder(x, home)}
        homes.add(method.entry[0] if method.entry else home)
    if not files:
        return {}
    root = os.path.commonpath([*homes, *(file.parent for file in files)])
    return {file: file.relative_to(root) for file in sorted(files)}


def _portable_data(reference: str) -> str:
    is_name = is_catalogue_name(reference) or reference.lower() in GROUPS
    return reference if is_name else f"./{Path(reference).resolve().name}"


def _toml(study: Study, rows: Sequence[Row], references: Mapping[str, str], up: str = "") -> str:
    """`references` give each plugin's place from the folder, and `up` leads there."""

    def data(reference: str) -> str:
        portable = _portable_data(reference)
        return portable if portable == reference else up + portable

    def row(each: Row) -> dict[str, Any]:
        fields = each.model_dump(exclude_defaults=True)
        if each.method in references:
            fields["method"] = up + references[each.method]
        if each.per_dataset:
            fields["per_dataset"] = {data(name): x for name, x in each.per_dataset.items()}
        return fields

    fields = study.model_dump(exclude_unset=True, exclude={*LOCAL_OPTIONS, *_PORTABLE_EXTRAS})
    fields |= {"datasets": list(map(data, study.datasets)), "methods": list(map(row, rows))}
    if study.mask_file:
        fields["mask_file"] = data(str(study.mask_file))
    return tomli_w.dumps(_without_none({k: x for k, x in fields.items() if x is not None}))


def _without_none(value: Any) -> Any:
    """TOML has no null, and a study reads `none` as one."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_none, value))
    return "none" if value is None else value


def write_reproduction(
    report: Report,
    request: PaperRequest,
    studies: Mapping[str, Study],
    methods: Sequence[Registered],
    runs: Sequence[Run],
) -> None:
    """`runs` are the author's."""
    output = report.output
    places = _plugin_files(methods, runs)
    for file, place in places.items():
        with output.writing(f"{FOLDER}/{place.as_posix()}") as copy:
            copy.write_bytes(contents := file.read_bytes())
            copy.chmod(file.stat().st_mode)
        _warn_of_names(file, contents)
    references = {}
    for method in methods:
        if method.file in places and method.entry:
            home, reference = method.entry
            depth = len(method.file.relative_to(home).parts)
            is_module = not reference.endswith(".toml") and ".py:" not in reference
            folder = places[method.file].parents[depth - 1]
            references[method.reference] = (
                reference if is_module else (folder / reference).as_posix()
            )

    main = _toml(request.study, [*request.rivals, request.own], references)
    output.write_text(f"{FOLDER}/paper.toml", main)
    for name, study in studies.items():
        output.write_text(
            f"{FOLDER}/studies/{name}.toml", _toml(study, study.methods, references, "../")
        )
    for name in ("table1", "ranking", "ablation"):
        if name in report.tables:
            output.write_text(f"{FOLDER}/expected/{name}.csv", to_csv(report.data[name]))
    versions = dict.fromkeys(f"{k}=={number}" for run in runs for k, number in run.versions.items())
    output.write_text(f"{FOLDER}/versions.txt", "".join(f"{line}\n" for line in versions))
    own = [_portable_data(x) for x in request.study.datasets if _portable_data(x).startswith("./")]
    data = _OWN_DATA.format(", ".join(f"`{name[2:]}`" for name in own)) if own else ""
    output.write_text(f"{FOLDER}/README.md", _README.format(command=COMMAND, data=data))


def _warn_of_names(file: Path, contents: bytes) -> None:
    """Its bytes are in the runs' ids, so the copy cannot be cleaned."""
    signs = [str(Path.home()), f"/{getpass.getuser()}/", f"\\{getpass.getuser()}\\"]
    if any(sign.encode() in contents for sign in signs):
        log.warning("%s holds a path with your user name. Remove it before a blind review.", file)
