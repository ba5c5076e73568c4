"""The one error for bad input, and name lookup that suggests the nearest name."""

import difflib
import re
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the way out."""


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
    nearest = difflib.get_close_matches(fold(name), by_fold, n=1, cutoff=0.5)
    hint = f" Did you mean '{by_fold[nearest[0]]}'?" if nearest else ""
    raise InputError(f"Unknown {what} '{name}'.{hint} Choose from: {', '.join(known) or 'none'}.")
