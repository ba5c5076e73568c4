"""The first part of the section: the datasets, the protocol and the implementation details."""

from collections.abc import Iterable, Iterator

import pandas as pd

from imvc.bench.analysis.citations import SOFTWARE, entry_key, entry_of
from imvc.bench.analysis.notes import counted, grouped, in_words, listing
from imvc.bench.paper.document import Cite, Document, Piece
from imvc.bench.paper.evidence import Evidence
from imvc.bench.plan.selection import METRIC_NAMES, PEAK
from imvc.bench.plan.values import format_value
from imvc.bench.render import captions
from imvc.bench.render.parameter_names import parameter_name
from imvc.bench.render.table import Caption, Table, plain_table
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.masks import MEANINGS

_MEASURES = {
    "acc": "accuracy under the best matching of clusters to classes",
    "nmi": "normalised mutual information",
    "ari": "the adjusted Rand index",
}


def _cited(names: Iterable[tuple[str, str]]) -> Iterator[Piece]:
    """Yield `A [1], B [2] and C`, from names and their BibTeX keys."""
    *first, (last, last_key) = names
    for place, (name, key) in enumerate(first, start=1):
        yield from (name, Cite(key), ", " if place < len(first) else " and ")
    yield from (last, Cite(last_key))


def _dataset_table(evidence: Evidence) -> Table:
    runs = {cell.column: cell.first for cell in evidence.main.own_cells}
    data = pd.DataFrame(
        {
            "Dataset": column,
            "Domain": CATALOGUE[run.dataset].domain if run.dataset in CATALOGUE else None,
            "Samples": run.n_samples,
            "Classes": run.n_classes,
            "Features": " / ".join(map(str, run.view_dims)),
        }
        for column, run in runs.items()
    )
    return plain_table(Caption("The datasets", "Features are counted in each view."), data, 1)


def _datasets(document: Document, evidence: Evidence) -> None:
    own = evidence.main.own_cells
    keys = {cell.column: entry_key(entry_of(cell.first.dataset)) for cell in own}
    table = document.table("datasets", _dataset_table(evidence))
    masks = dict.fromkeys(cell.first.experiment.mask for cell in own)
    meaning = f" The missing rate is {in_words(MEANINGS[mask] for mask in masks)}."
    prepared = (note.text for note in captions.preparation_notes(own))
    document.say(
        "We use ",
        *_cited(keys.items()),
        " (",
        table,
        ").",
        captions.sentences(meaning, *prepared),
        f" We use {counted(len(evidence.study.seeds), 'seed')}. A seed draws one mask, and all "
        "methods meet the same masks.",
        lead="Datasets",
    )


def _rivals(document: Document, evidence: Evidence) -> None:
    main = evidence.main
    rivals = {row.name: row.cite for row in main.cells.rows if row != main.own}
    pieces: list[Piece] = []
    if rivals:
        pieces += ["We compare with ", *_cited(rivals.items()), ". "]
        shipped = dict.fromkeys(
            x.first.title for x in main.cells if any(run.is_shipped for run in x.runs)
        )
        if shipped:
            whose = "Their" if len(shipped) == len(rivals) else f"The {in_words(shipped)}"
            pieces.append(f"{whose} results are from {captions.board_version()}. ")
    if main.absent:
        pieces.append(f"Left out, since they have no run on this data: {in_words(main.absent)}. ")
    names = [(METRIC_NAMES[metric], _MEASURES.get(metric)) for metric in evidence.study.metrics]
    measures = in_words(f"{words} ({name})" if words else name for name, words in names)
    pieces += ["All runs and scores are by imvc-bench", Cite(entry_key(entry_of(SOFTWARE))), ". "]
    document.say(*pieces, f"We report {measures}.", lead="Methods and measures")


def _settings(method: str, values: Iterable[tuple[str, object]]) -> str:
    told = (pair for pair in values if pair != ("matmul_precision", "float32"))
    return listing(f"{parameter_name(method, key)} = {format_value(value)}" for key, value in told)


def _details(document: Document, evidence: Evidence) -> None:
    own = evidence.at_focus_rate.where(lambda cell: cell.row == evidence.main.own)
    method = evidence.main.own.method
    params = {cell.column: cell.first.params for cell in own}
    first = evidence.focus.first.params
    shared = {k: x for k, x in first.items() if all(each.get(k) == x for each in params.values())}
    texts = []
    if (search := evidence.focus.search) and search.is_final:
        length = f" at {search.fraction:.0%} of the epochs" if search.fraction < 1 else ""
        texts.append(
            f"On each dataset and rate, {len(search.trials)} trials{length} choose the settings of "
            f"{evidence.name}. They are compared by agreement, the mutual information between the "
            "clusters of neighbouring samples, which reads no labels."
        )
    if any(run.epochs for run in own.runs):
        where = (
            "at its checkpoint of highest agreement"
            if texts and own.rule is PEAK
            else own.rule.caption
        )
        texts.append(f"Each run is scored {where}.")
    if shared:
        where = " on every dataset" if len(params) > 1 else ""
        texts.append(f"The settings{where} are {_settings(method, shared.items())}.")
    by_settings = grouped(
        params, lambda x: _settings(method, (p for p in params[x].items() if p[0] not in shared))
    )
    parts = [f"on {in_words(columns)}, {words}" for words, columns in by_settings.items() if words]
    if parts:
        texts.append(f"The other settings at rate {evidence.focus.rate:g} are: {'; '.join(parts)}.")
    machines = dict.fromkeys(
        f"{run.machine.hardware} ({counted(run.machine.threads or 1, 'thread')})"
        for run in own.runs
    )
    versions = evidence.focus.first.versions
    used = ["python", "torch" if evidence.focus.first.n_parameters else "scikit-learn"]
    software = in_words(f"{name.replace('python', 'Python')} {versions.get(name)}" for name in used)
    texts.append(f"{evidence.name} ran on {in_words(machines)}, with {software}.")
    document.say(" ".join(texts), lead="Implementation details")


def add_setup(document: Document, evidence: Evidence) -> None:
    document.heading("Setup")
    _datasets(document, evidence)
    _rivals(document, evidence)
    _details(document, evidence)
