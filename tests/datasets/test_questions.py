"""A folder is read rightly, or draws a question. It is never misread."""

import gzip
import random
import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy
from toys import bench, blobs

from imvc.datasets import InputError, load_dataset

N = 36
DATA = blobs(N, (40, 24))
IDS = pd.Index([f"TCGA-A{index % 7}-{index:04}-01" for index in range(N)], name="sample")
RNA, PROT = (
    pd.DataFrame(view.astype(float).round(2), IDS).add_prefix(letter)
    for view, letter in zip(DATA.views, "gm", strict=True)
)
RNG = np.random.RandomState(0)
BATCH = np.arange(N) % 2
CLINICAL = pd.DataFrame(
    {"status": DATA.labels, "sex": BATCH, "age": RNG.randint(20, 90, N), "titre": RNG.rand(N)}, IDS
)


@pytest.fixture(autouse=True)
def folder():
    Path("data").mkdir()


def save(**tables):
    for name, table in tables.items():
        table.to_csv(f"data/{name}.csv")


def assert_has_the_two_views(dataset):
    order = np.argsort([int(x.split("-")[2]) for x in dataset.ids]) if dataset.ids else slice(None)
    views = sorted((view[order] for view in dataset.views), key=lambda view: -view.shape[1])
    np.testing.assert_equal(views, [x.to_numpy(np.float32) for x in (RNA, PROT)])
    assert dataset.labels is None or dataset.labels[order].tolist() == DATA.labels.tolist()


def refusal(path="data", **options):
    with pytest.raises(InputError) as error:
        _ = load_dataset(path, **options).classes
    return str(error.value)


def suggested(line):
    """The arguments of the command that a question prints."""
    return shlex.split(bench(line, code=2).stderr.splitlines()[-1])[1:]


@pytest.mark.parametrize("saver", [np.savetxt, np.save])
def test_one_column_of_a_few_whole_numbers_is_no_view_under_any_name(saver):
    suffix = ".txt" if saver is np.savetxt else ""
    for name, values in {"v1": RNA, "v2": PROT, "v3": BATCH, "type1": DATA.labels}.items():
        saver(f"data/{name}{suffix}", values)
    assert_has_the_two_views(load_dataset("data"))
    assert load_dataset("data", labels="type1").n_classes == 3


def test_codes_and_measurements_beside_wide_matrices_draw_a_card_and_its_command():
    save(rna=RNA.T, prot=PROT.T, patient_info=CLINICAL)
    again = suggested("run --methods random --datasets data --rates 0 --seeds 0 --labels sex")
    assert again[4] == "reports/cards/data.toml" and not Path("results").exists()
    bench("", *again)
    by_card = load_dataset(again[4], labels="status")
    assert_has_the_two_views(by_card)
    by_option = load_dataset("data", variables="prot,rna", labels="status")
    assert (by_card.name, by_card.content_hash) == (by_option.name, by_option.content_hash)
    card = Path(again[4])
    card.write_text(card.read_text().replace('role = "describes"', 'role = "view"'))
    assert load_dataset(card).n_views == 3
    files = " ".join(map(str, Path("data").iterdir()))
    assert len(suggested(f"data info {files}")) == 3 and suggested("data info data")[0] == "data"


def test_codes_and_texts_are_no_view_unasked_even_beside_a_narrow_one():
    save(rna=RNA.iloc[:, :4], info=CLINICAL.assign(site="north", arm=np.array(["a", "b"])[BATCH]))
    assert 'tables."info".role = "describes"' in refusal()


@pytest.mark.parametrize("name", ["metabData", "survival_genes", "phenotype_array"])
def test_a_plain_view_is_not_dropped_for_its_name(name):
    save(**{name: RNA, "prot": PROT})
    assert_has_the_two_views(load_dataset("data"))


def test_a_name_that_disagrees_with_the_values_draws_a_question():
    save(rna=RNA, metadata=PROT.iloc[:, :5])
    assert 'tables."metadata".role = "describes"' in refusal()


def test_a_plain_view_is_not_dropped_for_its_format():
    np.save("data/rna.npy", RNA)
    np.savetxt("data/prot.txt", PROT)
    for name in ("rna_types", "prot_types"):
        np.savetxt(f"data/{name}.txt", DATA.labels, "%d")
    assert_has_the_two_views(dataset := load_dataset("data"))
    assert dataset.n_classes == 3
    for path in Path("data").glob("*.txt"):
        path.unlink()
    save(prot=PROT)
    assert_has_the_two_views(dataset := load_dataset(suggested("data info data")[-1]))
    assert dataset.ids == tuple(IDS)


def test_naming_the_labels_keeps_a_feature_with_their_heading():
    labels = pd.DataFrame({"g3": DATA.labels}, IDS)
    save(rna=RNA, prot=PROT, info=labels)
    assert_has_the_two_views(dataset := load_dataset("data", labels="g3"))
    assert dataset.n_classes == 3
    save(rna=RNA.assign(g3=BATCH))
    assert "--labels info.g3 or --labels rna.g3" in refusal(labels="g3")
    assert load_dataset("data", labels="info.g3").view_dims == (24, 40)


@pytest.mark.parametrize("name", ["batch", "Site", "sex", "q7"])
def test_a_column_that_is_not_called_classes_is_the_labels_only_on_request(name):
    notes = [f"note {index}" for index in range(N - 1)]
    described = pd.DataFrame({name: np.array(["a", "b"])[BATCH], "remark": [*notes, notes[0]]}, IDS)
    save(rna=RNA, prot=PROT, metadata=described)
    said = refusal()
    assert f"--labels {name} (2 classes)" in said and "remark" not in said
    assert load_dataset("data", labels=name).n_classes == 2
    np.savez("d.npz", a=RNA, b=PROT, batch=BATCH)
    assert "--labels batch" in refusal("d.npz")


@pytest.mark.parametrize(
    ("first", "second"),
    [("", "A-11D"), ("A-11R-A00Z-07", "A-11D-A011-01"), ("_rna", "_prot"), ("", ".1")],
)
@pytest.mark.parametrize("share", [N // 3, N])
def test_ids_that_are_other_ids_with_a_suffix_draw_a_question(first, second, share):
    save(
        rna=RNA.set_axis([x + first * (i < share) for i, x in enumerate(IDS)]),
        prot=PROT.set_axis([x + second * (i < share) for i, x in enumerate(IDS)]),
    )
    assert re.search(r"Add (--[\w-]+)", refusal())[1] == "--trim-ids"
    assert_has_the_two_views(load_dataset("data", trim_ids=True))
    assert load_dataset("data", trust_ids=True).n_samples == N + share


def test_a_longer_number_is_no_suffix():
    names = [f"P{index}" for index in range(N)]
    save(rna=RNA.set_axis(names)[:12], prot=PROT.set_axis(names)[[x[-1] == "0" for x in names]])
    assert load_dataset("data").n_samples == 14


def write_sparse(group, matrix):
    for part in ("data", "indices", "indptr"):
        group[part] = getattr(matrix, part)


def test_an_unknown_container_is_refused_by_its_name():
    for name, groups in {"a.h5": ("observation/matrix", "sample/matrix"), "b.h5": ("m",)}.items():
        with h5py.File(name, "w") as file:
            for group in groups:
                write_sparse(file.create_group(group), scipy.sparse.csr_array(RNA.to_numpy()))
    Path("c.biom").write_text('{"format": "Biological Observation Matrix 1.0.0"}')
    Path("data/d.rda").write_bytes(gzip.compress(b"RDX3\nX\n"))
    assert "biom convert" in refusal("a.h5") and "biom convert" in refusal("c.biom")
    assert "unknown layout in /m" in refusal("b.h5") and "write.csv" in refusal()
    save(rna=RNA, prot=PROT)
    assert_has_the_two_views(load_dataset(suggested("data info data")[-1]))


@pytest.mark.filterwarnings("ignore")
def test_each_feature_type_of_10x_is_a_view():
    anndata = pytest.importorskip("anndata")
    both = RNA.join(PROT)
    kinds = ["Gene Expression"] * 40 + ["Antibody Capture"] * 24
    with h5py.File("cite.h5", "w") as file:
        write_sparse(
            group := file.create_group("matrix"), scipy.sparse.csc_array(both.T.to_numpy())
        )
        group.update({"shape": both.T.shape, "barcodes": list(IDS)})
        group.update({"features/name": list(both), "features/feature_type": kinds})
    anndata.AnnData(both, var=pd.DataFrame({"feature_types": kinds}, both.columns)).write("c.h5ad")
    for path in ("cite.h5", "c.h5ad"):
        assert_has_the_two_views(load_dataset(path))
    assert load_dataset("c.h5ad", variables="X").view_dims == (64,)


def test_a_category_that_looks_partly_like_numbers_is_no_wrong_cell():
    save(rna=RNA.assign(layer=["1", "2/3", "5", "6"] * 9), prot=PROT)
    assert_has_the_two_views(dataset := load_dataset("data"))
    assert "Not features: layer." in dataset.notes


def test_a_table_lies_as_its_sibling_says():
    save(rna=RNA.T.rename_axis("gene"), prot=PROT.T.rename_axis("Accepted Compound ID"))
    assert_has_the_two_views(load_dataset("data"))


@pytest.mark.parametrize("way", [None, "rows", "columns"])
def test_distances_between_the_samples_open(way):
    for name, view in (("a", RNA), ("b", PROT)):
        distances = scipy.spatial.distance_matrix(view, view).round(2)
        save(**{name: pd.DataFrame(distances, list(IDS), list(IDS))})
    dataset = load_dataset("data", samples_in=way)
    assert dataset.view_dims == (N, N) and dataset.ids == tuple(IDS)


def test_spaces_separate_decimals_in_any_file_and_an_unclear_delimiter_is_asked_for():
    np.savetxt("a.csv", RNA.iloc[:, :2], "%.2f")
    np.testing.assert_equal(load_dataset("a.csv").views[0], RNA.iloc[:, :2].to_numpy(np.float32))
    Path("b.csv").write_text("A1BG|1,2.5\nA2M|2,1.5\n")
    assert "--delimiter" in refusal("b.csv")
    assert load_dataset("b.csv", delimiter=",").ids == ("A1BG|1", "A2M|2")


@pytest.mark.parametrize("samples", [40, 400])
def test_the_marks_within_long_names_are_no_delimiter(samples):
    taxa = [f"k__Bacteria; p__Firmicutes; c__Bacilli; o__; f__; g__{x}; s__" for x in range(30)]
    counts = np.random.default_rng(0).poisson(5, (30, samples)).astype(float)
    pd.DataFrame(counts, taxa).add_prefix("s").to_csv("taxa.csv", index_label="Taxon")
    np.testing.assert_equal(load_dataset("taxa.csv", samples_in="columns").views[0], counts.T)


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_a_view_is_not_dropped_for_how_it_writes_its_numbers(negative):
    narrow = PROT.iloc[:, :12] - PROT.iloc[:, :12].quantile(0.7)
    save(rna=RNA, prot=narrow.map(lambda x: negative.format(f"{-x:.2f}") if x < 0 else f"{x:.2f}"))
    assert "Save them as plain numbers" in refusal()


def test_a_view_is_not_dropped_for_holding_its_rows_in_single_cells():
    np.savetxt("data/rna.txt", RNA, "%.2f")
    np.savetxt("data/prot.txt", PROT, '"' + " ".join(["%.2f"] * PROT.shape[1]) + '"')
    assert "one to a cell" in refusal()


def test_distances_are_not_dropped_for_the_case_of_their_header():
    distances = pd.DataFrame(scipy.spatial.distance.cdist(RNA, RNA), IDS, IDS)
    save(near=distances.rename(columns=str.lower), far=2 * distances)
    assert load_dataset("data").view_dims == (N, N)


def test_ids_that_never_meet_may_be_features():
    for name, table in {"rna": RNA, "more": PROT}.items():
        table.set_axis(range(1, N + 1)).T.to_csv(f"{name}.csv")
    assert "--samples-in columns" in refusal(".")
    assert load_dataset(".", samples_in="columns").n_samples == N


def test_a_last_column_of_text_does_not_keep_a_table_from_being_turned():
    save(rna=RNA.T.assign(taxonomy="Bacteria"), prot=PROT)
    assert_has_the_two_views(load_dataset("data"))


def test_a_sample_is_not_dropped_for_a_column_of_text():
    save(rna=RNA.T.rename_axis("gene").assign(**{IDS[3]: "<0.1"}), prot=PROT)
    assert re.search(f"'g0'.*'<0.1'.*{IDS[3]}", refusal())


def test_a_feature_called_protein_does_not_turn_its_table():
    save(rna=RNA.rename(columns={"g1": "protein"}))
    assert load_dataset("data").view_dims == (40,)


def test_proteins_with_labels_are_samples():
    labels = pd.DataFrame({"label": DATA.labels}, IDS)
    tables = {"a": RNA, "b": PROT, "labels": labels}
    save(**{name: table.rename_axis("protein") for name, table in tables.items()})
    assert_has_the_two_views(load_dataset("data"))


def test_a_view_whose_rows_are_another_tables_features_is_not_dropped():
    save(rna=RNA.T.rename_axis("gene"), cnv=RNA.T.add_suffix("A-11D"))
    assert 'tables."cnv".role = "unused"' in refusal()


def test_a_remark_is_no_id_where_no_other_table_has_it():
    remarks = [f"seen on day {index}" for index in range(N)]
    RNA.to_csv("data/rna.csv", index=False)
    PROT.assign(remark=remarks).to_csv("data/prot.csv", index=False)
    assert_has_the_two_views(load_dataset("data"))


def test_an_array_is_not_dropped_for_a_namesake_or_for_lacking_some_samples():
    save(rna=RNA, prot=PROT)
    np.save("data/weights.npy", np.ones((3, 2)))
    assert_has_the_two_views(load_dataset("data"))
    for name, matrix in {"rna.npy": PROT, "more.npy": PROT[2:]}.items():
        np.save(f"data/{name}", matrix)
        assert f"{name} may hold more" in refusal()
        assert_has_the_two_views(load_dataset(suggested("data info data")[-1]))
        Path("data", name).unlink()


NAMES = [
    "rna",
    "x2",
    "metabData",
    "survival",
    "info",
    "t",
    "pheno",
    "v1",
    "v2",
    "mask_genes",
    "clin",
    "site",
    "type",
    "batch",
]


def write(table, name, has_ids, rng):
    """In a random format and direction."""
    is_numbers = all(kind.kind != "O" for kind in table.dtypes)
    formats = ["csv", "tsv", "txt", "parquet", *(["npy"] if is_numbers and not has_ids else [])]
    suffix = rng.choice(formats)
    path = f"data/{name}.{suffix}"
    if suffix == "npy":
        np.save(path, table.to_numpy().T if rng.random() < 0.3 else table.to_numpy())
    elif suffix == "parquet":
        table.to_parquet(path, index=has_ids)
    else:
        if has_ids:
            table = table.sample(frac=1, random_state=rng.randrange(99))
            if table.shape[1] > 9 and rng.random() < 0.5:
                table = table.T.rename_axis(rng.choice(["gene", None]))
        table.to_csv(path, sep=rng.choice(",;\t"), index=has_ids)


def test_random_folders_are_read_rightly_or_draw_a_question():
    rng, outcomes = random.Random(0), []
    words = np.array(["oak", "elm", "ash"])
    descriptions = [
        CLINICAL,
        CLINICAL.assign(site=words[np.arange(N) % 3], arm=words[BATCH]),
        pd.DataFrame({"plate": BATCH}, IDS),
        pd.DataFrame({"centre": words[BATCH]}, IDS),
    ]
    for _ in range(120):
        shutil.rmtree("data")
        Path("data").mkdir()
        classes = rng.choice([DATA.labels, words[[2, 1, 0]][DATA.labels]])
        tables = [RNA, PROT, *rng.sample(descriptions, rng.randrange(3))]
        names = rng.sample([x for x in NAMES if x != "type"], len(tables))
        if rng.random() < 0.7:
            tables.append(pd.DataFrame({rng.choice(["label", "subtype", "z"]): classes}, IDS))
            names.append(rng.choice(["labels", "type", "k"]))
        has_ids = rng.random() < 0.6
        for table, name in zip(tables, names, strict=True):
            write(table, name, has_ids, rng)
        try:
            assert_has_the_two_views(load_dataset("data"))
        except InputError as error:
            assert re.search("--[a-z]|in a card", str(error)), error
            outcomes.append("asked")
        else:
            outcomes.append("read")
    assert outcomes.count("read") > 50 and "asked" in outcomes


def commands(line):
    """The arguments of every command that a question prints."""
    lines = bench(line, code=2).stderr.splitlines()
    return [shlex.split(text)[1:] for text in lines if text.startswith("  bench ")]


@pytest.mark.parametrize("width", [33, 150])
def test_a_wide_table_of_codes_and_measurements_draws_a_command_for_each_reading(width):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, (N, width // 3))
    info = pd.DataFrame(np.c_[codes, rng.random((N, width - width // 3))], IDS).add_prefix("q")
    save(rna=pd.DataFrame(rng.random((N, 160)), IDS).add_prefix("g"), info=info)
    as_view, as_description = commands("data info data")
    assert load_dataset(as_view[-1]).view_dims == (width, 160)
    assert load_dataset(as_description[-1]).view_dims == (160,)


def test_wide_tables_of_counts_or_of_mutations_are_views_unasked():
    rng = np.random.default_rng(0)
    matrices = {
        "rna": rng.random((N, 160)),
        "taxa": rng.poisson(np.geomspace(0.1, 500, 60), (N, 60)),
        "mutations": rng.integers(0, 2, (N, 50)),
        "mirna": np.c_[np.zeros((N, 20)), rng.random((N, 20))],
    }
    save(**{name: pd.DataFrame(x, IDS).add_prefix(name) for name, x in matrices.items()})
    assert load_dataset("data").view_dims == (40, 50, 160, 60)


def test_a_narrow_table_draws_a_command_for_each_reading():
    for name, values in {"fou": RNA, "mor": CLINICAL.iloc[:, 1:]}.items():
        np.savetxt(f"data/{name}", values)
    offered = commands("data info data")
    assert [load_dataset(command[-1]).view_dims for command in offered] == [(40, 3), (40,)]
    np.save("data/zer.npy", CLINICAL.iloc[:, :3] + 1)
    for command in commands("data info data"):
        bench("", *command)


PROSE = "A pump, run hot, for a day\nIt logs heat (°C), and noise\nOne row, one cycle, no more\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_prose_beside_the_tables_is_named_as_not_used(encoding):
    save(rna=RNA, prot=PROT)
    Path("data/rig.txt").write_text(PROSE, encoding)
    assert_has_the_two_views(dataset := load_dataset("data"))
    assert "Not used: rig." in dataset.notes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", "sample,µ\na,1\n".encode("cp1252")),
        ("x.csv", b"sample,a\n"),
        ("x.csv", b"sample,a\nb,1\nc,2\nd,3,4\n"),
        ("x.xlsx", b"PK broken"),
        ("x.npy", b"broken"),
        ("x.rds", b"foreign"),
    ],
)
def test_a_faulty_file_that_variables_leaves_out_stops_nothing(name, content):
    save(rna=RNA, prot=PROT)
    Path("data", name).write_bytes(content)
    fault = refusal()
    assert_has_the_two_views(dataset := load_dataset("data", variables="rna,prot"))
    assert re.search(r"Not used: x|not read: x", " ".join(dataset.notes))
    assert refusal(variables="rna,x") == fault


def test_a_faulty_file_that_may_hold_the_labels_is_not_skipped():
    save(rna=RNA, prot=PROT)
    Path("data/info.csv").write_text("sample,stage\né,1\n", "cp1252")
    assert "--encoding" in refusal(variables="rna,prot", labels="stage")
    Path("data/info.csv").rename("data/labels.csv")
    assert "--encoding" in refusal(variables="rna,prot")


@pytest.mark.parametrize("labels", [None, "Groups"])
@pytest.mark.parametrize("ids", [IDS, "other " + IDS])
def test_naming_the_labels_does_not_bring_back_what_variables_leaves_out(ids, labels):
    groups = np.array(["a", "b", "c"])[DATA.labels]
    lipids = (2 * PROT).add_prefix("l").assign(Groups=np.array(["a", "b"])[BATCH]).set_axis(ids)
    save(rna=RNA.assign(Groups=groups), prot=PROT, lipids=lipids)
    assert_has_the_two_views(dataset := load_dataset("data", variables="rna,prot", labels=labels))
    assert dataset.n_classes == 3 and "Not used: lipids." in dataset.notes


def test_a_view_that_is_left_out_still_gives_labels_that_no_other_table_has():
    save(rna=RNA, prot=PROT, lipids=(2 * PROT).add_prefix("l").assign(label=DATA.labels))
    assert load_dataset("data", variables="rna,prot").n_classes == 3


@pytest.mark.parametrize("step", [1, 0.5])
def test_the_advised_labels_work_where_views_have_the_same_headings(step):
    rng = np.random.default_rng(0)
    for name in ("heat", "noise"):
        np.savetxt(f"data/{name}.txt", step * rng.integers(0, 5, (N, 40)), "%g")
    np.savetxt("data/profile.txt", np.c_[DATA.labels, BATCH], "%d")
    advice = refusal(variables="heat,noise")
    first, second = (shlex.split(x)[0] for x in re.findall(r"--labels (.*?) \(", advice))
    for labels, expected in ((first, DATA.labels), (second, BATCH)):
        dataset = load_dataset("data", variables="heat,noise", labels=labels)
        assert dataset.view_dims == (40, 40) and dataset.labels.tolist() == expected.tolist()
