"""What a table holds, going by its values: a view, a description of the samples, or either."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import describes_samples
from imvc.datasets.readers.variables import as_labels

_MOST_CODES = 12
_WIDEST_DESCRIPTION = 30
_WIDEST_NAMED_DESCRIPTION = 100
_WIDEST_MIXED_DESCRIPTION = 1000
_LEAST_SHARE_TO_ASK = 0.2


class Content(NamedTuple):
    name: str
    features: int
    codes: int
    """Of its features, those that hold a few whole numbers."""
    texts: int
    mixes_codes_and_measurements: bool = False

    @property
    def coded(self) -> float:
        """The share of its columns that hold codes or text."""
        return (self.codes + self.texts) / max(self.features + self.texts, 1)


class Role(NamedTuple):
    likeliest: str
    doubt: str = ""
    """Why its values do not decide."""
    alternative: str = ""
    """The other role that it may have."""


def holds_codes(column: np.ndarray, any_count: bool = False) -> bool:
    """Whether it holds a few whole numbers; or with `any_count`, ones that recur, as classes do."""
    known = column[~np.isnan(column)]
    if len(known) < FEWEST_ROWS or (known != known.round()).any():
        return False
    return len(np.unique(known)) <= min(np.inf if any_count else _MOST_CODES, len(known) / 3)


def _mixes_codes_and_measurements(values: np.ndarray, texts: int) -> bool:
    """Return whether many columns hold codes or text, and others hold what no count can be."""
    values = values[~np.isnan(values).all(axis=1)].astype(float)
    codes = texts
    measurements = 0
    for column in values.T:
        if holds_codes(column):
            codes += np.nanmax(column) > np.nanmin(column)  # a gene that is never seen is no code
        elif (column != column.round()).any():  # a fraction or a gap
            measurements += 1
    return bool(measurements and codes >= _LEAST_SHARE_TO_ASK * (values.shape[1] + texts))


def content_of(name: str, values: Any, texts: int = 0) -> Content:
    """Count the kinds of column in a table whose `values` have the samples in rows."""
    width = values.shape[1]
    if not isinstance(values, np.ndarray) or width > _WIDEST_MIXED_DESCRIPTION:
        return Content(name, width, 0, texts)
    is_mixed = _mixes_codes_and_measurements(values, texts)
    if width > _WIDEST_NAMED_DESCRIPTION:
        return Content(name, width, 0, texts, is_mixed)
    if width > 1 and len(values) > max(width, FEWEST_ROWS) and as_labels(values) is not None:
        return Content(name, 1, 1, texts)  # one column of codes, as a column per class
    codes = sum(holds_codes(column.astype(float), any_count=width == 1) for column in values.T)
    return Content(name, width, codes, texts, is_mixed)


def role_of(own: Content, every: Collection[Content]) -> Role:
    """A name never decides against the values. Where the two disagree, there is a doubt."""
    if own.features == own.codes <= 1:
        return Role("describes")
    is_named = describes_samples(own.name)
    is_narrow = any(other.features >= 2 * own.features for other in every)
    is_wordy = own.texts > 1 and own.coded >= 0.5
    if is_wordy and (is_named or is_narrow):
        return Role("describes")
    widest = _WIDEST_NAMED_DESCRIPTION if is_named and own.coded else _WIDEST_DESCRIPTION
    if own.features > widest:
        if own.mixes_codes_and_measurements and any(x.features > own.features for x in every):
            doubt = "holds both codes and measurements, as a description of the samples does"
            return Role("describes", doubt, "view")
        return Role("view")
    is_mixed = own.coded >= _LEAST_SHARE_TO_ASK
    if is_named:
        doubt = "is named like a description of the samples, and holds measurements as a view does"
        if is_mixed:
            return Role("describes")
        return Role("describes", doubt, "view") if is_narrow else Role("view", doubt, "describes")
    if is_wordy or (is_narrow and is_mixed):
        doubt = (
            f"is narrow, and {own.codes + own.texts} of its {own.features + own.texts} columns "
            "hold codes or text, as in a description of the samples"
        )
        return Role("describes", doubt, "view")
    return Role("view")
