"""Which methods stand on the board of all views, and why the others do not."""

from collections.abc import Sequence

from imvc.bench.analysis.notes import in_words
from imvc.bench.analysis.results import Entry
from imvc.bench.plugins.registry import find_method
from imvc.methods.core.needs import two_views
from imvc.methods.core.shipped import BUILT_IN, row_order


def with_further_views(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of the methods that were run on more than two views, if any was.

    The others have runs on the two-view datasets alone, and would outvote the rest on which
    datasets count.
    """
    methods = {entry.run.method for entry in entries if len(entry.run.views) > 2}
    return [entry for entry in entries if not methods or entry.run.method in methods]


def absence_sentences(shown: Sequence[Entry], usual: Sequence[Entry]) -> list[str]:
    """Name the methods that the board of all views lacks, and say why.

    Parameters
    ----------
    shown : sequence of Entry
        The runs of that board.
    usual : sequence of Entry
        Those of the board on the usual two views.
    """
    titles = {entry.run.method: entry.run.title for entry in usual}
    absent = sorted(titles.keys() - {entry.run.method for entry in shown}, key=row_order)
    unable = [name for name in absent if _takes_two_views(name)]
    not_run = [name for name in absent if name not in unable]
    sentences = []
    if unable:
        sentences.append(f"n/a, for taking exactly two views: {in_words(map(titles.get, unable))}.")
    if not_run:
        sentences.append(
            f"Not ranked, for having no shipped runs on all views: "
            f"{in_words(map(titles.get, not_run))}. To add one: "
            f"bench leaderboard {not_run[0]} --views all"
        )
    return sentences


def _takes_two_views(method: str) -> bool:
    """Return whether a shipped method refuses a third view. None of imml's does."""
    if method not in BUILT_IN:
        return False
    return two_views in getattr(find_method(method).contract.factory, "needs_of_data", ())
