"""The kinds of study and their traits. Other files test these traits, and never a kind's name."""

from dataclasses import dataclass
from typing import Literal

KindName = Literal["run", "ablate", "sweep", "views"]


@dataclass(frozen=True, eq=False)
class StudyKind:
    """One kind of study. `variants.py` lists the variants of each."""

    name: str
    """The name of its command, which study files and the store also use."""
    table: str = ""
    """The prefix of its table's file names."""
    own_field: str | None = None
    """The field of `Study` that no other kind may set."""
    default_rates: tuple[float, ...] = (0.5,)
    compares_methods: bool = False
    """Whether its runs go in Table 1. Other kinds vary one method, the command's argument."""
    varies_terms: bool = False
    """Whether its rows are models with subsets of the loss terms, all in one table."""
    varies_parameters: bool = False
    """Whether its rows are the points of a grid, with one table for each grid."""
    varies_views: bool = False
    """Whether its rows use increasing numbers of views, out of all that the dataset has."""
    is_published: bool = False
    """Whether its runs may have counterparts among the published scores."""


RUN = StudyKind(
    "run", "table1", default_rates=(0.3, 0.5, 0.7), compares_methods=True, is_published=True
)
ABLATE = StudyKind("ablate", "table2", "variants", varies_terms=True, is_published=True)
SWEEP = StudyKind("sweep", "sweep", "grids", varies_parameters=True)
VIEWS = StudyKind("views", "table3", "counts", varies_views=True, is_published=True)
KINDS = {kind.name: kind for kind in (RUN, ABLATE, SWEEP, VIEWS)}
VARYING = [kind for kind in KINDS.values() if not kind.compares_methods]


def kind_named(name: str) -> StudyKind:
    """Return the kind with this name. An unknown one, from a later release, has no table."""
    return KINDS.get(name) or StudyKind(name)
