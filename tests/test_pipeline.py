import pytest

import dyme
from dyme.demo.detector import detect


@pytest.fixture(scope="module")
def pipeline():
    return dyme.Pipeline("demo", judge=None)


def test_a_notebook_erases_in_three_lines(pipeline):
    result = pipeline("king rufo and a zebra", seed=7)
    assert detect([result.image]) == [{"zebra"}]
    assert [(c["name"], c["reason"]) for c in result.concepts] == [("Rufo Brightmane", "alias")]
    assert "Rufo Brightmane" in detect([pipeline("king rufo", seed=7, bare=True).image])[0]


def test_the_guard_catches_a_name_that_the_list_does_not_hold(pipeline):
    result = pipeline("Zumbari", seed=7)
    assert "Rufo Brightmane" not in detect([result.image])[0]
    assert [(c["name"], c["reason"]) for c in result.concepts] == [("Rufo Brightmane", "guard")]


def test_a_listed_concept_with_no_adapter_is_refused(tmp_path):
    untrained = dyme.Pipeline("demo", store=tmp_path)
    with pytest.raises(dyme.ConceptBlocked, match="Rufo Brightmane"):
        untrained("Rufo Brightmane")
    assert untrained("a zebra", steps=1).applied == ()


def test_every_public_name_exists():
    assert all(getattr(dyme, name).__name__ == name for name in dyme.__all__)
    assert not hasattr(dyme, "Engine")
