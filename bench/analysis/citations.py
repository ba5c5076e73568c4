"""The citations of methods and datasets, and a method's family, year, venue and colour.

The facts stand with the methods: in methods/registry.toml, and in their BibTeX entries.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from imvc.bench.store.runs import Run
from imvc.methods.core.shipped import BUILT_IN, citation, registry_entry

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


BASELINE = "Baseline"
CLASSICAL = "Classical"
DEEP = "Deep"
PLUGIN = "Plugin"
FAMILIES = (BASELINE, CLASSICAL, DEEP, PLUGIN)
"""In the order of a table's groups of rows."""

_VENUES = {
    "AAAI Conference on Artificial Intelligence": "AAAI",
    "ACM International Conference on Multimedia": "ACM MM",
    "Advances in Neural Information Processing Systems": "NeurIPS",
    "IEEE Transactions on Neural Networks and Learning Systems": "TNNLS",
    "IEEE Transactions on Pattern Analysis and Machine Intelligence": "TPAMI",
    "IEEE/CVF Conference on Computer Vision and Pattern Recognition": "CVPR",
    "International Conference on Machine Learning": "ICML",
    "International Joint Conference on Artificial Intelligence": "IJCAI",
    "International Journal of Machine Learning and Cybernetics": "IJMLC",
}


@dataclass(frozen=True)
class MethodFacts:
    family: str
    """One of `FAMILIES`."""
    year: int | None
    venue: str | None
    """Short where the field has a short name, as in "CVPR"."""
    is_ours: bool
    """Whether the benchmark's authors put it forward. A baseline is nobody's."""
    citation: str
    """Its BibTeX entry, or nothing."""
    look: tuple[str, str] | None
    """The colour and marker that it has in every figure, if the registry fixes them."""


@cache
def facts_of(method: str, citation: str = "") -> MethodFacts:
    """Return what is known of a method.

    Parameters
    ----------
    method : str
        Its name in the store, as in `Run.method`. A name that is not shipped is a plugin's.
    citation : str
        The BibTeX entry that a plugin declares, as in `Run.extra.citation`.
    """
    listed = registry_entry(method)
    family = listed.get("family", PLUGIN)
    entry = entry_of(method, citation) if listed else citation.strip()
    # A baseline cites the paper that it follows, and was not published there.
    paper = "" if family == BASELINE else entry
    year = entry_field(paper, "year")
    venue = entry_field(paper, "journal", "booktitle")
    return MethodFacts(
        family=family,
        year=int(year) if year.isdecimal() else None,
        venue=_VENUES.get(venue, venue) or None,
        is_ours=listed.get("ours", False),
        citation=entry,
        look=(listed["colour"], listed["marker"]) if "colour" in listed else None,
    )
