"""What all figures share: sizes, fonts, and a fixed colour and marker for each method."""

import re
import warnings
import zlib
from collections.abc import Sequence
from itertools import product
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from imvc.bench.analysis.citations import DEEP, facts_of
from imvc.bench.metrics import ALL_METRICS
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.page_layout import FIGURE, WIDE_FIGURE
from imvc.methods.core.shipped import BUILT_IN, CLASSICAL

# Okabe and Ito's colour-blind-safe palette without its yellow, and four of Paul Tol's muted one.
COLOURS = (
    *("#D55E00", "#0072B2", "#56B4E9", "#009E73", "#E69F00"),
    *("#CC79A7", "#332288", "#999933", "#882255", "#DDCC77"),
)
MARKERS = "os^DvXP<>p"
_DEEP = [name for name in BUILT_IN if facts_of(name).family == DEEP]
_RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a name with two dollar signs stays text
    "text.usetex": False,
}
styled = mpl.rc_context(_RC)
NO_GLYPHS = (
    "The figures' font lacks {}. Add one that has them to a file called matplotlibrc in this "
    "folder, as in: font.family: DejaVu Sans, Noto Sans CJK SC"
)


def new_figure(height: float, is_wide: bool = False) -> Figure:
    """Return an empty figure of `height` inches: one column wide, or two if `is_wide`."""
    figure = Figure(figsize=(WIDE_FIGURE if is_wide else FIGURE, height), layout="constrained")
    FigureCanvasAgg(figure)  # seaborn measures its labels, and would make a renderer for each
    return figure


def _base_style(method: str) -> tuple[str, str, int]:
    """Return a method's colour, its marker and the index of its line style.

    Deep methods and plugins have solid lines, and the others dotted ones.
    """
    if look := facts_of(method).look:
        return *look, 2
    for family, line, shift in ((_DEEP, 0, 0), (CLASSICAL, 2, 5)):
        if method in family:
            cycle, index = divmod(family.index(method), len(COLOURS))
            # Counted from the end, so HSACC gets the strongest colour. Each cycle shifts markers.
            return COLOURS[-1 - index], MARKERS[(shift + cycle - 1 - index) % len(MARKERS)], line
    return "black", MARKERS[zlib.crc32(method.encode()) % len(MARKERS)], 0


def method_style(method: str, variant: int = 0) -> dict[str, Any]:
    """Return Matplotlib's line properties for `method`, or for its n-th `variant`.

    Plugins are black, and told apart by their marker. Variants are hollow, and change the line
    style.
    """
    colour, marker, line = _base_style(method)
    return {
        "color": colour,
        "marker": MARKERS[(MARKERS.index(marker) + max(variant - 1, 0)) % len(MARKERS)],
        "linestyle": ("-", "--", ":", "-.")[(line + variant) % 4],
        "fillstyle": "none" if variant else "full",
    }


def distinct_styles(methods: list[str]) -> list[dict[str, Any]]:
    """Return a distinct style for each row of a figure, given the rows' `methods`.

    The first plugin is black, and the other plugins take the least used colours.
    """
    styles = [method_style(name, methods[:index].count(name)) for index, name in enumerate(methods)]
    plugins = [name for name in methods if method_style(name)["color"] == "black"]
    taken = set()
    for name, style in zip(methods, styles, strict=True):
        if name in plugins and name != plugins[0]:
            style["color"] = min(COLOURS, key=[each["color"] for each in styles].count)
        looks = product([style["color"], *COLOURS], style["marker"] + MARKERS, [style["fillstyle"]])
        unused = (look for look in looks if look not in taken)
        look = next(unused, ("black", "o", "full"))
        taken.add(look)
        style["color"], style["marker"], _ = look
    return styles


def metric_style(metric: str) -> dict[str, Any]:
    """Return the fixed colour and marker of `metric`, as Matplotlib's line properties."""
    index = ALL_METRICS.index(metric)
    return {"color": ("#004488", "#DDAA33", "#BB5566", *COLOURS)[index], "marker": MARKERS[index]}


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Add a legend of `handles` and `labels` below the axes, and grow `figure` to hold it."""
    max_columns = max(1, int(17 * figure.get_figwidth()) // (max(map(len, labels)) + 7))
    rows = ceil(len(labels) / max_columns)
    columns = ceil(len(labels) / rows)  # so that the rows are about equally long
    figure.set_figheight(figure.get_figheight() + 0.16 * rows)
    legend = figure.legend(
        handles, ["x"] * len(labels), loc="outside lower center", ncols=columns, columnspacing=1
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(fill(label, 50))  # passed in directly, one that starts with _ is dropped


@styled
def save(figure: Figure, output: OutputFolder, name: str) -> str:
    """Write `figure` to `output` as `name`.pdf and .png. Return the characters that no font had."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            with output.writing(f"{name}.{suffix}") as path:
                figure.savefig(path, format=suffix, dpi=300, metadata=metadata)
            figure.set_layout_engine("none")  # the first save has laid it out
    codes = re.findall(r"Glyph (\d+)", " ".join(str(each.message) for each in caught))
    return "".join(chr(int(code)) for code in dict.fromkeys(codes))
