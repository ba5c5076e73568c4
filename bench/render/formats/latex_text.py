"""Any text as LaTeX that prints it."""

import re
import unicodedata
from functools import cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

# pylatexenc leaves these alone, or sets them with a package that we do not ask for.
_OWN_RULES = {
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': r"\texttt{\char34}",
    "✓": r"\ensuremath{\checkmark}",
    "\n": " ",
    "²": r"\textsuperscript{2}",
} | {chr(ord("₀") + digit): rf"\ensuremath{{_{digit}}}" for digit in range(10)}
# Western and Central European letters, Greek, punctuation, and common signs.
_IN_EVERY_LATEX = re.compile(r"[\0-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žΑ-Ωα-ω–—‘-„†-•…‰‹›€™←-↕∞−×≈≠≤≥]")
_ONLY_IN_T1 = re.compile(r"\\(k|DH|dh|TH|th|NG|ng|DJ|dj)\b|\\(guil|quote\w+base)")
UNPRINTABLE = (
    "pdfLaTeX's default fonts lack {}. Compile with XeLaTeX or LuaLaTeX and a font that has "
    "them, as with \\usepackage{{fontspec}}\\setmainfont{{Noto Serif CJK SC}}, or give that row "
    "another label."
)


@cache
def _letter(letter: str) -> str:
    if letter in _OWN_RULES:
        return _OWN_RULES[letter]
    if not _IN_EVERY_LATEX.match(letter):
        return letter
    macro: str = get_builtin_uni2latex_dict().get(ord(letter), letter)
    if _ONLY_IN_T1.match(macro):
        return rf"{{\fontencoding{{T1}}\selectfont{macro}}}"
    return f"{{{macro}}}" if re.search(r"\\[A-Za-z]+$", macro) else macro


def escape(text: str) -> str:
    return "".join(map(_letter, unicodedata.normalize("NFC", text))).replace("--", "-{}-")


def unprintable(latex: str) -> str:
    """The characters that `escape` had to leave as they are."""
    return "".join(dict.fromkeys(re.findall(r"[^\0-\x7f]", latex)))
