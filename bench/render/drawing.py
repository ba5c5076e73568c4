"""The one figure type: its words and numbers, and how to draw it if it has changed."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.notes import Note
from imvc.bench.render.table import Caption

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Drawing(NamedTuple):
    caption: Caption
    data: pd.DataFrame
    """With the caption, all that the picture depends on."""
    draw: Callable[[], "Figure"]
    notes: Sequence[Note] = ()
    sources: FigureSources | None = None
    """None for a figure that no later report takes over."""
    is_wide: bool = False
    """Whether it spans both columns of a paper."""
