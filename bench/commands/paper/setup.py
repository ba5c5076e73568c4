"""The first part of the section: the datasets, the protocol and the implementation details."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from imvc.bench.analysis.cells import Cells
from imvc.bench.analysis.citations import SOFTWARE, entry_key, entry_of
from imvc.bench.analysis.notes import counted, grouped, in_words, listing
from imvc.bench.commands.paper.document import Cite, Document, Piece
from imvc.bench.commands.paper.evidence import Evidence
from imvc.bench.commands.paper.field import RULE
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.plan.parsing import format_settings, format_value
from imvc.bench.render import captions
from imvc.bench.render.parameter_names import parameter_name
from imvc.bench.render.table import Caption, Table, plain_table
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.dataset import Dataset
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


def _dataset_table(evidence: Evidence, datasets: Sequence[Dataset]) -> Table:
    """Return each dataset's size, and which of its views were used."""
    unused = {each.content_hash: each.n_unused_views for each in datasets}
    records = []
    for column, (cell, *_) in grouped(evidence.main.own_cells, lambda cell: cell.column).items():
        run = cell.first
        total = len(run.views) + unused[run.experiment.data_hash]
        numbers = ", ".join(str(view + 1) for view in run.views)
        records.append(
            {
                "Dataset": column,
                "Domain": CATALOGUE[run.dataset].domain if run.dataset in CATALOGUE else None,
                "N": run.n_samples,
                "K": run.n_classes,
                "Views": f"all {total}" if len(run.views) == total else f"{numbers} of {total}",
                "Features": " / ".join(map(str, run.view_dims)),
            }
        )
    caption = Caption(
        "The datasets",
        "Each has N samples in K classes. Views are numbered from 1, and features are counted in "
        "each that is used.",
    )
    return plain_table(caption, pd.DataFrame(records), 1)


def _datasets(document: Document, evidence: Evidence, datasets: Sequence[Dataset]) -> None:
    """Add the datasets, their preparation and the masks."""
    own = evidence.main.own_cells
    keys = {cell.column: entry_key(entry_of(cell.first.dataset)) for cell in own}
    table = document.table("datasets", _dataset_table(evidence, datasets))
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


def _rivals(document: Document, evidence: Evidence, has_board: bool) -> None:
    """Add the rivals, where their results come from, and the measures."""
    main = evidence.main
    rivals = {row.name: row.cite for row in main.cells.rows[:-1]}
    pieces: list[Piece] = []
    if rivals:
        pieces += ["We compare with ", *_cited(rivals.items()), ". "]
        shipped = dict.fromkeys(
            cell.first.title for cell in main.cells if any(run.is_shipped for run in cell.runs)
        )
        if shipped:
            whose = "Their results"
            if len(shipped) < len(rivals):
                whose = f"The results of {in_words(shipped)}"
            pieces.append(f"{whose} are from {captions.board_version()}. ")
        if shipped and has_board:
            pieces.append(f"Its methods are chosen by a rule fixed beforehand: {RULE}. ")
    changed = {cell.row.name: cell.changes for cell in main.cells if cell.row != main.own}
    pieces += [
        f"We run {name} with {format_settings(changes)}, in place of its own settings. "
        for name, changes in changed.items()
        if changes
    ]
    present = {row.method for row in main.cells.rows}
    if absent := [title for method, title in main.field.items() if method not in present]:
        pieces.append(f"Left out, since they have no run on this data: {in_words(absent)}. ")
    names = [(METRIC_NAMES[metric], _MEASURES.get(metric)) for metric in evidence.study.metrics]
    measures = in_words(f"{words} ({name})" if words else name for name, words in names)
    pieces += ["All runs and scores are by imvc-bench", Cite(entry_key(entry_of(SOFTWARE))), ". "]
    document.say(*pieces, f"We report {measures}.", lead="Methods and measures")


def _protocol(evidence: Evidence) -> list[str]:
    """Say how the settings and the checkpoint were chosen."""
    own = evidence.main.own_cells
    sentences = []
    searches = [cell.search for cell in own if cell.search and cell.search.is_final]
    if searches:
        search = searches[0]
        length = f" at {search.fraction:.0%} of the epochs" if search.fraction < 1 else ""
        sentences.append(
            f"On each dataset and rate, {len(search.trials)} trials{length} choose the settings of "
            f"{evidence.name}. They are compared by agreement, the mutual information between the "
            "clusters of neighbouring samples, which reads no labels."
        )
    if any(run.epochs for run in own.runs):
        is_explained = searches and own.rule is PEAK
        where = "at its checkpoint of highest agreement" if is_explained else own.rule.caption
        sentences.append(f"Each run is scored {where}.")
    return sentences


def _settings(document: Document, own: Cells) -> list[Piece]:
    """Give the settings that all cells share, and add a table of the others to the appendix."""
    method = own.rows[0].method
    first = own.cells[0].first.params
    varying = [key for key in first if any(x.first.params.get(key) != first[key] for x in own)]
    shared = [
        f"{parameter_name(method, key)} = {format_value(value)}"
        for key, value in first.items()
        if key not in varying and (key, value) != ("matmul_precision", "float32")
    ]
    pieces: list[Piece] = [f" Every run has {listing(shared)}."] if shared else []
    if not varying:
        return pieces
    records = []
    for cell in own:
        values = {parameter_name(method, x): format_value(cell.first.params[x]) for x in varying}
        records.append({"Dataset": cell.column, "Rate": cell.block, **values})
    caption = Caption(f"The settings of {own.rows[0].name} that differ between datasets or rates")
    table = plain_table(caption, pd.DataFrame(records), 2)
    return [*pieces, " ", document.table("settings", table, in_appendix=True), " has the others."]


def _machines(evidence: Evidence) -> str:
    """Say on what, and with which software, the method ran."""
    machines = dict.fromkeys(
        f"{run.machine.hardware} ({counted(run.machine.threads or 1, 'thread')})"
        for run in evidence.main.own_cells.runs
    )
    run = evidence.focus.first
    library = "torch" if run.n_parameters else "scikit-learn"
    software = f"Python {run.versions.get('python')} and {library} {run.versions.get(library)}"
    return f"{evidence.name} ran on {in_words(machines)}, with {software}."


def add_setup(
    document: Document, evidence: Evidence, datasets: Sequence[Dataset], has_board: bool
) -> None:
    """Add the subsection on the datasets, the rivals and the implementation."""
    document.heading("Setup")
    _datasets(document, evidence, datasets)
    _rivals(document, evidence, has_board)
    document.say(
        captions.sentences(*_protocol(evidence), _machines(evidence)),
        *_settings(document, evidence.main.own_cells),
        lead="Implementation details",
    )
