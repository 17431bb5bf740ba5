import gc
import json
import random
import weakref
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyme.concepts.concept import Concept, slug, unite_notices
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching import index
from dyme.concepts.resolver import Resolver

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


def test_records_keep_everything():
    tree = Hierarchy([Concept(SIMBA, ("Kimba",), ("a cub",), "absence", "object", "context")])
    assert Hierarchy.from_records(json.loads(json.dumps(tree.to_records()))) == tree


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


def random_list(rng):
    def concept():
        spellings = ["Pokémon", "Pokemon", "Kanto", "KANTO", "Mew", "Onix"]
        path = tuple(rng.choices(spellings, k=rng.randint(1, 3)))
        aliases, exceptions = (tuple(rng.sample("abc", rng.randint(0, 2))) for _ in range(2))
        match, action = rng.choice(["named", "context"]), rng.choice(["erase"] * 4 + ["refuse"])
        return Concept(path, aliases, match=match, exceptions=exceptions, action=action)

    return Hierarchy(concept() for _ in range(rng.randint(1, 5)))


@pytest.mark.parametrize("seed", range(5))
def test_a_merge_is_the_same_whichever_earlier_merge_it_starts_from(seed):
    rng = random.Random(seed)
    lists, merged = [random_list(rng) for _ in range(6)], None
    for _ in range(100):
        notices = [each for each in lists if rng.random() < 0.5]
        merged = Hierarchy.merge(notices, merged)
        ids = dict.fromkeys(id for each in notices for id in each)
        afresh = Hierarchy(unite_notices([n[id] for n in notices if id in n]) for id in ids)
        assert list(merged.items()) == list(afresh.items())
        assert [merged.children(id) for id in ids] == [afresh.children(id) for id in ids]
        assert set(merged.find("a")) == set(afresh.find("a"))


def test_a_list_is_indexed_once_and_its_index_is_freed_with_it(monkeypatch):
    indexed, terms_of = [], index.terms_of
    monkeypatch.setattr(
        index, "terms_of", lambda c, *rest: indexed.append(c.name) or terms_of(c, *rest)
    )
    first, second = Hierarchy([Concept(SIMBA)]), Hierarchy([Concept(("Elsa",))])
    Resolver(first)
    both = Resolver(Hierarchy.merge([first, second]))
    assert [m.concept.name for m in both.resolve("Elsa and Simbaa").concepts] == ["Elsa", "Simba"]
    assert indexed == [*SIMBA, "Elsa"]
    gc.disable()
    try:
        alive = weakref.ref(first.derived(index._NoticeTerms))
        del first, both
        assert alive() is None
    finally:
        gc.enable()
