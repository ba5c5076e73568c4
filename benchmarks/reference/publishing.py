"""From the working store to the shipped one. Files are seldom rewritten, as git keeps them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.plan.checkpoints import LAST, PEAK
from imvc.bench.plan.slots import Search, Slot
from imvc.bench.store.contingency import stored_tables
from imvc.bench.store.parquet import write_table
from imvc.bench.store.runs import Run, read_runs
from imvc.bench.store.schema import CONTINGENCY, HISTORY, RUNS, TSNE
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, read_studies, write_study
from imvc.methods.core.shipped import is_superseded

_WITHOUT_CHECKPOINTS = "runs/0-without-checkpoints.parquet"


def publish_runs(work: Store, shipped: Store) -> int:
    """Add the runs of the finished studies that are new, without arrays, and return how many.

    The runs of a method's earlier revisions are removed, and never added.
    """
    drop_runs(shipped, _superseded(read_runs(shipped)))
    made = read_runs(work)
    for run_id in _superseded(made):
        del made[run_id]
    known = read_runs(shipped)
    listed = {x for study in read_studies(shipped, known) for x in _listings(study)}
    finished = [x for x in read_studies(work, made) if all(each in made for each in x.run_ids)]
    needed = {x for study in finished for x in (*_trial_ids(study), *filter(None, study.run_ids))}
    new = [
        made[x]
        for x in sorted(needed & made.keys())
        if x not in known or _is_better(made[x], known[x])
    ]
    studies = [study for study in finished if not _listings(study) <= listed]
    name = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S-%f}.parquet"
    if new:
        _add_runs(new, work, shipped, name)
        _drop_older_copies({run.id for run in new} & known.keys(), shipped)
    comparisons = [study for study in studies if study.traits.compares_methods]
    for study in (study for study in studies if not study.traits.compares_methods):
        write_study(shipped, study)
    if comparisons:
        write_study(shipped, _as_one(comparisons))
    return len(new)


def _superseded(runs: Mapping[str, Run]) -> set[str]:
    """Return the ids of the runs whose method has a later revision."""
    return {run.id for run in runs.values() if is_superseded(run.method, run.revision)}


def drop_runs(shipped: Store, run_ids: set[str]) -> None:
    """Remove runs from the shipped store, and their places from its studies."""
    if not run_ids:
        return
    for study in read_studies(shipped, read_runs(shipped)):
        places = zip(study.slots, study.run_ids, strict=True)
        kept = [slot for slot, run_id in places if run_id not in run_ids]
        if len(kept) < len(study.slots):
            if kept:
                write_study(shipped, _with_slots(study, kept))
            (shipped.root / "studies" / f"{study.key}.json").unlink()
    # The rows go last, so that an interrupted removal is finished by the next.
    for folder in ("contingency", "history", "tsne", "runs"):
        for path in shipped.root.glob(f"{folder}/*.parquet"):
            table = pq.read_table(path)
            rest = table.filter([run_id not in run_ids for run_id in table["run_id"].to_pylist()])
            if not len(rest):
                path.unlink()
            elif len(rest) < len(table):
                write_table(path, rest)


def _with_slots(study: StudyRecord, slots: Sequence[Slot]) -> StudyRecord:
    """Return a study with only these of its slots, and the searches that they use."""
    used = sorted({slot.search for slot in slots if slot.search is not None})
    renumbered = [
        slot if slot.search is None else replace(slot, search=used.index(slot.search))
        for slot in slots
    ]
    return replace(study, slots=renumbered, searches=[study.searches[number] for number in used])


def _listings(study: StudyRecord) -> set[tuple[str, str | None, str | None]]:
    searches = (study.search_of(slot) for slot in study.slots)
    pairs = zip(searches, study.run_ids, strict=True)
    return {(study.kind, search.id if search else None, run_id) for search, run_id in pairs}


def _trial_ids(study: StudyRecord) -> list[str]:
    return [trial.run_id for search in study.searches for trial in search.trials]


def _is_better(made: Run, shipped: Run) -> bool:
    """A success beats a failure, and a run with its checkpoints one without."""
    if not made.is_ok:
        return False
    return not shipped.is_ok or (shipped.at(LAST).agreement is None and not made.is_shipped)


def _write(store: Store, path: str, rows: pd.DataFrame, schema: pa.Schema) -> None:
    if len(rows):
        rows = rows.sort_values("run_id", kind="stable")
        table = pa.Table.from_pandas(rows, schema, preserve_index=False)
        write_table(store.root / path, table.replace_schema_metadata())


def _add_runs(runs: Sequence[Run], work: Store, shipped: Store, name: str) -> None:
    ids = [run.id for run in runs]
    made = work.runs()
    rows = made.query("run_id in @ids").assign(reference=True)
    # A traceback holds local paths.
    rows["extra"] = rows["extra"].mask(rows["status"] == "failed", "{}")
    shared_a_core = (rows["device"] == "cpu") & (rows["cpu_seconds"] < 0.9 * rows["fit_seconds"])
    rows.loc[shared_a_core, ["fit_seconds", "epoch_seconds"]] = None
    times = ["fit_seconds", "epoch_seconds", "cpu_seconds"]
    rows.loc[rows["run_id"].isin(_shared_a_card(made)), times] = None
    tables = [
        table.assign(run_id=run.id, select=rule.name)
        for (run, rule), table in stored_tables(work, [x for x in runs if x.is_ok]).items()
        if run.epochs or rule is PEAK
    ]
    if tables:
        _write(shipped, f"contingency/{name}", pd.concat(tables), CONTINGENCY)
    if points := [_tsne(run) for run in runs if work.snapshot_epochs(run.id)]:
        _write(shipped, f"tsne/{name}", pd.concat(points), TSNE)
    _write(shipped, f"history/{name}", work.history(ids), HISTORY)
    _write(shipped, f"runs/{name}", rows, RUNS)


def _shared_a_card(runs: pd.DataFrame) -> set[str]:
    """Return the runs that trained on a card while another did, which slowed them down."""
    shared = set()
    on_cards = runs[runs["device"].str.startswith("cuda") & runs["fit_seconds"].notna()]
    for _, own in on_cards.groupby(["hardware", "device"]):
        ends = own["finished_at"].to_numpy("datetime64[us]")
        starts = ends - pd.to_timedelta(own["fit_seconds"], "s").to_numpy()
        overlaps = (starts[:, None] < ends) & (starts < ends[:, None])
        shared |= set(own.loc[overlaps.sum(axis=1) > 1, "run_id"])
    return shared


def _tsne(run: Run) -> pd.DataFrame:
    """Return the t-SNE points of a run's snapshots, which ship in place of its embeddings."""
    names = {f"Epoch {x}": f"snapshots/{x}" for x in run.store.snapshot_epochs(run.id)}
    arrays = run.store.arrays(run.id, [*names.values(), "labels"])
    embeddings = {panel: arrays[name] for panel, name in names.items()}
    return tsne_points(embeddings, arrays["labels"]).assign(run_id=run.id)


def _drop_older_copies(run_ids: set[str], shipped: Store) -> None:
    """Two successes with one id would mark each other as in doubt. This one small file shrinks."""
    path = shipped.root / _WITHOUT_CHECKPOINTS
    if run_ids and path.exists():
        rows = pd.read_parquet(path, schema=RUNS)
        kept = rows[~rows["run_id"].isin(run_ids)]
        _write(shipped, _WITHOUT_CHECKPOINTS, kept, RUNS)
        if kept.empty:
            path.unlink()


def _as_one(studies: Sequence[StudyRecord]) -> StudyRecord:
    """One record for many cells, each of which was a study of its own."""
    searches: Mapping[str, Search] = {x.id: x for study in studies for x in study.searches}
    numbers = {search_id: number for number, search_id in enumerate(searches)}
    slots: list[Slot] = []
    for study in studies:
        for slot in study.slots:
            search = study.search_of(slot)
            slots.append(replace(slot, search=numbers[search.id]) if search else slot)
    command = "python benchmarks/reference train"
    return StudyRecord("run", None, command, slots, select=PEAK.name, searches=[*searches.values()])
