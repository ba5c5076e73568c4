"""Tables as laboratories publish them, and what must never become a feature."""

import gzip
import re
import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy
from toys import bench, blobs, cell

from imvc.datasets import InputError, load_dataset
from imvc.datasets.info import account

DATA = blobs(24, (6, 4))
IDS = pd.Index([f"P{index:02}" for index in range(24)], name="sample")
RNA, PROT = (
    pd.DataFrame(view.astype(float).round(2), IDS).add_prefix(letter)
    for view, letter in zip(DATA.views, "gm", strict=True)
)
LABELS = pd.DataFrame({"label": np.array(["bas", "her", "lum"])[DATA.labels]}, IDS)


@pytest.fixture(autouse=True)
def folder():
    Path("d").mkdir()


def save(suffix=".csv", how=None, **tables):
    for name, table in tables.items():
        table.to_csv(f"d/{name}{suffix}", **how or {})


def read(path="d", labelled=True, **options):
    """Checks the views and the labels, and returns all that the user is told."""
    dataset = load_dataset(path, **options)
    order = np.argsort(dataset.ids) if dataset.ids else slice(None)
    views = sorted((view[order] for view in dataset.views), key=lambda view: -view.shape[1])
    np.testing.assert_equal(views, [x.to_numpy(np.float32) for x in (RNA, PROT)])
    assert not labelled or dataset.labels[order].tolist() == DATA.labels.tolist()
    return "\n".join(account(dataset))


def refusal(path="d", **options):
    with pytest.raises(InputError) as error:
        _ = load_dataset(path, **options).classes
    return str(error.value)


def card(text):
    Path("card.TOML").write_text(f'path = "d"\n{text}')
    return "card.TOML"


R = {"sep": " ", "quoting": 2, "index_label": False}


@pytest.mark.parametrize(
    ("suffix", "how"), [(".CSV", {}), (".csv.gz", {}), ("", {"sep": "\t"}), (".txt", R)]
)
@pytest.mark.parametrize("turned", [False, True])
def test_formats_in_either_direction(suffix, how, turned):
    rna, prot = (x.T if turned else x for x in (RNA, PROT[::-1]))
    save(suffix, how, rna=rna, prot=prot, labels=LABELS)
    Path("d/plot.png").write_bytes(b"\x89PNG")
    said = read()
    assert said.count(f"samples in {'columns' if turned else 'rows'}") == 2 and "plot.png" in said


def test_aligned_spaces_and_numpys_comment_header():
    np.savetxt("d/a.txt", RNA, "%8.2f")
    np.savetxt("d/b.txt", PROT, "%.2f", header=" ".join(PROT))
    np.savetxt("d/labels.txt", DATA.labels)
    assert "by position" in read() and load_dataset("d").features["b"] == list(PROT)


def test_a_column_of_words_with_spaces_is_one_column():
    save(how={"index": False}, rna=RNA, prot=PROT)
    Path("d/labels.txt").write_text("".join(f"type {x}\n" for x in DATA.labels))
    read()


def test_semicolons_in_names_and_a_header_that_starts_like_a_comment():
    taxa = RNA.add_prefix("k__Bacteria; p__Firmicutes; c__").T.rename_axis("#OTU ID")
    save(rna=taxa, prot=PROT.T.rename_axis("#"))
    read(labelled=False)


def test_cbioportal():
    for name, table in (("rna", RNA), ("cnv", PROT.set_axis(RNA.columns[:4], axis=1))):
        table = table.T.rename_axis("Hugo_Symbol")
        table.insert(0, "Entrez_Gene_Id", 1000 + 77 * np.arange(len(table)))
        save(".txt", {"sep": "\t"}, **{name: table})
    assert "Entrez_Gene_Id" in read(labelled=False)
    rows = "".join(f"D{x}\t{x}\t{label}\n" for x, label in LABELS["label"].items())
    Path("d/clinical.txt").write_text(f"#a\tb\tc\n#1\t1\t1\nPATIENT_ID\tSAMPLE_ID\tSUBTYPE\n{rows}")
    read()
    read(samples_in="columns")


def test_columns_that_describe_features_may_stand_anywhere():
    rna = RNA.T.assign(Length=np.arange(6) * 90, Geneid=RNA.columns, note="checked")
    rna.to_csv("d/rna.csv", index=False)
    save(prot=PROT.T)
    assert "Not samples of rna: Length, note." in read(labelled=False)
    save(prot=PROT.assign(Total=PROT.sum(axis=1)).T)
    assert "'Total'" in refusal()


def test_headings_that_could_be_samples_or_features_draw_a_question():
    save(a=RNA.rename_axis(None), b=2 * RNA.rename_axis(None)[4:])
    assert "--samples-in columns" in refusal()
    assert load_dataset("d", samples_in="rows").n_samples == 24
    save(labels=LABELS)
    assert load_dataset("d").view_dims == (6, 6)


def test_each_table_has_its_own_direction_and_role():
    survival = pd.DataFrame({"days": DATA.labels * 100 + np.arange(24) % 5, "event": 1}, IDS)
    genes = pd.DataFrame({"start": np.arange(6) * 50, "arm": "p"}, RNA.columns)
    save(rna=RNA.T, prot=PROT, survival=survival, labels=LABELS, genes=genes)
    said = read()
    assert re.search("metadata.*: survival", said) and "Not used: genes" in said
    assert load_dataset("d", variables="rna,survival").view_dims == (6, 2)


def test_a_subfolder_per_view():
    for name, table in (("rna", RNA), ("prot", PROT)):
        Path("d", name).mkdir()
        save(**{f"{name}/matrix": table.T, f"{name}/metadata": LABELS})
    assert "rna/matrix" in read()


def test_ids_that_r_has_changed():
    save(rna=RNA, prot=PROT.rename(index=lambda x: x.replace("P", "p.")), labels=LABELS)
    assert "--loose-ids" in refusal()
    read(loose_ids=True, variables="rna,prot")


def test_train_and_test_parts_match_their_columns_by_name():
    save(rna_te=RNA[20:].iloc[:, ::-1], rna_tr=RNA[:20], prot_test=PROT[20:], prot_train=PROT[:20])
    Path("d/rna_featname.csv").write_text("\n".join(RNA.columns))
    assert "Not used: rna_featname" in read(labelled=False)


def test_a_long_table():
    parts = [x.melt(ignore_index=False).assign(view=name) for name, x in (("a", RNA), ("b", PROT))]
    save(omics=(long := pd.concat(parts).join(LABELS)))
    read()
    save(omics=long.rename(columns={"value": "reading"}))
    assert "pivot it" in refusal()
    save(omics=long.assign(view=["A", *long["view"][1:]]))
    assert "Spell each one way" in refusal()


LEAKS = {
    "": np.arange(24),
    "No.": np.arange(24) * 7 % 24,
    "serial": 100 + np.delete(np.arange(26), [3, 9]),
    "code": np.array([0.5, -1, 7])[DATA.labels],
    "empty": np.nan,
}


@pytest.mark.parametrize("name", LEAKS)
def test_what_gives_the_answer_away_is_left_out_and_named(name):
    rna = RNA.reset_index()
    rna.insert(0, name, LEAKS[name])
    rna.to_csv("d/rna.csv", index=False)
    save(prot=PROT, labels=LABELS)
    assert f": {name or 'the unnamed column'}." in read()
    if name not in ("", "empty"):
        assert load_dataset(card(f'tables.rna.keep = ["{name}"]')).view_dims == (4, 7)


def test_one_hot_labels_and_masks_are_no_features_but_a_good_predictor_is():
    one_hot = pd.get_dummies(LABELS, dtype=int).add_prefix("is_")
    mask = pd.DataFrame({"rna": 1, "prot": np.arange(24) % 2}, IDS)
    save(rna=RNA.join(one_hot), prot=PROT, labels=one_hot, coded=one_hot, mask=mask)
    read()
    Path("d/coded.csv").unlink()
    assert load_dataset("d").masks[0].sum(axis=0).tolist() == [12, 24]
    save(rna=RNA.assign(near=DATA.labels + 0.01 * RNA["g0"], first=one_hot.iloc[:, 0]))
    assert load_dataset("d").view_dims == (4, 8)


def test_labels_in_the_last_column_of_every_view():
    for name, table in (("a", RNA), ("b", PROT)):
        joined = pd.concat([pd.DataFrame(table.to_numpy()), pd.DataFrame(DATA.labels)], axis=1)
        joined.to_csv(f"d/{name}.csv", index=False)
    read()


def test_leaks_in_array_files():
    views = [np.c_[np.arange(24), RNA], np.zeros((0, 0)), np.c_[PROT, DATA.labels + 1]]
    scipy.io.savemat("d.mat", {"X": cell(views), "Y": DATA.labels})
    said = read("d.mat")
    assert all(part in said for part in ("count the rows", "recode the labels", "X{2} (empty)"))


def test_stray_bytes_and_matlab_objects_are_named():
    scipy.io.savemat("d.mat", {"X": cell([RNA.to_numpy(), PROT.to_numpy()]), "Y": DATA.labels})
    small = struct.Struct("<HH4s").pack
    content = struct.pack("<4I", 6, 8, 17, 0) + small(1, 4, b"when") + small(1, 4, b"MCOS")
    with Path("d.mat").open("ab") as file:
        file.write(struct.pack("<II", 14, len(content)) + content + bytes(20))
    said = read("d.mat")
    assert "when (a MATLAB object)" in said and "20 stray bytes" in said


def test_a_folder_of_numpy_files():
    np.save("d/view1.npy", RNA.to_numpy())
    scipy.sparse.save_npz("d/view2.npz", scipy.sparse.csr_array(PROT.to_numpy()))
    np.savetxt("d/labels.txt", DATA.labels)
    read()
    assert load_dataset("d/view2.npz", samples_in="rows").view_dims == (4,)


@pytest.mark.filterwarnings("ignore")
def test_anndata_and_mudata_are_joined_by_name():
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    rna, prot = anndata.AnnData(RNA, obs=LABELS.copy()), anndata.AnnData(PROT[::-1])
    rna.obsm["pca"] = np.ones((24, 2))
    rna.write("d/rna.h5ad"), prot.write("d/prot.h5ad")
    read()
    mudata.MuData({"rna": rna, "prot": prot}).write("d.h5mu")
    assert "mod.rna.obsm.pca" in read("d.h5mu")
    read("d.h5mu", variables="mod.rna.X,mod.prot.X", labels="mod.rna.obs.label.codes")
    mudata.MuData({"rna": rna, "prot": prot[4:].copy()}).write("d.h5mu")
    assert load_dataset("d.h5mu").present.sum(axis=0).tolist() == [24, 20]


def test_unlabelled_samples_are_clustered_and_not_scored():
    labels = LABELS[2:].replace({"bas": "é"})
    labels.iloc[:3, 0] = ["NA", "", "e\u0301"]
    save(rna=RNA, prot=PROT, labels=labels)
    dataset = load_dataset("d")
    assert dataset.n_classes == 3 and (dataset.labels < 0).sum() == 4
    table = bench("run --methods kmeans --datasets d --rates 0 --seeds 0").stdout
    assert "100.00" in table and "not scored: 4" in table
    bench("data export d out.mat")
    assert load_dataset("out.mat").labels.tolist() == dataset.labels.tolist()
    save(labels=labels.replace({"NA": "her."}))
    assert re.search(r"'her'.*'her\.'", refusal())


@pytest.mark.parametrize("change", [lambda x: (x * 100).round() + 1e12, lambda x: x * 1e-50])
def test_values_that_float32_would_flatten_survive(change):
    save(rna=change(RNA))
    np.savez("d.npz", X=change(RNA), Y=DATA.labels)
    for path in ("d", "d.npz"):
        np.testing.assert_allclose(load_dataset(path).views[0], scipy.stats.zscore(RNA), atol=1e-5)


def test_a_workbook_is_sized_by_its_content_and_a_gz_file_by_what_it_unpacks_to():
    RNA.to_excel("rna.xlsx")
    workbook = openpyxl.load_workbook("rna.xlsx")
    workbook.active["XFD200000"].number_format = "0.00"
    workbook.save("rna.xlsx")
    assert load_dataset("rna.xlsx").view_dims == (6,)
    Path("big.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**5))
    assert "--max-gb" in refusal("big.csv.gz", max_gb=1e-4)


def test_a_written_card_reads_the_same_and_can_be_edited():
    holed = PROT.assign(extra=[np.nan, *np.linspace(0, 1, 23)])
    save(rna=RNA.T, prot=holed, labels=LABELS)
    assert "prot lacks 1 of its single values" in bench("data info d --card cards/d.toml").stdout
    text = Path("cards/d.toml").read_text()
    Path("cards/d.toml").write_text(text.replace("prot]", 'prot]\nleave_out = "extra"'))
    assert "as the card says: extra" in read("cards/d.toml")
    assert "they were edited: d.toml" in bench("data info d --card cards/d.toml").stderr

    save(rna=(counts := RNA.abs().round() + 1).T)
    dataset = load_dataset(card('tables.prot.fill = "mean"\ntables.rna.scaling = "log_cpm"'))
    expected = np.log1p(1e6 * counts.div(counts.sum(axis=1), axis=0))
    np.testing.assert_allclose(dataset.views[1], expected, 1e-5)
    assert dataset.views[0][0, 4] == pytest.approx(0.5)
    assert "Did you mean 'rna'" in refusal(card('tables.rn.fill = "mean"'))
    assert "Did you mean 'extra'" in refusal(card('tables.prot.leave_out = "extar"'))


def test_a_feature_seen_in_a_few_samples_is_no_copy_of_the_labels():
    lone = pd.DataFrame(np.nan, IDS, ["a", "b", "c", "one per class"])
    for label in range(3):
        first = np.flatnonzero(DATA.labels == label)[0]
        lone.iloc[first, [label, 3]] = 17.5 + label
    save(rna=RNA.join(lone), labels=LABELS)
    assert load_dataset("d").view_dims == (10,)


def test_a_copy_of_the_labels_is_left_out_although_it_has_gaps():
    code = np.where(np.arange(24) < 5, np.nan, DATA.labels + 0.5)
    ticks = pd.get_dummies(LABELS, dtype=float).replace(0, np.nan).add_suffix("_ticked")
    save(rna=RNA.assign(code=code), prot=PROT.join(ticks), labels=LABELS)
    read()


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y", "%m.%d.%y", "%Y.%m.%d", "%Y%m%d", "%m.%Y", "%d/%m/%Y"]
)
@pytest.mark.parametrize("how", [{}, {"sep": ";", "decimal": ","}])
def test_a_column_of_dates_is_left_out_and_named(form, how):
    dates = pd.date_range("2021-03-01", periods=23, freq="11D").strftime(form)
    save(how=how, rna=RNA.assign(collected=["", *dates]), prot=PROT, labels=LABELS)
    assert "collected" in read()


def test_dates_do_not_decide_the_decimal_mark_and_a_card_keeps_what_only_looks_like_them():
    Path("d/a.csv").write_text("id;x;day\na;1,234;01.03.2021\nb;2,345;02.03.2021\nc;3;03.03.2021\n")
    assert "--decimal" in refusal()
    save(a=RNA.assign(reads=20210301 + np.arange(24) % 5 * 100))
    assert load_dataset("d").view_dims == (6,)
    assert load_dataset(card('tables.a.keep = ["reads"]')).view_dims == (7,)
