"""The paper's sentences, on made-up results in which the method wins, loses, ties and fails."""

from types import SimpleNamespace

import pytest
from stored import made_up, over_seeds

from imvc.bench.analysis.ranking import rank
from imvc.bench.analysis.results import Entry
from imvc.bench.analysis.variants import variants_of
from imvc.bench.commands.paper import comparison, findings
from imvc.bench.commands.paper.evidence import line_up
from imvc.bench.plan.checkpoints import LAST, PEAK
from imvc.bench.plan.slots import Slot
from imvc.bench.plan.study import Study
from imvc.bench.plan.study_kinds import KINDS
from imvc.bench.render.tables.comparison import comparisons
from imvc.bench.store.runs import _parse_run
from imvc.bench.store.schema import RUNS

STUDY = Study(methods="mine", decimals=1, metrics="acc")
STATUS = {"failed": "failed", "n/a": "unsupported"}


def run_of(record):
    return _parse_run(dict.fromkeys(RUNS.names) | record.row, None)


def runs(method, scores, **columns):
    """A score stands for three seeds around it, and a word for three without success."""
    if isinstance(scores, str):
        records = over_seeds(method, [0] * 3, status=STATUS[scores], error="no", **columns)
    elif isinstance(scores, list):
        records = [
            made_up(method, x / 100, seed, **columns)
            if x
            else made_up(method, 0, seed, status="failed", **columns)
            for seed, x in enumerate(scores)
        ]
    else:
        return runs(method, [scores - 1, scores, scores + 1], **columns)
    return list(map(run_of, records))


def lineup(field=("nemo", "dcp"), **rows):
    """Each row has a score for each dataset, or such a list for each rate. None is no run."""
    entries = {
        method: [
            Entry(run, slot=Slot("") if method == "mine" else None)
            for rate, row in (by_rate if isinstance(by_rate, dict) else {0.5: by_rate}).items()
            for dataset, scores in zip("ABCDEFGH", row, strict=False)
            if scores is not None
            for run in runs(method, scores, dataset=dataset, rate=rate)
        ]
        for method, by_rate in rows.items()
    }
    own = entries.pop("mine")
    rivals = [entry for row in entries.values() for entry in row]
    return line_up(own, rivals, {name: name.upper() for name in field}, STUDY)


def standing(**rows):
    return " ".join(findings.standing(lineup(**rows), STUDY))


def test_a_winner_a_loser_and_a_tie_are_written_as_such():
    text = standing(mine=[70, 50, 60], nemo=[65, 58, 60], dcp=[40, 55, 30])
    assert "highest mean ACC on 1 of the 3 datasets, and ties for it on 1." in text
    assert "5.0 points above NEMO on A, level with NEMO on C and 8.0 points below NEMO on B" in text
    text = standing(mine=[70, 80], nemo=[65, 58], dcp=[68, 55])
    assert "on 2 of the 2 datasets." in text and "22.0 points above NEMO on B and 2.0" in text
    text = standing(mine=[30, 40], nemo=[65, 58], dcp=[68, 55])
    assert "on none of the 2 datasets." in text and "above" not in text
    assert standing(mine=[30], nemo=[65], dcp=[20]).startswith(
        "At rate 0.5, MINE is 35.0 points below NEMO on A"
    )


def test_a_tie_is_between_the_numbers_as_they_are_printed():
    assert "level with NEMO" in standing(mine=[60.04], nemo=[59.96], dcp=[20])


def test_many_datasets_give_the_largest_and_the_smallest_lead():
    text = standing(mine=[60, 70, 40, 55], nemo=[50] * 4, dcp=[10] * 4)
    assert "on 3 of the 4 datasets." in text
    assert "between 20.0 points above NEMO on B and 10.0 points below NEMO on C" in text


def test_a_dataset_on_which_the_method_failed_counts():
    rivals = {"nemo": [50] * 5, "dcp": [40] * 5}
    found = lineup(mine=[70, 70, "failed", "n/a", [70, None, 70]], **rivals)
    text = " ".join(findings.standing(found, STUDY))
    assert "on 3 of the 5 datasets" in text
    assert "It failed on C. It is not applicable on D. It failed with some seeds" in text
    assert text.endswith("leaves out, on E.")
    assert standing(mine=["failed"], **rivals) == "At rate 0.5, MINE failed on A."
    place = " ".join(findings.place(rank(found.cells, "acc", found.own)))
    assert "counts C and D as lost" in place


@pytest.mark.parametrize("lacking", [None, "failed"])
def test_no_lead_is_given_over_a_thinned_field(lacking):
    found = lineup(mine=[70, 70, 20], nemo=[50] * 3, dcp=[40, lacking, 40])
    text = " ".join(findings.standing(found, STUDY))
    assert "on 1 of the 2 datasets with every rival's score" in text
    assert "No lead is given at rate 0.5 on B" in text and "NEMO on B" not in text
    leads = comparison._lead_line(found, "0.5", STUDY)
    assert [lead.value for lead in leads] == [20, None, -30]


def test_a_rival_that_is_not_applicable_thins_nothing():
    assert "20.0 points above NEMO" in standing(mine=[70], nemo=[50], dcp=["n/a"])
    assert standing(mine=[70]) == ""


def test_every_rate_is_spoken_of_and_its_absent_rivals_are_named():
    found = lineup(
        mine={0.3: [70, 70], 0.5: [40, 40], 0.9: [30, 30]},
        nemo={0.3: [50, 50], 0.5: [50, 50], 0.9: [None, 20]},
        dcp={0.3: [50, 50], 0.5: [50, 50]},
    )
    text = " ".join(findings.standing(found, STUDY))
    assert "At rate 0.3, MINE has the highest mean ACC on 2 of" in text
    assert "At rate 0.5, MINE has the highest mean ACC on none of" in text
    assert "No lead is given at rate 0.9 on A and B" in text
    (note,) = findings.absences(found, found.own_cells)
    assert note.kind.is_serious and "NEMO on A at rate 0.9; DCP at rate 0.9." in note.text


def test_significant_wins_and_losses_are_counted_apart():
    noisy = [61, 50, 70]
    found = lineup(mine=[60, 60, 60], nemo=[30, 30, noisy], dcp=[20, 90, noisy])
    (text,) = findings.significance(comparisons(found.cells, STUDY, found.own), "acc")
    assert "Of 6 tests" in text and "better in 3 and worse in 1; that leaves 2" in text
    one_seed = lineup(mine=[[60]], nemo=[[30]])
    assert not findings.significance(comparisons(one_seed.cells, STUDY, one_seed.own), "acc")


def test_the_place_across_datasets_follows_the_wins():
    def place(datasets, own):
        found = lineup(mine=[own] * datasets, nemo=[50] * datasets, dcp=[40] * datasets)
        return " ".join(findings.place(rank(found.cells, "acc", found.own)))

    assert "in place 1 of 3. A test across datasets would need 7." in place(3, own=60)
    assert "in place 3 of 3." in place(3, own=30)
    assert "significantly better than every other" in place(8, own=60)
    assert "worse than NEMO. It is significantly better than DCP. First is NEMO." in place(
        8, own=45
    )


def test_a_winner_in_the_appendix_is_named():
    rows = {"mine": [70, 70, 30, 70, 50], "nemo": [50] * 5}
    main = lineup(**rows)
    (text,) = findings.beaten_in_appendix(main, lineup(**rows, sure=[80, 60, 90, 70, 55]), STUDY)
    assert text.endswith("MINE is below SURE on A and SURE on E.")
    assert not findings.beaten_in_appendix(main, lineup(**rows, sure=[20] * 5), STUDY)
    own = {0.3: [70], 0.5: [70]}
    everyone = lineup(mine=own, sure={0.3: [60], 0.5: [80]})
    (text,) = findings.beaten_in_appendix(lineup(mine=own), everyone, STUDY)
    assert text.endswith("below SURE on A at rate 0.5.")


def test_the_trend_runs_from_the_lowest_rate_to_the_highest_that_has_a_score():
    found = lineup(mine={0.1: [80], 0.5: [85], 0.7: [40], 0.9: ["failed"]})
    text = " ".join(findings.rate_trend(found.own_cells.cells))
    assert "from 80.0 at rate 0.1 to 40.0 at rate 0.7. It has no score at rate 0.9." in text


def test_a_figure_names_each_rival_that_it_lacks_and_draws_no_random():
    rows = {"mine": [70, 70], "nemo": [50, None], "dcp": ["failed"] * 2, "random": [9, 9]}
    found = lineup(field=("nemo", "dcp", "sure", "random"), **rows)
    cells, (note,) = comparison._drawn(found, [cell for cell in found.cells if cell.successes])
    assert [row.name for row in cells.rows] == ["NEMO", "MINE"]
    assert note.kind.is_serious and note.text.endswith("NEMO on B; DCP, SURE.")


def test_the_two_kinds_of_sample_and_the_two_epochs_are_not_exchanged():
    columns = PEAK.columns
    at_peak = {columns["acc_complete"]: 0.9, columns["acc_incomplete"]: 0.6, columns["acc"]: 0.8}
    entries = [
        Entry(
            run_of(
                made_up(
                    "mine",
                    0.5,
                    seed,
                    **at_peak,
                    **{columns["epoch"]: epoch, LAST.columns["epoch"]: length},
                )
            ),
            slot=Slot(""),
        )
        for seed, (epoch, length) in enumerate([(300, 400), (100, 500)])
    ]
    cells = line_up(entries, [], {}, STUDY).cells.cells
    assert "90.0 on the complete samples, and of 60.0 on those" in findings.halves(cells)
    text = findings.convergence(cells[0])
    assert "between epochs 100 and 300 of 500. ACC is 80.0 there, and 50.0 at the last" in text
    assert "at epoch 300 of" in findings.convergence(
        line_up(entries[:1], [], {}, STUDY).cells.cells[0]
    )


def varied(kind, *rows):
    entries = [
        Entry(run, slot=slot)
        for place, (slot, scores) in enumerate(rows)
        for dataset, own in (scores if isinstance(scores, dict) else {"A": scores}).items()
        for run in runs("mine", own, dataset=dataset, overrides={"variant": place})
    ]
    study = SimpleNamespace(
        traits=KINDS[kind], slots=[slot for slot, _ in rows], names_its_rows=False
    )
    return variants_of(study, entries, PEAK)[0].cells


def ablation(only_a, only_b, full, **named):
    def slot(a=True, b=True, name=None):
        return Slot("", terms={"a": a, "b": b}, cell=name and {"Model": name})

    rows = [(slot(b=False), only_a), (slot(a=False), only_b)]
    rows += [(slot(name=name), scores) for name, scores in named.items()]
    return " ".join(findings.ablation(varied("ablate", *rows, (slot(), full)), STUDY))


def test_an_ablation_says_which_terms_help_and_which_hurt():
    text = ablation([40, 41, 43], [69, 71, 72], [60, 61, 62], bare=50, richer=65, broken="failed")
    assert "full model has an ACC of 61.0, and the best smaller subset (M-2) 70.7" in text
    assert "by −11.0 for “bare” and +4.0 for “richer”. There is no score for broken." in text
    assert "by −9.7 for A and +19.7 for B" in text and "every term's effect is significant" in text
    assert "significant only for B." in ablation([40, 41, 43], [50, 75, 60], [60, 61, 62])
    assert "no term's effect" in ablation([70, 50, 62], [50, 75, 60], [60, 61, 62])
    assert "this is not tested" in ablation(
        {"A": 40, "B": [40]}, {"A": 50, "B": [50]}, {"A": 60, "B": [60]}
    )
    noisy = {"A": [50, 75, 60], "B": [50, 75, 60]}
    text = ablation({"A": [70, 50, 62], "B": 20}, noisy, {"A": 61, "B": 61})
    assert "On B, the full model" in text and "significant only for B on B." in text
    assert ablation(40, 50, "failed") == "On A, the full model has no score."


def test_a_grid_gives_its_range_and_counts_its_failures():
    points = [(Slot("", cell={"k": k}), scores) for k, scores in enumerate([50, "failed", 30, 70])]
    text = " ".join(findings.sensitivity(varied("sweep", *points), "acc"))
    assert text == "ACC lies between 30.0 and 70.0. There is no score for 1 of the 4 points."
