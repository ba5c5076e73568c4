"""The BibTeX entries of methods and datasets."""

import json
import re
from functools import cache
from pathlib import Path

import pandas as pd

from imvc.methods.core.shipped import BUILT_IN, citation


@cache
def _listed() -> list[tuple[str, str]]:
    """A comment names the users of each entry."""
    text = Path(__file__).with_name("references.bib").read_text("utf-8")
    return re.findall(r"^% (.+)\n(@(?s:.+?)\n\})", text, re.M)


def entry_of(method: str, own: str | None = None) -> str:
    """`own` is a plugin's."""
    listed = (entry for users, entry in _listed() if method in users.split())
    return (own or "").strip() or (method in BUILT_IN and citation(method)) or next(listed, "")


def entry_key(entry: str) -> str:
    key = re.match(r"@\w+\s*\{\s*([^\s,{}\\%#~]+)\s*,", entry)
    return key[1] if key else ""


def entry_field(entry: str, *names: str) -> str:
    field = re.search(rf"\b(?:{'|'.join(names)})\s*=\s*[{{\"]*([^{{}}\"\n]+)", entry, re.I)
    return field[1].strip(" ,") if field else ""


def row_keys(runs: pd.DataFrame, by: str = "row") -> dict[str, str]:
    """Each row's key, for \\cite."""
    return {
        run[by]: entry_key(entry_of(run["method"], json.loads(run["extra"]).get("citation")))
        for run in runs.drop_duplicates(by).to_dict("records")
    }


def bibliography(runs: pd.DataFrame) -> str:
    used = {*runs["method"], *runs["dataset"]}
    cited = [citation(method) for method in BUILT_IN if method in used]
    cited += [entry for users, entry in _listed() if used & set(users.split())]
    cited += sorted({json.loads(text).get("citation", "").strip() for text in set(runs["extra"])})
    return "\n".join(f"{entry}\n" for entry in cited if entry)
