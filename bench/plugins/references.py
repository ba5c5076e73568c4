"""References, the texts that name a method: how they are parsed, and matched to known names."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from imvc.datasets.errors import InputError, fold, match_name

IN_MEMORY = "__main__:"
ALIASES = {"completer": "comp", "prolmp": "proimp"}
Key = TypeVar("Key")


class Form(Enum):
    """The ways to name a method."""

    NAME = auto()
    """`hsacc`: built in, or an installed entry point."""
    FILE = auto()
    """`path/to/my.py:MyMethod`."""
    MODULE = auto()
    """`package.module:MyMethod`."""
    PROGRAM = auto()
    """`path/to/theirs.toml`, which declares an outside program."""
    MEMORY = auto()
    """`__main__:MyMethod`: a class that only this program or notebook has."""


class Reference(NamedTuple):
    """The parts of a text that names a method."""

    text: str
    """The whole text, as it was typed."""
    form: Form
    place: str
    """The file, the module or the name."""
    class_name: str = ""
    """The class's name, or "" if the text has none."""

    @property
    def is_path(self) -> bool:
        """Return whether `place` is the path of a file."""
        return self.form in (Form.FILE, Form.PROGRAM)


def parse_reference(text: str) -> Reference:
    """Return the parts of a text that names a method. Nothing is opened or imported."""
    if text.startswith(IN_MEMORY):
        return Reference(text, Form.MEMORY, "__main__", text.removeprefix(IN_MEMORY))
    if text.lower().endswith(".toml"):
        return Reference(text, Form.PROGRAM, text)
    stem, separator, class_name = text.rpartition(".py:")  # a Windows path has a colon too
    if separator:
        return Reference(text, Form.FILE, f"{stem}.py", class_name)
    if text.endswith(".py"):
        return Reference(text, Form.FILE, text)
    return parse_module(text) if ":" in text else Reference(text, Form.NAME, text)


def parse_module(text: str) -> Reference:
    """Parse `module:Class`. An entry point always has this form, whatever it looks like."""
    module, _, class_name = text.partition(":")
    return Reference(text, Form.MODULE, module.strip(), class_name.strip())


def without_class(text: str) -> str:
    """Return `my.py` for `my.py:MyMethod`. Return text that names no file unchanged."""
    reference = parse_reference(text)
    return reference.place if reference.is_path else text


def spellings(name: str, title: str, reference: str) -> list[str]:
    """Return a method's name, and then its title, path, file, class and aliases."""
    aliases = [alias for alias, meant in ALIASES.items() if meant == name]
    others = [title, reference, PurePath(reference).name, *name.split(":"), *aliases]
    return list(dict.fromkeys([name, *filter(None, others)]))


def best_matches(typed: str, known: Mapping[Key, Sequence[str]], what: str) -> list[Key]:
    """Return the keys whose spellings match `typed` best. `what` names them in the error."""
    file = PurePath(typed).name or typed
    tests_by_priority: list[Callable[[Sequence[str]], bool]] = [
        lambda names: typed == names[0],
        lambda names: typed in names,
        lambda names: fold(typed) in map(fold, names),
        lambda names: fold(file) in map(fold, names),
    ]
    for fits in tests_by_priority:
        if keys := [key for key, names in known.items() if fits(names)]:
            return keys
    first_names = {names[0]: key for key, names in known.items()}
    return [first_names[match_name(file, first_names, what)]]


def named_row(typed: str, rows: Mapping[str, Sequence[str]]) -> str:
    """Return the label of the row that --against names.

    `rows` maps each row's label to the spellings of its method.
    """
    labelled = {label: [label, *names] for label, names in rows.items()}
    first, *others = best_matches(typed, labelled, "row for --against")
    if others:
        choices = "; ".join([first, *others])
        raise InputError(f"Several rows are of {typed}. Give --against one: {choices}.")
    return first
