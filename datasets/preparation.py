"""Preparation of a view before any method sees it. Every step is fitted on observed rows only."""

import math
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from imvc.datasets.errors import InputError
from imvc.datasets.scaling import FITTED, Scaler
from imvc.datasets.sparse import Matrix, SparseView, as_csr, present_rows, value_range

Preparation = Literal["auto", "none", "lsi", "log_cpm"]
Fill = Literal["median", "mean"]
MEANINGS = {
    "lsi": "latent semantic indexing",
    "log_cpm": "log counts per million",
    "median": "single missing values filled with the median",
    "mean": "single missing values filled with the mean",
    **{name: f"the card's {name} scaling" for name in FITTED},
}

_FEWEST_COMPONENTS = 20
_DENSEST_COUNTS = 0.1
_FEWEST_SEQUENCED_FEATURES = 30
_LEAST_SKEW = 1.5  # the mean over the median, of the values above zero
_LEAST_SPREAD_OF_TOTALS = 1.25  # the ninth decile over the first
_LEAST_RAW_INTENSITY = 1000  # the 99th percentile, of values that are not whole numbers
_ROWS_TO_JUDGE_BY = 500
# Thresholds for recognising counts by how they scale with sequencing depth.
_FEWEST_COUNTED_FEATURES = 8
_HIGHEST_RATING = 10
_LARGEST_SHARE_OF_READS = 0.99
_LEAST_DEPTH_CORRELATION = 0.6
_LEAST_PROPORTION = 0.6  # of the spreads of two log totals
_POISSON_LIKE = (0.75, 3)


class Recipe(NamedTuple):
    """How one view is prepared."""

    kind: str = "none"
    """The transform: `none`, `lsi` or `log_cpm`."""
    fill: str | None = None
    """How single missing values are filled, or None if the view has none."""
    scaling: str | None = None
    """The scaling that a card asks for, if it has to be fitted. It precedes the other steps."""

    @property
    def steps(self) -> list[str]:
        """Return the names of the steps that do something: scaling, transform, and then fill."""
        return [step for step in (self.scaling, self.kind, self.fill) if step and step != "none"]


def component_count(n_clusters: int) -> int:
    """Return the number of LSI components: twice the number of clusters, and at least 20."""
    return max(_FEWEST_COMPONENTS, 2 * n_clusters)


def choose_kind(name: str, view: Matrix, asked: str, n_clusters: int) -> str:
    """Return the transform that was asked for, or under `auto` the one that suits the view."""
    if asked == "none":
        return asked
    has_negatives = value_range(view)[0] < 0
    if asked != "auto":
        if has_negatives:
            raise InputError(
                f"{name} has negative values, so {asked} cannot prepare it. Use --prepare auto, or "
                "set `prepare` for each table in a card."
            )
        return asked
    if has_negatives:
        return "none"
    if _is_sparse(view) and view.shape[1] > component_count(n_clusters):
        return "lsi"
    return "log_cpm" if _is_sequenced(view) else "none"


def _is_sparse(view: Matrix) -> bool:
    """Return whether under 10% of a non-negative view's observed values are above zero."""
    if isinstance(view, SparseView):
        return bool(view.values.nnz < _DENSEST_COUNTS * view.present.sum() * view.shape[1])
    return bool(np.count_nonzero(view > 0) < _DENSEST_COUNTS * np.count_nonzero(view >= 0))


def _is_sequenced(view: Matrix) -> bool:
    """Return whether a view looks like counts or raw intensities, whose totals are their depth.

    Pixels are not skewed, histograms have even totals, and in a table of measurements in mixed
    units one column makes up the total. Counts that are few, low or mostly of one feature lack
    these signs too, and are known by how they scale with their depth.
    """
    if view.shape[1] < _FEWEST_COUNTED_FEATURES:
        return False
    rows = np.flatnonzero(present_rows(view))
    step = math.ceil(len(rows) / _ROWS_TO_JUDGE_BY)
    sample = np.nan_to_num(np.asarray(view[rows[::step]], float))
    values = sample[sample > 0]
    if not values.size:
        return False
    low_total, high_total = np.percentile(sample.sum(axis=1), [10, 90])
    if high_total < _LEAST_SPREAD_OF_TOTALS * low_total:
        return False
    is_whole = (values % 1 == 0).all()
    is_raw = is_whole or np.percentile(values, 99) >= _LEAST_RAW_INTENSITY
    is_skewed = values.mean() >= _LEAST_SKEW * np.median(values)
    is_wide = view.shape[1] >= _FEWEST_SEQUENCED_FEATURES
    largest_share = sample.sum(axis=0).max() / values.sum()
    if is_raw and is_skewed and is_wide and largest_share < 0.5:
        return True
    if not is_whole or values.max() <= _HIGHEST_RATING or largest_share > _LARGEST_SHARE_OF_READS:
        return False
    counts = sample[np.ix_(sample.any(axis=1), sample.any(axis=0))]
    if min(counts.shape) < _FEWEST_COUNTED_FEATURES or not _scales_with_depth(counts):
        return False
    # Ratings and sizes vary less than counts can. Pixels vary far more, and are not skewed.
    dispersion = _dispersion(counts)
    return bool(dispersion >= _POISSON_LIKE[0] and (is_skewed or dispersion <= _POISSON_LIKE[1]))


def _scales_with_depth(counts: np.ndarray) -> bool:
    """Return whether two halves of the features rise and fall together, and in proportion.

    The largest feature is in the first half, so a column in other units breaks the proportion.
    """
    by_size = np.argsort(-counts.sum(axis=0), kind="stable")
    first = np.log1p(counts[:, by_size[::2]].sum(axis=1))
    second = np.log1p(counts[:, by_size[1::2]].sum(axis=1))
    smaller, larger = sorted([first.std(), second.std()])
    if smaller <= _LEAST_PROPORTION * larger:
        return False
    return bool(np.corrcoef(first, second)[0, 1] >= _LEAST_DEPTH_CORRELATION)


def _dispersion(counts: np.ndarray) -> float:
    """Return the median feature's variance over its mean, at equal depth. Poisson's is 1."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(np.median(np.mean((counts - expected) ** 2 / expected, axis=0)))


def prepare(
    view: Matrix,
    observed: np.ndarray,
    recipe: Recipe,
    n_clusters: int,
    held_out: np.ndarray | None = None,
) -> np.ndarray:
    """Apply a recipe to a view, and return it dense.

    If the recipe has any step, the unobserved rows of the result are NaN.

    Parameters
    ----------
    view
        N×d, as it was read.
    observed
        N, true for the rows that the mask shows.
    recipe
        The steps.
    n_clusters
        K, which sets the number of components of `lsi`.
    held_out
        N, true for the rows that go through the steps, but that no step is fitted on.
    """
    if not recipe.steps:
        return np.asarray(view)
    if not _fitting_rows(observed, held_out).any():
        return np.full((len(view), 1), np.nan, np.float32)
    observed_rows = view[observed]
    held = None if held_out is None else held_out[observed]
    if recipe.scaling:
        dense = np.asarray(observed_rows)
        fitting = _filled(_fitting_rows(dense, held), recipe.fill)
        observed_rows = Scaler.fit(fitting, recipe.scaling).transform(dense)
    if recipe.kind == "lsi":
        whole = (
            _filled(np.asarray(observed_rows), recipe.fill, held) if recipe.fill else observed_rows
        )
        rows = lsi(as_csr(whole), component_count(n_clusters), held)
    else:
        rows = np.asarray(observed_rows)
        if recipe.kind == "log_cpm":
            rows = log_cpm(rows, recipe.fill, held)
        rows = _filled(rows, recipe.fill, held)
    prepared = np.full((len(view), rows.shape[1]), np.nan, np.float32)
    prepared[observed] = rows
    return prepared


def _filled(rows: np.ndarray, fill: str | None, held_out: np.ndarray | None = None) -> np.ndarray:
    """Return present rows with each NaN replaced. A feature that has no value gets 0."""
    if fill is None:
        return rows
    fitting = _fitting_rows(rows, held_out)
    with warnings.catch_warnings(action="ignore"):
        typical = (
            np.nanmedian(fitting, 0) if fill == "median" else np.nanmean(fitting, 0, dtype=float)
        )
    return np.where(np.isnan(rows), np.nan_to_num(typical).astype(rows.dtype), rows)


def log_cpm(rows: np.ndarray, fill: str | None, held_out: np.ndarray | None = None) -> np.ndarray:
    """Return ln(1 + counts per million).

    A missing value is filled in to compute its row's total, and stays missing in the result.
    """
    totals = _filled(rows, fill, held_out).sum(axis=1, keepdims=True, dtype=float).clip(1e-30)
    return np.log1p(np.multiply(rows, 1e6 / totals, out=np.empty_like(rows), casting="same_kind"))


def lsi(counts: Any, n_components: int, held_out: np.ndarray | None = None) -> np.ndarray:
    """Return the leading principal components of sparse rows' log TF-IDF, with unit-norm rows."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    fitting = _fitting_rows(counts, held_out)
    n_rows, width = fitting.shape
    document_frequency = np.bincount(fitting.indices, minlength=width)
    weights = counts.astype(float)
    np.log1p(weights.data, out=weights.data)
    weights.data *= np.log((1 + n_rows) / document_frequency.clip(1))[weights.indices]
    weights = normalize(weights, copy=False)
    fitting = _fitting_rows(weights, held_out)
    points = np.zeros((counts.shape[0], min(n_components, width)))
    if not (fitting.max(axis=0) - fitting.min(axis=0)).count_nonzero():  # all rows are alike
        return points
    with threadpool_limits(1):  # so that the threads of a run do not change its input
        if min(n_rows, width) > n_components:
            pca = PCA(n_components, svd_solver="arpack", tol=1e-6, random_state=0)
            components = pca.fit_transform(fitting)
            if held_out is None:
                return np.asarray(normalize(components))
        else:
            pca = PCA(svd_solver="full")
            components = pca.fit_transform(fitting.toarray())
        found = points[:, : components.shape[1]]
        found[slice(None) if held_out is None else ~held_out] = components
        if held_out is not None and held_out.any():
            found[held_out] = pca.transform(weights[held_out])
    return np.asarray(normalize(points))


def _fitting_rows(rows: Any, held_out: np.ndarray | None) -> Any:
    """Return the rows that a step is fitted on: all but those that are held out."""
    return rows if held_out is None else rows[~held_out]
