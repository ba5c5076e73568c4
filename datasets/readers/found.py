"""What a reader has found in a user's files, before it is checked."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Found:
    views: dict[str, Any]
    """By name; N×d, dense or sparse, with NaN where a value is missing."""
    labels: dict[str, np.ndarray]
    """Every variable or column that could be the labels."""
    labels_need_no_name: bool = False
    """As in one file of arrays, where a vector of classes is there to be the labels."""
    ids: list[str] | None = None
    features: dict[str, list[str]] = field(default_factory=dict)
    """The headings of each table's features."""
    listed_features: dict[str, list[str]] = field(default_factory=dict)
    """The names of a matrix's features, where another variable lists them."""
    absent: dict[str, np.ndarray] = field(default_factory=dict)
    """Rows that are missing whatever they hold."""
    masks: list[np.ndarray] = field(default_factory=list)
    mask_seeds: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)
    describing: dict[str, np.ndarray] = field(default_factory=dict)
    """Columns that are no features: text, or numbers with NaN."""
    readings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """How each table was taken, in the keys of a card."""
