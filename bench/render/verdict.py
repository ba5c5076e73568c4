"""A ranking in sentences."""

from collections.abc import Sequence

from imvc.bench.analysis.cells import TableRow
from imvc.bench.analysis.notes import Kind, Note, counted, grouped, in_words, listing
from imvc.bench.analysis.ranking import Ranking, Standing
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL, Comparison
from imvc.bench.metrics import METRIC_NAMES

_LOSSES_NAMED = 3
_MOST_NAMED = 10


def _names(standings: list[Standing]) -> str:
    return in_words(each.row.name for each in standings)


def _where(ranking: Ranking) -> str:
    datasets = ranking.datasets
    on = datasets[0] if len(datasets) == 1 else f"{len(datasets)} datasets"
    metric = METRIC_NAMES[ranking.metric]
    return f"of {len(ranking.ranked)} methods by {metric} on {on} at rate {ranking.block}"


def _datasets_of(tests: Sequence[Comparison], total: int) -> str:
    """Name the rows of some tests; with several datasets, say on how many each is so."""
    by_row = grouped(tests, lambda test: test.cell.row)
    if total == 1:
        return in_words(row.name for row in by_row)
    by_count = grouped(by_row, lambda row: len(by_row[row]))
    return ", and ".join(
        f"{in_words(row.name for row in rows)} on {count} of {total}"
        for count, rows in sorted(by_count.items(), reverse=True)
    )


def _paired_tests(ranking: Ranking) -> list[str]:
    """Say what each dataset's tests find, where the datasets are too few for a test across them."""
    total = len(ranking.datasets)
    tests = [test for test in ranking.paired_tests() if test.is_tested]
    clauses = {
        "is better than": [test for test in tests if test.differs and test.below > 0],
        "is worse than": [test for test in tests if test.differs and test.below < 0],
        "cannot be told apart from": [test for test in tests if not test.differs],
    }
    found = [f"{start} {_datasets_of(own, total)}" for start, own in clauses.items() if own]
    if found:
        opening = f"{'; it '.join(found)} (tests paired by mask)."
    else:
        opening = f"is not tested, since no rival shares {FEWEST_SEEDS} seeds with it."
    return [opening, f"A test across datasets needs {ranking.datasets_needed} of them."]


def _named_tests(ranking: Ranking) -> list[str]:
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
    first, *others = [f"{start} {_names(own)}." for start, own in clauses.items() if own]
    return [first, *(f"It {clause}" for clause in others)]


def _confidence_set(ranking: Ranking) -> list[str]:
    """Say who may be the best beside the leader, and who is ruled out."""
    kept = [each for each in ranking.others if not ranking.differs(each)]
    ruled_out = [each for each in ranking.others if ranking.differs(each)]
    if ranking.differs(ranking.standing_of(ranking.rival)):
        opening = "is yet ruled out as the best, by its losses across datasets"
        opening += f"; left are {_names(kept)}." if kept else "."
    elif not ruled_out and len(kept) > _MOST_NAMED:
        opening = "cannot be told apart from any other: these datasets rule out none as the best."
    elif kept:
        opening = f"cannot be told apart from {_names(kept)}."
    else:
        return ["is the only one that wins across datasets leave as the best."]
    if not ruled_out:
        return [opening]
    return [opening, f"Losses across datasets rule out as the best: {_names(ruled_out)}."]


def _tests(ranking: Ranking) -> list[str]:
    """What the tests say of the rival. The first follows its name, or `and`."""
    if not ranking.can_test:
        return _paired_tests(ranking)
    return _named_tests(ranking) if ranking.is_named else _confidence_set(ranking)


def _who_leads(ranking: Ranking) -> str:
    """Name the methods that rank first, as the start of a sentence."""
    leaders = ranking.leaders
    return f"{_names(leaders)} {'ranks' if len(leaders) == 1 else 'rank'} first {_where(ranking)}"


def untested_sentences(ranking: Ranking) -> list[str]:
    """Name who leads on datasets that are too few for a test across them."""
    return [
        f"{_who_leads(ranking)}. With so little data, this order is not tested.",
        f"A test across datasets needs {ranking.datasets_needed} of them.",
    ]


def verdict_sentences(ranking: Ranking) -> list[str]:
    """Return the verdict. Its first sentence names who leads, and who cannot be told from them."""
    leaders = ranking.leaders
    opening = _who_leads(ranking)
    first, *rest = _tests(ranking)
    if [each.row for each in leaders] == [ranking.rival]:
        return [f"{opening}, and {first}", *rest]
    place = ranking.place_of(ranking.rival)
    standing = f"is in place {place}" if place else "is not ranked"
    return [f"{opening}.", f"{ranking.rival.name} {standing}, and {first}", *rest]


def place_sentences(ranking: Ranking) -> list[str]:
    """The same for one method, the rival, whose place comes first."""
    place = ranking.place_of(ranking.rival)
    standing = f"is in place {place} {_where(ranking)}" if place else "is not ranked"
    first, *rest = _tests(ranking)
    others = [each for each in ranking.leaders if each.row != ranking.rival]
    leading = [f"First {'is' if len(others) == 1 else 'are'} {_names(others)}."] if others else []
    return [f"{ranking.rival.name} {standing}.", f"It {first}", *rest, *leading]


def loss_sentence(ranking: Ranking, row: TableRow) -> str:
    """Say on how many datasets a ranked row has a rival above it, and where it loses most."""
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
