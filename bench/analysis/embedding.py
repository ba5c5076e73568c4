"""Project stored embeddings to two dimensions with t-SNE."""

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
    most_points: int | None = None,
    iterations: int = 1000,
) -> pd.DataFrame:
    """Return the t-SNE points of each panel, on the same samples in all panels.

    Parameters
    ----------
    embeddings : dict of str to ndarray
        The N×D embeddings, keyed by panel.
    labels : ndarray
        The samples' classes or clusters.
    most_points : int
        The largest number of samples to draw. Larger data is subsampled.
    iterations : int
        The largest number of gradient descent steps.
    """
    from sklearn.manifold import TSNE

    rows = np.random.RandomState(0).permutation(len(labels))[: most_points or MOST_POINTS]
    panels = []
    for panel, embedding in embeddings.items():
        varies_in_two_dimensions = np.count_nonzero(np.ptp(embedding[rows], axis=0)) > 1
        tsne = TSNE(
            perplexity=min(30, max(1, (len(rows) - 1) / 3)),
            init="pca" if varies_in_two_dimensions else "random",
            max_iter=iterations,
            random_state=0,
        )
        x, y = tsne.fit_transform(embedding[rows]).T
        panels.append(
            pd.DataFrame({"panel": panel, "sample": rows, "x": x, "y": y, "label": labels[rows]})
        )
    return pd.concat(panels, ignore_index=True)


def run_points(cell: Cell, epochs: Sequence[int]) -> tuple[Run, pd.DataFrame]:
    """Return one of a cell's runs, and its t-SNE points at these epochs.

    Use stored points if a run has them for all the epochs, and otherwise compute them. With no
    `epochs`, take all that the run stored.
    """
    panels = {f"Epoch {epoch}" for epoch in epochs}
    for run in cell.successes:
        points = run.store.tsne([run.id]).drop(columns="run_id")
        if len(points) and panels <= set(points["panel"]):
            if panels:
                points = points[points["panel"].isin(panels)]
            return run, points
    run, embeddings = _embeddings(cell, epochs)
    return run, tsne_points(embeddings, run.store.arrays(run.id, ["labels"])["labels"])


def has_panels(cell: Cell, epochs: Sequence[int]) -> bool:
    """Return whether one of a cell's runs has the points or the embeddings of all these epochs."""
    for run in cell.successes:
        panels = {f"Epoch {epoch}" for epoch in run.store.snapshot_epochs(run.id)}
        panels.update(run.store.tsne([run.id])["panel"])
        if panels >= {f"Epoch {epoch}" for epoch in epochs}:
            return True
    return False


def peak_embedding(run: Run) -> np.ndarray | None:
    """Return a successful run's embedding at its highest agreement, or None if not stored."""
    name = "embedding" if run.at(PEAK).epoch == run.epochs else "chosen_embedding"
    return run.store.arrays(run.id, [name]).get(name)


def peak_points(cell: Cell) -> tuple[Run, pd.DataFrame]:
    """Return a run that has an embedding, and its t-SNE points at its highest agreement.

    Fall back on `run_points` if a run with snapshots comes first, or if no run has that embedding.
    """
    for run in cell.successes:
        if run.store.snapshot_epochs(run.id):
            break
        if run.epochs and (embedding := peak_embedding(run)) is not None:
            labels = run.store.arrays(run.id, ["labels"])["labels"]
            return run, tsne_points({f"Epoch {run.at(PEAK).epoch}": embedding}, labels)
    return run_points(cell, [])


def _embeddings(cell: Cell, epochs: Sequence[int]) -> tuple[Run, dict[str, np.ndarray]]:
    """Return a run that has the embeddings of all these epochs, and those keyed by panel.

    It is the first such seed; with no `epochs`, runs with more snapshots are tried first. If there
    is none, raise an InputError that says why.
    """
    if cell.first.holdout:
        raise InputError(f"{cell.place} has no embedding: a run with --holdout keeps none.")
    runs = list(cell.successes)
    if epochs and max(epochs) > (runs[0].epochs or 0):
        length = f"ends at epoch {runs[0].epochs}" if runs[0].epochs else "reports no epochs"
        raise InputError(f"{cell.place} {length}, so it has no epoch {max(epochs)}.")
    if not epochs:
        runs.sort(key=lambda run: -len(run.store.snapshot_epochs(run.id)))
    for run in runs:
        stored_epochs: list[int | None] = [*run.store.snapshot_epochs(run.id), run.epochs]
        paths = {}
        for epoch in epochs or stored_epochs:
            panel = f"Epoch {epoch}" if epoch else "Final"
            paths[panel] = "embedding" if epoch == run.epochs else f"snapshots/{epoch}"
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
