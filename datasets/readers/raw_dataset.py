"""The readers' result, before it is validated."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class RawDataset:
    """The views, label candidates, ids and masks that the readers found in a user's files."""

    views: dict[str, Any]
    """The views by name: N×d, dense or sparse, with NaN where a value is missing."""
    labels: dict[str, np.ndarray]
    """Every variable or column that could be the labels."""
    labels_need_no_name: bool = False
    """Whether a vector of classes is the labels whatever its name, as in a single array file."""
    ids: list[str] | None = None
    features: dict[str, list[str]] = field(default_factory=dict)
    """The headings of each table's features."""
    listed_features: dict[str, list[str]] = field(default_factory=dict)
    """The names of a matrix's features, where another variable lists them."""
    absent: dict[str, np.ndarray] = field(default_factory=dict)
    """For each view, the rows that a presence matrix marks as missing."""
    masks: list[np.ndarray] = field(default_factory=list)
    mask_seeds: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)
    describing: dict[str, np.ndarray] = field(default_factory=dict)
    """The sample metadata: columns of text, or of numbers with NaN."""
    readings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """How each table was read, in the keys of a card."""
