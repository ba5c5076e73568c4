"""The paper's claims, as sentences. Each says no more than the cells show."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imvc.bench.analysis.cells import Cell, Cells, mean_of
from imvc.bench.analysis.notes import Kind, Note, counted, grouped, in_words, listing
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL, Comparison, holm
from imvc.bench.analysis.variants import term_effects
from imvc.bench.commands.paper.evidence import Lineup
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.checkpoints import LAST, PEAK
from imvc.bench.plan.study import TableOptions
from imvc.bench.render.verdict import place_sentences

_MOST_GAPS = 3
HALVES = ("acc_complete", "acc_incomplete")


class Lead(NamedTuple):
    """How far the author's mean is above the best rival's, as both are printed."""

    points: float
    rival: Cell


def is_thinned(lineup: Lineup, own: Cell) -> bool:
    """Return whether a rival, which might have been the best there, has no run or has failed."""
    has_failed = any(cell.has_failures and not cell.successes for cell in lineup.rivals_of(own))
    return has_failed or bool(lineup.absent_from(own))


def _lead_over(rivals: Iterable[Cell], own: Cell, metric: str, decimals: int) -> Lead | None:
    """Return the lead over the highest of these rivals, or None if either side has no score."""
    means = {cell: mean for cell in rivals if (mean := cell.mean(metric)) is not None}
    own_mean = own.mean(metric)
    if own_mean is None or not means:
        return None
    best = max(means, key=means.__getitem__)
    return Lead(round(own_mean, decimals) - round(means[best], decimals), best)


def lead_of(lineup: Lineup, own: Cell, metric: str, decimals: int) -> Lead | None:
    """Return a cell's lead over its best rival. There is none over a thinned field."""
    if is_thinned(lineup, own):
        return None
    return _lead_over(lineup.rivals_of(own), own, metric, decimals)


def absences(lineup: Lineup, own_cells: Cells) -> list[Note]:
    """Return a note that names the rivals with no run beside these cells of the author's."""
    blocks = own_cells.blocks()
    parts = []
    for rate, block in blocks.items():
        columns_of: dict[str, tuple[str, ...]] = {}
        for own in block:
            for title in lineup.absent_from(own):
                columns_of[title] = (*columns_of.get(title, ()), own.column)
        for columns, titles in grouped(columns_of, columns_of.__getitem__).items():
            on_datasets = "" if len(columns) == len(block) else f" on {in_words(columns)}"
            at_rate = "" if len(blocks) == 1 else f" at rate {rate}"
            parts.append(listing(titles) + on_datasets + at_rate)
    if not parts:
        return []
    return [Note(Kind.UNMEASURED, f"Left out, since they have no runs: {'; '.join(parts)}.")]


def standing(lineup: Lineup, options: TableOptions) -> list[str]:
    """Say, for each rate, where the method is the best, by how much, and where it has no score."""
    metric = options.metrics[0]
    sentences = []
    for rate, block in lineup.own_cells.blocks().items():
        found = {own: lead_of(lineup, own, metric, options.decimals) for own in block}
        leads = {own: lead for own, lead in found.items() if lead}
        thinned = [own for own in block if own.successes and is_thinned(lineup, own)]
        clauses = []
        if leads and len(block) > 1:
            clauses.append(
                _wins(list(leads.values()), len(block) - len(thinned), bool(thinned), metric)
            )
        if leads:
            clauses.append(f"is {_gaps(leads, options)}")
        clauses += _failures(block)
        for number, clause in enumerate(clauses):
            subject = "It" if number else f"At rate {rate}, {lineup.own.name}"
            sentences.append(f"{subject} {clause}.")
        if thinned and len(lineup.cells.rows) > 1:
            where = in_words(own.column for own in thinned)
            sentences.append(f"No lead is given at rate {rate} on {where}: a rival has no score.")
    return sentences


def _wins(leads: Sequence[Lead], datasets: int, has_thinned: bool, metric: str) -> str:
    """Say on how many datasets the method alone is the highest, and on how many it ties."""
    wins = sum(lead.points > 0 for lead in leads)
    ties = sum(lead.points == 0 for lead in leads)
    text = f"has the highest mean {METRIC_NAMES[metric]} on {wins or 'none'} of the "
    text += counted(datasets, "dataset") + (" with every rival's score" if has_thinned else "")
    return f"{text}, and ties for it on {ties}" if ties else text


def _gaps(leads: dict[Cell, Lead], options: TableOptions) -> str:
    """Give the lead on each dataset or, with many, the largest and the smallest."""

    def gap(own: Cell) -> str:
        points, rival = leads[own]
        if points == 0:
            return f"level with {rival.row.name} on {own.column}"
        side = "above" if points > 0 else "below"
        return f"{abs(points):.{options.decimals}f} points {side} {rival.row.name} on {own.column}"

    falling = sorted(leads, key=lambda own: leads[own].points, reverse=True)
    against = f"in {METRIC_NAMES[options.metrics[0]]}, against the best rival"
    if len(falling) > _MOST_GAPS:
        return f"between {gap(falling[0])} and {gap(falling[-1])} ({against})"
    return f"{in_words(map(gap, falling))} ({against})"


def _failures(own_cells: Iterable[Cell]) -> list[str]:
    """Return a clause for each way in which the method lacks scores."""

    def way(cell: Cell) -> str:
        if cell.successes:
            return "failed with some seeds, which its mean leaves out," if cell.has_failures else ""
        return "failed" if cell.has_failures else "is not applicable"

    return [
        f"{words} on {in_words(cell.column for cell in cells)}"
        for words, cells in grouped(own_cells, way).items()
        if words
    ]


def significance(tests: Sequence[Comparison], metric: str) -> list[str]:
    """Count the paired tests that the method wins, loses and leaves undecided."""
    tested = [test for test in tests if test.metric == metric and test.is_tested]
    if not tested:
        return []
    better = sum(test.differs and test.below > 0 for test in tested)
    worse = sum(test.differs and test.below < 0 for test in tested)
    return [
        f"Of {counted(len(tested), 'test')} against a rival, paired by mask, the method is "
        f"significantly better in {better} and worse in {worse}; that leaves "
        f"{len(tested) - better - worse} undecided."
    ]


def beaten_in_appendix(main: Lineup, everyone: Lineup, options: TableOptions) -> list[str]:
    """Name the further methods that are above the author's where no rival of the main table is."""
    metric = options.metrics[0]
    has_rates = len(main.cells.blocks()) > 1
    parts = []
    for shown, own in zip(main.own_cells, everyone.own_cells, strict=True):
        in_main = _lead_over(main.rivals_of(shown), shown, metric, options.decimals)
        in_all = _lead_over(everyone.rivals_of(own), own, metric, options.decimals)
        is_beaten_already = in_main is not None and in_main.points < 0
        if in_all and in_all.points < 0 and not is_beaten_already:
            at_rate = f" at rate {own.block}" if has_rates else ""
            parts.append(f"{in_all.rival.row.name} on {own.column}{at_rate}")
    return [f"There, {main.own.name} is below {in_words(parts)}."] if parts else []


def place(ranking: Ranking) -> list[str]:
    """Say where the method stands across datasets, and what the tests make of that."""
    own = ranking.standing_of(ranking.rival)
    own_place = ranking.place_of(own.row)
    if ranking.can_test or own_place is None:
        sentences = place_sentences(ranking)
    else:
        sentences = [
            f"At rate {ranking.block}, {own.row.name} is in place {own_place} of "
            f"{len(ranking.ranked)}. A test across datasets would need {ranking.datasets_needed}."
        ]
    if unscored := [cell.column for cell in own.cells if not cell.successes]:
        sentences.append(
            f"Its rank counts {in_words(unscored)} as lost, and its mean is over the other "
            "datasets only."
        )
    return sentences


def rate_trend(line: Sequence[Cell]) -> list[str]:
    """Give the method's ACC at the lowest and highest rates at which it has one, on one dataset."""
    scored = [cell for cell in line if cell.successes]
    low = min(scored, key=lambda cell: cell.rate)
    high = max(scored, key=lambda cell: cell.rate)
    sentences = [
        f"On {low.column}, that of {low.row.name} goes from {low.mean('acc'):.1f} at rate "
        f"{low.rate:g} to {high.mean('acc'):.1f} at rate {high.rate:g}."
    ]
    if lacking := [f"{cell.rate:g}" for cell in line if not cell.successes]:
        sentences.append(f"It has no score at rate {in_words(lacking)}.")
    return sentences


def halves(own_cells: Sequence[Cell]) -> str:
    """Give the method's mean ACC on the complete samples, and on the others."""
    complete, incomplete = (mean_of(cell.mean(half) for cell in own_cells) for half in HALVES)
    return (
        f"On {in_words(cell.column for cell in own_cells)}, {own_cells[0].row.name} has a mean ACC "
        f"of {complete:.1f} on the complete samples, and of {incomplete:.1f} on those that lack a "
        "view."
    )


def _signed(points: float, decimals: int) -> str:
    """Write a change with its sign."""
    return f"{points:+z.{decimals}f}".replace("-", "−")


def ablation(cells: Cells, options: TableOptions) -> list[str]:
    """Say, for each dataset, how the full model stands to its variants, and what each term adds."""
    metric = options.metrics[0]
    digits = options.decimals
    effects = [each for each in term_effects(cells, [metric]) if each.gain.seeds]
    sentences = []
    for on_dataset in cells.rivals():
        column = on_dataset.columns[0]
        sentences += _against_the_full_model(on_dataset, options)
        gains = [
            f"{_signed(each.gain.mean, digits)} for {each.term.upper()}"
            for each in effects
            if each.column == column
        ]
        if gains:
            sentences.append(
                f"Averaged over the subsets of the others, adding a term changes "
                f"{METRIC_NAMES[metric]} by {in_words(gains)}."
            )
    if not effects:
        return sentences
    if min(each.gain.seeds for each in effects) < FEWEST_SEEDS:
        return [*sentences, f"With fewer than {FEWEST_SEEDS} seeds, this is not tested."]
    clear = [
        each.term.upper() + (f" on {each.column}" if len(cells.columns) > 1 else "")
        for each, p in zip(effects, holm([each.gain.p for each in effects]), strict=True)
        if p < LEVEL
    ]
    if len(clear) == len(effects):
        verdict = "every term's effect is significant"
    elif clear:
        verdict = f"the effect is significant only for {in_words(clear)}"
    else:
        verdict = "no term's effect is significant"
    return [*sentences, f"By t-tests over seeds with Holm's correction, {verdict}."]


def _against_the_full_model(on_dataset: Cells, options: TableOptions) -> list[str]:
    """Set the full model beside the best subset of its terms, and beside each named variant."""
    metric = options.metrics[0]
    digits = options.decimals
    *variants, full = on_dataset
    mean = full.mean(metric)
    if mean is None:
        return [f"On {full.column}, the full model has no score."]
    text = f"On {full.column}, the full model has an {METRIC_NAMES[metric]} of {mean:.{digits}f}"
    subsets = [cell for cell in variants if not cell.slot.cell]
    if lead := _lead_over(subsets, full, metric, digits):
        best = lead.rival
        text += f", and the best smaller subset ({best.row.label}) {best.mean(metric):.{digits}f}"
    sentences = [f"{text}."]
    changes = [
        f"{_signed(-lead.points, digits)} for “{cell.row.label}”"
        for cell in variants
        if cell.slot.cell and (lead := _lead_over([cell], full, metric, digits))
    ]
    if changes:
        sentences.append(f"The variants change that by {in_words(changes)}.")
    if unscored := [cell.row.label for cell in variants if not cell.successes]:
        sentences.append(f"There is no score for {in_words(unscored)}.")
    return sentences


def sensitivity(cells: Cells, metric: str) -> list[str]:
    """Give the range of the scores over a grid, and count the points that have none."""
    means = [mean for cell in cells if (mean := cell.mean(metric)) is not None]
    sentences = [f"{METRIC_NAMES[metric]} lies between {min(means):.1f} and {max(means):.1f}."]
    if lacking := len(cells) - len(means):
        sentences.append(f"There is no score for {lacking} of the {len(cells)} points.")
    return sentences


def convergence(cell: Cell) -> str:
    """Say when agreement peaks, and give the ACC there and at the end."""
    epochs = [run.at(PEAK).epoch or 0 for run in cell.successes]
    first = min(epochs)
    last = max(epochs)
    when = f"at epoch {first}" if first == last else f"between epochs {first} and {last}"
    at_peak = mean_of(run.at(PEAK).scores["acc"] for run in cell.successes)
    at_end = mean_of(run.at(LAST).scores["acc"] for run in cell.successes)
    length = max(run.epochs or 0 for run in cell.successes)
    return (
        f"Agreement peaks {when} of {length}. ACC is {at_peak:.1f} there, and {at_end:.1f} at the "
        "last epoch."
    )
