"""Rules on what the name of a table, a column or a variable says about it."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from imvc.datasets.errors import fold

_LABELS = r"y|gt|gnd|gnds|labels?|truth|truelabels?|groundtruth|class|classes|classid|targets?"
_IDS = "id|sample|subject|patient|name|index|barcode|key|rownames?|unnamed:0|indexlevel0"
_FEATURES = (
    r"#?(hugo|hgnc|entrez|ensembl)?(gene|probe(set)?|feature|protein|mi(cro)?rna|transcript|otu|asv"
    r"|taxon|metabolite|cpg|symbol|attrib|compositeelementref|idref)s?(id|name|symbol)?"
)
# The short forms count only beside a one-letter name or a separator, unlike the "te" in "text".
PARTS = {"train": "train(?:ing)?", "validation": "valid(?:ation)?|tune", "test": "test(?:ing)?"}
_SHORT = {"train": "tr", "validation": "val?", "test": "te|ts"}


def _last(name: str) -> str:
    """Return the last part of a dotted name, folded."""
    return fold(name.rpartition(".")[2])


def is_label_name(name: str) -> bool:
    """Return whether a name says "labels", as `y`, `gt` and `class` do.

    Parameters
    ----------
    name
        The name of a table, column or variable.
    """
    return bool(re.fullmatch(rf"({_LABELS})\d*|.*labels?|(y|gt)(true|all)", _last(name)))


def is_mask_name(name: str) -> bool:
    """Return whether a name suggests a presence matrix, as `mask` and `folds` do.

    Parameters
    ----------
    name
        The name of a table or variable.
    """
    pattern = r".*masks?|folds?|ind|indicator|presen(t|ce)|observed|available"
    return bool(re.fullmatch(pattern, _last(name)))


def is_id_heading(heading: str) -> bool:
    """Return whether a heading is empty or suggests sample ids, as `patient_id` does.

    Parameters
    ----------
    heading
        A column's heading.
    """
    return bool(
        re.fullmatch(rf"|({_IDS})(s|id|name|no)?", fold(heading).replace(".", ""))
        or re.search(r"[ _.](?i:id)$|[a-z]I[Dd]$", heading)
    )


def is_unnamed(heading: str) -> bool:
    """Return whether a heading is one that pandas or R gives to unnamed row numbers.

    Parameters
    ----------
    heading
        A column's heading.
    """
    return bool(re.fullmatch(r"(unnamed:0(\.\d)?|indexlevel0|\.\.\.1)?", fold(heading)))


def is_counter_heading(heading: str) -> bool:
    """Return whether a heading suggests row numbers, as `No.` and `index` do.

    Parameters
    ----------
    heading
        A column's heading.
    """
    pattern = r"#|n[or]\.?|num(ber)?|row(n[or]|num(ber)?)?|i(n)?de?x|obs|s\.?no\.?|id"
    return is_unnamed(heading) or bool(re.fullmatch(pattern, fold(heading)))


def names_features(heading: str) -> bool:
    """Return whether a heading says that its column lists features, as `gene` does.

    Parameters
    ----------
    heading
        A column's heading.
    """
    return bool(re.fullmatch(_FEATURES, fold(heading).replace(".", "")))


def locates_features(heading: str) -> bool:
    """Return whether a heading names a genomic coordinate, as `chr` and `start` do.

    Parameters
    ----------
    heading
        A column's heading.
    """
    return bool(
        re.fullmatch(r"chr(om(osome)?)?|start|end|stop|pos(ition)?|length|strand", fold(heading))
    )


def is_summary(name: str) -> bool:
    """Return whether a row's name marks a total or a mean.

    Parameters
    ----------
    name
        The row's id.
    """
    return bool(re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", name))


def are_placeholders(headings: Sequence[str]) -> bool:
    """Return whether headings only count the columns, as 0, 1, 2 or V1, V2, V3 do.

    Parameters
    ----------
    headings
        A table's headings.
    """
    pattern = r"(v|x|f|z|feat(ure)?|dim|pc|col(umn)?|var)?\.?(?P<number>\d+)"
    numbers = []
    for heading in headings[:3]:
        match = re.fullmatch(pattern, fold(heading))
        if not match:
            return False
        numbers.append(int(match["number"]))
    return numbers in ([0, 1, 2], [1, 2, 3], [0, 1], [1, 2])


def is_document(name: str) -> bool:
    """Return whether a name is that of a README, a licence or the like.

    Parameters
    ----------
    name
        A file's name without its extension, or a worksheet's.
    """
    return bool(re.match(r"(?i)(read ?me|about|licen[cs]e|notes?|makefile|copying)$", name))


def names_classes(name: str) -> bool:
    """Return whether a name suggests classes, as `subtype` does and `batch` does not.

    Parameters
    ----------
    name
        The name of a column or variable.
    """
    words = (
        r".*(type|class|group|cluster|category|species|diagnosis)(e?s)?\d*|l|lab|(first|last)column"
    )
    return is_label_name(name) or bool(
        re.fullmatch(words, _last(name)) and not names_nuisance(name)
    )


def names_nuisance(name: str) -> bool:
    """Return whether a name suggests a nuisance variable, such as a batch, site or sex.

    Parameters
    ----------
    name
        The name of a column or variable.
    """
    return bool(re.search(r"batch|site|sex|gender|plate|cent(er|re)|donor", _last(name)))


def describes_samples(name: str) -> bool:
    """Return whether a name suggests sample metadata, as `clinical` does.

    Parameters
    ----------
    name
        The table's name.
    """
    words = r"survival|meta[ _.-]?data|sample.?(info|sheet)|coldata|clin|pheno|annot|subtype|covar"
    return is_label_name(name) or bool(re.search(words, name, re.IGNORECASE))


def split_part_name(name: str) -> tuple[str | None, str]:
    """Return the part that a name marks, such as "train", or None; and the name without it.

    Parameters
    ----------
    name
        The name of a table or variable.
    """
    for part, long in PARTS.items():
        pattern = rf"(?i){long}|(?:(?<=^[xy])|(?<=[_.\d])|^)(?:{_SHORT[part]})(?=[_.\d]|[xy]?\d*$)"
        if re.search(pattern, name):
            return part, re.sub(pattern, "", name, count=1).strip("_.") or "X"
    return None, name


def whole_table_key(name: str) -> str:
    """Return a key that the train, validation and test parts of one table share.

    Parameters
    ----------
    name
        The table's name.
    """
    part, whole = split_part_name(name)
    return f"{whole}/" if part else name


def normalise_id(sample_id: str) -> str:
    """Normalise an id by dropping its case, separators and leading zeros.

    Parameters
    ----------
    sample_id
        The id, as a table spells it.
    """
    text = unicodedata.normalize("NFKC", sample_id).casefold()
    text = re.sub(r"^(\d+)\.0+$", r"\1", text)
    return re.sub(r"(?<!\d)0+(?=\d)|[\s_.-]|^x(?=\d)", "", text)


def natural_order(name: str) -> list[Any]:
    """Return a sort key under which X2 comes before X10.

    Parameters
    ----------
    name
        The name to sort.
    """
    return [int(x) if i % 2 else x.casefold() for i, x in enumerate(re.split(r"(\d+)", name))]


def list_briefly(names: Sequence[str], most: int = 12) -> str:
    """Join the first few names for a message, and count the rest.

    Parameters
    ----------
    names
        The names.
    most
        How many to spell out.
    """
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(name or "the unnamed column" for name in names[:most]) + more
