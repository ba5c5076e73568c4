"""What `bench cluster` found, in sentences that need no statistics to read."""

from collections.abc import Collection

import pandas as pd

from imvc.bench.analysis.notes import in_words
from imvc.bench.explore.clustering import SUBSAMPLE_SHARE
from imvc.bench.explore.traits import DECIDES
from imvc.bench.render.pages.writing import Finding

# Mean ARI.
_STABLE = 0.85
_FAIRLY_STABLE = 0.6
_LEVEL = 0.05
_LEAST_DEPTH_EFFECT = 0.5
_LEAST_MARKER = 0.5  # standard deviations


def how_many(sizes: list[int], counts: list[int], is_suggested: bool) -> Finding:
    text = f"The {sum(sizes)} samples fall into {len(sizes)} clusters, of "
    text += f"{in_words(sizes)} samples."
    if len(counts) == 1:
        return Finding("How many", f"{text} A range, as in --clusters 2-8, compares other numbers.")
    tried = f"the numbers tried, from {counts[0]} to {counts[-1]}"
    if is_suggested:
        return Finding("How many", f"{text} Of {tried}, the data supports this one best.")
    return Finding("How many", f"{text} The data supports none of {tried}.")


def how_sure(structure: pd.DataFrame, chosen: int, stability: float | None) -> Finding:
    own = structure.loc[chosen]
    if pd.isna(own["Structure"]):
        return Finding("How sure", "The samples are too few to compare with shuffled data.")
    figures = f"silhouette {own['Concur']:.3f} against {own['Shuffled']:.3f}"
    if not own["Structure"]:
        start = "No count does better" if len(structure) > 1 else f"{chosen} clusters do no better"
        text = (
            f"{start} than shuffled data ({figures}). There is no sign of structure, and these "
            "clusters are probably arbitrary."
        )
        return Finding("Warning", text, is_warning=True)
    text = f"The data does better than shuffled data ({figures}), so its structure is not chance."
    if stability is None:
        return Finding("How sure", f"{text} A range of --clusters also tells how stable they are.")
    outcome = "the clusters change much, so treat them with care"
    if stability >= _STABLE:
        outcome = "almost the same clusters come back"
    elif stability >= _FAIRLY_STABLE:
        outcome = "similar clusters come back, but some samples change theirs"
    text += (
        f" With {1 - SUBSAMPLE_SHARE:.0%} of the samples left out, {outcome} (stability "
        f"{stability:.2f} of 1)."
    )
    return Finding("How sure", text)


def what_they_follow(described: pd.DataFrame) -> list[Finding]:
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


def depth_warnings(described: pd.DataFrame, totals: Collection[str]) -> list[Finding]:
    """`totals` name the described columns that hold how deeply each sample was measured."""
    return [
        Finding(
            "Warning",
            f"The clusters follow the samples' {column['Column']} (strength "
            f"{column['Strength']:.2f}). They may show how deeply each sample was measured, and "
            "not what it is.",
            is_warning=True,
        )
        for column in described.to_dict("records")
        if column["Column"] in totals
        and column["p (Holm)"] < _LEVEL
        and column["Strength"] >= _LEAST_DEPTH_EFFECT
    ]


def which_views(weights: pd.Series) -> Finding:
    parts = [f"{weight:.2f} for {name}" for name, weight in weights.items()]
    return Finding("Views", f"The views' weights, from 0 to 1, are {in_words(parts)}.")


def markers_of(markers: pd.DataFrame) -> list[Finding]:
    findings = []
    for cluster, own in markers[markers["Difference"].abs() >= _LEAST_MARKER].groupby("Cluster"):
        parts = []
        for view, features in own.groupby("View", sort=False):
            levels = [
                f"{'high' if x.Difference > 0 else 'low'} {x.Feature}"
                for x in features.itertuples()
            ]
            parts.append(f"in {view}: {', '.join(levels)}")
        findings.append(Finding(f"Cluster {cluster}", f"Markers {'; '.join(parts)}."))
    return findings
