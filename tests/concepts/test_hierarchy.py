import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.concepts.concept import Concept, slug
from dyme.concepts.hierarchy import Hierarchy

SIMBA = ("Disney", "The Lion King", "Simba")


@pytest.mark.parametrize(
    ("path", "id"),
    [
        (SIMBA, "disney/the-lion-king/simba"),
        (("Nintendo", "Pokémon", "Mr. Mime"), "nintendo/pokemon/mr-mime"),
        (("AC/DC",), "ac-dc"),
        (("Disney", "ミッキー"), "disney/mitki~f3f035a00f"),
    ],
)
def test_ids_never_change(path, id):
    assert Concept(path).id == id


def test_names_that_sound_or_look_alike_keep_ids_of_their_own():
    names = ["C", "C++", "C#", "Nidoran♀", "Nidoran♂", "Simba", "Симба", "辛巴", "新巴", "🦁", "🐯"]
    names += ["!", "?", "バン", "パン", "x" * 100, "x" * 101]
    assert len({slug(name) for name in names}) == len(names)


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_any_name_has_an_id_that_is_safe_in_a_url(name):
    assert quote(slug(name), safe="") == slug(name)
    assert 0 < len(slug(name)) <= 64
    assert "." not in slug(name)


def test_every_ancestor_is_a_node():
    tree = Hierarchy([Concept(SIMBA), Concept(("Disney", "Elsa"))])
    assert [c.name for c in tree.under("disney")] == ["Disney", "The Lion King", "Simba", "Elsa"]
    assert [c.name for c in tree.ancestors(Concept(SIMBA).id)] == ["Disney", "The Lion King"]
    assert [c.name for c in tree.leaves] == ["Simba", "Elsa"]
    assert not tree.is_leaf("disney")


def test_a_node_is_found_by_id_name_or_alias():
    tree = Hierarchy([Concept(SIMBA, aliases=("Kimba",)), Concept(("Toys", "Simba"))])
    assert len(tree.find(" SIMBA ")) == 2
    assert [c.path for c in tree.find("kimba")] == [SIMBA]
    assert [c.path for c in tree.find("toys/simba")] == [("Toys", "Simba")]
    assert tree.find("Nala") == ()


def test_merging_unites_names_and_takes_the_strictest_match_and_the_newest_substitute():
    old = Concept(("Pokémon",), ("A",), ("one",), substitute="a toy", match="always")
    new = Concept(("Pokemon",), ("B",), ("two",), substitute="a pet", match="context")
    [merged] = Hierarchy.merge([Hierarchy([old]), Hierarchy([new])]).values()
    assert merged == Concept(
        ("Pokémon",), ("A", "Pokemon", "B"), ("one", "two"), "a pet", match="always"
    )


def test_records_keep_everything_and_each_notice_apart():
    first = Hierarchy([Concept(SIMBA, ("Kimba",), ("a cub",), "absence", "object", "context")])
    merged = Hierarchy.merge([first, Hierarchy([Concept(("Disney", "Elsa"))])])
    restored = Hierarchy.from_records(json.loads(json.dumps(merged.to_records())))
    assert restored == merged
    assert restored.notices == merged.notices


def test_a_concept_with_no_exceptions_or_context_aliases_has_no_keys_for_them():
    assert Concept(SIMBA, ("Kimba",)).record() == {"path": list(SIMBA), "aliases": ["Kimba"]}


def test_records_keep_exceptions_and_context_aliases():
    simba = Concept(SIMBA, ("the cub",), exceptions=("simba chips",), context_aliases=("the cub",))
    records = json.loads(json.dumps(Hierarchy([simba]).to_records()))
    assert Hierarchy.from_records(records).leaves == (simba,)


def test_rows_add_exceptions_and_notices_keep_only_those_that_all_make():
    one, two = Concept(SIMBA, exceptions=("a", "b")), Concept(SIMBA, exceptions=("B", "c"))
    assert Hierarchy([one, two]).leaves[0].exceptions == ("a", "b", "B", "c")
    notices = [Hierarchy([one]), Hierarchy([two])]
    assert Hierarchy.merge(notices).leaves[0].exceptions == ("b",)
    assert Hierarchy.merge([*notices, Hierarchy([Concept(SIMBA)])]).leaves[0].exceptions == ()


def test_an_alias_needs_context_until_a_notice_lists_it_plainly():
    careful = Concept(SIMBA, ("the cub", "the king"), context_aliases=("the cub", "the king"))
    notices = [Hierarchy([careful]), Hierarchy([Concept(SIMBA, ("The King",))])]
    for order in (notices, notices[::-1]):
        assert Hierarchy.merge(order).leaves[0].context_aliases == ("the cub",)
