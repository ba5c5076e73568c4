import shutil

import pandas as pd
import pytest
from stored import fill, made_up, over_seeds

from imvc.bench.store import parquet
from imvc.bench.store.store import Store
from imvc.datasets import InputError


def test_pandas_alone_opens_a_store_whose_first_run_failed():
    store = fill([made_up(status="failed", error="boom"), made_up(seed=1)])
    (store.root / "runs/.left-by-a-kill.tmp").write_bytes(b"PAR1")
    runs = pd.read_parquet("results/runs").sort_values("seed")
    assert runs["status"].tolist() == ["failed", "ok"] and runs["acc"].fillna(-1).tolist() == [
        -1,
        0.5,
    ]


def test_a_success_replaces_a_failure_and_never_the_reverse():
    fill([made_up(status="failed"), made_up(), made_up(status="failed")])
    assert pd.read_parquet("results/runs")["status"].tolist() == ["ok"]


def test_stores_merge_by_copying():
    store = fill(over_seeds("a", [0.1, 0.2]))
    fill([made_up("a", status="failed"), made_up("a", 0.3, seed=2)], "other")
    shutil.copytree("other", "results", dirs_exist_ok=True)
    assert sorted(store.runs()["acc"]) == [0.1, 0.2, 0.3]


def test_a_damaged_file_hides_no_other_run():
    store = fill(over_seeds("a", [0.1, 0.2]))
    (store.root / "runs/damaged.parquet").write_bytes(b"PAR1")
    assert len(store.runs()) == 2 and (store.root / "runs/damaged.parquet").exists()
    assert len(Store("results", repairs=True).runs()) == len(pd.read_parquet("results/runs")) == 2
    assert (store.root / "runs/_damaged-damaged.parquet").read_bytes() == b"PAR1"


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="Upgrade"):
        fill([made_up(schema_version=99)]).runs()


def test_the_index_follows_files_that_are_added_replaced_damaged_or_removed(monkeypatch):
    monkeypatch.setattr(parquet, "_FILES_WORTH_AN_INDEX", 3)
    records = over_seeds("a", [0.1, 0.2, 0.3, 0.4])
    store = fill(records)
    first = store.runs()
    opened, read = [], parquet._read
    monkeypatch.setattr(parquet, "_read", lambda paths, s: opened.extend(paths) or read(paths, s))
    pd.testing.assert_frame_equal(store.runs(), first)
    assert [path.name[:6] for path in opened] == [".index"]
    assert len(pd.read_parquet("results/runs")) == 4

    paths = [store.root / f"runs/{record.row['run_id']}.parquet" for record in records]
    fill([made_up("a", 0.6, seed=0), made_up("a", 0.5, seed=4)])
    paths[1].unlink()
    paths[2].write_bytes(b"PAR1")
    assert sorted(store.runs()["acc"]) == [0.4, 0.5, 0.6]
    opened[0].write_bytes(b"PAR1")
    assert sorted(store.runs()["acc"]) == [0.4, 0.5, 0.6]
