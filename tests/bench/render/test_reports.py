import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from stored import fill, made_up, over_seeds
from toys import bench

from imvc.bench import plot, report
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.bench.render.figures.style import method_style
from imvc.bench.render.latex import escape, to_latex, unprintable
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.datasets.catalogue import CATALOGUE, PAPER
from imvc.methods.core.shipped import CLASSICAL, citation

NAMES = ["a_b&c%", "x|y", "<script>", "=1+1", "$\\frac{a$ #^~", "[b]*λ*", "../_up_"]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def cells_of(html):
    class Cells(HTMLParser):
        def handle_data(self, data):
            texts.append(data)

    texts = []
    Cells().feed(html)
    return texts


def compile_tables(options="twocolumn"):
    """Every .tex of the report in one document. Returns LaTeX's log."""
    inputs = "".join(
        rf"\input{{{path.as_posix()}}}" for path in sorted(Path("reports").glob("*.tex"))
    )
    Path("paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,amssymb}}"
        rf"\begin{{document}}Text.{inputs}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-1500:]
    return Path("paper.log").read_text("latin-1")


def fill_odd_names():
    fill(
        made_up(f"m{index}", 0.1 * index, method_title=name, dataset=dataset, rate=rate)
        for index, name in enumerate(NAMES)
        for dataset in (NAMES[4], NAMES[6])
        for rate in (0.3, 0.5)
    )


@pytest.mark.slow
def test_odd_names_stay_text():
    fill_odd_names()
    printed = bench("report").stdout
    markdown = MarkdownIt().enable("table").render(Path("reports/table1.md").read_text("utf-8"))
    page = Path("reports/index.html").read_text("utf-8")
    for name in NAMES:
        assert name in printed and name in cells_of(markdown) and name in cells_of(page)
    assert "<script" not in markdown and page.count("<script") == 1
    in_csv = pd.read_csv("reports/table1.csv")["method"][: len(NAMES)].tolist()
    assert in_csv == [name.replace("=1", "'=1") for name in NAMES]
    bench("plot rates")
    assert len(list(Path("reports").glob("rates*.pdf"))) == 2
    assert {path.parent.name for path in Path().rglob("*.pdf")} == {"reports"}


@needs_latex
@pytest.mark.slow
def test_odd_names_and_every_letter_that_we_claim_compile():
    fill_odd_names()
    bench("report")
    letters = [escape(chr(code)) for code in range(32, 0x2300) if chr(code).isprintable()]
    letters = [latex for latex in letters if not unprintable(latex)]
    assert set(map(escape, "ŁąęśżőřßÅλ₁≥")) <= set(letters)
    Path("reports/letters.tex").write_text(" ".join(letters))
    assert "Missing character" not in compile_tables()


@needs_latex
@pytest.mark.slow
def test_every_deep_method_on_five_datasets_fits_the_page():
    rng = np.random.RandomState(0)
    fill(
        run
        for name in list(BUILT_IN)[3:]
        for dataset in PAPER
        for rate in (0.3, 0.5, 0.7)
        for run in over_seeds(name, rng.uniform(0.4, 0.6, 3), dataset=dataset, rate=rate)
    )
    bench("report --published")
    for log in map(compile_tables, ["onecolumn", "twocolumn"]):
        assert "Overfull" not in log and "too large" not in log
    latex = Path("reports/table1.tex").read_text()
    assert min(map(int, re.findall(r"fontsize\{(\d+)", latex))) == 7 and "resizebox" not in latex
    assert Path("reports/table1.md").read_text("utf-8").count("| Method |") > 1


@needs_latex
@pytest.mark.slow
def test_the_tables_of_the_other_studies_compile():
    quick = "--seeds 0 --set epochs=1 --set hidden=4"
    bench(f"ablate dcp {quick}")
    bench(f"views dcp {quick}")
    bench(f"sweep dcp --grid lambda_rec=0.1,1 {quick}")
    assert len(list(Path("reports").glob("*.csv"))) == 4 and "Overfull" not in compile_tables()


def test_letters_that_latex_lacks_are_named_once():
    fill([made_up("a", method_title="方法"), made_up("b", method_title="Метод")])
    assert bench("report").stderr.count("XeLaTeX") == 1
    assert "方法" in Path("reports/table1.tex").read_text("utf-8")


def test_published_figures_are_labelled_and_never_ranked():
    fill([made_up("hsacc", 0.27), made_up("dcp", 0.2), made_up("graph", 0.3)])
    tables = report(published=True)
    published = tables["published"]
    assert published["method"].tolist() == ["DCP", "DCP", "HSACC"]
    assert published["published ACC"].tolist()[1:] == [23.07, 28.11]
    assert published["difference ACC"].iloc[2] == pytest.approx(-1.11)
    assert (
        "sample mask, at the checkpoint of highest agreement" in published["ours protocol"].iloc[2]
    )
    assert "hsacc mask, best checkpoint" in published["published protocol"].iloc[2]
    assert (
        "**" not in Path("reports/published.md").read_text("utf-8") and len(tables["table1"]) == 3
    )


def test_filters():
    fill(
        made_up(method, dataset=dataset, rate=rate, mask_protocol=mask)
        for method in ("hsacc", "comp")
        for dataset in ("landuse_21", "mfeat")
        for rate in (0.3, 0.5)
        for mask in ("sample", "hsacc")
    )
    table = report(methods="COMP", datasets="LandUse-21", rates=0.3, mask="hsacc")["table1"]
    assert table[["method", "rate", "mask"]].to_numpy().tolist() == [["COMP", 0.3, "hsacc"]]
    assert "Mfeat ACC" not in table
    assert "Did you mean" in bench("report --methods hsac", code=2).stderr
    assert "at rates 0.3, 0.5" in bench("report --rates 0.9", code=2).stderr


def test_the_page_is_offline_and_shows_failures_with_their_command():
    fill([made_up("comp"), made_up("dcp", status="failed", error="<b>boom</b>", seed=3)])
    bench("report")
    page = Path("reports/index.html").read_text("utf-8")
    assert "&lt;b&gt;boom" in page and "http" not in page
    assert (
        "--methods dcp --datasets landuse_21 --views 1,2 --mask sample --rates 0.5 --seeds 3"
        in page
    )
    assert Path("reports/references.bib").read_text("utf-8").count("@") == 3


def test_every_method_and_dataset_has_a_reference(checkout):
    lines = (checkout / "bench/analysis/references.bib").read_text("utf-8").splitlines()
    cited = {name for line in lines if line.startswith("% ") for name in line.split()[1:]}
    cited |= {name for name in BUILT_IN if citation(name).startswith("@")}
    assert cited == {*BUILT_IN, *CLASSICAL, *CATALOGUE} - {"random", "kmeans"}


def test_no_two_methods_look_alike():
    styles = [tuple(method_style(name).values()) for name in (*BUILT_IN, *CLASSICAL)]
    assert len(set(styles)) == len(styles)


def test_latex_sets_numbers_as_numbers_and_text_as_text():
    cells = [Value(-1.5, 0.25), Value("-1 ± 2"), Value(float("nan"))]
    rows = [Line(("a",), cells), Line(("b",), [Value(1.0)] * 3)]
    table = Table(Caption(""), ("",), [("", "")] * 3, rows, pd.DataFrame())
    negative, text, absent = re.search(r"^a & (.*) ..$", to_latex(table, ""), re.M)[1].split(" & ")
    assert negative == r"$-$1.50\spread{0.25}"
    assert text.startswith("-1 ") and "spread" not in text and "endash" in absent


@pytest.mark.slow
def test_methods_that_differ_from_their_released_code_are_marked_in_every_table():
    marked = [name for name in BUILT_IN if find_method(name).contract.caveat]
    assert marked == ["rpcic", "mrl_cal", "mcac", "concur"]
    assert all(f"{name}*" in bench("list methods").stdout for name in marked)
    bench("run --methods rpcic,random --rates 0.5 --seeds 0-2 --set epochs=1")
    for name in ("table1", "table1_tests"):
        assert "released code (8d9cc06)" in Path(f"reports/{name}.md").read_text("utf-8")


@pytest.mark.slow
def test_a_run_without_a_time_is_not_put_down_to_other_hardware():
    untimed = over_seeds("comp", [0.4, 0.5], fit_seconds=None)
    fill(untimed)
    assert "no training time" in bench("plot time", code=2).stderr
    fill(over_seeds("hsacc", [0.5, 0.6]))
    bench("plot time")
    (caption,) = Path("reports").glob("**/captions/time*.json")
    text = caption.read_text("utf-8")
    assert "No time is stored for 2 of the runs" in text and "other hardware" not in text


@needs_latex
@pytest.mark.slow
def test_a_figure_of_the_whole_board_has_a_short_legend_and_compiles_with_graphicx_alone():
    (points,) = plot("rates", reference=True, datasets="cub", mask="sample").values()
    assert points["row"].nunique() == 8
    assert "Left out: " in Path("reports/captions/rates_acc_cub_sample_notes.md").read_text("utf-8")
    Path("t.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{graphicx}\begin{document}x"
        r"\input{reports/captions/rates_acc_cub_sample}\end{document}"
    )
    done = subprocess.run(["pdflatex", "t"], capture_output=True, input=b"")
    assert done.returncode == 0 and b"too large" not in done.stdout, done.stdout[-1500:]
