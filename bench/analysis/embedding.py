"""Embeddings as points in the plane."""

from typing import Any

import numpy as np
import pandas as pd

from imvc.bench.analysis.places import place_in_words
from imvc.bench.plan.commands import rerun_command
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError

MOST_POINTS = 3000


def tsne_points(embeddings: dict[str, np.ndarray], labels: np.ndarray) -> pd.DataFrame:
    """Each panel's t-SNE, of the same samples."""
    from sklearn.manifold import TSNE

    rows = np.random.RandomState(0).permutation(len(labels))[:MOST_POINTS]
    panels = []
    for panel, embedding in embeddings.items():
        spreads = np.count_nonzero(np.ptp(embedding[rows], axis=0)) > 1
        tsne = TSNE(
            perplexity=min(30, max(1, (len(rows) - 1) / 3)),
            init="pca" if spreads else "random",
            random_state=0,
        )
        x, y = tsne.fit_transform(embedding[rows]).T
        panels.append(
            pd.DataFrame({"panel": panel, "sample": rows, "x": x, "y": y, "label": labels[rows]})
        )
    return pd.concat(panels, ignore_index=True)


def run_points(store: Store, own: pd.DataFrame, epochs: list[int]) -> tuple[Any, pd.DataFrame]:
    """One of the runs, and its points: stored ones that have the panels, or else computed."""
    panels = {f"Epoch {epoch}" for epoch in epochs}
    for run_id, points in store.tsne(own["run_id"]).groupby("run_id"):
        if panels <= set(points["panel"]):
            chosen = points[points["panel"].isin(panels)] if panels else points
            return own[own["run_id"] == run_id].iloc[0], chosen.drop(columns="run_id")
    run, embeddings = _embeddings(store, own, epochs)
    return run, tsne_points(embeddings, store.arrays(run["run_id"], ["labels"])["labels"])


def peak_points(store: Store, own: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """The first seed's run, and its points at the checkpoint of highest agreement."""
    run = own.sort_values("seed").iloc[0]
    if pd.isna(run["chosen_epoch"]) or store.snapshot_epochs(run["run_id"]):
        return run_points(store, own, [])
    if run["chosen_epoch"] == run["epochs"]:
        return run_points(store, own[own["seed"] == run["seed"]], [int(run["epochs"])])
    arrays = store.arrays(run["run_id"], ["chosen_embedding", "labels"])
    if len(arrays) < 2:
        raise InputError(f"{place_in_words(own)} has no embedding of that checkpoint.")
    panels = {f"Epoch {run['chosen_epoch']:.0f}": arrays["chosen_embedding"]}
    return run, tsne_points(panels, arrays["labels"])


def _embeddings(store: Store, own: pd.DataFrame, epochs: list[int]) -> tuple[Any, dict[str, Any]]:
    """The first seed that has all the panels, and its embeddings by panel."""
    runs = own.sort_values("seed").to_dict("records")
    if epochs and not max(epochs) <= (last := runs[0]["epochs"]):
        length = "reports no epochs" if pd.isna(last) else f"ends at epoch {last:.0f}"
        raise InputError(f"{place_in_words(own)} {length}, so it has no epoch {max(epochs)}.")
    if not epochs:
        runs.sort(key=lambda run: -len(store.snapshot_epochs(run["run_id"])))
    for run in runs:
        last = None if pd.isna(run["epochs"]) else int(run["epochs"])
        every: list[int | None] = [*store.snapshot_epochs(run["run_id"]), last]
        paths = {
            f"Epoch {epoch}" if epoch else "Final": (
                "embedding" if epoch == last else f"snapshots/{epoch}"
            )
            for epoch in epochs or every
        }
        arrays = store.arrays(run["run_id"], paths.values())
        if len(arrays) == len(paths):
            return run, {panel: arrays[path] for panel, path in paths.items()}
    if list(store.arrays(runs[0]["run_id"], ["labels", "embedding"])) == ["labels"]:
        raise InputError(f"{place_in_words(own)} has no embedding: the method sets no embedding_.")
    command = rerun_command(runs[0], snapshots=epochs or last) + " --force" * (not last)
    where = "a store of your own" if runs[0]["reference"] else "the same --results"
    raise InputError(
        f"{place_in_words(own)} was stored without the embeddings asked for. This makes them, "
        f"given {where} and --data-dir:\n  {command}"
    )
