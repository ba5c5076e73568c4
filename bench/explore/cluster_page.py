"""The tables, the map and the page of `bench cluster`."""

import pandas as pd

from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.explore import findings, traits
from imvc.bench.explore.clustering import SUBSAMPLE_SHARE, SUBSAMPLES, Clusterer
from imvc.bench.explore.structure import LEVEL, SHUFFLES, Sample
from imvc.bench.render.figures.counts import counts_figure
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.folder import Report
from imvc.bench.render.page import Finding
from imvc.bench.render.table import Table, plain_table
from imvc.datasets.info import view_names
from imvc.methods.core.base import Snapshot


def add_comparison(report: Report, comparison: pd.DataFrame, chosen: int, command: str) -> Table:
    is_found = comparison["Structure"].eq(True)
    caption = (
        "How many clusters there are. Stability is the mean ARI between the clusters of all "
        f"samples and those of {SUBSAMPLES} subsamples of {SUBSAMPLE_SHARE:.0%}; the silhouette "
        "is averaged over the views that are not noise. There is structure where Concur's "
        f"silhouette beats its own on {SHUFFLES} shuffles of the data, at {LEVEL}. "
    )
    if is_found.any() or comparison["Structure"].isna().all():
        among = "the most stable counts" + " with structure" * bool(is_found.any())
        caption += f"Among {among}, {chosen} has the best silhouette."
    else:
        caption += "No count does better than shuffled data, so none is suggested."
    shown = comparison.assign(Structure=comparison["Structure"].map({True: "yes", False: "no"}))
    formats = dict.fromkeys(["Silhouette", "Concur", "Shuffled"], "z.3f")
    report.add_table("counts", table := plain_table(caption, shown, 1, formats=formats), command)
    figure = counts_figure(comparison, chosen if is_found.any() else None)
    report.add_figure("counts", figure, caption, command, comparison)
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
    dataset, mask, clusters = clusterer.dataset, clusterer.mask, answer.labels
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
            "How far each view agrees with the result. Agreement is the adjusted mutual "
            "information with Concur's clusters of that view alone: 0 by chance, and 1 if they are "
            "the same. The variance explained by the clusters is the mean over the features.",
            pd.DataFrame(views),
            1,
        ),
        "markers": plain_table(
            "The features that mark each cluster. The difference is the cluster's mean less that "
            "of the other samples, in standard deviations. The clusters were made from these "
            "features, so even noise has some markers.",
            markers,
            2,
        ),
        "descriptions": plain_table(
            "The clusters against the describing columns. The strength runs from 0 to 1: "
            "Cramér's V with a χ² test for categories, and ε with the Kruskal–Wallis test for "
            "numbers. Each cluster shows its commonest value, or its median.",
            described,
            1,
            formats={"p (Holm)": ".2g"},
        ),
    }
    tables["markers"].in_blocks = True
    for name, table in tables.items():
        report.retire_table(name)
        if table.rows:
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
        clusters, points = clusters[sample.rows], sample.joined_features()
        what = "the scaled views, with zeros for a missing one"
    shown = tsne_points({"Clusters": points}, clusters)
    caption = f"A map of the samples. It is the t-SNE of {what}."
    caption += f" It shows {len(shown)} of them." * (len(shown) < len(answer.labels))
    report.add_figure("map", tsne_figure(shown), caption, command, shown)
