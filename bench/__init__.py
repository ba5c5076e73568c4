"""The Python API for studies and reports.

Its names are imported on first use. The functions that run or report return DataFrames.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from imvc.bench.api import list_runs, load_contingency, load_runs, plot, report, run_study
    from imvc.bench.plan.study import Study
    from imvc.bench.plan.study_files import load_study

__all__ = [
    "Study",
    "list_runs",
    "load_contingency",
    "load_runs",
    "load_study",
    "plot",
    "report",
    "run_study",
]
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"api": __all__})
