"""What `bench cluster` found, in sentences that need no statistics to read."""

from collections.abc import Collection

import pandas as pd

from imvc.bench.analysis.notes import in_words
from imvc.bench.commands.cluster.structure import OVER_ROTATED, OVER_SHUFFLED, Answer
from imvc.bench.commands.cluster.traits import DECIDES
from imvc.bench.render.html import Finding

# Mean ARI.
_STABLE = 0.85
_FAIRLY_STABLE = 0.6
_LEVEL = 0.05
_LEAST_DEPTH_EFFECT = 0.3
_LEAST_MARKER = 0.5  # standard deviations


def how_many(sizes: list[int], counts: list[int], has_groups: bool) -> Finding:
    """Return the finding on the clusters' number and sizes.

    Parameters
    ----------
    sizes
        Of the clusters that are shown.
    counts
        The numbers of clusters that were tried.
    has_groups
        Whether the test found groups at the number that is shown.
    """
    verb = "fall" if has_groups else "were divided"
    text = f"The {sum(sizes)} samples {verb} into {len(sizes)} clusters, of "
    text += f"{in_words(sizes)} samples."
    if len(counts) == 1:
        return Finding("How many", f"{text} A range, as in --clusters 2-8, compares other numbers.")
    tried = f"the numbers tried, from {counts[0]} to {counts[-1]}"
    if has_groups:
        return Finding("How many", f"{text} Of {tried}, the data supports this one best.")
    return Finding("How many", f"{text} Groups were found at none of {tried}.")


def how_sure(structure: pd.DataFrame, chosen: int, has_counts: bool) -> Finding:
    """Return the answer of the test for groups.

    Parameters
    ----------
    structure
        The test's table, by count.
    chosen
        The count that is shown.
    has_counts
        Whether a view holds counts, whose depth the test has set aside.
    """
    test = structure.loc[chosen]
    if pd.isna(test["Structure"]):
        return Finding("How sure", "The samples are too few, or too alike, to test for groups.")
    lead = test[OVER_SHUFFLED if test["Structure"] == Answer.NOTHING else OVER_ROTATED]
    figures = f"a lead of {lead:z.1f} standard deviations, where {test['Needed']:.1f} are needed"
    aside = ", apart from how deeply the samples were measured" if has_counts else ""
    start = "No count does better" if len(structure) > 1 else f"{chosen} clusters do no better"
    if test["Structure"] == Answer.NOTHING:
        text = (
            f"{start} than shuffled data ({figures}). There is no sign of structure{aside}, and "
            "these clusters are probably arbitrary."
        )
        return Finding("Warning", text, is_warning=True)
    if test["Structure"] == Answer.CLOUD:
        text = (
            f"The features are correlated, but the samples may be one cloud{aside}. {start} than "
            f"a single cloud with the same correlations ({figures}), so these clusters may be "
            "arbitrary slices of it."
        )
        return Finding("Warning", text, is_warning=True)
    text = (
        "The data has groups: it clusters better than shuffled data, and than a single normal "
        f"cloud with the same correlations ({figures}). An even gradient can do that too."
    )
    return Finding("How sure", text)


def how_stable(stability: float | None, subsample_size: int, has_groups: bool) -> Finding:
    """Return the finding on whether subsamples give the same clusters.

    Parameters
    ----------
    stability
        The mean ARI, or None if it was not measured.
    subsample_size
        The samples of each subsample.
    has_groups
        Whether the test found groups.
    """
    if stability is None:
        return Finding("How stable", "A range of --clusters also tells how stable they are.")
    outcome = "the clusters change much, so treat them with care"
    if stability >= _STABLE:
        outcome = "almost the same clusters come back"
    elif stability >= _FAIRLY_STABLE:
        outcome = "similar clusters come back, but some samples change theirs"
    text = f"From {subsample_size} of the samples, {outcome} (stability {stability:z.2f} of 1)."
    if stability >= _FAIRLY_STABLE and not has_groups:
        text += " That is no sign of groups: the slices of one long cloud are stable too."
    return Finding("How stable", text)


def what_they_follow(described: pd.DataFrame) -> list[Finding]:
    """Return a finding on the metadata columns in which the clusters differ.

    `described` is the table of `traits.descriptions`. If it is empty, there is no finding.
    """
    if described.empty:
        return []
    followed = described[described["p (Holm)"] < _LEVEL]
    if followed.empty:
        return [Finding("What they follow", "The clusters follow none of the describing columns.")]
    columns = [f"'{x.Column}' (strength {x.Strength:.2f})" for x in followed.itertuples()]
    text = f"The clusters differ in {in_words(columns)}. Strength runs from 0 to 1."
    if others := list(described.loc[described["p (Holm)"] >= _LEVEL, "Column"]):
        text += f" They show no clear difference in {in_words([f'{name!r}' for name in others])}."
    for name in followed.loc[followed["Strength"] ** 2 >= DECIDES, "Column"]:
        text += (
            f" They closely follow '{name}'. That is a finding if it is what you study, and a "
            "confounder if it says how the data was made."
        )
    return [Finding("What they follow", text)]


def depth_warnings(described: pd.DataFrame, depths: Collection[str]) -> list[Finding]:
    """Return a warning for each total or mean of the samples that the clusters follow.

    Parameters
    ----------
    described
        The clusters against the describing columns.
    depths
        The names of those columns that may say how deeply each sample was measured.
    """
    return [
        Finding(
            "Warning",
            f"The clusters follow the samples' {column['Column']} (strength "
            f"{column['Strength']:.2f}). They may show how deeply or in what batch each sample was "
            "measured, and not what it is.",
            is_warning=True,
        )
        for column in described.to_dict("records")
        if column["Column"] in depths
        and column["p (Holm)"] < _LEVEL
        and column["Strength"] >= _LEAST_DEPTH_EFFECT
    ]


def which_views(weights: pd.Series) -> Finding:
    """Return the finding that lists the views' `weights`, which are indexed by name."""
    parts = [f"{weight:.2f} for {name}" for name, weight in weights.items()]
    return Finding("Views", f"The views' weights, from 0 to 1, are {in_words(parts)}.")


def markers_of(markers: pd.DataFrame) -> list[Finding]:
    """Return a finding for each cluster that has strong `markers`, listed by view."""
    findings = []
    for cluster, strong in markers[markers["Difference"].abs() >= _LEAST_MARKER].groupby("Cluster"):
        parts = []
        for view, features in strong.groupby("View", sort=False):
            levels = [
                f"{'high' if marker.Difference > 0 else 'low'} {marker.Feature}"
                for marker in features.itertuples()
            ]
            parts.append(f"in {view}: {', '.join(levels)}")
        findings.append(Finding(f"Cluster {cluster}", f"Markers {'; '.join(parts)}."))
    return findings
