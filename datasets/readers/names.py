"""What the name of a table, a column or a variable says about it."""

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
    return fold(name.rpartition(".")[2])


def is_label_name(name: str) -> bool:
    return bool(re.fullmatch(rf"({_LABELS})\d*|.*labels?|(y|gt)(true|all)", _last(name)))


def is_mask_name(name: str) -> bool:
    pattern = r".*masks?|folds?|ind|indicator|presen(t|ce)|observed|available"
    return bool(re.fullmatch(pattern, _last(name)))


def is_id_heading(heading: str) -> bool:
    return bool(
        re.fullmatch(rf"|({_IDS})(s|id|name|no)?", fold(heading).replace(".", ""))
        or re.search(r"[ _.](?i:id)$|[a-z]I[Dd]$", heading)
    )


def is_unnamed(heading: str) -> bool:
    """As pandas and R head their row numbers."""
    return bool(re.fullmatch(r"(unnamed:0(\.\d)?|indexlevel0|\.\.\.1)?", fold(heading)))


def is_counter_heading(heading: str) -> bool:
    pattern = r"#|n[or]\.?|num(ber)?|row(n[or]|num(ber)?)?|i(n)?de?x|obs|s\.?no\.?|id"
    return is_unnamed(heading) or bool(re.fullmatch(pattern, fold(heading)))


def names_features(heading: str) -> bool:
    return bool(re.fullmatch(_FEATURES, fold(heading).replace(".", "")))


def locates_features(heading: str) -> bool:
    return bool(
        re.fullmatch(r"chr(om(osome)?)?|start|end|stop|pos(ition)?|length|strand", fold(heading))
    )


def is_summary(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", name))


def are_placeholders(headings: Sequence[str]) -> bool:
    """0, 1, 2 … or V1, V2 …: two tables may share them and have nothing in common."""
    pattern = r"(v|x|f|z|feat(ure)?|dim|pc|col(umn)?|var)?\.?(\d+)"
    found = [re.fullmatch(pattern, fold(heading)) for heading in headings[:3]]
    return [each and int(each[4]) for each in found] in ([0, 1, 2], [1, 2, 3], [0, 1], [1, 2])


def is_document(name: str) -> bool:
    return bool(re.match(r"(?i)(read ?me|about|licen[cs]e|notes?|makefile|copying)$", name))


def names_classes(name: str) -> bool:
    """Whether a column that could be classes is called so. A batch, a site or a sex is not."""
    words = (
        r".*(type|class|group|cluster|category|species|diagnosis)(e?s)?\d*|l|lab|(first|last)column"
    )
    return is_label_name(name) or bool(
        re.fullmatch(words, _last(name)) and not names_nuisance(name)
    )


def names_nuisance(name: str) -> bool:
    return bool(re.search(r"batch|site|sex|gender|plate|cent(er|re)|donor", _last(name)))


def describes_samples(name: str) -> bool:
    words = r"survival|meta[ _.-]?data|sample.?(info|sheet)|coldata|clin|pheno|annot|subtype|covar"
    return is_label_name(name) or bool(re.search(words, name, re.IGNORECASE))


def part_of(name: str) -> tuple[str | None, str]:
    """Train, validation or test, if the name says so; and the name without that."""
    for part, long in PARTS.items():
        pattern = rf"(?i){long}|(?:(?<=^[xy])|(?<=[_.\d])|^)(?:{_SHORT[part]})(?=[_.\d]|[xy]?\d*$)"
        if re.search(pattern, name):
            return part, re.sub(pattern, "", name, count=1).strip("_.") or "X"
    return None, name


def whole_of(name: str) -> str:
    """The same for the parts of one table, and for no other."""
    part, whole = part_of(name)
    return f"{whole}/" if part else name


def loosely(each: str) -> str:
    """An id without its case, separators and leading zeros."""
    each = re.sub(r"^(\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", each).casefold())
    return re.sub(r"(?<!\d)0+(?=\d)|[\s_.-]|^x(?=\d)", "", each)


def natural_order(name: str) -> list[Any]:
    """X2 before X10."""
    return [int(x) if i % 2 else x.casefold() for i, x in enumerate(re.split(r"(\d+)", name))]


def some(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(name or "the unnamed column" for name in names[:most]) + more
