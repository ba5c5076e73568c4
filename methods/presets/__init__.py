"""Each method's settings per dataset, as changes to its constructor's defaults.

A table is named `dataset`, or `dataset:V` for V views. `_source` says whether the settings are
the `authors`' or our `fallback`, and `_views` lists the views the authors ran them on, where
those are not just the catalogue's.
"""

import tomllib
from importlib.resources import files
from typing import Any


def load_presets(method: str) -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__name__).joinpath(f"{method}.toml").read_text("utf-8"))
