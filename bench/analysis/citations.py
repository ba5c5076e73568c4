"""Look up the citations of methods and datasets, and a method's family, year, venue and colour.

These facts are kept with the methods: in methods/registry.toml, and in their BibTeX entries.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from imvc.bench.store.runs import Run
from imvc.methods.core.shipped import BUILT_IN, citation, registry_entry

SOFTWARE = "concur"
"""The name under which to cite imvc-bench, which shares its BibTeX entry with our own method."""

BASELINE = "Baseline"
CLASSICAL = "Classical"
DEEP = "Deep"
PLUGIN = "Plugin"
FAMILIES = (BASELINE, CLASSICAL, DEEP, PLUGIN)
"""The families, in the order in which a table groups its rows."""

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
    """What tables and figures show about a method, apart from its scores."""

    family: str
    """One of `FAMILIES`."""
    year: int | None
    venue: str | None
    """Abbreviated where there is a standard abbreviation, such as "CVPR"."""
    is_ours: bool
    """Whether the benchmark's authors proposed it. False for the baselines."""
    is_tunable: bool
    """False for a shipped method that has no search space."""
    citation: str
    """Its BibTeX entry, or an empty string."""
    look: tuple[str, str] | None
    """The colour and marker that it has in every figure, if the registry fixes them."""


@cache
def facts_of(method: str, citation: str = "") -> MethodFacts:
    """Return a method's family, year, venue, citation and plotting style.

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
    year = _entry_field(paper, "year")
    venue = _entry_field(paper, "journal", "booktitle")
    return MethodFacts(
        family=family,
        year=int(year) if year.isdecimal() else None,
        venue=_VENUES.get(venue, venue) or None,
        is_ours=listed.get("ours", False),
        is_tunable=listed.get("tunable", True),
        citation=entry,
        look=(listed["colour"], listed["marker"]) if "colour" in listed else None,
    )


def citation_key(run: Run) -> str:
    """Return the BibTeX key of a run's method, or an empty string."""
    return entry_key(entry_of(run.method, run.extra.citation))


def bibliography(runs: Collection[Run], also: Collection[str] = ()) -> str:
    """Return the BibTeX entries of the runs' methods and datasets, and of the names in `also`."""
    used = set(also)
    for run in runs:
        used.update([run.method, run.dataset])
    cited = [citation(method) for method in BUILT_IN if method in used]
    cited += [entry for cited_by, entry in _reference_entries() if used & set(cited_by.split())]
    cited += sorted({run.extra.citation.strip() for run in runs})
    return "\n".join(f"{entry}\n" for entry in dict.fromkeys(cited) if entry)


@cache
def entry_of(method: str, declared: str | None = None) -> str:
    """Return the BibTeX entry of a method or dataset, or an empty string.

    An entry that a plugin has `declared` takes precedence.
    """
    listed = (entry for cited_by, entry in _reference_entries() if method in cited_by.split())
    return (declared or "").strip() or (method in BUILT_IN and citation(method)) or next(listed, "")


def entry_key(entry: str) -> str:
    """Return the key of a BibTeX entry, or an empty string if it has no valid one."""
    key = re.match(r"@\w+\s*\{\s*([^\s,{}\\%#~]+)\s*,", entry)
    return key[1] if key else ""


def _entry_field(entry: str, *names: str) -> str:
    """Return the value of an entry's first field with one of these names, or an empty string."""
    field = re.search(rf"\b(?:{'|'.join(names)})\s*=\s*[{{\"]*([^{{}}\"\n]+)", entry, re.I)
    return field[1].strip(" ,") if field else ""


@cache
def _reference_entries() -> list[tuple[str, str]]:
    """Return each entry of references.bib as a pair: the names that cite it, and its text.

    The names are those in the comment above the entry, separated by spaces.
    """
    text = Path(__file__).with_name("references.bib").read_text("utf-8")
    return re.findall(r"^% (.+)\n(@(?s:.+?)\n\})", text, re.M)
