"""The sentences and notes that state a ranking's conclusions."""

from collections.abc import Sequence

from imvc.bench.analysis.cells import TableRow
from imvc.bench.analysis.notes import Kind, Note, counted, grouped, in_words, listing
from imvc.bench.analysis.ranking import Ranking, Standing
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL, Comparison
from imvc.bench.metrics import METRIC_NAMES

_LOSSES_NAMED = 3
_MAX_NAMES = 10


def _names(standings: list[Standing]) -> str:
    """List the standings' methods in words."""
    return in_words(each.row.name for each in standings)


def _scope(ranking: Ranking) -> str:
    """Return the phrase "of N methods by METRIC on DATASETS at rate R"."""
    datasets = ranking.datasets
    on = datasets[0] if len(datasets) == 1 else f"{len(datasets)} datasets"
    metric = METRIC_NAMES[ranking.metric]
    return f"of {len(ranking.ranked)} methods by {metric} on {on} at rate {ranking.block}"


def _rows_with_counts(tests: Sequence[Comparison], total: int) -> str:
    """List the rows of some tests. With several datasets, add on how many each appears."""
    by_row = grouped(tests, lambda test: test.cell.row)
    if total == 1:
        return in_words(row.name for row in by_row)
    by_count = grouped(by_row, lambda row: len(by_row[row]))
    return ", and ".join(
        f"{in_words(row.name for row in rows)} on {count} of {total}"
        for count, rows in sorted(by_count.items(), reverse=True)
    )


def _paired_tests(ranking: Ranking) -> list[str]:
    """Describe each dataset's paired tests, for too few datasets to test across them."""
    total = len(ranking.datasets)
    tests = [test for test in ranking.paired_tests() if test.is_tested]
    clauses = {
        "is better than": [test for test in tests if test.differs and test.below > 0],
        "is worse than": [test for test in tests if test.differs and test.below < 0],
        "cannot be told apart from": [test for test in tests if not test.differs],
    }
    phrases = [
        f"{start} {_rows_with_counts(matching, total)}"
        for start, matching in clauses.items()
        if matching
    ]
    if phrases:
        opening = f"{'; it '.join(phrases)} (tests paired by mask)."
    else:
        opening = f"is not tested, since no rival shares {FEWEST_SEEDS} seeds with it."
    return [opening, f"A test across datasets needs {ranking.datasets_needed} of them."]


def _named_tests(ranking: Ranking) -> list[str]:
    """Describe the tests across datasets of a rival that the user named."""
    alike = [each for each in ranking.others if not ranking.differs(each)]
    better = [each for each in ranking.others if ranking.differs(each) and each.is_ahead]
    worse = [each for each in ranking.others if ranking.differs(each) and not each.is_ahead]
    if not alike and not better:
        return ["is significantly better than every other."]
    clauses = {
        "cannot be told apart from": alike,
        "is significantly worse than": better,
        "is significantly better than": worse,
    }
    first, *others = [
        f"{start} {_names(standings)}." for start, standings in clauses.items() if standings
    ]
    return [first, *(f"It {clause}" for clause in others)]


def _confidence_set(ranking: Ranking) -> list[str]:
    """Describe the confidence set: which methods may be the best, and which are ruled out."""
    kept = [each for each in ranking.others if not ranking.differs(each)]
    ruled_out = [each for each in ranking.others if ranking.differs(each)]
    if ranking.differs(ranking.standing_of(ranking.rival)):
        opening = "is yet ruled out as the best, by its losses across datasets"
        opening += f"; left are {_names(kept)}." if kept else "."
    elif not ruled_out and len(kept) > _MAX_NAMES:
        opening = "cannot be told apart from any other: these datasets rule out none as the best."
    elif kept:
        opening = f"cannot be told apart from {_names(kept)}."
    else:
        return ["is the only one that wins across datasets leave as the best."]
    if not ruled_out:
        return [opening]
    return [opening, f"Losses across datasets rule out as the best: {_names(ruled_out)}."]


def _test_sentences(ranking: Ranking) -> list[str]:
    """Return the sentences on how the rival fares in the tests that apply.

    The first has no subject, so that it can follow the rival's name, or "and".
    """
    if not ranking.can_test:
        return _paired_tests(ranking)
    return _named_tests(ranking) if ranking.is_named else _confidence_set(ranking)


def _who_leads(ranking: Ranking) -> str:
    """Name the methods that rank first, as the start of a sentence."""
    leaders = ranking.leaders
    return f"{_names(leaders)} {'ranks' if len(leaders) == 1 else 'rank'} first {_scope(ranking)}"


def untested_sentences(ranking: Ranking) -> list[str]:
    """Return sentences that name the leaders of a `ranking` with too few datasets to test."""
    return [
        f"{_who_leads(ranking)}. With so little data, this order is not tested.",
        f"A test across datasets needs {ranking.datasets_needed} of them.",
    ]


def verdict_sentences(ranking: Ranking) -> list[str]:
    """Return the verdict of `ranking`: who leads, and what the tests say of its rival.

    If the rival alone leads, the first sentence also has the first finding of the tests.
    """
    leaders = ranking.leaders
    opening = _who_leads(ranking)
    first, *rest = _test_sentences(ranking)
    if [each.row for each in leaders] == [ranking.rival]:
        return [f"{opening}, and {first}", *rest]
    place = ranking.place_of(ranking.rival)
    standing = f"is in place {place}" if place else "is not ranked"
    return [f"{opening}.", f"{ranking.rival.name} {standing}, and {first}", *rest]


def place_sentences(ranking: Ranking) -> list[str]:
    """Return the verdict of `ranking` for its rival: its place, its tests, and who leads."""
    place = ranking.place_of(ranking.rival)
    standing = f"is in place {place} {_scope(ranking)}" if place else "is not ranked"
    first, *rest = _test_sentences(ranking)
    others = [each for each in ranking.leaders if each.row != ranking.rival]
    leading = [f"First {'is' if len(others) == 1 else 'are'} {_names(others)}."] if others else []
    return [f"{ranking.rival.name} {standing}.", f"It {first}", *rest, *leading]


def loss_sentence(ranking: Ranking, row: TableRow) -> str:
    """Say on how many datasets of `ranking` a ranked `row` is beaten, and where by most."""
    deficits = ranking.deficits(row)
    datasets = counted(len(ranking.datasets), "dataset")
    if not deficits:
        return f"No rival scores above {row.name} on its {datasets}."
    largest = in_words(
        f"{each.dataset} ({each.points:.1f} points below {each.rival.name})"
        for each in deficits[:_LOSSES_NAMED]
    )
    return f"A rival scores above {row.name} on {len(deficits)} of {datasets}, most on {largest}."


def left_out(ranking: Ranking) -> list[Note]:
    """Return notes on the methods and datasets that `ranking` leaves out."""
    texts = []
    if ranking.unranked:
        names = listing(each.row.name for each in ranking.unranked)
        texts.append(
            "Not ranked, for sharing seeds with the others on under half of the "
            f"{counted(len(ranking.datasets), 'dataset')}: {names}."
        )
    if ranking.left_out:
        texts.append(f"Not counted, since most methods lack them: {listing(ranking.left_out)}.")
    return [Note(Kind.LEFT_OUT, text) for text in texts]


def method_note(rival: str, is_named: bool) -> Note:
    """Return the note that explains how the ranks and p-values are computed.

    Parameters
    ----------
    rival
        The name of the method that the others are compared with.
    is_named
        Whether the user named it, which decides the test.
    """
    if is_named:
        test = "p is of Wilcoxon's signed-rank test over datasets, with Holm's correction"
    else:
        test = "p is that at which a method leaves the confidence set of those that may be the best"
    return Note(
        Kind.DETAIL,
        "Each two methods are compared on the datasets and seeds that both have, and a failure "
        "loses. The rank is the share of those comparisons lost, on a scale from 1 to the number "
        "of methods. Its places are those that sign flips of whole datasets leave a method. W/T/L "
        f"counts the datasets on which a method is above {rival}, level, and below. {test}, and "
        f"counts below {LEVEL}. The mean is over the datasets on which a method succeeded.",
    )
