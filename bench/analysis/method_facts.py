"""A method's family, year, venue, colour and citation, known without importing the method.

The facts stand with the methods: in methods/registry.toml, and in their BibTeX entries.
"""

from dataclasses import dataclass
from functools import cache

from imvc.bench.analysis.citations import entry_field, entry_of
from imvc.methods.core.shipped import registry_entry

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
