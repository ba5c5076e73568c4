"""`bench list`: build each listing's caption, rows and notes."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import pandas as pd

from imvc.bench.analysis.citations import facts_of
from imvc.bench.plan.parsing import format_settings, format_value
from imvc.bench.plugins.registry import BUILT_IN, find_method, installed_plugins
from imvc.datasets.catalogue import BOARD, CATALOGUE, SUITE, CatalogueEntry
from imvc.datasets.errors import InputError
from imvc.datasets.locating import Locator, cache_dir
from imvc.methods.core.shipped import CLASSICAL

Listing = tuple[str, pd.DataFrame, list[str]]


def method_list() -> Listing:
    """List the built-in, classical and installed methods."""
    notes = ["bench list methods NAME shows a method's parameters and presets."]

    def published(name: str, citation: str | None = None) -> tuple[str, str]:
        """Return a method's year and venue as text."""
        facts = facts_of(name, citation or "")
        return str(facts.year or ""), facts.venue or ""

    def describe(name: str) -> tuple[str, ...]:
        """Return a method's row, and add its caveat to the notes."""
        try:
            method = find_method(name)
        except InputError as error:
            return name, "", "", "", str(error)
        terms = ", ".join(method.contract.loss_terms)
        paper = published(name, method.contract.citation)
        if method.contract.caveat:
            name += "*"
            notes.append(f"* {method.contract.caveat}")
        return name, *paper, method.revision, method.fault or (terms and f"loss terms: {terms}")

    needs = "from imml" if find_spec("imml") else 'needs: pip install ".[classical]"'
    rows = [
        *map(describe, BUILT_IN),
        *((name, *published(name), "", needs) for name in CLASSICAL),
        *map(describe, installed_plugins()),
    ]
    headings = ["Name", "Year", "Venue", "Revision", "About"]
    return "Methods", pd.DataFrame(rows, columns=headings), notes


def parameter_list(reference: str) -> Listing:
    """List a method's parameters with their defaults and search spaces, and its presets."""
    method = find_method(reference)
    if method.fault:
        raise InputError(method.fault)
    contract = method.contract
    defaults = [
        (name, format_value(value), _format_search_space(contract.search_space.get(name, [])))
        for name, value in contract.defaults.items()
    ]
    presets = [
        f"{dataset} ({preset.source}): {format_settings(preset.params)}"
        for dataset, preset in contract.presets.items()
    ]
    data = pd.DataFrame(defaults, columns=["Parameter", "Default", "Searched by --tune"])
    return f"{contract.title}: its parameters, then its presets", data, presets


def _format_search_space(values: Any) -> str:
    """Format a parameter's search space: a list of values, or a distribution."""
    if not hasattr(values, "rvs"):
        return ", ".join(map(format_value, values if isinstance(values, Iterable) else [values]))
    name = getattr(getattr(values, "dist", None), "name", type(values).__name__)
    return f"{name}({', '.join(map(format_value, getattr(values, 'args', ())))})"


def dataset_list(locator: Locator) -> Listing:
    """List the catalogue's datasets, with their shapes and whether they are on disk."""

    def state(entry: CatalogueEntry) -> str:
        """Return where a dataset is, or how to get it."""
        if not entry.files:
            return "embedded"
        if locator.has(entry):
            return "on disk"
        return "to download" if all(file.url for file in entry.files) else "get by hand"

    data = pd.DataFrame(
        {
            "Name": name + ("*" if entry.paper else ""),
            "Samples": entry.n_samples,
            "Classes": entry.n_classes,
            "View widths": ",".join(map(str, entry.widths)),
            "Used": ",".join(map(str, entry.views)),
            "Prepared": entry.prepare,
            "Where": state(entry),
        }
        for name, entry in CATALOGUE.items()
    )
    notes = [
        "* In --datasets paper.",
        f"--datasets suite is {', '.join(SUITE)}.",
        f"--datasets board adds {', '.join(name for name in BOARD if name not in SUITE)}.",
        f"Looked in {locator.data_dir} and {cache_dir()}.",
    ]
    return "Datasets", data, notes
