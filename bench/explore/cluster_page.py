"""The tables, the map and the page of `bench cluster`."""

import numpy as np
import pandas as pd

from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.explore import traits
from imvc.bench.explore.clustering import SUBSAMPLE_SHARE, SUBSAMPLES
from imvc.bench.explore.structure import LEVEL, SHUFFLES, Sample
from imvc.bench.render.figures.counts import counts_figure
from imvc.bench.render.figures.tsne import tsne_figure
from imvc.bench.render.folder import Report
from imvc.bench.render.table import Table, plain_table
from imvc.datasets.dataset import Dataset
from imvc.datasets.info import view_names
from imvc.methods.core.base import Snapshot


def structure_sentence(structure: pd.DataFrame, chosen: int) -> str:
    own = structure.loc[chosen]
    if pd.isna(own["Structure"]):
        return "The samples are too few to compare these clusters with shuffled data."
    figures = f"silhouette {own['Graph']:.3f} against {own['Shuffled']:.3f}"
    if own["Structure"]:
        return f"With {chosen} clusters, the data does better than shuffled data ({figures})."
    start = "no count does better" if len(structure) > 1 else f"{chosen} clusters do no better"
    return (
        f"Warning: {start} than shuffled data ({figures}). There is no sign of structure, and "
        "these clusters are probably arbitrary."
    )


def add_comparison(report: Report, comparison: pd.DataFrame, chosen: int, command: str) -> Table:
    is_found = comparison["Structure"].eq(True)
    caption = (
        "How many clusters there are. Stability is the mean ARI between the clusters of all "
        f"samples and those of {SUBSAMPLES} subsamples of {SUBSAMPLE_SHARE:.0%}; the silhouette "
        "is averaged over the standardised views. There is structure where the Graph method's "
        f"silhouette beats its own on {SHUFFLES} shuffles of the data, at {LEVEL}. "
    )
    if is_found.any() or comparison["Structure"].isna().all():
        among = "the most stable counts" + " with structure" * bool(is_found.any())
        caption += f"Among {among}, {chosen} has the best silhouette."
    else:
        caption += "No count does better than shuffled data, so none is suggested."
    shown = comparison.assign(Structure=comparison["Structure"].map({True: "yes", False: "no"}))
    formats = dict.fromkeys(["Silhouette", "Graph", "Shuffled"], "z.3f")
    report.add_table("counts", table := plain_table(caption, shown, 1, formats=formats), command)
    figure = counts_figure(comparison, chosen if is_found.any() else None)
    report.add_figure("counts", figure, caption, command, comparison)
    return table


def add_profile(
    report: Report,
    dataset: Dataset,
    mask: np.ndarray,
    sample: Sample,
    answer: Snapshot,
    command: str,
) -> list[str]:
    """Returns what the reader should be told first."""
    clusters, features = answer.labels, traits.Features(dataset, mask, answer.labels)
    agreement = pd.Series(sample.agreement_of_views(clusters), view_names(dataset))
    views = {
        "View": agreement.index,
        "Samples": mask.sum(axis=0),
        "Agreement": agreement.to_numpy(),
    }
    views["Variance explained"] = features.explained().to_numpy()
    described = traits.descriptions(dataset, mask, clusters)
    tables = {
        "views": plain_table(
            "How far each view agrees with the result. Agreement is the adjusted mutual "
            "information with Graph's clusters of that view alone: 0 by chance, and 1 if they are "
            "the same. The variance explained by the clusters is the mean over the features.",
            pd.DataFrame(views),
            1,
        ),
        "markers": plain_table(
            "The features that mark each cluster. The difference is the cluster's mean less that "
            "of the other samples, in standard deviations. The clusters were made from these "
            "features, so even noise has some markers.",
            features.markers(),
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
    return [f"Warning: {text}" for text in deciding] + traits.deciding_descriptions(described)


def _add_map(report: Report, sample: Sample, answer: Snapshot, command: str) -> None:
    (clusters, points), what = answer, "the method's embedding, which makes any clusters look clear"
    if points is None:
        clusters, points = clusters[sample.rows], np.hstack(sample.views)
        what = "the standardised views, with zeros for a missing one"
    shown = tsne_points({"Clusters": points}, clusters)
    caption = f"A map of the samples. It is the t-SNE of {what}."
    caption += f" It shows {len(shown)} of them." * (len(shown) < len(answer.labels))
    report.add_figure("map", tsne_figure(shown), caption, command, shown)
