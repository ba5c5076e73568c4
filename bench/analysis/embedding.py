"""Embeddings as points in the plane."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.store.runs import Run
from imvc.datasets.errors import InputError

MOST_POINTS = 3000


def tsne_points(
    embeddings: dict[str, np.ndarray],
    labels: np.ndarray,
    most_points: int = MOST_POINTS,
    iterations: int = 1000,
) -> pd.DataFrame:
    """Return each panel's t-SNE, of the same samples.

    Parameters
    ----------
    embeddings
        N×D, by panel.
    labels
        The samples' classes or clusters.
    most_points
        Of more samples, so many are drawn.
    iterations
        The most steps of the descent.
    """
    from sklearn.manifold import TSNE

    rows = np.random.RandomState(0).permutation(len(labels))[:most_points]
    panels = []
    for panel, embedding in embeddings.items():
        spreads = np.count_nonzero(np.ptp(embedding[rows], axis=0)) > 1
        tsne = TSNE(
            perplexity=min(30, max(1, (len(rows) - 1) / 3)),
            init="pca" if spreads else "random",
            max_iter=iterations,
            random_state=0,
        )
        x, y = tsne.fit_transform(embedding[rows]).T
        panels.append(
            pd.DataFrame({"panel": panel, "sample": rows, "x": x, "y": y, "label": labels[rows]})
        )
    return pd.concat(panels, ignore_index=True)


def run_points(cell: Cell, epochs: Sequence[int]) -> tuple[Run, pd.DataFrame]:
    """Return one of the runs, and its points: stored ones that have the panels, or computed."""
    panels = {f"Epoch {epoch}" for epoch in epochs}
    for run in cell.successes:
        points = run.store.tsne([run.id]).drop(columns="run_id")
        if len(points) and panels <= set(points["panel"]):
            return run, points[points["panel"].isin(panels)] if panels else points
    run, embeddings = _embeddings(cell, epochs)
    return run, tsne_points(embeddings, run.store.arrays(run.id, ["labels"])["labels"])


def has_panels(cell: Cell, epochs: Sequence[int]) -> bool:
    """Return whether one of a cell's runs has the points or the embeddings of all these epochs."""
    for run in cell.successes:
        panels = {f"Epoch {x}" for x in run.store.snapshot_epochs(run.id)}
        panels.update(run.store.tsne([run.id])["panel"])
        if panels >= {f"Epoch {epoch}" for epoch in epochs}:
            return True
    return False


def peak_embedding(run: Run) -> np.ndarray | None:
    """Return a success's embedding at its checkpoint of highest agreement, if that is stored."""
    name = "embedding" if run.at(PEAK).epoch == run.epochs else "chosen_embedding"
    return run.store.arrays(run.id, [name]).get(name)


def peak_points(cell: Cell) -> tuple[Run, pd.DataFrame]:
    """Return the first run that has an embedding, and its points at that checkpoint."""
    for run in cell.successes:
        if run.store.snapshot_epochs(run.id):
            break
        if run.epochs and (embedding := peak_embedding(run)) is not None:
            labels = run.store.arrays(run.id, ["labels"])["labels"]
            return run, tsne_points({f"Epoch {run.at(PEAK).epoch}": embedding}, labels)
    return run_points(cell, [])


def _embeddings(cell: Cell, epochs: Sequence[int]) -> tuple[Run, dict[str, np.ndarray]]:
    """Return the first seed that has all the panels, and its embeddings by panel."""
    if cell.first.holdout:
        raise InputError(f"{cell.place} has no embedding: a run with --holdout keeps none.")
    runs = list(cell.successes)
    if epochs and max(epochs) > (runs[0].epochs or 0):
        length = f"ends at epoch {runs[0].epochs}" if runs[0].epochs else "reports no epochs"
        raise InputError(f"{cell.place} {length}, so it has no epoch {max(epochs)}.")
    if not epochs:
        runs.sort(key=lambda run: -len(run.store.snapshot_epochs(run.id)))
    for run in runs:
        every: list[int | None] = [*run.store.snapshot_epochs(run.id), run.epochs]
        paths = {
            f"Epoch {epoch}" if epoch else "Final": (
                "embedding" if epoch == run.epochs else f"snapshots/{epoch}"
            )
            for epoch in epochs or every
        }
        arrays = run.store.arrays(run.id, paths.values())
        if len(arrays) == len(paths):
            return run, {panel: arrays[path] for panel, path in paths.items()}
    first = runs[0]
    if list(first.store.arrays(first.id, ["labels", "embedding"])) == ["labels"]:
        raise InputError(f"{cell.place} has no embedding: the method sets no embedding_.")
    command = first.command(snapshots=epochs or first.epochs)
    if not first.epochs:
        command += " --force"
    where = "a store of your own" if first.is_shipped else "the same --results"
    raise InputError(
        f"{cell.place} was stored without the embeddings asked for. This makes them, "
        f"given {where} and --data-dir:\n  {command}"
    )
