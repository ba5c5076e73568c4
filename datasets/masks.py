"""Mask protocols. A mask is an N×V boolean array, True where the view is observed."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.scaling import Scaler
from imvc.datasets.streams import Stream, random_stream


def _first_component(view: np.ndarray) -> np.ndarray:
    """Return the standardised view's first principal component, with variance 1.

    Its sign makes the largest loading positive.
    """
    from sklearn.decomposition import PCA

    points = np.array(view, dtype=float)
    if not Scaler.fit(points, "standard").transform(points, out=points).any():
        return np.zeros(len(points))
    pca = PCA(1, svd_solver="arpack" if min(points.shape) > 1 else "full", random_state=0)
    (loadings,) = pca.fit(points).components_
    # Rounded, so that of equal loadings the first decides on every machine.
    scores = points @ loadings * np.sign(loadings[np.abs(loadings).round(9).argmax()])
    return scores / scores.std()


def log_weights(views: Sequence[np.ndarray]) -> np.ndarray:
    """Return the N×V log weights of `mar` and `mnar`: twice each view's first component.

    Parameters
    ----------
    views
        One complete N×d array for each view.
    """
    if not all(np.isfinite(view).all() for view in views):
        raise InputError("This mask is for complete data, and the views hold NaN or infinity.")
    return 2 * np.stack([_first_component(view) for view in views], axis=1)


class Maskable(NamedTuple):
    """What a protocol may know of the data. It excludes the labels."""

    n: int
    n_views: int
    log_weights: Callable[[], np.ndarray]


def _proper_subsets(n: int, n_views: int, rng: RandomState, keep_first: bool) -> np.ndarray:
    """Draw n rows, each uniform over the non-empty proper subsets of the views."""
    subsets = np.empty((n, n_views), dtype=bool)
    redraw = np.ones(n, dtype=bool)
    while redraw.any():
        subsets[redraw] = rng.random_sample((redraw.sum(), n_views)) < 0.5
        subsets[:, 0] |= keep_first
        redraw = np.isin(subsets.sum(axis=1), (0, n_views))
    return subsets


def _sample(data: Maskable, rate: float, rng: RandomState, keep_first: bool = False) -> np.ndarray:
    """Make a share `rate` of the samples incomplete, chosen uniformly."""
    # Drawn for all rows, so that under one seed a higher rate only adds gaps.
    mask = _proper_subsets(data.n, data.n_views, rng, keep_first)
    mask[rng.permutation(data.n)[round(rate * data.n) :]] = True
    return mask


def _anchor(data: Maskable, rate: float, rng: RandomState) -> np.ndarray:
    """Draw as `_sample` does, but never hide the first view."""
    return _sample(data, rate, rng, keep_first=True)


def _by_weight(log_weights: np.ndarray, rng: RandomState) -> np.ndarray:
    """Return the order of weighted draws without replacement, along the last axis.

    This is the Gumbel top-k trick.
    """
    return np.argsort(-log_weights - rng.gumbel(size=log_weights.shape), kind="stable")


def _mar(data: Maskable, rate: float, rng: RandomState) -> np.ndarray:
    """Hide views other than the first, with chances that depend on the first view."""
    mask = _proper_subsets(data.n, data.n_views, rng, keep_first=True)
    mask[_by_weight(data.log_weights()[:, 0], rng)[round(rate * data.n) :]] = True
    return mask


def _mnar(data: Maskable, rate: float, rng: RandomState) -> np.ndarray:
    """Hide one view of each chosen sample, with chances that depend on that view's values."""
    terms = data.log_weights()
    mask = np.arange(data.n_views) != _by_weight(terms, rng)[:, :1]
    order = _by_weight(np.logaddexp.reduce(terms, axis=1), rng)
    mask[order[round(rate * data.n) :]] = True
    return mask


def _remove_entries(n: int, n_views: int, count: int, rng: RandomState) -> np.ndarray:
    """Hide `count` entries of an n×V mask uniformly, leaving each sample one view."""
    kept = (rng.random_sample(n) * n_views).astype(int)
    removable = np.flatnonzero(np.arange(n_views) != kept[:, None])
    mask = np.ones(n * n_views, dtype=bool)
    mask[rng.permutation(removable)[:count]] = False
    return mask.reshape(n, n_views)


def _entry(data: Maskable, rate: float, rng: RandomState) -> np.ndarray:
    """Hide a share `rate` of all (sample, view) entries."""
    n = data.n
    n_views = data.n_views
    limit = (n_views - 1) / n_views
    if rate > limit:
        raise InputError(
            f"The entry mask cannot hide {rate:g} of the entries of {n_views} views, since every "
            f"sample keeps one. Use a rate up to {n_views - 1}/{n_views}, or --mask sample."
        )
    return _remove_entries(n, n_views, round(rate * n * n_views), rng)


def _hsacc(data: Maskable, rate: float, rng: RandomState) -> np.ndarray:
    """Draw a mask as HSACC's released code does, which applies the rate twice."""
    n = data.n
    n_views = data.n_views
    # A share r of the samples loses r/V of its entries, which is r²N entries for any V.
    rows = rng.permutation(n)[: round(rate * n)]
    mask = np.ones((n, n_views), dtype=bool)
    mask[rows] = _remove_entries(len(rows), n_views, round(rate * rate * n), rng)
    return mask


class Protocol(NamedTuple):
    """A mask protocol: the function that draws its masks, and the meaning of its rate."""

    draw: Callable[[Maskable, float, RandomState], np.ndarray]
    meaning: str
    """Ends the sentence "The rate is …" in captions."""


PROTOCOLS = {
    "sample": Protocol(_sample, "the share of samples that lack at least one view"),
    "entry": Protocol(_entry, "the share of view entries that are missing"),
    "anchor": Protocol(_anchor, "the share of samples that lack a view other than the first"),
    "mar": Protocol(
        _mar, "the share of samples that lack a view, by chances that follow their first view"
    ),
    "mnar": Protocol(
        _mnar, "the share of samples that lack one view, by chances that follow that view's values"
    ),
    "hsacc": Protocol(
        _hsacc,
        "nominal, as in HSACC's released code: at most its square is the share of samples "
        "that lack a view",
    ),
}


# No protocol of its own: the data's gaps, or a mask file.
GIVEN = "given"
MEANINGS = {name: protocol.meaning for name, protocol in PROTOCOLS.items()} | {
    GIVEN: "the measured share of samples that lack a view, in the mask that came with the data"
}


def check_rate(rate: float) -> float:
    """Return a missing rate without rounding noise, or raise an InputError if it is invalid.

    Parameters
    ----------
    rate
        The missing rate, from 0 to 1.
    """
    if not 0 <= rate <= 1:
        hint = f" For {rate:g}%, write {rate / 100:g}." if 1 < rate <= 100 else ""
        raise InputError(f"A rate lies between 0 and 1, and {rate:g} does not.{hint}")
    return abs(round(rate, 12))  # 0.1 · 3 is 0.3


def draw_mask(data: Maskable, rate: float, protocol: str, seed: int) -> np.ndarray:
    """Draw the N×V mask of a protocol, rate and seed.

    Parameters
    ----------
    data
        What the protocol may know of the data.
    rate
        The missing rate, from 0 to 1.
    protocol
        The protocol's name, as `--mask` takes it.
    seed
        The run's seed.
    """
    draw = PROTOCOLS[match_name(protocol, PROTOCOLS, "mask")].draw
    if check_rate(rate) == 0:
        return np.ones((data.n, data.n_views), dtype=bool)
    if data.n_views < 2:
        raise InputError("With one view nothing can be hidden. Use two views or more, or rate 0.")
    return draw(data, rate, random_stream(seed, Stream.MASK))


def make_mask(
    n_samples: int,
    n_views: int,
    *,
    rate: float,
    protocol: str = "sample",
    seed: int = 0,
    views: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Return the N×V mask that every method meets under these values, true where present.

    Parameters
    ----------
    n_samples
        The number of samples, N.
    n_views
        The number of views, V.
    rate
        The missing rate, from 0 to 1. The protocol says what it is a share of.
    protocol
        The protocol's name, as `--mask` takes it.
    seed
        The run's seed.
    views
        The data, on which `mar` and `mnar` depend.
    """

    def of_views() -> np.ndarray:
        """Return the views' log weights, for the protocols that need them."""
        if [len(view) for view in views] != [n_samples] * n_views:
            raise InputError(
                f"This mask depends on the data. Pass views=, as {n_views} arrays of {n_samples} "
                "rows."
            )
        return log_weights(views)

    return draw_mask(Maskable(n_samples, n_views, of_views), rate, protocol, seed)


def hide(views: Iterable[np.ndarray], mask: np.ndarray) -> list[np.ndarray]:
    """Return copies of the views, in which each missing view is a row of NaN.

    Parameters
    ----------
    views
        One N×d array for each view.
    mask
        N×V, true where a sample has a view.
    """
    return [np.where(mask[:, [index]], view, np.nan) for index, view in enumerate(views)]
