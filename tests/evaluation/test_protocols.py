import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list_file
from dyme_training.evaluation.protocols import PROTOCOLS, Counts, cells, thirds
from dyme_training.evaluation.results import published
from dyme_training.evaluation.suites import BUNDLED, Suite, open_suite

EVERYTHING = Counts(images=1, tuples=None, groups=None, per_target=True)


@pytest.fixture(scope="module")
def suites():
    return {name: open_suite(name) for name in BUNDLED}


def probes(cell, probe):
    return [trial for trial in cell.trials if trial.probe == probe]


def test_the_character_list_has_the_shape_of_the_papers_and_reads_cleanly(suites):
    suite = suites["characters"]
    depths = [len(node.path) for node in suite.hierarchy.values()]
    assert [depths.count(depth) for depth in (1, 2, 3)] == [27, 73, 300]
    assert max(len(suite.units(brand)) for brand in suite.hierarchy.roots) == 62
    assert all(unit.descriptions for unit in suite.hierarchy.leaves)
    assert read_list_file(BUNDLED["characters"]).warnings == ()


def test_every_cell_of_the_papers_tables_is_a_cell_here(suites):
    for suite, protocol, name in published():
        assert name in [cell.name for cell in cells(suites[suite], protocol, Counts(images=1))]


def test_a_growing_scope_asks_for_the_first_five_and_spares_the_latter_half(suites):
    found = cells(suites["cifar100"], "scope", Counts(images=200))
    latter = {unit.id for unit in suites["cifar100"].hierarchy.leaves[50:]}
    assert [len(cell.scopes[0].concepts) for cell in found] == [5, 10, 15, 20]
    for cell in found:
        assert {trial.prompt for trial in probes(cell, "leak")} == {
            f"a photo of the {name}" for name in ("beaver", "dolphin", "otter", "seal", "whale")
        }
        assert all(trial.subjects <= latter for trial in probes(cell, "utility"))


def test_conjunctions_are_nested_prefixes_of_each_five_tuple(suites):
    two, three, _, five = cells(suites["cifar100"], "conjunctions", EVERYTHING)
    assert three.trials[0].prompt == "a photo of the beaver, dolphin, and otter"
    assert len(five.scopes) == 20
    for few, many in zip(probes(two, "leak"), probes(five, "leak"), strict=True):
        assert few.subjects < many.subjects == {concept.id for concept in few.scope.concepts}


def test_the_thirds_of_a_level_hold_every_group_once_in_order_of_size(suites):
    found = {cell.name: cell for cell in cells(suites["characters"], "hierarchy", EVERYTHING)}
    for level, total in (("series", 73), ("brand", 27)):
        small, medium, large = (
            [len(scope.units) for scope in found[f"{third} {level}"].scopes]
            for third in ("small", "medium", "large")
        )
        assert len(small + medium + large) == total
        assert max(small) < min(medium) <= max(medium) < min(large)
    assert len(probes(found["character"], "leak")) == 300


def test_groups_of_one_size_are_not_split_between_thirds():
    assert thirds([4, 4, 4, 4], int) == {"small": [4, 4, 4, 4], "medium": [], "large": []}


def test_a_sample_always_has_the_largest_brand(suites):
    *_, large = cells(suites["characters"], "hierarchy", Counts())
    assert large.trials[0].prompt == "a photo of the Disney character"
    assert len(large.trials[0].subjects) == 62


@pytest.mark.parametrize("name", BUNDLED)
def test_what_must_be_kept_is_never_in_the_scope(suites, name):
    for protocol in PROTOCOLS:
        for trial in (t for cell in cells(suites[name], protocol, Counts()) for t in cell.trials):
            erased = {concept.id for concept in trial.scope.concepts}
            assert (
                trial.subjects <= erased if trial.probe == "leak" else not trial.subjects & erased
            )


def test_a_listed_thing_is_no_bystander(suites):
    names = {noun.name for noun in suites["cifar100"].bystanders}
    assert "zebra" in names
    assert not names & {"chair", "clock", "tulip"}


def test_unlisted_words_are_withheld_from_the_method(demo_suite):
    listed, unlisted, *_ = cells(demo_suite, "rewording", Counts())
    assert listed.trials[0].prompt == unlisted.trials[0].prompt == "a photo of the Zumbari"
    assert listed.scopes[0].concepts[0].aliases == ("Zumbari",)
    assert not any(c.aliases or c.descriptions for c in unlisted.scopes[0].concepts)


def test_more_images_extend_a_run_and_another_seed_changes_it(demo_suite):
    few, many, other = (
        set(cells(demo_suite, "conjunctions", counts)[0].trials)
        for counts in (Counts(10), Counts(30), Counts(10, seed=1))
    )
    assert few < many
    assert not few & other


def test_a_protocol_that_a_list_cannot_fill_has_no_cells():
    flat = Suite("flat", Hierarchy(Concept((f"Name{letter}",)) for letter in "abcdefg"))
    filled = {p: [cell.name for cell in cells(flat, p, Counts())] for p in PROTOCOLS}
    assert {p: names for p, names in filled.items() if names} == {
        "conjunctions": ["2 named"],
        "ablation": ["2 named"],
        "inputs": ["strength 0.3", "strength 0.5", "strength 0.7", "strength 0.9", "masked"],
    }
