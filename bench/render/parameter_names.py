"""Parameters as a paper prints them."""

import unicodedata

_GREEK = ("alpha", "beta", "gamma", "delta", "epsilon", "eta", "lambda", "mu", "sigma", "tau")
_WORDS = {"lr": "learning rate", "n": "number of", "dim": "size"}
_PAPER_SYMBOLS = {
    "hsacc": {"lambda_rec": "λ₁", "lambda_inf": "λ₂", "lambda_mmi": "λ₃", "lambda_mmd": "λ₄"}
}


def parameter_name(method: str, key: str) -> str:
    """Return the printed name of a `method`'s parameter `key`, such as "λ₁ (REC)"."""
    first, _, rest = key.partition("_")
    if first in _GREEK:
        letter = unicodedata.lookup(f"GREEK SMALL LETTER {first.replace('lambda', 'lamda')}")
        letter = _PAPER_SYMBOLS.get(method, {}).get(key, letter)
        return f"{letter} ({rest.replace('_', ' ').upper()})" if rest else letter
    return " ".join(_WORDS.get(word, word) for word in key.split("_"))


def capitalised(name: str) -> str:
    """Capitalise `name`, unless it is a single letter or starts with a Greek one."""
    return name[0].upper() + name[1:] if name[:1].isascii() and len(name) > 1 else name
