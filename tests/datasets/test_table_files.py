"""A table per view, as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench

from imvc.datasets import InputError, load_dataset

GENES = "id,g1,g2,g3\n007,1.5,2,-3\nNA,4.25,5,6\n=1+1,7,8.5,9\nJosé,0.125,1,2e3\n"
LIPIDS = "id,l1,l2\nJosé,10,20\nx,30,40\n007,50,60\n"
LABELS = "id,label\nx,b\n007,a\nNA,b\n=1+1,a\nJosé,a\n"
IDS = ("007", "NA", "=1+1", "José", "x")
GAP = [np.nan] * 3
VIEWS = (
    np.array([[1.5, 2, -3], [4.25, 5, 6], [7, 8.5, 9], [0.125, 1, 2e3], GAP]),
    np.array([[50, 60], GAP[:2], GAP[:2], [10, 20], [30, 40]]),
)


def load(genes=GENES, lipids=LIPIDS, labels=LABELS, **options):
    Path("study").mkdir(exist_ok=True)
    for name, content in (("genes", genes), ("lipids", lipids), ("labels", labels)):
        if content is not None:
            data = content.encode() if isinstance(content, str) else content
            Path("study", f"{name}.csv").write_bytes(data)
    return load_dataset("study", **options)


def assert_is_study(dataset):
    assert dataset.ids == IDS and dataset.labels.tolist() == [0, 1, 0, 0, 1]
    np.testing.assert_equal(dataset.views, VIEWS)


SAVED = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "title": lambda text: (
        f"Mouse study, 2024 (draft)\n\n{text}" if "g1" in text else f"Mice\n{text}"
    ),
    "padded title": lambda text: "Mice" + "," * text.split("\n")[0].count(",") + f"\n{text}",
    "empty rows": lambda text: text.replace("\n", "\n\n", 2) + ",\n \n",
    "upper-case header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "spaces": lambda text: text.replace(",", " , "),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "blank id heading": lambda text: text[2:],
    "no header": lambda text: text[text.index("\n") + 1 :],
    "quoted": lambda text: "".join(f'"{x}"\n'.replace(",", '","') for x in text.splitlines()),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_the_result_is_the_same(way):
    assert_is_study(load(*map(SAVED[way], (GENES, LIPIDS, LABELS))))


def frames():
    texts = {"genes": GENES, "lipids": LIPIDS, "labels": LABELS}
    for name, text in texts.items():
        Path("table.csv").write_text(text, encoding="utf-8")
        yield name, pd.read_csv("table.csv", dtype={"id": str}, keep_default_na=False)


def test_a_workbook():
    with pd.ExcelWriter("study.xlsx") as workbook:
        pd.DataFrame({"Sent by the lab": ["in May"]}).to_excel(
            workbook, sheet_name="Cover", index=False
        )
        for name, frame in frames():
            frame.to_excel(workbook, sheet_name=name, index=False, startrow=2, startcol=1)
            workbook.sheets[name]["B1"] = "A title"
            for cell in workbook.sheets[name]["B"][2:] * (name == "genes"):
                cell.data_type = "s"  # elsewhere, =1+1 is written as a formula without a result
    assert_is_study(load_dataset("study.xlsx"))


def test_parquet_files_with_the_ids_as_their_index():
    for name, frame in frames():
        frame.set_index("id").to_parquet(f"{name}.parquet")
    assert_is_study(load_dataset(["genes.parquet", "lipids.parquet", "labels.parquet"]))


def test_another_encoding_is_named_and_can_be_given():
    tables = [text.encode("cp1252") for text in (GENES, LIPIDS, LABELS)]
    with pytest.raises(InputError, match="not utf-8 text.*--encoding"):
        load(*tables)
    assert_is_study(load(*tables, encoding="windows-1252"))


def test_samples_in_columns():
    def flipped(text):
        columns = zip(*(line.split(",") for line in text.splitlines()), strict=True)
        return "".join(",".join(column) + "\n" for column in columns)

    assert_is_study(load(flipped(GENES), flipped(LIPIDS)))
    assert_is_study(load(flipped(GENES), flipped(LIPIDS), samples_in="columns"))


def test_lines_longer_than_a_csv_field_may_be():
    header = ",".join(f"{'gene' * 300}{index}" for index in range(150))
    dataset = load(f"id,{header}\na{',1' * 150}\nb{',2' * 150}\n", None, None)
    assert dataset.view_dims == (150,) and dataset.ids == ("a", "b")


def test_a_label_column_is_never_a_feature():
    dataset = load("id,g,Class\na,1,0\nb,2,1\nc,3,1\n", "id,class,l\nd,0,5\nb,1,6\n", None)
    assert dataset.view_dims == (1, 1) and dataset.labels.tolist() == [0, 1, 1, 0]


def test_without_ids_rows_go_by_position_and_an_empty_row_is_a_gap():
    dataset = load("0,1,2\n1,2,3\n,,\n4,5,6\n", "7\n8\n9\n", "wt\nko\nwt\n")
    np.testing.assert_equal(dataset.views, ([[1, 2, 3], GAP, [4, 5, 6]], [[7], [8], [9]]))
    assert dataset.ids is None


def test_labels_without_a_header_keep_a_first_class_of_one():
    assert load("a,b\n1,2\n3,4\n5,6\n", None, "1\n2\n2\n").labels.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("genes", "lipids", "message"),
    [
        (GENES + "007,1,2,3\n", LIPIDS, "'007'.* 2 rows"),
        (GENES, LIPIDS.replace("007", "7"), "'007'.*lipids.*'7'.*--loose-ids"),
        (GENES, LIPIDS.replace("José", "JOSÉ"), "'José'.*lipids.*'JOSÉ'.*--loose-ids"),
        (GENES, "id,l\nmouse-a,1\nmouse-b,2\n", " 0 .* 4 ids.*genes"),
        (GENES.replace("8.5", "n.d."), LIPIDS, "'g2'.*'n.d.'.*=1.1"),
        (GENES.replace("8.5", "inf"), LIPIDS, "infinite.*'=1.1'.*'g2'"),
        (GENES + "y,NA,NA,NA\n", LIPIDS, "sample 'y' has no view"),
        (GENES + "Total,1,2,3\n", LIPIDS, "'Total'.*--trust-ids"),
        (GENES + ",1,2,3\n", LIPIDS, "row 5.*no id"),
        (GENES + "Source: the lab\n", LIPIDS, "'Source: the lab'"),
        (GENES, "l1,l2\n1,2\n", "lipids.*--id-column"),
        (GENES, 'id,l\n007,"1,234"\nNA,"5,678"\n', "--decimal"),
        (GENES, "id,l,m\n007,1%,2\nNA,5%,3\n", "'l'.*'1%'"),
        (GENES, "id,l\n", "no rows"),
        (GENES, "", "is empty"),
        ("a,b\n1,2\n3,4\n", "c\n1\n", "genes 2, lipids 1"),
        ("a,b\n1,2\n3,4\n", "c\n1,5\n2,5\n", "--header no"),
        ("mouse,a\n1,2\n2,4\n", "mouse,b\n2,5\n1,6\n", "--id-column mouse or --id-column none"),
    ],
)
def test_faults_are_named(genes, lipids, message):
    with pytest.raises(InputError, match=message):
        load(genes, lipids, None)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2"], {"decimal": "."}, [1234, 2]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1,234.5", "−2"], {}, [1234.5, -2]),
        (["TRUE", "false"], {}, [1, 0]),
    ],
)
def test_numbers(cells, options, values):
    dataset = load("id;x\na;{}\nb;{}\n".format(*cells), None, None, **options)
    np.testing.assert_allclose(dataset.views[0][:, 0], values, rtol=1e-6)


def test_info_shows_the_overlap_and_the_pattern():
    load()
    text = bench("data info study").stdout
    for part in (
        "5 samples, 2 of them complete",
        "genes has 4, and shares 2 with lipids",
        "████·",
        "██··█",
    ):
        assert part in text


def test_a_mask_table_goes_by_id_and_view_name():
    Path("mask.csv").write_text("id,lipids,genes\nb,0,1\na,1,0\n")
    dataset = load("id,g\na,1\nb,2\n", "id,l\na,1\nb,2\n", None, mask_file="mask.csv")
    assert dataset.masks[0].tolist() == [[False, True], [True, False]]
