"""The author's paths, which may hold their name, as short names for a blind review."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from imvc.bench.analysis.results import Entry
from imvc.bench.commands.paper.request import PaperRequest
from imvc.datasets.catalogue import FROM_CATALOGUE, GROUPS, is_catalogue_name

_ABSOLUTE_FOLDERS = re.compile(r"""(?<![\w:/\\.])(?:~|[A-Za-z]:)?[/\\]+(?:[^\s/\\'"]+[/\\]+)+""")


def is_own_data(reference: str) -> bool:
    """Return whether a study's dataset is a path, and no name in the catalogue."""
    is_name = is_catalogue_name(reference.removeprefix(FROM_CATALOGUE))
    return not is_name and reference.lower() not in GROUPS


def _is_path(text: str) -> bool:
    """Return whether a parameter's value is a path. A word that names a file by chance is none."""
    path = PureWindowsPath(text)  # which takes both kinds of slash
    if not path.name:
        return False
    if path.anchor or path.parts[0] in ("~", ".."):
        return True
    return (len(path.parts) > 1 or bool(path.suffix)) and os.path.exists(text)  # noqa: PTH110


def _texts(value: Any) -> Iterator[str]:
    """Yield the strings among the values of nested lists and dictionaries."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def absolute(path: str | Path) -> Path:
    """Return a path from the root, without following links, which would change its name."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


class ShortNames:
    """Each path of a request, under the shortest ending that tells it from the others."""

    def __init__(self, request: PaperRequest) -> None:
        study = request.study
        rows = [(row.set, row.per_dataset) for row in (request.own, *request.rivals)]
        options = request.options
        values = [study.set, rows, options.variants, options.grids, study.labels, study.variables]
        self._typed = [*filter(is_own_data, study.datasets), *filter(_is_path, _texts(values))]
        if study.mask_file:
            self._typed.append(str(study.mask_file))
        paths = dict.fromkeys(map(absolute, self._typed))
        self.places = {path: self._shortest_ending(path, paths) for path in paths}
        """Where each file belongs in the folder for reviewers."""

    @staticmethod
    def _shortest_ending(path: Path, others: Mapping[Path, None]) -> PurePosixPath:
        """Return a path's name, with as many of its folders as make it unique."""
        parts = path.parts[1:]
        for length in range(1, len(parts)):
            if all(other.parts[-length:] != parts[-length:] for other in others if other != path):
                return PurePosixPath(*parts[-length:])
        return PurePosixPath(*parts)

    def of_path(self, path: str | Path) -> str:
        """Return a path's short name."""
        return str(self.places.get(absolute(path), PureWindowsPath(path).name))

    def in_value(self, value: Any) -> Any:
        """Return a parameter's value, or a table of them, with short names for its paths."""
        if isinstance(value, Mapping):
            return {key: self.in_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.in_value, value))
        if isinstance(value, PurePath) or (isinstance(value, str) and _is_path(value)):
            return self.of_path(str(value))
        return self.in_text(value) if isinstance(value, str) else value

    def in_text(self, text: str) -> str:
        """Return a message without the folders of the paths in it."""
        for typed in sorted(self._typed, key=len, reverse=True):
            text = text.replace(typed, self.of_path(typed))
        for folder in (Path.cwd(), Path.home()):  # whose names may hold spaces
            if folder.name:
                text = text.replace(f"{folder}{os.sep}", "")
        return _ABSOLUTE_FOLDERS.sub("", text)

    def in_entry(self, entry: Entry) -> Entry:
        """Return an entry in which nothing that a paper prints holds a path."""
        run, _, search, slot = entry
        reference = run.extra.dataset_reference
        extra = replace(
            run.extra,
            dataset_reference=reference and self.of_path(reference),
            caveat=self.in_text(run.extra.caveat),
        )
        run = replace(
            run,
            params=self.in_value(run.params),
            overrides=self.in_value(run.overrides),
            error=self.in_text(run.error),
            doubt=self.in_text(run.doubt),
            remarks=list(map(self.in_text, run.remarks)),
            extra=extra,
        )
        if search:
            search = replace(search, fixed=self.in_value(search.fixed))
        if slot:
            slot = replace(slot, label=self.in_text(slot.label), cell=self.in_value(slot.cell))
        return entry._replace(run=run, search=search, slot=slot)
