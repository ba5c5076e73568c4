"""What sets the kinds of study apart. Other files ask here, and test no kind's name."""

from dataclasses import dataclass
from typing import Literal

KindName = Literal["run", "ablate", "sweep", "views"]


@dataclass(frozen=True, eq=False)
class StudyKind:
    """One kind of study. `variants.py` lists the variants of each."""

    name: str
    """Its command, and its word in study files and in the store."""
    table: str = ""
    """How the file names of its table start."""
    own_field: str | None = None
    """The field of `Study` that no other kind may set."""
    default_rates: tuple[float, ...] = (0.5,)
    compares_methods: bool = False
    """Its runs stand in Table 1. Any other kind varies one method, its command's argument."""
    varies_terms: bool = False
    """Its rows are models with some of the loss terms, and share one table."""
    varies_parameters: bool = False
    """Its rows are the points of a grid, and each grid has a table."""
    varies_views: bool = False
    """Its rows take more and more of all the dataset's views."""
    is_published: bool = False
    """Its runs may have a counterpart among the published scores."""


RUN = StudyKind(
    "run", "table1", default_rates=(0.3, 0.5, 0.7), compares_methods=True, is_published=True
)
ABLATE = StudyKind("ablate", "table2", "variants", varies_terms=True, is_published=True)
SWEEP = StudyKind("sweep", "sweep", "grids", varies_parameters=True)
VIEWS = StudyKind("views", "table3", "counts", varies_views=True, is_published=True)
KINDS = {kind.name: kind for kind in (RUN, ABLATE, SWEEP, VIEWS)}
VARYING = [kind for kind in KINDS.values() if not kind.compares_methods]


def kind_named(name: str) -> StudyKind:
    """Return the kind of this name. One that a later release stored stands in no table."""
    return KINDS.get(name) or StudyKind(name)
