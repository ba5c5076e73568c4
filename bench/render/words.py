"""Names as a paper prints them."""

import unicodedata

import pandas as pd

from imvc.bench.analysis.baselines import is_tuned

_GREEK = ("alpha", "beta", "gamma", "delta", "epsilon", "eta", "lambda", "mu", "sigma", "tau")
_WORDS = {"lr": "learning rate", "n": "number of", "dim": "size"}
_IN_ITS_PAPER = {
    "hsacc": {"lambda_rec": "λ₁", "lambda_inf": "λ₂", "lambda_mmi": "λ₃", "lambda_mmd": "λ₄"}
}
_TUNED = " (tuned)"


def parameter_name(method: str, key: str) -> str:
    first, _, rest = key.partition("_")
    if first in _GREEK:
        letter = unicodedata.lookup(f"GREEK SMALL LETTER {first.replace('lambda', 'lamda')}")
        letter = _IN_ITS_PAPER.get(method, {}).get(key, letter)
        return f"{letter} ({rest.replace('_', ' ').upper()})" if rest else letter
    return " ".join(_WORDS.get(word, word) for word in key.split("_"))


def capitalised(name: str) -> str:
    """Greek letters stay as they are."""
    return name[0].upper() + name[1:] if name[:1].isascii() and len(name) > 1 else name


def row_names(runs: pd.DataFrame) -> tuple[dict[str, str], str]:
    """Each row's printed name, and what the caption then says.

    Where tuning is the rule, the exceptions are marked instead.
    """
    tuned = is_tuned(runs).groupby(runs["row"], observed=True).any()
    names = {row: row.replace(_TUNED, "") if x else f"{row} (untuned)" for row, x in tuned.items()}
    if tuned.sum() < max(3, len(tuned) / 2) or len(set(names.values())) < len(names):
        return {row: row for row in tuned.index}, ""
    return names, f" Settings are tuned without labels{', unless marked' * (not tuned.all())}."
