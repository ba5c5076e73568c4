"""The leaderboard's rankings by category, and what is said beside them, on made-up runs."""

import pytest
from stored import cells_of, made_up

from imvc.bench.analysis.ranking import rank
from imvc.bench.commands.leaderboard.board import (
    absence_sentences,
    own_method_sentences,
    with_further_views,
)
from imvc.bench.commands.leaderboard.categories import categories
from imvc.bench.render.tables.ranking import categories_table, standings_table
from imvc.datasets.catalogue import CATALOGUE

SMALL = ["3sources", "scgem"]
LARGE = ["mfeat", "scene_15"]


def run(method, acc, dataset, **columns):
    return made_up(method, acc, dataset=dataset, n_samples=CATALOGUE[dataset].n_samples, **columns)


@pytest.fixture
def cells():
    runs = []
    for dataset in SMALL + LARGE:
        is_large = dataset in LARGE
        device = "cuda:0" if dataset == "mfeat" else "cpu"
        runs += [
            run("concur", 0.6, dataset, cpu_seconds=1.0),
            run("divide", 0.7 if is_large else 0.3, dataset, cpu_seconds=50.0, device=device),
            run(
                "graph",
                0.75 if dataset == "3sources" else 0.5,
                dataset,
                chosen_nmi=0.9,
                cpu_seconds=99.0 if dataset == "scene_15" else 2.0,
            ),
            run("mine", 0.1, dataset, device="cuda:0"),
        ]
    return cells_of(runs)


def test_each_category_has_its_own_winner(cells):
    found = categories(cells)
    winners = {name: each.ranking.ranked[0].row.method for name, each in found.items()}
    assert winners == {
        "All data": "concur",
        "Images": "divide",
        "Biology": "concur",
        "Text": "graph",
        "Smaller half": "graph",
        "Larger half": "divide",
        "By NMI": "graph",
        "By ARI": "concur",
        "Under 10 s": "concur",
    }
    assert found["Larger half"].scope == "These datasets have 2,000 to 4,485 samples."
    quick = found["Under 10 s"]
    assert [each.row.method for each in quick.ranking.ranked] == ["concur", "graph"]
    assert quick.scope.endswith("no time on a processor: MINE.")


def test_a_named_method_gets_its_place_in_each_category_that_it_is_in(cells):
    row = next(row for row in cells.rows if row.method == "divide")
    rankings = {name: each.ranking for name, each in categories(cells, row).items()}
    places = {x.stub[0]: x.values[-1].value for x in categories_table(rankings, row).lines}
    assert (places["Smaller half"], places["Larger half"], places["Under 10 s"]) == (3, 1, None)


def test_a_row_has_its_family_year_and_seconds_and_ours_says_so(cells):
    ranking = categories(cells)["All data"].ranking
    table = standings_table(ranking)
    facts = {line.stub[0]: [value.text for value in line.values[-3:]] for line in table.lines}
    assert facts == {
        "CONCUR (benchmark's own)": ["Classical", "2026", "1.00"],
        "DIVIDE": ["Deep", "2024", "50"],
        "GRAPH": ["Baseline", "–", "2.00"],
        "MINE": ["Plugin", "–", "–"],
    }
    assert [line.stub[0] for line in table.lines if line.values[-1].marks] == ["DIVIDE"]
    design, losses = own_method_sentences(ranking)
    assert design.startswith("CONCUR is our own method, and the leaderboard is no blind test")
    assert losses.startswith(
        "A rival scores above CONCUR on 3 of 4 datasets, most on 3Sources (15.0 points below GRAPH)"
    )


def test_datasets_counts_those_in_the_mean_and_no_p_is_zero():
    runs = [
        made_up(x, acc, dataset=f"d{n}") for n in range(13) for x, acc in [("a", 0.9), ("b", 0.5)]
    ]
    runs += [made_up("a", dataset="e"), made_up("b", dataset="e", status="failed", error="boom")]
    table = standings_table(rank(cells_of(runs), "acc"))
    loser = {
        name: x.text for (_, name), x in zip(table.columns, table.lines[1].values, strict=True)
    }
    assert (loser["Datasets"], loser["Mean ACC"], loser["p"]) == ("13", "50.00", "1.2e-04")


def test_the_board_of_all_views_names_who_cannot_take_them_and_who_was_not_run():
    runs = [run(name, 0.5, "cub") for name in ("graph", "comp", "hsacc", "nemo")]
    runs.append(run("graph", 0.5, "pie", views=[0, 1, 2]))
    entries = [entry for cell in cells_of(runs) for entry in cell.entries]
    shown = with_further_views(entries)
    assert [entry.run.method for entry in shown] == ["graph", "graph"]
    unable, not_run = absence_sentences(shown, entries)
    assert unable == "n/a, for taking exactly two views: COMP."
    assert "NEMO and HSACC. To add one: bench leaderboard nemo --views all" in not_run
    two_views = [entry for entry in entries if entry.run.dataset == "cub"]
    assert with_further_views(two_views) == two_views


def test_a_tie_for_third_place_is_not_cut():
    scores = {"a": 0.9, "b": 0.8, "c": 0.5, "d": 0.5, "e": 0.1}
    ranking = rank(cells_of([made_up(name, acc) for name, acc in scores.items()]), "acc")
    (line,) = categories_table({"All": ranking}).lines
    assert line.values[2].text == "A (1.00), B (2.00), C (3.50), D (3.50)"
