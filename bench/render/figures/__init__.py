"""Matplotlib figures of plain data. Matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from . import (
        comparison as comparison,
        counts as counts,
        curves as curves,
        effects as effects,
        growth as growth,
        heatmap as heatmap,
        standing as standing,
        style as style,
        sweep as sweep,
        tsne as tsne,
    )

_MODULES = ["comparison", "counts", "curves", "effects", "growth", "heatmap"]
_MODULES += ["standing", "style", "sweep", "tsne"]
__getattr__, __dir__, _ = lazy_loader.attach(__name__, _MODULES)
