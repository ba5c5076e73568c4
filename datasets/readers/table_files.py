"""Text, xlsx and parquet files as named columns, with titles and headers told apart."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import webencodings

from imvc.datasets.errors import InputError
from imvc.datasets.memory import check_size
from imvc.datasets.read_options import Reading, TableReadOptions
from imvc.datasets.readers.files import check_is_data
from imvc.datasets.readers.names import is_id_heading, names_features

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".", "[not available]")
_ROWS_LOOKED_AT, _COLUMNS_LOOKED_AT = 200, 200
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


@dataclass
class Sheet:
    name: str
    headings: list[str] | None
    columns: list[pa.Array]
    """Text, or numbers where the file says so."""
    delimiter: str = ","
    notes: list[str] = field(default_factory=list)

    @property
    def titles(self) -> list[str]:
        """The headings, or what the columns are called without them."""
        return self.headings or [f"column {i + 1}" for i in range(len(self.columns))]


def strings(column: pa.Array) -> list[str]:
    return list(column.cast(pa.string()).fill_null("").to_pylist())


def read_sheets(path: Path, name: str, options: Reading) -> list[Sheet]:
    check_is_data(path)
    check_size(path, path.stat().st_size, options.max_gb)
    read = {".xlsx": _read_workbook, ".parquet": _read_parquet}.get(path.suffix.lower(), _read_text)
    try:
        return read(path, name, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Save it again.") from None


def _read_parquet(path: Path, name: str, options: Reading) -> list[Sheet]:
    file = pa.parquet.ParquetFile(path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    cells = file.metadata.num_rows * file.metadata.num_columns
    check_size(path, max(4 * cells, sum(group.total_byte_size for group in groups)), options.max_gb)
    table = file.read()
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(table.column_names, key=lambda x: x not in index)
    columns = [table[x].combine_chunks() for x in names]
    columns = [x if pa.types.is_floating(x.type) else _tidy(x.cast(pa.string())) for x in columns]
    return [Sheet(name, names, columns)]


def _read_workbook(path: Path, name: str, options: Reading) -> list[Sheet]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), options.max_gb)

    def open_workbook(data_only: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(path.read_bytes()), True, data_only=data_only)

    def cells(sheet: Any) -> list[list[str]]:
        """Up to the last that holds something, wherever the formatting ends."""
        sheet.reset_dimensions()
        rows, width = list[list[str]](), 0
        for number, row in enumerate(sheet.values):
            if filled := [place for place, value in enumerate(row) if value is not None]:
                width = max(width, filled[-1] + 1)
                check_size(path, 8 * (number + 1) * width, options.max_gb)
                rows += [[]] * (number - len(rows))
                rows.append(["" if x is None else str(x) for x in row[: filled[-1] + 1]])
        return [row + [""] * (width - len(row)) for row in rows]

    workbook, sheets = open_workbook(False), []
    for sheet in (each for each in workbook if each.sheet_state == "visible"):
        rows = cells(sheet)
        if any(cell[:1] == "=" for row in rows for cell in row):
            # A formula gives its saved result. One that has none stays the text that it is.
            for row, saved in zip(rows, cells(open_workbook(True)[sheet.title]), strict=False):
                row[: len(saved)] = [a or b for a, b in zip(saved, row, strict=False)]
        sheets += [(sheet.title, [pa.array(x) for x in zip(*rows, strict=True)])] * bool(rows)
    sheets = [(name if len(sheets) == 1 else title, columns) for title, columns in sheets]
    read = [_headed(title, columns, options.of(title).header) for title, columns in sheets]
    hidden = [each.title for each in workbook if each.sheet_state != "visible"]
    if read and hidden:
        read[0].notes.append(f"Not used, since they are hidden: {', '.join(hidden)}.")
    return [sheet for sheet in read if sheet.columns]


def _read_text(path: Path, name: str, options: Reading) -> list[Sheet]:
    own = options.of(name)
    columns, delimiter, above, is_comment = read_text(path, own, options.max_gb)
    sheet = _headed(name, columns, own.header)
    sheet.delimiter, above = delimiter, [field.strip() for field in above]
    # R gives its row names no heading, and NumPy writes its header as a comment.
    headings = above if is_comment else ["", *above]
    fits = len(headings) == len(columns) and (is_comment or len(above) > 1 or delimiter == " ")
    if above and fits and own.header != "no":
        is_all_text = not _numeric_columns(_top_rows(columns))
        is_guess = is_all_text and not is_comment and not is_id_heading(columns[0][0].as_py())
        if is_guess or _headed(name, columns, None).headings is None:
            return [Sheet(name, headings, list(map(_tidy, columns)), delimiter)]
    if above and not is_comment and sheet.headings is None and own.header is None:
        raise InputError(
            f"{path} starts with '{delimiter.join(above)[:60]}', which could be a title or a "
            "heading. For a title add --header no; otherwise give each column a heading, and "
            "quote numbers that have a decimal comma."
        )
    return [sheet]


def _tidy(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column.fill_null(""))


def is_number(text: str) -> bool:
    digits = r"(\d{1,3}([.,' \xa0\u202f]\d{3})+|\d+)([.,]\d*)?|[.,]\d+"
    return bool(re.fullmatch(rf"(?i)[-+−]?(({digits})(e[-+]?\d+)?|inf)|true|false", text))


def _top_rows(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    looked_at = columns[:_COLUMNS_LOOKED_AT]
    return list(zip(*(column[:_ROWS_LOOKED_AT].to_pylist() for column in looked_at), strict=True))


def _numeric_columns(rows: list[tuple[str, ...]]) -> list[int]:
    """By the lower rows. The first column may hold ids, and counts only where it stands alone."""
    rows = [row for row in rows if any(row)]
    lower = list(zip(*rows[len(rows) // 2 :], strict=True))
    filled = [[cell for cell in column if cell.lower() not in BLANKS] for column in lower]
    numeric = [i for i, x in enumerate(filled) if 2 * sum(map(is_number, x)) >= max(len(x), 1)]
    return [i for i in numeric if i or len(lower) == 1]


def _headed(name: str, columns: list[pa.Array], said: str | None) -> Sheet:
    columns = [x for x in map(_tidy, columns) if pc.max(pc.binary_length(x)).as_py()]
    if not (rows := _top_rows(columns)):
        return Sheet(name, None, [])
    top = next((i for i, row in enumerate(rows) if any(row[1:] or row)), 0)  # below any title
    header = {"yes": top, "no": None}.get(said or "", _header_row(rows, top, columns))
    if header is None:
        return Sheet(name, None, columns)
    headings = [column[header].as_py() for column in columns]
    return Sheet(name, headings, [column[header + 1 :] for column in columns])


def _names_a_side(heading: str) -> bool:
    return is_id_heading(heading) or names_features(heading)


def _header_row(rows: list[tuple[str, ...]], top: int, columns: list[pa.Array]) -> int | None:
    first, numeric = rows[top], _numeric_columns(rows)
    names_first = len(first) > 1 and _names_a_side(first[0])
    if not numeric:  # all text: the header names the ids, or has a value that does not come again
        for place, row in enumerate(rows[top : top + 10], top):
            is_heading = all(row) and any(map(is_id_heading, row))
            if is_heading and not any(cell.startswith("#") for cell in row):
                return place
        is_once = pc.sum(pc.equal(columns[-1], columns[-1][top])).as_py() == 1
        return top if is_once else None
    worded = []
    for place, row in enumerate(rows[top:], top):
        values = [row[i] for i in numeric if row[i].lower() not in BLANKS]
        if 2 * sum(map(is_number, values)) >= max(len(values), 1):
            break
        worded += [place] * bool(values)
    if worded:
        return next((i for i in reversed(worded) if _names_a_side(rows[i][0])), worded[-1])
    # Headings may be numbers: beside the heading of the ids, or counting the columns. pandas
    # starts to count again at a column that was joined on.
    tail = first if is_number(first[0]) else first[1:]
    tail = tail[:-1] if len(tail) > 3 and tail[-1] == "0" else tail
    counts = len(tail) > 2 and tail in [tuple(map(str, range(s, s + len(tail)))) for s in (0, 1)]
    return top if counts or (names_first and not all(map(is_number, first))) else None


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


def read_text(path: Path, own: TableReadOptions, max_gb: float) -> Text:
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
