"""The tables, the map and the page of `bench cluster`."""

from dataclasses import replace
from functools import partial

import pandas as pd

from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.analysis.notes import Kind, Note
from imvc.bench.commands.cluster import findings, traits
from imvc.bench.commands.cluster.clustering import Clusterer
from imvc.bench.commands.cluster.structure import (
    COPIES,
    LEVEL,
    MOST_SAMPLES,
    OVER_ROTATED,
    OVER_SHUFFLED,
    Answer,
    Sample,
)
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.figures.counts import counts_figure
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.html import Finding
from imvc.bench.render.report import Report
from imvc.bench.render.table import Caption, Table, Value, plain_table
from imvc.datasets.info import view_names
from imvc.methods.core.base import Snapshot

_MARKERS_SHOWN = 3
_MARKERS_IN_FILE = 50
_LEAST_P_SHOWN = 0.001
_MAP_ITERATIONS = 400


class _PValue(Value):
    """A p-value that stays a number for sorting, and is never written as zero."""

    def written(self, value: float | str | None) -> str:
        """Return the p with three decimals, or the bound that it lies under."""
        if isinstance(value, float) and value < _LEAST_P_SHOWN:
            return f"< {_LEAST_P_SHOWN}"
        return super().written(value)


def add_comparison(
    report: Report, clusterer: Clusterer, comparison: pd.DataFrame, chosen: int, command: str
) -> Table:
    """Add the table and the figure that compare the numbers of clusters, and return the table.

    Parameters
    ----------
    report
        Where they go.
    clusterer
        It made the fits.
    comparison
        A row for each count, with its stability, its silhouette and the test for groups.
    chosen
        The count that is shown.
    command
        The one that made them.
    """
    is_found = comparison["Structure"].eq(Answer.GROUPS).any()
    text = (
        "Stability is the mean ARI between the clusters of all samples and those of "
        f"{clusterer.n_subsamples} subsamples of {clusterer.subsample_size}, or of twice as many "
        "where those differ. The silhouette is "
        "averaged over the views that are not noise."
    )
    finding = f"The data cannot be tested for groups. {chosen} has the best silhouette among the "
    finding += "most stable counts."
    if comparison["Structure"].notna().any():
        text += (
            f" The leads over {COPIES} shuffled and {COPIES} rotated copies are in standard "
            f"deviations. There are groups where both are above {comparison['Needed'].max():.1f} "
            f"(a level of {LEVEL}), and perhaps one cloud where only the first is."
        )
        finding = "No count shows groups, so none is suggested."
    if is_found:
        finding = f"Among the most stable counts with groups, {chosen} has the best silhouette."
    notes = [Note(Kind.TEST, text)]
    caption = Caption("How many clusters there are", finding)
    formats = {"Silhouette": ".3f", OVER_SHUFFLED: ".1f", OVER_ROTATED: ".1f"}
    table = plain_table(caption, comparison.drop(columns="Needed"), 1, notes, formats)
    report.add_table("counts", table, command)
    draw = partial(counts_figure, comparison, chosen if is_found else None)
    report.add_figure("counts", Drawing(caption, comparison, draw, notes), command)
    return table


def _descriptions_table(described: pd.DataFrame) -> Table:
    """Return the table of the clusters against the describing columns."""
    caption = Caption(
        "The clusters against the describing columns",
        "The strength runs from 0 to 1: Cramér's V with a χ² test for categories, and ε with the "
        "Kruskal–Wallis test for numbers. Each cluster shows its commonest value, or its median.",
    )
    table = plain_table(caption, described, 1)
    for line in table.lines:
        place = table.columns.index(("", "p (Holm)"))
        line.values[place] = _PValue(line.values[place].value, form=".3f")
    return table


def _markers_table(shown: pd.DataFrame, in_file: pd.DataFrame) -> Table:
    """Return the table of the markers that are shown, whose CSV file holds more."""
    caption = Caption(
        "The features that mark each cluster",
        "The difference is the cluster's mean less that of the other samples, in standard "
        "deviations. The clusters were made from these features, so even noise has some markers. "
        f"The CSV file has up to {_MARKERS_IN_FILE} for each cluster and view.",
    )
    return replace(plain_table(caption, shown, 2), data=in_file, in_blocks=True)


def add_profile(
    report: Report,
    clusterer: Clusterer,
    count: int,
    sample: Sample,
    answer: Snapshot,
    command: str,
) -> tuple[list[Finding], list[Finding]]:
    """Add the tables and the map that describe the clusters, and return what they show.

    Parameters
    ----------
    report
        Where they go.
    clusterer
        It made the fits.
    count
        The number of clusters that is shown.
    sample
        The samples on which each view is clustered alone.
    answer
        The clusters and the embedding of all samples.
    command
        The one that made them.

    Returns
    -------
    first, others : list of Finding
        The warnings of depth, which put all other findings in doubt, and the rest.
    """
    dataset = clusterer.dataset
    mask = clusterer.mask
    clusters = answer.labels
    features = traits.Features(dataset, clusterer.views(count), mask, clusters)
    agreement = pd.Series(sample.agreement_of_views(clusters), view_names(dataset))
    weights = clusterer.view_weights[count]
    views = {"View": agreement.index, "Samples": mask.sum(axis=0)}
    if weights is not None:
        views["Weight"] = weights
    views["Agreement"] = agreement.to_numpy()
    views["Variance explained"] = features.explained().to_numpy()
    markers = features.markers(_MARKERS_SHOWN)
    depths = traits.totals_of_counts(dataset) | features.shifted_means
    described = traits.descriptions({**dataset.describing, **depths}, clusters)
    tables = {
        "views": plain_table(
            Caption(
                "How far each view agrees with the result",
                "Agreement is the adjusted mutual information with k-means' clusters of that view "
                "alone: 0 by chance, and 1 if they are the same. The variance explained by the "
                "clusters is the mean over the features.",
            ),
            pd.DataFrame(views),
            1,
        ),
        "markers": _markers_table(markers, features.markers(_MARKERS_IN_FILE)),
        "descriptions": _descriptions_table(described),
    }
    for name, table in tables.items():
        report.add_table(name, table, command)
    _add_map(report, sample, answer, command)
    deciding = features.deciding() + traits.deciding_view(agreement)
    found = [Finding("Warning", text, is_warning=True) for text in deciding]
    found += findings.what_they_follow(described)
    if weights is not None:
        found.append(findings.which_views(pd.Series(weights, agreement.index)))
    return findings.depth_warnings(described, depths), found + findings.markers_of(markers)


def _add_map(report: Report, sample: Sample, answer: Snapshot, command: str) -> None:
    """Add the t-SNE of the method's embedding or, if it has none, of the scaled views."""
    clusters, points = answer
    what = "the method's embedding, which makes any clusters look clear"
    if points is None:
        clusters = clusters[sample.rows]
        points = sample.joined_features()
        what = "the scaled views, with zeros for a missing one"
    shown = tsne_points({"Clusters": points}, clusters, MOST_SAMPLES, _MAP_ITERATIONS)
    text = f"It is the t-SNE of {what}."
    if len(shown) < len(answer.labels):
        text += f" It shows {len(shown)} of them."
    caption = Caption("A map of the samples", text)
    report.add_figure("map", Drawing(caption, shown, partial(tsne_figure, shown)), command)
