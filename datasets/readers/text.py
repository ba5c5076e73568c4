"""A text file as columns of text, and the lines above them."""

import csv
import gzip
import io
import re
from collections import Counter
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv
import webencodings

from imvc.datasets.errors import InputError
from imvc.datasets.limits import check_size
from imvc.datasets.read_options import TableOptions

_LINES_LOOKED_AT = 400
_TEXT_LOOKED_AT = 2**24
_TEXT_SNIFFED = 4000
_LONGEST_SNIFFED = 800
_COMMENT = ("#", "!")
_HAS_VALUE = re.compile(r"[^\s,;|]")
_SPACED_VALUES = re.compile(r'[\d"] [-+."]?[\d"]|" "| [-+]?\d*\.\d')  # unlike the words of a name
_WORD = re.compile(r"\(?[^\W\d_]+[,.:;)]*")
_LEAST_SHARE_OF_WORDS = 0.7
_FEWEST_WORDS_A_LINE = 3


class Text(NamedTuple):
    columns: list[pa.Array]
    delimiter: str
    above: list[str]
    """The fields of the last line above the table: a title, a comment or a short header."""
    is_comment: bool


def _content(path: Path, max_gb: float) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    content = io.BytesIO()
    with gzip.open(path) as file:
        while content.write(file.read(2**24)):
            check_size(path, content.tell(), max_gb)
    return content.getvalue()


def _decoded(path: Path, encoding: str, max_gb: float) -> str:
    try:
        text, _ = webencodings.decode(_content(path, max_gb), encoding, errors="strict")
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8, or name its encoding, as in "
            "--encoding windows-1252."
        )
    return re.sub(r"\Asep=.\r?\n", "", text)  # a hint for Excel


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [row for row in csv.reader(lines, delimiter=delimiter) if any(map(str.strip, row))]


def _middle(line: str) -> str:
    """The ends of a long line hold its names, which may have other marks in them."""
    start = max(len(line) - _LONGEST_SNIFFED, 0) // 2
    return line[start : start + _LONGEST_SNIFFED]


def _delimiter(path: Path, lines: list[str]) -> str:
    from clevercsv import Detector  # slow to import, and most data is no text

    # A title would mislead, so only the last lines count.
    lines = [
        " ".join(filter(None, x.strip(" \r\n").split(" "))) for x in lines if _HAS_VALUE.search(x)
    ]
    lines = lines[-min(max(len(lines) // 2, 2), 20) :]
    width = min(max(map(len, lines), default=1), _LONGEST_SNIFFED)
    sample = "\n".join(map(_middle, lines[-(_TEXT_SNIFFED // width) :]))
    marks = [*",;\t|", *(" " if _SPACED_VALUES.search(sample) else "")]
    dialect = Detector().detect(sample, delimiters=marks)
    if dialect is None:
        raise InputError(
            f"It is not clear what separates the values of {path}. Name it, as in --delimiter ',' "
            "or --delimiter tab."
        )
    return str(dialect.delimiter or ",")


def _first_lines(text: str) -> tuple[list[str], list[str]]:
    """The comments, and what follows them."""
    lines = list(islice(io.StringIO(text[:_TEXT_LOOKED_AT], newline=""), _LINES_LOOKED_AT))
    comments = list(takewhile(lambda x: x.startswith(_COMMENT) or not x.strip(), lines))
    # Ids may start with # too, and then every line does.
    return (comments, lines[len(comments) :]) if len(comments) < len(lines) else ([], lines)


def read_text(path: Path, own: TableOptions, max_gb: float) -> Text:
    text = _decoded(path, str(own.encoding), max_gb)
    csv.field_size_limit(_TEXT_LOOKED_AT)

    comments, lines = _first_lines(text)
    plain = [line for line in lines if not line.startswith(_COMMENT)] or lines
    if (delimiter := own.delimiter or _delimiter(path, plain)) == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r?$)", "", text)
        comments, lines = _first_lines(text)
    widths = Counter(map(len, _rows(lines, delimiter)))
    width, _ = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))

    def is_title(line: str) -> bool:
        row = next(csv.reader([line], delimiter=delimiter), [])
        return len(row) != width and not (len(row) > 1 and "\n" in row[-1])  # a heading may span

    titles = list(takewhile(is_title, lines))
    data = pa.py_buffer(text.encode()).slice(len("".join(comments + titles).encode()))
    del text
    above = _rows(titles, delimiter) or _rows([x[1:].lstrip(" ") or x for x in comments], delimiter)
    is_comment = not _rows(titles, delimiter)
    return Text(_columns(path, data, delimiter, width), delimiter, (above or [[]])[-1], is_comment)


def _columns(path: Path, data: pa.Buffer, delimiter: str, width: int) -> list[pa.Array]:
    faults: list[str] = []

    def on_uneven_row(row: Any) -> str:
        if row.text.strip(f"{delimiter} \t") and not row.text.startswith(_COMMENT):
            faults.append(row.text)
        return "skip"

    names = list(map(str, range(width)))
    table = pa.csv.read_csv(
        data,
        pa.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
        pa.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven_row
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if faults:
        raise InputError(
            f"{path} has {width} fields a row, but not in the line '{faults[0][:60]}'. Correct "
            "that line, start it with # if it is a comment, or name its --delimiter."
        )
    return [column.combine_chunks() for column in table.columns]


def is_prose(path: Path) -> bool:
    """Return whether a file starts with sentences, in any encoding that extends ASCII."""
    with path.open("rb") as file:
        lines = file.read(_TEXT_SNIFFED).decode("latin-1").splitlines()
    lines = [line.strip() for line in lines if line.strip()]
    tokens = " ".join(lines).split(" ")
    n_words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    return n_words >= max(_LEAST_SHARE_OF_WORDS * len(tokens), _FEWEST_WORDS_A_LINE * len(lines))
