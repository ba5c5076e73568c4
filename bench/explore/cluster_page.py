"""The tables, the map and the page of `bench cluster`."""

from functools import partial

import pandas as pd

from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.analysis.notes import Kind, Note
from imvc.bench.explore import findings, traits
from imvc.bench.explore.clustering import SUBSAMPLE_SHARE, SUBSAMPLES, Clusterer
from imvc.bench.explore.structure import LEVEL, SHUFFLES, Sample
from imvc.bench.render.drawing import Drawing
from imvc.bench.render.figures.counts import counts_figure
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.pages.writing import Finding
from imvc.bench.render.report import Report
from imvc.bench.render.table import Caption, Table, plain_table
from imvc.datasets.info import view_names
from imvc.methods.core.base import Snapshot


def add_comparison(report: Report, comparison: pd.DataFrame, chosen: int, command: str) -> Table:
    is_found = comparison["Structure"].eq(True)
    method = Note(
        Kind.TEST,
        f"Stability is the mean ARI between the clusters of all samples and those of {SUBSAMPLES} "
        f"subsamples of {SUBSAMPLE_SHARE:.0%}; the silhouette is averaged over the views that are "
        f"not noise. There is structure where Concur's silhouette beats its own on {SHUFFLES} "
        f"shuffles of the data, at {LEVEL}.",
    )
    finding = "No count does better than shuffled data, so none is suggested."
    if is_found.any() or comparison["Structure"].isna().all():
        among = "the most stable counts" + (" with structure" if is_found.any() else "")
        finding = f"Among {among}, {chosen} has the best silhouette."
    caption = Caption("How many clusters there are", finding)
    shown = comparison.assign(Structure=comparison["Structure"].map({True: "yes", False: "no"}))
    formats = dict.fromkeys(["Silhouette", "Concur", "Shuffled"], ".3f")
    table = plain_table(caption, shown, 1, [method], formats)
    report.add_table("counts", table, command)
    draw = partial(counts_figure, comparison, chosen if is_found.any() else None)
    report.add_figure("counts", Drawing(caption, comparison, draw, [method]), command)
    return table


def add_profile(
    report: Report,
    clusterer: Clusterer,
    count: int,
    sample: Sample,
    answer: Snapshot,
    command: str,
) -> list[Finding]:
    """Add the tables and the map that describe the clusters, and return what they show."""
    dataset = clusterer.dataset
    mask = clusterer.mask
    clusters = answer.labels
    features = traits.Features(dataset, clusterer.views(count), mask, clusters)
    agreement = pd.Series(sample.agreement_of_views(clusters), view_names(dataset))
    weights = clusterer.view_weights[count]
    views = {"View": agreement.index, "Samples": mask.sum(axis=0)}
    views |= {} if weights is None else {"Weight": weights}
    views["Agreement"] = agreement.to_numpy()
    views["Variance explained"] = features.explained().to_numpy()
    markers = features.markers()
    described = traits.descriptions(dataset, mask, clusters)
    tables = {
        "views": plain_table(
            Caption(
                "How far each view agrees with the result",
                "Agreement is the adjusted mutual information with Concur's clusters of that view "
                "alone: 0 by chance, and 1 if they are the same. The variance explained by the "
                "clusters is the mean over the features.",
            ),
            pd.DataFrame(views),
            1,
        ),
        "markers": plain_table(
            Caption(
                "The features that mark each cluster",
                "The difference is the cluster's mean less that "
                "of the other samples, in standard deviations. The clusters were made from these "
                "features, so even noise has some markers.",
            ),
            markers,
            2,
        ),
        "descriptions": plain_table(
            Caption(
                "The clusters against the describing columns",
                "The strength runs from 0 to 1: "
                "Cramér's V with a χ² test for categories, and ε with the Kruskal–Wallis test for "
                "numbers. Each cluster shows its commonest value, or its median.",
            ),
            described,
            1,
            formats={"p (Holm)": ".2g"},
        ),
    }
    tables["markers"].in_blocks = True
    for name, table in tables.items():
        report.add_table(name, table, command)
    _add_map(report, sample, answer, command)
    deciding = features.deciding() + traits.deciding_view(agreement)
    found = [Finding("Warning", text, is_warning=True) for text in deciding]
    found += findings.depth_warnings(described, traits.totals_of_counts(dataset))
    found += findings.what_they_follow(described)
    if weights is not None:
        found.append(findings.which_views(pd.Series(weights, agreement.index)))
    return found + findings.markers_of(markers)


def _add_map(report: Report, sample: Sample, answer: Snapshot, command: str) -> None:
    (clusters, points), what = answer, "the method's embedding, which makes any clusters look clear"
    if points is None:
        clusters = clusters[sample.rows]
        points = sample.joined_features()
        what = "the scaled views, with zeros for a missing one"
    shown = tsne_points({"Clusters": points}, clusters)
    text = f"It is the t-SNE of {what}."
    if len(shown) < len(answer.labels):
        text += f" It shows {len(shown)} of them."
    caption = Caption("A map of the samples", text)
    report.add_figure("map", Drawing(caption, shown, partial(tsne_figure, shown)), command)
