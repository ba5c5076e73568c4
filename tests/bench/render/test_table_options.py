"""What an author asks of a table, a figure and the page."""

import re
from pathlib import Path

import pandas as pd
import pytest
from stored import fill, over_seeds, said
from toys import bench

from imvc.bench import Study, load_runs
from imvc.bench.render.figures.style import distinct_styles
from imvc.methods.core.shipped import BUILT_IN

SCORES = {"hsacc": [0.61, 0.62, 0.66], "comp": [0.6, 0.65, 0.61]}


def test_the_options_change_the_table_and_not_its_csv():
    fill(run for name, scores in SCORES.items() for run in over_seeds(name, scores))
    bench("report")
    csv = Path("reports/table1.csv").read_bytes()
    assert all(part in said("table1") for part in ("63.00 ± 2.65", "≈", "ARI"))
    bench("report --metrics nmi,acc --decimals 1 --no-spread --no-marks --cite")
    assert "| **31.5** | **63.0** |" in said("table1")
    assert (
        not re.search("±|≈|ARI", said("table1")) and Path("reports/table1.csv").read_bytes() == csv
    )
    keys = re.findall(r"\\cite\{(\w+)\}", Path("reports/table1.tex").read_text())
    assert len(keys) == 2
    assert all(f"{{{key}," in Path("reports/references.bib").read_text("utf-8") for key in keys)
    assert "acc, nmi, ari" in bench("report --metrics f1", code=2).stderr


def test_a_study_file_has_the_options_and_flags_win():
    study = 'methods = ["random"]\nrates = [0.5]\nseeds = [0]\nmetrics = ["nmi"]\ndecimals = 4\n'
    Path("s.toml").write_text(study)
    for line, digits in (("run", 4), ("report", 4), ("report --decimals 1", 1)):
        bench(f"{line} --config s.toml")
        text = said("table1", "reports/s")
        assert re.search(rf"Random \| \d\.\d{{{digits}}} \|$", text, re.M) and "ACC" not in text


def test_a_replaced_table_says_how_to_get_it_back():
    first = "run --methods random --rates 0.5 --seeds 0"
    assert "replaces" not in bench(first).stderr + bench(f"{first},1").stderr
    notice = bench("run --methods random --rates 0.3 --seeds 0").stderr
    bench(re.search("To get it back: bench (.*)", notice)[1])
    assert pd.read_csv("reports/table1.csv")["rate"].tolist() == [0.5]
    costs = load_runs()[["cpu_seconds", "run_memory_mb", "peak_memory_mb"]]
    assert (costs >= 0).all(axis=None) and (costs["run_memory_mb"] < costs["peak_memory_mb"]).all()


def test_the_first_ten_minutes():
    assert Study(rates="0.1:0.9:0.2").rates == [0.1, 0.3, 0.5, 0.7, 0.9]
    assert "0.1:0.9:" in bench("run --rates 0.1-0.9", code=2).stderr
    assert "bench run" not in bench("ablate hsacc --dataset hdigit", code=2).stderr
    assert re.search("dcp.*TPAMI.*2023|dcp.*2023.*TPAMI", bench("list methods").stdout)
    listed = bench("run --methods hsacc --rates 0.5 --seeds 9 --dry-run").stdout
    assert "HSACC" in listed and "?" not in listed and not re.search("[0-9a-f]{8}", listed)


@pytest.mark.parametrize(
    "names", [[*BUILT_IN, "nemo", "a", "b", "c"], list("abcdefghijklmnopqrstu")]
)
def test_over_twenty_methods_differ_in_colour_or_marker(names):
    assert len({(x["color"], x["marker"]) for x in distinct_styles(names)}) == len(names)


def test_help_groups_the_options_and_cites_no_table():
    for command in ("", "run", "ablate", "sweep", "views", "paper", "cluster"):
        assert not re.search(r"(Table|Figure) \d", bench(f"{command} --help").stdout)
    groups = re.findall(r"^(\w.*):$", bench("run --help").stdout, re.M)
    assert groups[0] == "Options" and {"Running", "Tables", "Reading your own data"} < set(groups)
