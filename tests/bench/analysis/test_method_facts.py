import pytest

from imvc.bench.analysis.citations import FAMILIES, facts_of
from imvc.bench.plan import protocol
from imvc.methods.core.shipped import BUILT_IN, CLASSICAL

PAPER = "@inproceedings{mine,\n  booktitle = {My Workshop},\n  year = {2031},\n}"


@pytest.mark.parametrize(
    ("name", "citation", "expected"),
    [
        ("comp", "", ("Deep", 2021, "CVPR", False)),
        ("nemo", "", ("Classical", 2019, "Bioinformatics", False)),
        ("graph", "", ("Baseline", None, None, False)),
        ("concur", "", ("Classical", 2026, None, True)),
        ("mine", PAPER, ("Plugin", 2031, "My Workshop", False)),
        ("mine", "@misc{mine,\n  year = {in press},\n}", ("Plugin", None, None, False)),
        ("orl", "", ("Plugin", None, None, False)),
    ],
)
def test_facts(name, citation, expected):
    facts = facts_of(name, citation)
    assert (facts.family, facts.year, facts.venue, facts.is_ours) == expected


def test_every_shipped_method_has_a_family():
    families = {name: facts_of(name).family for name in (*BUILT_IN, *CLASSICAL)}
    assert set(families.values()) == set(FAMILIES) - {"Plugin"}
    assert {name for name in families if families[name] == "Deep"} == set(protocol.DEEP)
