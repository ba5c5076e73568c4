"""The BibTeX entries of methods and datasets."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from imvc.bench.store.run import Run
from imvc.methods.core.shipped import BUILT_IN, citation

SOFTWARE = "concur"
"""The entry of our own method is that of imvc-bench."""


@cache
def _listed() -> list[tuple[str, str]]:
    """A comment names the users of each entry."""
    text = Path(__file__).with_name("references.bib").read_text("utf-8")
    return re.findall(r"^% (.+)\n(@(?s:.+?)\n\})", text, re.M)


@cache
def entry_of(method: str, own: str | None = None) -> str:
    """Return the BibTeX entry of a method or dataset. `own` is a plugin's."""
    listed = (entry for users, entry in _listed() if method in users.split())
    return (own or "").strip() or (method in BUILT_IN and citation(method)) or next(listed, "")


def entry_key(entry: str) -> str:
    key = re.match(r"@\w+\s*\{\s*([^\s,{}\\%#~]+)\s*,", entry)
    return key[1] if key else ""


def entry_field(entry: str, *names: str) -> str:
    field = re.search(rf"\b(?:{'|'.join(names)})\s*=\s*[{{\"]*([^{{}}\"\n]+)", entry, re.I)
    return field[1].strip(" ,") if field else ""


def citation_key(run: Run) -> str:
    """Return the key by which a table cites a run's method, or nothing."""
    return entry_key(entry_of(run.method, run.extra.citation))


def bibliography(runs: Collection[Run], also: Collection[str] = ()) -> str:
    used = {*also, *(name for run in runs for name in (run.method, run.dataset))}
    cited = [citation(method) for method in BUILT_IN if method in used]
    cited += [entry for users, entry in _listed() if used & set(users.split())]
    cited += sorted({run.extra.citation.strip() for run in runs})
    return "\n".join(f"{entry}\n" for entry in dict.fromkeys(cited) if entry)
