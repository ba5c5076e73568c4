"""Whatever a researcher does, in whatever order, a report shows no stale number unmarked."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)
from toys import bench, blobs

from imvc.bench import Study, report, run_study
from imvc.datasets import InputError

PLUGIN = """
import importlib, os
import numpy as np

# Stands for what no run can know: a variable that the code names is part of its settings.
chance = os.environ

class Mine:
    {revision}
    def __init__(self, n_clusters, power=0):
        self.power = power

    def fit_predict(self, views):
        if chance.get("MISHAP") == "fails":
            raise RuntimeError("boom")
        labels = np.nan_to_num(np.hstack(views)).argmax(axis=1)
        spoilt = {code} + 2 * importlib.import_module("helper").LEVEL + 4 * self.power
        spoilt += 8 * (chance.get("MISHAP") == "differs")
        labels[:spoilt] = 9 + np.arange(spoilt)
        return labels
"""
STUDY = 'datasets = "d.npz"\nrates = 0.3\nseeds = 0\n[[methods]]\nmethod = "{}"\nset.power = {}'
STEPS = [
    *(("edit_or_undo", what) for what in ("helper", "code", "data", "power")),
    *[("train", "", False)] * 4,
    ("train", "fails", True),
    ("train", "", True),
    ("merge", "differs"),
    ("rename",),
    ("merge", ""),
    ("edit_or_undo", "is_broken"),
]
FRESH = {}


class Researcher(RuleBasedStateMachine):
    """`made` knows each stored success: its helper, whether it is odd, and whether in doubt."""

    @initialize(declares=st.booleans())
    def start(self, declares):
        os.chdir(tempfile.mkdtemp(dir=self.home))
        self.declares, self.name, self.is_broken, self.made = declares, "my", False, {}
        self.code = self.helper = self.data = self.power = 0
        self.save()
        self.train(mishap="", force=False)

    def save(self):
        revision = f"revision = {1 + self.code + 2 * self.helper}" * self.declares
        text = PLUGIN.format(code=self.code, revision=revision) + "(" * self.is_broken
        Path(f"{self.name}.py").write_text(text)
        Path("helper.py").write_text(f"LEVEL = {self.helper}")
        Path("paper.toml").write_text(STUDY.format(f"{self.name}.py:Mine", self.power))
        if not Path(original := f"{self.data}.npz").exists():
            data = blobs(60, seed=self.data)
            np.savez(original, *data.views, labels=data.labels)
        Path("d.npz").write_bytes(Path(original).read_bytes())

    def key(self, power):
        return self.name, self.code, self.helper * self.declares, self.data, power

    def command(self, flags, mishap):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MISHAP", mishap)
            code = 2 if self.is_broken else None
            bench(f"run --config paper.toml {flags}", code=code)
        return not self.is_broken and mishap != "fails"

    @rule(steps=st.permutations(STEPS))
    def work(self, steps):
        """Every kind of step once, so that even a short walk meets them all."""
        for name, *arguments in steps:
            getattr(self, name)(*arguments)
            self.every_number_is_fresh_or_marked_and_no_current_one_is_marked()

    def edit_or_undo(self, what):
        self.is_broken &= what not in ("code", "helper")
        setattr(self, what, 1 - getattr(self, what))
        self.save()

    def rename(self):
        Path(f"{self.name}.py").unlink()
        self.name = {"my": "new", "new": "my"}[self.name]
        self.save()

    def train(self, mishap, force):
        stored = self.made.get(key := self.key(self.power))
        if self.command("--force" * force, mishap):
            if force or not stored or stored[0] != self.helper:
                self.made[key] = self.helper, False, False
        elif force and stored and not self.is_broken:
            self.made[key] = *stored[:2], True

    def merge(self, mishap):
        if self.is_broken:
            return
        stored, other = self.made.get(key := self.key(self.power)), tempfile.mkdtemp(dir=".")
        is_odd = mishap == "differs" and bool(stored)  # alone, nothing could tell that it is
        if self.command(f"--results {other}/deep", mishap * is_odd):
            differs = bool(stored) and (is_odd or stored[0] != self.helper)
            self.made[key] = (*stored[:2], stored[2] or differs) if stored else (self.helper, 0, 0)
        bench(f"merge {other}/deep")

    def fresh(self, power):
        if (state := (self.code, self.helper, self.data, power)) not in FRESH:
            folder = tempfile.mkdtemp(dir=".")
            options = {"datasets": "d.npz", "rates": 0.3, "seeds": 0, "set": {"power": power}}
            study = Study(methods=f"{self.name}.py:Mine", results=folder, reports=folder, **options)
            FRESH[state] = 100 * run_study(study)["nmi"].item()
        return FRESH[state]

    def unmarked(self, **options):
        """Each number that the report shows without a mark, by its row's power."""
        try:
            table = report(**options)["table1"]
        except InputError:
            return {}
        text = Path("reports", *["paper"] * bool(options), "table1.md").read_text("utf-8")
        found = {}
        for row in table.to_dict("records"):
            for column in (name for name in row if name.endswith(" NMI") and row[name] >= 0):
                if not re.search("Out of date|In doubt", row[column.replace("NMI", "flags")]):
                    power = int("power=1" in row["method"] or f"{row['method']}: power=1" in text)
                    assert found.setdefault(power, row[column]) == row[column]
        return found

    def every_number_is_fresh_or_marked_and_no_current_one_is_marked(self):
        shown, of_study = self.unmarked(), self.unmarked(config="paper.toml")
        if self.is_broken:
            assert not shown and not of_study
            return
        sound = self.helper, False, False
        expected = {p: self.fresh(p) for p in (0, 1) if self.made.get(self.key(p)) == sound}
        assert shown == pytest.approx(expected)
        assert of_study == pytest.approx({p: x for p, x in expected.items() if p == self.power})


TUNABLE = """
import os
import numpy as np

chance = os.environ

class Mine:
    search_space = {"power": [1, 2, 3, 4]}

    def __init__(self, n_clusters, random_state=0, power=5, epochs=4):
        self.seed, self.power, self.epochs = random_state, power, epochs

    def fit_predict(self, views, callback=None):
        if chance.get("MISHAP") == str(self.epochs):
            raise KeyboardInterrupt
        for epoch in range(1, self.epochs + 1):
            labels = np.nan_to_num(np.hstack(views)).argmax(axis=1)
            # The less power, the better its peak and the worse its end.
            spoilt = 8 * (self.power if epoch < self.epochs else 11 - self.power) - 30
            labels[: 24 + spoilt + self.seed % 3] = 0
            callback(epoch, {}, lambda: labels)
        return labels
"""
TUNINGS = [
    ("tune", 2, "0-1", "agreement"),
    ("tune", 2, "2", "agreement"),
    ("tune", 5, "0", "agreement"),
    ("tune", 5, "1-2", "last"),
    ("tune", 3, "0", "last"),
    ("interrupt", 4, "0-3", "agreement", 2),
    ("interrupt", 5, "4", "last", 4),
    ("unrelated",),
]


class Tuner(RuleBasedStateMachine):
    """`winners` has the settings that won last under each rule, and `seeds` their runs."""

    @initialize()
    def start(self):
        os.chdir(tempfile.mkdtemp(dir=self.home))
        Path("my.py").write_text(TUNABLE)
        np.savez("d.npz", *blobs(60).views, labels=blobs(60).labels)
        self.winners, self.seeds = {}, {}

    def study(self, trials, seeds, select):
        where = {"methods": "my.py:Mine", "datasets": "d.npz", "rates": 0.3, "tune_fraction": 0.5}
        return Study(tune=trials, seeds=seeds, select=select, **where)

    @rule(steps=st.permutations(TUNINGS))
    def work(self, steps):
        for name, *arguments in steps:
            getattr(self, name)(*arguments)
            self.each_rule_shows_the_last_finished_winner_with_all_its_seeds()

    def tune(self, trials, seeds, select):
        for run in run_study(self.study(trials, seeds, select)).to_dict("records"):
            self.winners[select] = run["settings_id"]
            self.seeds.setdefault(run["settings_id"], {})[run["seed"]] = run

    def interrupt(self, trials, seeds, select, epochs):
        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setenv("MISHAP", str(epochs))
            self.tune(trials, seeds, select)

    def unrelated(self):
        run_study(Study(methods="my.py:Mine", datasets="d.npz", rates=0.3, set={"power": 1}))

    def each_rule_shows_the_last_finished_winner_with_all_its_seeds(self):
        for select, winner in self.winners.items():
            row = report(select=select)["table1"].set_index("method").loc["Mine (tuned)"]
            runs = self.seeds[winner].values()
            scores = [100 * run["acc" if select == "last" else "chosen_acc"] for run in runs]
            assert (row["d.npz seeds"], row["d.npz ACC"]) == (
                len(runs),
                pytest.approx(np.mean(scores)),
            )


@pytest.mark.slow
@pytest.mark.parametrize("machine", [Researcher, Tuner])
def test_edits_failures_merges_searches_and_interruptions_in_any_order(machine, tmp_path):
    machine.home = tmp_path
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=int(os.environ.get("TEST_EXAMPLES", 2)),
            stateful_step_count=2,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
