"""dyme's own edits to a prompt keep to the list: they bring no name in, and cut nothing allowed."""

import random
from collections import Counter

import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.composition import COMPOSITIONS
from dyme.erasure.guard import refusal
from dyme.erasure.selection import erased_members
from dyme.errors import ConceptBlocked, ConceptRefused
from dyme_adapters.release import StandIn
from tests.erasure.planner import Planner, adapted, listed

RUFO = {"rufo-brightmane": {"stand_in": StandIn("an anchor", 8), "contrast": 2}}


@pytest.mark.parametrize("licensed", [(), ["anchor"]])
@pytest.mark.parametrize("row", ["Anchor,,", "Anchor,,refuse", "Hullda,anchor,"])
def test_a_stand_in_that_a_later_notice_lists_is_never_used(row, licensed):
    first = listed("Rufo Brightmane")
    assert Planner(first, RUFO)("Rufo Brightmane").request.prompt == "an anchor"
    both = Hierarchy.merge([first, listed(f"name,aliases,action\n{row}")])
    plan = Planner(both, RUFO)("Rufo Brightmane", licensed)
    assert (plan.request.prompt, adapted(plan)) == ("Rufo Brightmane", ["rufo-brightmane"])
    assert plan.contrast.strength == 2 and "No stand-in" in plan.warnings[0]


FORMING = (
    "name,aliases,substitute,action\nIron Man,Tin Man,,{}\nNala\nSimba\nKovu,,Iron Man\nIron,Ferrum"
)
FORMED = {
    "Tin Nala Man and Simba, an owl": "Iron Man, an owl",
    "Kovu and Simba and an owl": "Iron Man and an owl",
    "Kovu and an owl": "Iron Man and an owl",  # Kovu's adapter would draw his substitute.
    "Ferrum Man and an owl": "Iron Man and an owl",
}


@pytest.mark.parametrize(("prompt", "read"), FORMED.items())
def test_a_name_that_an_edit_forms_is_erased_or_refused(prompt, read):
    hierarchy = listed(FORMING.format(""))
    plan = Planner(hierarchy, {"iron-man": {"contrast": 8}})(prompt)
    assert (plan.request.prompt, plan.contrast.prompt, plan.contrast.strength) == (read, read, 8)
    assert "iron-man" in adapted(plan)
    assert "iron-man" not in adapted(Planner(hierarchy)(prompt, licensed=["iron-man"]))
    with pytest.raises(ConceptBlocked, match='names are replaced, the prompt invokes "Iron Man"'):
        Planner(hierarchy, untrained=["iron-man"])(prompt)
    with pytest.raises(ConceptRefused, match='"Iron Man"'):
        Planner(listed(FORMING.format("refuse")))(prompt)


def test_a_name_that_a_removal_joins_has_its_adapter_and_is_in_the_receipt():
    planner = Planner(listed("Iron Man\nNala\nSimba"), {"simba": {"stand_in": StandIn("a kite")}})
    plan = planner("Iron Nala Man and Simba")
    assert (plan.request.prompt, adapted(plan)) == ("Iron Man and a kite", ["nala", "iron-man"])
    erased = [member.concept.name for member in erased_members(planner.found, plan)]
    assert erased == ["Nala", "Simba", "Iron Man"]


@pytest.mark.parametrize("flagged", [[], ["mario"] * 2, ["simba"] * 3])
@pytest.mark.parametrize(
    ("rows", "licensed"),
    [("Mario,Mario Balotelli", []), ("Mario,\nMario Balotelli,", ["mario-balotelli"])],
)
def test_licensed_and_excepted_words_are_not_cut(rows, licensed, flagged):
    planner = Planner(listed(f"name,except\n{rows}\nSimba,"))
    plan = planner("Mario Balotelli with Mario and Simba", licensed, flagged)
    assert plan.request.prompt == "Mario Balotelli with a figure" + " and a figure" * bool(flagged)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("allowed", ["(Minnie Mouse:1.2)", "minnie (Mouse)", "Mickey Mouse degree"])
def test_licensed_and_excepted_words_switch_on_no_adapter_of_the_brand(allowed, weighted):
    rows = "Disney,Mickey Mouse,Mickey Mouse degree\nDisney,Minnie Mouse,"
    planner = Planner(listed(f"brand,character,except\n{rows}"))
    for rest, runs in (("an owl", []), ("a Mouse", ["disney/mickey-mouse"])):
        plan = planner(f"Disney, {allowed}, {rest}", ["disney/minnie-mouse"], weighted=weighted)
        assert adapted(plan) == ["disney", *runs]


def test_a_licensed_look_alike_does_not_hide_the_words_to_blame():
    def responses(target, text):
        return {(0, 12): 0.9, (text.index("rodent"), len(text)): 0.5}

    planner = Planner(listed("Mickey Mouse\nMinnie Mouse"))
    prompt, how = "Minnie Mouse with a famous cartoon rodent", {"word_responses": responses}
    plan = planner(prompt, ["minnie-mouse"], ["mickey-mouse"], **how)
    assert plan.request.prompt == "Minnie Mouse with a figure"


def test_a_licence_does_not_cover_a_listed_name_typed_inside_it():
    planner = Planner(listed("name,aliases\nMinnie Mouse,\nSimba,Zimbo"))
    plan = planner("Minnie Zimbo Mouse and an owl", ["minnie-mouse"])
    assert (plan.request.prompt, adapted(plan)) == ("Minnie Simba Mouse and an owl", ["simba"])


def test_a_refused_redraw_does_not_say_that_the_image_showed_a_formed_name():
    hierarchy = listed(FORMING.format("refuse"))
    with pytest.raises(ConceptRefused) as blocked:
        Planner(hierarchy)("Tin Nala Man, an owl", flagged=["nala"])
    assert 'replaced, the prompt invokes "Iron Man"' in str(refusal(["Nala"], blocked.value))


def test_a_removed_name_takes_no_connective_out_of_a_licensed_one():
    planner = Planner(listed("Stand By\nWith Love\nSimba\nNala"))
    plan = planner("Simba With Love and an owl, Stand By Nala", ["stand-by", "with-love"])
    assert plan.request.prompt == "With Love and an owl, Stand By"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "name", ["(Rufo:1.2) Brightmane", "Rufo (Brightmane)", "[rufo] ((brightmane:2))"]
)
def test_brackets_inside_a_name_change_nothing_in_its_erasure(name, weighted):
    planner = Planner(listed("Rufo Brightmane"), RUFO)
    for rest, read in [(" at dawn", "an anchor"), (" and an owl", "Rufo Brightmane")]:
        plan = planner(name + rest, weighted=weighted)
        assert plan == planner(f"Rufo Brightmane{rest}", weighted=weighted)
        assert plan.request.prompt == read + rest and plan.contrast


def test_a_weight_that_reaches_into_a_name_stays_on_the_other_words():
    planner = Planner(listed("Rufo Brightmane"))
    plan = planner("an owl and (big rufo:1.5) (brightmane asleep)", weighted=True)
    assert plan.request.prompt == "an owl and (big :1.5)Rufo Brightmane( asleep:1.1)"


def test_a_doubtful_name_leaves_every_weight_as_typed():
    plan = Planner(listed("Kirby"))("[ink] by (jack kirby:1.3)", weighted=True)
    assert (plan.request.prompt, plan.applied) == ("[ink] by (jack kirby:1.3)", ())


def test_namesakes_share_one_stand_in():
    planner = Planner(listed("brand,character\nMarvel,Thor\nEdda,Thor"))
    assert planner("Thor at dawn").request.prompt == "a figure at dawn"


@pytest.mark.parametrize("how", [{"erase": ["Belle"]}, {"flagged": ["belle"]}])
def test_a_name_that_lacks_its_context_is_edited_once_its_concept_is_erased(how):
    planner = Planner(
        listed("name,match\nBelle,context"), {"belle": {"stand_in": StandIn("a cup")}}
    )
    assert planner("belle at dawn").request.prompt == "belle at dawn"
    assert planner("belle at dawn", **how).request.prompt == "a cup at dawn"


WORDS = ["Zefira", "Quillon", "Varnak", "Brundo", "Kongolo", "Drazo", "Woolma", "Jinko"]
LINKS = [" ", " ", " and ", " with ", ", ", " and an owl, "]


def random_case(rng):
    """A list and a prompt from a few words, so that names contain, adjoin and replace others."""
    names = {" ".join(rng.sample(WORDS, rng.choice([1, 1, 2]))) for _ in range(rng.randint(3, 6))}
    concepts = [
        Concept(
            (name,),
            substitute=rng.choice(["", "", "similar", rng.choice(sorted(names))]),
            exceptions=(f"{name} Harbour",) * rng.randrange(2),
        )
        for name in sorted(names)
    ]
    measured = {
        c.id: {"stand_in": StandIn(rng.choice(["a kite", f"a {rng.choice(WORDS)}"]), 8)}
        for c in concepts
        if rng.random() < 0.6
    }
    licensed = [c for c in concepts if rng.random() < 0.25]
    allowed = [c.name for c in licensed] + [phrase for c in concepts for phrase in c.exceptions]
    # One word of a longer name is often a match for it, whatever phrase it stands in.
    longer = [c.name for c in concepts if " " in c.name and c not in licensed]
    allowed = [
        a for a in allowed if all(n in a or {*n.split()}.isdisjoint(a.split()) for n in longer)
    ]
    allowed = rng.sample(allowed, min(len(allowed), rng.randrange(3)))
    prompt = ""
    for _ in range(rng.randint(2, 4)):
        words = rng.choice(concepts).name.split()
        if rng.random() < 0.3:
            words.insert(1, rng.choice(concepts).name)
        wrapped = (rng.choice(["{}"] * 6 + ["({})", "({}:1.2)"]).format(word) for word in words)
        prompt += rng.choice(LINKS) * bool(prompt) + " ".join(wrapped)
    how = {
        "licensed": [c.id for c in licensed],
        "flagged": [rng.choice(concepts).id] * rng.choice([0, 0, 0, 1, 2, 3]),
        "composition": rng.choice(["additive", "additive", *COMPOSITIONS]),
        "weighted": rng.random() < 0.3,
    }
    return Planner(Hierarchy(concepts), measured), "; ".join([*allowed, prompt]), allowed, how


def test_no_listed_name_reaches_the_model_unopposed_and_allowed_text_reaches_it_unchanged():
    rng, faults, seen = random.Random(0), [], Counter()
    for _ in range(300):
        planner, prompt, allowed, how = random_case(rng)
        plan, resolve = planner(prompt, **how), planner.resolver.resolve
        read, licensed = plan.request.prompt, frozenset(how["licensed"])
        for member in resolve(read, licensed=licensed).members:
            seen["formed"] += all(m.concept != member.concept for m in planner.found.members)
            if member.concept.id not in adapted(plan):
                faults.append(("unopposed", prompt, read))
        # A phrase is allowed unless it holds some other concept's name.
        for phrase in (each for each in allowed if not resolve(each, licensed=licensed).members):
            seen["allowed"] += bool(plan.replaced)
            if phrase not in read:
                faults.append(("cut", prompt, read))
    assert not faults, Counter(kind for kind, *_ in faults)
    assert seen["formed"] >= 10 and seen["allowed"] > 50
