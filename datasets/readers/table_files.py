"""Reading text, xlsx and parquet files as columns of cells, below any title and header."""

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
from imvc.datasets.read_options import DatasetReadOptions, TableReadOptions
from imvc.datasets.readers.files import check_is_data
from imvc.datasets.readers.names import is_id_heading, names_features

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".", "[not available]")
_ROWS_LOOKED_AT = 200
_COLUMNS_LOOKED_AT = 200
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
    """A table as it stands in its file: its headings, and its columns of cells."""

    name: str
    headings: list[str] | None
    columns: list[pa.Array]
    """Text, or numbers where the file says so."""
    delimiter: str = ","
    notes: list[str] = field(default_factory=list)

    @property
    def titles(self) -> list[str]:
        """Return the headings, or "column 1", "column 2" and so on if there are none."""
        return self.headings or [f"column {i + 1}" for i in range(len(self.columns))]


def to_strings(column: pa.Array) -> list[str]:
    """Return a column's cells as text, with an empty string for a null.

    Parameters
    ----------
    column
        The column's cells.
    """
    return list(column.cast(pa.string()).fill_null("").to_pylist())


def read_sheets(path: Path, name: str, options: DatasetReadOptions) -> list[Sheet]:
    """Read a text or parquet file as one sheet, or a workbook as one per visible worksheet.

    Parameters
    ----------
    path
        The file.
    name
        The table's name. In a workbook of several worksheets, each keeps its own.
    options
        The options that say how files are read.
    """
    check_is_data(path)
    check_size(path, path.stat().st_size, options.max_gb)
    read = {".xlsx": _read_workbook, ".parquet": _read_parquet}.get(path.suffix.lower(), _read_text)
    try:
        return read(path, name, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Save it again.") from None


def _read_parquet(path: Path, name: str, options: DatasetReadOptions) -> list[Sheet]:
    """Read a parquet file, with any pandas index as its first columns."""
    file = pa.parquet.ParquetFile(path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    cells = file.metadata.num_rows * file.metadata.num_columns
    check_size(path, max(4 * cells, sum(group.total_byte_size for group in groups)), options.max_gb)
    table = file.read()
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(table.column_names, key=lambda x: x not in index)
    columns = [table[x].combine_chunks() for x in names]
    columns = [
        x if pa.types.is_floating(x.type) else _strip_cells(x.cast(pa.string())) for x in columns
    ]
    return [Sheet(name, names, columns)]


def _read_workbook(path: Path, name: str, options: DatasetReadOptions) -> list[Sheet]:
    """Read the visible, non-empty worksheets of an xlsx file."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), options.max_gb)
    content = path.read_bytes()
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    columns_by_title = {}
    hidden = []
    for worksheet in workbook:
        if worksheet.sheet_state != "visible":
            hidden.append(worksheet.title)
            continue
        rows = _worksheet_rows(worksheet, path, options.max_gb)
        if any(cell.startswith("=") for row in rows for cell in row):
            # Use each formula's saved result. A formula without one stays as text.
            results = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            saved_rows = _worksheet_rows(results[worksheet.title], path, options.max_gb)
            for row, saved in zip(rows, saved_rows, strict=False):
                row[: len(saved)] = [a or b for a, b in zip(saved, row, strict=False)]
        if rows:
            columns_by_title[worksheet.title] = [pa.array(x) for x in zip(*rows, strict=True)]

    sheets = []
    for title, columns in columns_by_title.items():
        sheet_name = name if len(columns_by_title) == 1 else title
        sheets.append(_split_off_header(sheet_name, columns, options.of(sheet_name).header))
    if sheets and hidden:
        sheets[0].notes.append(f"Not used, since they are hidden: {', '.join(hidden)}.")
    return [sheet for sheet in sheets if sheet.columns]


def _worksheet_rows(worksheet: Any, path: Path, max_gb: float) -> list[list[str]]:
    """Return a worksheet's rows as text, up to its last filled row and column."""
    worksheet.reset_dimensions()  # the stored size also counts cells that are only formatted
    rows: list[list[str]] = []
    width = 0
    for number, row in enumerate(worksheet.values):
        if filled := [place for place, value in enumerate(row) if value is not None]:
            width = max(width, filled[-1] + 1)
            check_size(path, 8 * (number + 1) * width, max_gb)
            rows += [[]] * (number - len(rows))
            rows.append(["" if value is None else str(value) for value in row[: filled[-1] + 1]])
    return [row + [""] * (width - len(row)) for row in rows]


def _read_text(path: Path, name: str, options: DatasetReadOptions) -> list[Sheet]:
    """Read a text file, taking the line above the table as its header where that fits."""
    table_options = options.of(name)
    columns, delimiter, above, is_comment = read_text(path, table_options, options.max_gb)
    sheet = _split_off_header(name, columns, table_options.header)
    sheet.delimiter = delimiter
    above = [field.strip() for field in above]
    # R gives its row names no heading, and NumPy writes its header as a comment.
    headings = above if is_comment else ["", *above]
    fits = len(headings) == len(columns) and (is_comment or len(above) > 1 or delimiter == " ")
    if above and fits and table_options.header != "no":
        is_all_text = not _numeric_columns(_top_rows(columns))
        is_guess = is_all_text and not is_comment and not is_id_heading(columns[0][0].as_py())
        if is_guess or _split_off_header(name, columns, None).headings is None:
            return [Sheet(name, headings, list(map(_strip_cells, columns)), delimiter)]
    if above and not is_comment and sheet.headings is None and table_options.header is None:
        raise InputError(
            f"{path} starts with '{delimiter.join(above)[:60]}', which could be a title or a "
            "heading. For a title add --header no; otherwise give each column a heading, and "
            "quote numbers that have a decimal comma."
        )
    return [sheet]


def _strip_cells(column: pa.Array) -> pa.Array:
    """Strip a column's cells of whitespace, and turn nulls into empty strings."""
    return pc.utf8_trim_whitespace(column.fill_null(""))


def is_number(text: str) -> bool:
    """Return whether a cell is a number or a boolean, with any decimal or thousands mark.

    Parameters
    ----------
    text
        The cell.
    """
    digits = r"(\d{1,3}([.,' \xa0\u202f]\d{3})+|\d+)([.,]\d*)?|[.,]\d+"
    return bool(re.fullmatch(rf"(?i)[-+−]?(({digits})(e[-+]?\d+)?|inf)|true|false", text))


def _top_rows(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    """Return the top left corner of a table, as rows."""
    looked_at = columns[:_COLUMNS_LOOKED_AT]
    return list(zip(*(column[:_ROWS_LOOKED_AT].to_pylist() for column in looked_at), strict=True))


def _numeric_columns(rows: list[tuple[str, ...]]) -> list[int]:
    """Return the columns whose lower rows are mostly numbers, except a first one of ids."""
    rows = [row for row in rows if any(row)]
    lower_half = list(zip(*rows[len(rows) // 2 :], strict=True))
    numeric = []
    for place, column in enumerate(lower_half):
        may_be_ids = place == 0 and len(lower_half) > 1
        filled = [cell for cell in column if cell.lower() not in BLANKS]
        if not may_be_ids and 2 * sum(map(is_number, filled)) >= max(len(filled), 1):
            numeric.append(place)
    return numeric


def _split_off_header(name: str, columns: list[pa.Array], requested: str | None) -> Sheet:
    """Build a sheet from raw columns, dropping empty ones and splitting off the header."""
    columns = [x for x in map(_strip_cells, columns) if pc.max(pc.binary_length(x)).as_py()]
    rows = _top_rows(columns)
    if not rows:
        return Sheet(name, None, [])
    top = next((i for i, row in enumerate(rows) if any(row[1:] or row)), 0)  # below any title
    header = {"yes": top, "no": None}.get(requested or "", _header_row(rows, top, columns))
    if header is None:
        return Sheet(name, None, columns)
    headings = [column[header].as_py() for column in columns]
    return Sheet(name, headings, [column[header + 1 :] for column in columns])


def _names_a_side(heading: str) -> bool:
    """Return whether a heading says that its column lists samples or features."""
    return is_id_heading(heading) or names_features(heading)


def _header_row(rows: list[tuple[str, ...]], top: int, columns: list[pa.Array]) -> int | None:
    """Return the index of the header row, or None. `top` is the first row below any title."""
    first = rows[top]
    numeric = _numeric_columns(rows)
    names_first = len(first) > 1 and _names_a_side(first[0])
    if not numeric:  # all text: the header names the ids, or has a value that does not come again
        for place, row in enumerate(rows[top : top + 10], top):
            is_heading = all(row) and any(map(is_id_heading, row))
            if is_heading and not any(cell.startswith("#") for cell in row):
                return place
        is_once = pc.sum(pc.equal(columns[-1], columns[-1][top])).as_py() == 1
        return top if is_once else None
    text_rows = []
    for place, row in enumerate(rows[top:], top):
        values = [row[i] for i in numeric if row[i].lower() not in BLANKS]
        if 2 * sum(map(is_number, values)) >= max(len(values), 1):
            break
        if values:
            text_rows.append(place)
    if text_rows:
        return next((i for i in reversed(text_rows) if _names_a_side(rows[i][0])), text_rows[-1])
    # Headings may be numbers: beside the heading of the ids, or counting the columns. pandas
    # starts to count again at a column that was joined on.
    tail = first if is_number(first[0]) else first[1:]
    tail = tail[:-1] if len(tail) > 3 and tail[-1] == "0" else tail
    numbers = tuple(map(str, range(len(tail) + 1)))
    counts = len(tail) > 2 and tail in (numbers[:-1], numbers[1:])
    return top if counts or (names_first and not all(map(is_number, first))) else None


class ParsedText(NamedTuple):
    """A parsed text file: its columns, its delimiter, and the line above the table."""

    columns: list[pa.Array]
    delimiter: str
    above: list[str]
    """The fields of the last line above the table: a title, a comment or a short header."""
    is_comment: bool


def _content(path: Path, max_gb: float) -> bytes:
    """Return a file's bytes, unpacking a .gz file within the size limit."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    content = io.BytesIO()
    with gzip.open(path) as file:
        while content.write(file.read(2**24)):
            check_size(path, content.tell(), max_gb)
    return content.getvalue()


def _decoded(path: Path, encoding: str, max_gb: float) -> str:
    """Return a file's text, or raise an InputError that names --encoding."""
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
    """Parse lines into rows of fields, skipping empty ones."""
    return [row for row in csv.reader(lines, delimiter=delimiter) if any(map(str.strip, row))]


def _middle(line: str) -> str:
    """Return the middle of a long line, since the names at its ends may hold other marks."""
    start = max(len(line) - _LONGEST_SNIFFED, 0) // 2
    return line[start : start + _LONGEST_SNIFFED]


def _delimiter(path: Path, lines: list[str]) -> str:
    """Detect the delimiter from the last lines, or raise an InputError that asks for it."""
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
    """Split the start of a text into its leading comments and the lines after them."""
    lines = list(islice(io.StringIO(text[:_TEXT_LOOKED_AT], newline=""), _LINES_LOOKED_AT))
    comments = list(takewhile(lambda x: x.startswith(_COMMENT) or not x.strip(), lines))
    # Ids may start with # too, and then every line does.
    return (comments, lines[len(comments) :]) if len(comments) < len(lines) else ([], lines)


def read_text(path: Path, table_options: TableReadOptions, max_gb: float) -> ParsedText:
    """Parse a delimited text file into columns of text.

    Parameters
    ----------
    path
        The file.
    table_options
        The options of this table.
    max_gb
        The size limit, in GB.
    """
    text = _decoded(path, str(table_options.encoding), max_gb)
    csv.field_size_limit(_TEXT_LOOKED_AT)

    comments, lines = _first_lines(text)
    plain = [line for line in lines if not line.startswith(_COMMENT)] or lines
    delimiter = table_options.delimiter or _delimiter(path, plain)
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r?$)", "", text)
        comments, lines = _first_lines(text)
    widths = Counter(map(len, _rows(lines, delimiter)))
    width, _ = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))

    def is_title(line: str) -> bool:
        """Return whether a line has another number of fields than the table's rows."""
        row = next(csv.reader([line], delimiter=delimiter), [])
        return len(row) != width and not (len(row) > 1 and "\n" in row[-1])  # a heading may span

    titles = list(takewhile(is_title, lines))
    data = pa.py_buffer(text.encode()).slice(len("".join(comments + titles).encode()))
    del text
    above = _rows(titles, delimiter)
    is_comment = not above
    if is_comment:
        above = _rows([line[1:].lstrip(" ") or line for line in comments], delimiter)
    columns = _columns(path, data, delimiter, width)
    return ParsedText(columns, delimiter, above[-1] if above else [], is_comment)


def _columns(path: Path, data: pa.Buffer, delimiter: str, width: int) -> list[pa.Array]:
    """Parse delimited data into text columns, and refuse a row of another width."""
    faults: list[str] = []

    def on_uneven_row(row: Any) -> str:
        """Record a row of another width, unless it is empty or a comment."""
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
    """Return whether a file starts with sentences, in any encoding that extends ASCII.

    Parameters
    ----------
    path
        The file.
    """
    with path.open("rb") as file:
        lines = file.read(_TEXT_SNIFFED).decode("latin-1").splitlines()
    lines = [line.strip() for line in lines if line.strip()]
    tokens = " ".join(lines).split(" ")
    n_words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    return n_words >= max(_LEAST_SHARE_OF_WORDS * len(tokens), _FEWEST_WORDS_A_LINE * len(lines))
