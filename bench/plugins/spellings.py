"""The names that a method answers to, in every option that takes one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import TypeVar

from imvc.datasets.errors import InputError, fold, match_name

ALIASES = {"completer": "comp", "prolmp": "proimp"}
Key = TypeVar("Key")


def spellings(name: str, title: str, reference: str) -> list[str]:
    """Return a method's name, and then its title, path, file, class and aliases."""
    aliases = [alias for alias, meant in ALIASES.items() if meant == name]
    others = [title, reference, PurePath(reference).name, *name.split(":"), *aliases]
    return list(dict.fromkeys([name, *filter(None, others)]))


def answering(typed: str, known: Mapping[Key, Sequence[str]], what: str) -> list[Key]:
    """Return the keys whose spellings fit `typed` best. `what` names them in the error."""
    file = PurePath(typed).name or typed
    from_best: list[Callable[[Sequence[str]], bool]] = [
        lambda names: typed == names[0],
        lambda names: typed in names,
        lambda names: fold(typed) in map(fold, names),
        lambda names: fold(file) in map(fold, names),
    ]
    for fits in from_best:
        if keys := [key for key, names in known.items() if fits(names)]:
            return keys
    first_names = {names[0]: key for key, names in known.items()}
    return [first_names[match_name(file, first_names, what)]]


def named_row(typed: str, rows: Mapping[str, Sequence[str]]) -> str:
    """Return the label of the row that --against means. `rows` gives each its method's names."""
    labelled = {label: [label, *names] for label, names in rows.items()}
    first, *others = answering(typed, labelled, "row for --against")
    if others:
        choices = "; ".join([first, *others])
        raise InputError(f"Several rows are of {typed}. Give --against one: {choices}.")
    return first
