"""The one error for bad input, and name lookup that suggests the nearest name."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the way out."""


class AbsentError(InputError):
    """A dataset of the catalogue is not on disk."""


class Question(InputError):
    """Files that can be read in two ways. A command writes the likelier one as a card."""

    def __init__(
        self, doubt: str, roles: Mapping[str, str], alternatives: Mapping[str, str] | None = None
    ) -> None:
        """Take the likeliest role of each table in doubt, and the other role that it may have."""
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
    """The form in which names are compared: no case, spaces, `-` or `_`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def match_name(name: str, known: Iterable[str], what: str) -> str:
    """The member of `known` that `name` spells, or an InputError that suggests the nearest."""
    known = list(known)
    if name in known:
        return name
    by_fold = {fold(candidate): candidate for candidate in known}
    if fold(name) in by_fold:
        return by_fold[fold(name)]
    likeness = {
        x: difflib.SequenceMatcher(None, key, fold(name)).ratio() for key, x in by_fold.items()
    }
    least = max(0.5, max(likeness.values(), default=0) - 0.03)
    nearest = [f"'{candidate}'" for candidate, ratio in likeness.items() if ratio >= least]
    hint = f" Did you mean {' or '.join(nearest[:3])}?" if nearest else ""
    raise InputError(f"Unknown {what} '{name}'.{hint} Choose from: {', '.join(known) or 'none'}.")
