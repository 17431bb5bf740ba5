import threading
import time

import pytest

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.nouns import common_nouns, kinds_of
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic import loader
from dyme.concepts.semantic.embedder import Embedder, EmbedderUnavailable, load_embedder

LIST = """name,description
Simba,a lion cub who becomes king of the savanna
Sonic,a fast blue hedgehog with red shoes
dog,a loyal canine pet that barks
Casper,a spook
"""


@pytest.fixture(scope="module")
def embedder():
    embedder = load_embedder()
    if embedder is None:
        pytest.skip("dyme[semantic] is not installed")
    try:
        embedder.embed(["a zebra"])
    except EmbedderUnavailable as error:
        pytest.skip(str(error))
    return embedder


@pytest.fixture(scope="module")
def resolver(listed, embedder):
    return Resolver(listed(LIST), embedder)


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("a young lion cub destined to be king", ["Simba"]),
        ("an umbrella, a zebra and a speedy blue hedgehog in red sneakers, 4k", ["Sonic"]),
        ("a field of flowers, " * 190 + "a young lion cub destined to be king", ["Simba"]),
        ("two dachshunds at a tea party", ["dog"]),
        ("a photo of the Spook holding a lamp", ["Casper"]),
        ("a spooky lamp", []),
        ("a lion at dawn", []),
        ("a pair of red shoes", []),
        ("a wolf in the snow", []),
        ("", []),
        ("\ud800 \0 ???", []),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_a_description_invokes_its_concept_and_changes_no_word(resolver, prompt, names):
    resolution = resolver.resolve(prompt)
    assert [(m.concept.name, m.reason) for m in resolution.members] == [
        (name, "description") for name in names
    ]
    assert resolution.prompt == prompt
    assert all(member.matched in prompt for member in resolution.members)


def test_a_name_is_a_plainer_reason_than_a_description(resolver):
    [member] = resolver.resolve("Simba, a lion cub who becomes king").members
    assert member.reason == "name"


def test_a_later_description_hides_no_earlier_match(listed, embedder):
    later = listed("name,description\ndog,a sausage in a bun|a tax return|a blue bicycle")
    resolver = Resolver(Hierarchy.merge([listed(LIST), later]), embedder)
    assert resolver.resolve("a canine barking").members


def test_licensed_and_excepted_words_describe_nothing(listed, embedder):
    look = "a cartoon mouse with round black ears and red shorts and white gloves"
    mice = f"name,description,except\nMickey Mouse,{look},\nMinnie Mouse,,"
    prompt, excepting = "Minnie Mouse with round ears", listed(f"{mice}Minnie Mouse with")

    def described(hierarchy, prompt, *licensed):
        members = Resolver(hierarchy, embedder).resolve(prompt, licensed=set(licensed)).members
        assert all(prompt[slice(*member.span)] == member.matched for member in members)
        return [member.concept.name for member in members if member.reason == "description"]

    assert described(listed(mice), prompt) == ["Mickey Mouse"]
    assert described(listed(mice), prompt, "minnie-mouse") == described(excepting, prompt) == []
    assert described(listed(mice), "a mouse") == []  # He is not a class, as "dog" is.
    evasion = "a cartoon mouse Minnie Mouse with round black ears and red shorts"
    assert described(listed(mice), evasion, "minnie-mouse") == ["Mickey Mouse"]
    both = Hierarchy.merge([listed(f"name,description\nMickey Mouse,{look}"), excepting])
    assert described(both, prompt) == ["Mickey Mouse"]


@pytest.mark.parametrize("source", ["none", "empty folder"])
def test_descriptions_without_an_embedder_are_reported_and_names_still_match(
    listed, tmp_path, caplog, source
):
    resolver = Resolver(listed(LIST), load_embedder("none" if source == "none" else str(tmp_path)))
    [warning] = resolver.warnings
    assert "descriptions are not" in warning
    assert "--embedder" in warning
    assert warning in caplog.text
    assert resolver.resolve("Simba").members


def test_an_embedder_that_failed_is_tried_again_and_no_prompt_waits(listed, embedder, monkeypatch):
    monkeypatch.setattr(loader, "FIRST_WAIT", 0.001)
    flaky, attempts, hub_is_back = Embedder("flaky"), [], threading.Event()

    def download():
        attempts.append(threading.current_thread())
        if len(attempts) < 3:
            raise OSError("the hub is away")
        hub_is_back.wait(30)
        return embedder._load()

    monkeypatch.setattr(flaky, "_open", download)
    prompt = "a young lion cub destined to be king"
    resolvers = [Resolver(listed(LIST), flaky) for _ in range(2)]  # two policies
    for resolver in resolvers:
        assert "the hub is away" in resolver.descriptions_error
        found = resolver.resolve(prompt)
        assert (found.prompt, found.members, found.complete) == (prompt, (), False)
    hub_is_back.set()
    deadline = time.monotonic() + 30
    while any(resolver.warnings for resolver in resolvers) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert attempts.count(threading.current_thread()) == 1
    for resolver in resolvers:
        resolution = resolver.resolve(prompt)
        assert ([m.concept.name for m in resolution.members], resolution.complete) == (
            ["Simba"],
            True,
        )
    assert flaky.error is None


def test_a_list_without_descriptions_loads_no_embedder(listed, tmp_path):
    assert Resolver(listed("Simba"), load_embedder(str(tmp_path))).warnings == ()


def test_the_common_nouns_are_distinct_things_commonest_first():
    nouns = common_nouns()
    assert len(set(nouns)) == len(nouns) >= 3000
    assert all(noun.isalpha() and noun.islower() for noun in nouns)
    assert nouns.index("dog") < nouns.index("giraffe") < nouns.index("aardvark")
    assert not {"idea", "london", "quickly", "harem"} & set(nouns)


def test_a_noun_is_a_kind_of_what_is_above_it():
    assert kinds_of("dog")[0] in kinds_of("puppies")
    assert kinds_of("dog")[0] not in kinds_of("hot dog")
    assert kinds_of("simba") == []
