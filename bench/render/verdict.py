"""A ranking in sentences."""

from imvc.bench.analysis.notes import Kind, Note, counted, in_words, listing
from imvc.bench.analysis.ranking import Ranking, Standing
from imvc.bench.analysis.statistics import LEVEL
from imvc.bench.plan.selection import METRIC_NAMES


def _names(standings: list[Standing]) -> str:
    return in_words(each.row.name for each in standings)


def _where(ranking: Ranking) -> str:
    datasets = ranking.datasets
    on = datasets[0] if len(datasets) == 1 else f"{len(datasets)} datasets"
    metric = METRIC_NAMES[ranking.metric]
    return f"of {len(ranking.ranked)} methods by {metric} on {on} at rate {ranking.block}"


def _too_few(ranking: Ranking) -> str:
    count = max(len(each.leads) for each in ranking.others)
    rivals = "the other" if len(ranking.others) == 1 else "any of the others"
    return (
        f"cannot be told apart from {rivals}: {counted(count, 'dataset')} "
        f"{'is' if count == 1 else 'are'} too few for a test across datasets, which here needs "
        f"{ranking.datasets_needed}"
    )


def _tests(ranking: Ranking) -> list[str]:
    """What the tests say of the rival. The first follows its name, or `and`."""
    if not ranking.can_test:
        return [f"{_too_few(ranking)}."]
    alike = [each for each in ranking.others if not each.differs]
    better = [each for each in ranking.others if each.differs and each.is_ahead]
    worse = [each for each in ranking.others if each.differs and not each.is_ahead]
    if not alike and not better:
        return ["is significantly better than every other."]
    clauses = {
        "cannot be told apart from": alike,
        "is significantly worse than": better,
        "is significantly better than": worse,
    }
    first, *others = [f"{start} {_names(own)}." for start, own in clauses.items() if own]
    return [first, *(f"It {clause}" for clause in others)]


def verdict_sentences(ranking: Ranking) -> list[str]:
    """The first names who leads, and who cannot be told from it."""
    leaders = ranking.leaders
    opening = (
        f"{_names(leaders)} {'ranks' if len(leaders) == 1 else 'rank'} first {_where(ranking)}"
    )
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
    return [Note(Kind.SEEDS, text) for text in texts]


def method_note(rival: str) -> Note:
    return Note(
        Kind.DETAIL,
        "Each two methods are compared on the datasets and seeds that both have, and a failure "
        "loses. The rank is the share of those comparisons lost, on a scale from 1 to the number "
        "of methods; its interval comes from resampling the datasets. W/T/L counts the datasets "
        f"on which a method is above {rival}, level, and below. p is of Wilcoxon's signed-rank "
        f"test over datasets, with Holm's correction, and counts below {LEVEL}. The mean is over "
        "the datasets on which a method succeeded.",
    )
