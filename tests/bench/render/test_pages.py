"""index.html in a real browser. The tests share one browser, and one page of made-up runs."""

from contextlib import chdir

import numpy as np
import pytest
from browser import browser, clipped, needs_browser, show
from stored import fill, made_up, over_seeds
from toys import bench

from imvc.datasets.catalogue import SUITE

pytestmark = [needs_browser, pytest.mark.slow]
PLUGIN = "a_plugin_with_a_very_long_name_indeed"
WIDTHS = [390, 1280, 1920]


def records():
    rng = np.random.RandomState(0)
    for dataset in SUITE[1:]:
        for name in ("hsacc", "comp", "concur", PLUGIN):
            yield from over_seeds(name, rng.uniform(0.1, 0.9, 3), dataset=dataset)
    yield from over_seeds("hsacc", [0.09, 0.08, 0.07], clusters_found=2)
    yield from over_seeds("concur", [0.51, 0.52, 0.53], notes=["a remark"])
    yield made_up("comp", status="unsupported", error="too wide")
    yield made_up(PLUGIN, status="failed", error="<b>boom</b>")
    for rate in (0.1, 0.3, 0.7):
        yield made_up("hsacc", 0.2, rate=rate, notes=["another remark"])
        yield made_up("comp", 0.3, rate=rate)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        fill(records())
        bench("report")
    return folder / "reports/index.html"


@pytest.fixture(scope="module")
def driver():
    with browser() as driver:
        yield driver


def box(driver, selector):
    script = "return document.querySelector(arguments[0]).getBoundingClientRect()"
    return driver.execute_script(script, selector)


def texts(driver, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent.trim())"
    return driver.execute_script(script, selector)


def click(driver, selector):
    driver.find_element("css selector", selector).click()


@pytest.mark.parametrize("width", WIDTHS)
def test_nothing_is_clipped_and_names_stay_in_view(driver, page, width):
    show(driver, page, width, height=250)
    assert clipped(driver) == []
    driver.execute_script("document.querySelector('.scrolling').scrollLeft = 9999")
    name = box(driver, ".board tbody th")
    score = box(driver, ".board tbody td:last-child")
    assert 0 <= name["left"] < name["right"] <= score["left"] < score["right"] <= width

    click(driver, "nav a[href='#table-table1-part-1']")
    last_row = "#table-table1-part-1 tbody:last-child tr:last-child"
    driver.execute_script(f"document.querySelector('{last_row}').scrollIntoView(false)")
    assert box(driver, "#table-table1-part-1 tbody")["top"] < 0
    assert -1 <= box(driver, "#table-table1-part-1 .group")["top"] < 50
    assert texts(driver, "#table-table1-part-1 .group") == ["LandUse-21"]

    driver.execute_script("document.querySelector('pre').style.minWidth = '3000px'")
    assert clipped(driver)


def test_every_table_sorts_with_failed_and_not_applicable_last(driver, page):
    show(driver, page, 1920)
    assert texts(driver, "table:not(.sortable)") == []
    landuse = texts(driver, "#board-1 thead button").index("LandUse-21") + 1
    columns = [
        (f"#board-1 th:nth-child({landuse})", f"#board-1 td:nth-child({landuse})"),
        (
            "#table-table1-part-1 th:nth-child(2)",
            "#table-table1-part-1 tbody:nth-of-type(3) td:nth-child(2)",
        ),
    ]
    for heading, cells in columns:
        for expected in (["52", "8."], ["8.", "52"]):
            click(driver, f"{heading} button")
            starts = [text[:2] for text in texts(driver, cells)]
            assert starts[:2] == expected and set(starts[2:]) == {"fa", "n/"}
    blocks = texts(driver, "#table-table1-part-1 tbody tr:first-child")
    assert blocks == [f"Rate: {rate}" for rate in (0.1, 0.3, 0.5, 0.7)]


def test_the_board_switches_and_a_score_opens_its_seeds_and_command(driver, page):
    show(driver, page, 390)
    assert any(x.startswith("CONCUR (benchmark's own)") for x in texts(driver, "#board-1 .name"))
    assert "imagesn = 2,100" in "".join(texts(driver, "#board-1 thead th"))
    assert "8.00†" in texts(driver, "#board-1 td")
    opened = {
        "52.00": ["51.00 25.50 12.75", "--methods concur", "--seeds 0,1,2", "A remark."],
        "failed": ["Seed 0, failed: <b>boom</b>", f"--methods {PLUGIN}"],
    }
    for score, parts in opened.items():
        button = driver.find_element("xpath", f"//*[@id='board-1']//button[.='{score}']")
        driver.execute_script("arguments[0].click()", button)
        shown = driver.find_element("tag name", "dialog").text
        assert all(part in shown for part in parts), shown
        assert box(driver, "dialog")["right"] <= 390
        click(driver, "dialog form button")
    click(driver, "[data-board='board-2']")
    (verdict,) = texts(driver, "section:not([hidden]) .verdict")
    assert verdict.startswith("COMP ranks first of 2 methods by ACC on LandUse-21 at rate 0.7")


def test_a_letter_has_one_meaning_and_every_link_leads_somewhere(driver, page):
    show(driver, page, 1280)
    script = "return [...document.querySelectorAll('.mark')].map((x) => [x.textContent, x.title])"
    meanings = {(mark.rstrip(","), title) for mark, title in driver.execute_script(script)}
    assert len(dict(meanings)) == len(meanings)
    assert {"A remark.", "Another remark."} < set(dict(meanings).values())
    assert "Cannot be told apart" in dict(meanings)["≈"]
    files = texts(driver, ".files a")
    assert "summary_notes.md" in files and all((page.parent / name).exists() for name in files)
    script = "return [...document.querySelectorAll('nav a')].map((x) => x.hash)"
    assert all(len(texts(driver, target)) == 1 for target in driver.execute_script(script))
    assert texts(driver, "h1") == ["Which method is best?"]
