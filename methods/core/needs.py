"""A method's requirements on the data, to list in its `needs_of_data`.

Each function returns the reason why its requirement is not met, or None.
"""

import numpy as np


def two_views(mask: np.ndarray) -> str | None:
    """Return a reason unless there are exactly two views.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view.
    """
    return None if mask.shape[1] == 2 else "it takes exactly two views"


def several_views(mask: np.ndarray) -> str | None:
    """Return a reason unless there are at least two views.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view.
    """
    return None if mask.shape[1] >= 2 else "it needs two views or more"


def complete_samples(mask: np.ndarray) -> str | None:
    """Return a reason unless at least two samples have every view.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view.
    """
    enough = mask.all(axis=1).sum() >= 2
    return None if enough else "it trains on complete samples, and needs at least two"


def every_view_observed(mask: np.ndarray) -> str | None:
    """Return a reason unless each view is observed in at least two samples.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view.
    """
    enough = mask.sum(axis=0).min() >= 2
    return None if enough else "it needs every view to be observed in at least two samples"
