"""Errors for bad input, and name lookup that suggests the nearest name."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """An error that the user can correct. The message names the cause and the remedy."""


class AbsentError(InputError):
    """A dataset of the catalogue is not on disk."""


class Question(InputError):
    """An error for tables whose role is ambiguous. A command writes each reading as a card.

    Parameters
    ----------
    doubt
        What is ambiguous, as full sentences.
    roles
        The likeliest role of each ambiguous table.
    alternatives
        The other role that each may have.
    """

    def __init__(
        self, doubt: str, roles: Mapping[str, str], alternatives: Mapping[str, str] | None = None
    ) -> None:
        """Store the readings, and state the likeliest one in the message."""
        self.doubt = doubt
        self.roles = roles
        self.alternatives = alternatives or {}
        self.paths: Sequence[Path] = ()
        self.options: Mapping[str, Any] = {}
        """The keys of a card that read the files as they were asked for."""
        lines = "; ".join(f'tables."{name}".role = "{role}"' for name, role in roles.items())
        super().__init__(f"{doubt} Say which it is in a card. The likeliest reading is: {lines}")

    def readings(self) -> list[dict[str, str]]:
        """Return the likeliest roles, then those with one table changed, then with all changed."""
        changes = [{}, *({name: role} for name, role in self.alternatives.items())]
        if len(self.alternatives) > 1:
            changes.append(dict(self.alternatives))
        return [{**self.roles, **change} for change in changes]


def fold(name: str) -> str:
    """Normalise a name for comparison, by dropping case, spaces, `-` and `_`.

    Parameters
    ----------
    name
        The name.
    """
    return re.sub(r"[\s_-]", "", name).casefold()


def match_name(name: str, known: Iterable[str], what: str) -> str:
    """Return the known name that `name` spells, or raise an InputError with suggestions.

    Parameters
    ----------
    name
        The name, as the user typed it.
    known
        The allowed names.
    what
        What they name, for the error message.
    """
    known = list(known)
    if name in known:
        return name
    by_fold = {fold(candidate): candidate for candidate in known}
    if fold(name) in by_fold:
        return by_fold[fold(name)]
    similarity = {}
    for folded, candidate in by_fold.items():
        similarity[candidate] = difflib.SequenceMatcher(None, folded, fold(name)).ratio()
    threshold = max(0.5, max(similarity.values(), default=0) - 0.03)
    nearest = [f"'{candidate}'" for candidate, ratio in similarity.items() if ratio >= threshold]
    hint = f" Did you mean {' or '.join(nearest[:3])}?" if nearest else ""
    raise InputError(f"Unknown {what} '{name}'.{hint} Choose from: {', '.join(known) or 'none'}.")
