"""Studies and reports from Python. Each function returns DataFrames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imvc.bench.api import Study, list_runs, load_runs, load_study, plot, report, run_study

__all__ = ["Study", "list_runs", "load_runs", "load_study", "plot", "report", "run_study"]


def __getattr__(name: str) -> Any:
    # On first use, so that `bench --help` does not wait for pandas.
    if name in __all__:
        return getattr(import_module("imvc.bench.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
