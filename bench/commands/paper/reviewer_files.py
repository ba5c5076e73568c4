"""`paper/reproduce/`: all that a reviewer needs to make the numbers again, and nothing private."""

import getpass
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import tomli_w

from imvc.bench.analysis.notes import grouped
from imvc.bench.commands.paper.anonymity import ShortNames, absolute, is_own_data
from imvc.bench.commands.paper.request import BOARD, PaperRequest
from imvc.bench.commands.paper.studies import ablation_datasets
from imvc.bench.plan.command_lines import LOCAL_OPTIONS
from imvc.bench.plan.study import Row, Study
from imvc.bench.plugins.file_tracking import CODE, is_hidden
from imvc.bench.plugins.references import parse_reference
from imvc.bench.plugins.registered import Registered
from imvc.bench.render.output_folder import file_hash
from imvc.bench.render.report import Report
from imvc.bench.render.safe_text import to_csv
from imvc.bench.store.runs import Run
from imvc.datasets.errors import InputError
from imvc.datasets.readers.files import data_files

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
"""
_LEFT_OUT = """
The runs read these files, which are not included. Put them in this folder first.

| File | SHA-256 |
|---|---|
"""
_OUR_FILES = ("README.md", "paper.toml", "versions.txt")
_NOT_PORTABLE = {*LOCAL_OPTIONS, "name", "against"}
Places = dict[Path, PurePosixPath]
"""The author's files, each with its place in the folder."""


def _files_of(method: Registered, runs: Iterable[Run]) -> tuple[set[Path], set[Path]]:
    """Return a plugin's code, and the other files that it names or has read."""
    assert method.file is not None
    home = method.file.parent
    read = {home / name for run in runs if run.method == method.name for name in run.extra.used}
    named = {*method.sources, *method.mentioned, *method.loaded, *read}
    files = {absolute(file) for file in named if file.is_file()}

    def is_code(file: Path) -> bool:
        # Hidden files and folders hold credentials, also in the form of scripts.
        own_names = (part.name for part in (file, *file.parents) if not home.is_relative_to(part))
        is_in_view = file in method.sources or not any(map(is_hidden, own_names))
        return file == method.file or (file.suffix.lower() in CODE and is_in_view)

    code = set(filter(is_code, files))
    return code, files - code


def _layout(home: Path, files: Iterable[Path]) -> tuple[Path, Places]:
    """Return the folder that a plugin's files are placed from, and their places.

    That folder never lies above both the plugin's `home` and the current one, since the names of
    the folders up there may be the author's.
    """
    limit = Path.cwd() if home.is_relative_to(Path.cwd()) else home
    if Path.home().parent.is_relative_to(limit):
        limit = home
    inside = [file for file in files if file.is_relative_to(limit)]
    root = Path(os.path.commonpath([home, *(file.parent for file in inside)]))
    places = {}
    for file in files:
        start = next((x for x in (root, Path.cwd()) if file.is_relative_to(x)), file.parent)
        places[file] = PurePosixPath(file.relative_to(start).as_posix())
    return root, places


class ReviewerFiles:
    """The folder for reviewers: the study files, the plugins' code, and what the author names."""

    def __init__(
        self,
        request: PaperRequest,
        names: ShortNames,
        methods: Sequence[Registered],
        runs: Sequence[Run],
    ) -> None:
        """Find the place of every file. The author's method is the first of `methods`."""
        self._request = request
        self._names = names
        self._references: dict[str, str] = {}
        """Each plugin as it was typed, and as it is named from the folder."""
        self._copied: Places = {}
        self._left_out: Places = {}
        folders: dict[Path, PurePosixPath] = {}
        # Each study loads a plugin anew, and only one of those loads may have read a file.
        by_home = grouped(methods, lambda method: method.file and method.entry and method.entry[0])
        for home, plugins in by_home.items():
            if home:
                self._add_plugins(home, plugins, runs, folders)
        for path, place in names.places.items():
            inside = data_files(path) if path.is_dir() else []
            self._left_out |= {file: place / file.relative_to(path).as_posix() for file in inside}
            if path.is_file():
                self._left_out[path] = place
        for file in map(absolute, request.options.include):
            self._copied[file] = self._left_out.pop(file, PurePosixPath(file.name))
        taken = [*map(str, self._copied.values()), *_OUR_FILES]
        for file, place in self._copied.items():
            if taken.count(str(place)) > 1:
                raise InputError(f"Two files would be {FOLDER}/{place}. Rename {file}.")

    def _add_plugins(
        self,
        home: Path,
        plugins: Sequence[Registered],
        runs: Sequence[Run],
        folders: dict[Path, PurePosixPath],
    ) -> None:
        """Place the files of the plugins in `home`. Another project gets a folder of its own."""
        found = [_files_of(plugin, runs) for plugin in plugins]
        code = {file for files, _ in found for file in files}
        others = {file for _, files in found for file in files} - code - self._names.places.keys()
        root, places = _layout(home, sorted(code | others))
        new = PurePosixPath(f"rival_{len(folders)}" if folders else "")
        folder = folders.setdefault(root, new)
        self._copied |= {file: folder / places[file] for file in sorted(code)}
        self._left_out |= {file: folder / places[file] for file in sorted(others)}
        for plugin in plugins:
            assert plugin.entry is not None
            _, reference = plugin.entry
            place = folder / home.relative_to(root).as_posix() / reference
            self._references[plugin.reference] = (
                str(place) if parse_reference(reference).is_path else reference
            )

    def write(self, report: Report, studies: Mapping[str, Study], own_runs: Sequence[Run]) -> None:
        """Write the folder. `own_runs` give the versions of the packages."""
        output = report.output
        for file, place in self._copied.items():
            contents = file.read_bytes()
            with output.writing(f"{FOLDER}/{place}") as copy:
                copy.write_bytes(contents)
                copy.chmod(file.stat().st_mode)
            _warn_of_names(file, contents)
        output.write_text(f"{FOLDER}/paper.toml", _to_toml(self._paper_file()))
        for name, study in studies.items():
            fields = self._study_file(study, study.methods, up="../")
            output.write_text(f"{FOLDER}/studies/{name}.toml", _to_toml(fields))
        for name in ("table1", "ranking", "holdout", "ablation"):
            if name in report.tables:
                output.write_text(f"{FOLDER}/expected/{name}.csv", to_csv(report.data[name]))
        pins = (f"{name}=={number}\n" for run in own_runs for name, number in run.versions.items())
        output.write_text(f"{FOLDER}/versions.txt", "".join(dict.fromkeys(pins)))
        rows = [f"| `{place}` | `{file_hash(file)}` |\n" for file, place in self._left_out.items()]
        left_out = "".join([_LEFT_OUT, *rows]) if rows else ""
        output.write_text(f"{FOLDER}/README.md", _README.format(command=COMMAND) + left_out)

    def say_what_it_holds(self) -> None:
        """Name the files that reviewers get, and those that they do not."""
        if self._copied:
            log.info("Copied for reviewers: %s.", ", ".join(map(str, self._copied.values())))
        if self._left_out:
            log.warning(
                "Not copied, but listed by name and hash in %s/README.md: %s. To send one, add "
                "--include FILE.",
                FOLDER,
                ", ".join(map(str, self._left_out.values())),
            )

    def _data(self, reference: str, up: str = "") -> str:
        """Return a dataset's reference from a study file, from which `up` leads to the folder."""
        return (
            f"{up or './'}{self._names.of_path(reference)}" if is_own_data(reference) else reference
        )

    def _paper_file(self) -> dict[str, Any]:
        """Return the keys of the file from which `bench paper` makes this paper again."""
        request = self._request
        board = [Row(method=BOARD)] if request.has_board else []
        fields = self._study_file(request.study, [*board, *request.rivals, request.own])
        if request.holdout:
            fields["holdout"] = request.holdout
        options = request.options.model_dump(exclude_unset=True, exclude={"include"})
        options = self._names.in_value(options)
        if datasets := ablation_datasets(request):
            options["ablation_datasets"] = list(map(self._data, datasets))
        return fields | {"paper": options} if options else fields

    def _study_file(self, study: Study, rows: Sequence[Row], up: str = "") -> dict[str, Any]:
        """Return a study's keys without the author's paths. `up` leads to the folder."""
        dumped = study.model_dump(exclude_unset=True, exclude=_NOT_PORTABLE)
        fields = self._names.in_value(
            {k: value for k, value in dumped.items() if value is not None}
        )
        fields["datasets"] = [self._data(reference, up) for reference in study.datasets]
        fields["methods"] = [self._row(row, up) for row in rows]
        if study.mask_file:
            fields["mask_file"] = up + self._names.of_path(study.mask_file)
        return dict(fields)

    def _row(self, row: Row, up: str) -> dict[str, Any]:
        """Return a row's keys without the author's paths."""
        fields = self._names.in_value(row.model_dump(exclude_defaults=True))
        if row.method in self._references:
            fields["method"] = up + self._references[row.method]
        if row.per_dataset:
            by_dataset = fields["per_dataset"].items()
            fields["per_dataset"] = {self._data(name, up): values for name, values in by_dataset}
        return dict(fields)


def _to_toml(fields: Mapping[str, Any]) -> str:
    """Write a study file."""
    return tomli_w.dumps(_without_none(fields))


def _without_none(value: Any) -> Any:
    """Spell None as `none`, which a study reads back: TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_none, value))
    return "none" if value is None else value


def _warn_of_names(file: Path, contents: bytes) -> None:
    """Warn if a copy holds the author's name. Its bytes are in the runs' ids, and must stay."""
    signs = [str(Path.home()), f"/{getpass.getuser()}/", f"\\{getpass.getuser()}\\"]
    if any(sign.encode() in contents for sign in signs):
        log.warning("%s holds a path with your user name. Remove it before a blind review.", file)
