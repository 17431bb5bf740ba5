import pytest

from dyme.erasure.phrases import has_other_subject, mentions, phrases_around, replaced


def without(prompt, **instead):
    return replaced(prompt, {s: w for name, w in instead.items() for s in mentions(prompt, name)})


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("Simba and a zebra", "a zebra"),
        ("a zebra and Simba, 4k", "a zebra, 4k"),
        ("a photo of Simba, Nala, and a zebra", "a photo of a zebra"),
        ("Simba and an owl next to Nala at dawn", "an owl at dawn"),
        ("Simba's house", "house"),
        ("a zebra in the style of Nala", "a zebra"),
        ("SIMBA and Simbad", "Simbad"),
        ("a cute little Simba and a zebra", "a zebra"),
        ("a girl hugs Simba at dawn", "a girl hugs at dawn"),
        ("the nurse fed Simba", "the nurse fed"),
        ("a zebra and an old Simba, 4k", "a zebra, 4k"),
        ("a zebra chasing Simba and an owl", "a zebra chasing an owl"),
        ("a girl in red Simba running shoes", "a girl in red running shoes"),
    ],
)
def test_a_name_that_is_left_out_takes_its_connective_with_it(prompt, left):
    assert without(prompt, Simba="", Nala="") == left


@pytest.mark.parametrize(
    ("prompt", "read"),
    [
        ("Simba at dawn", "a lion at dawn"),
        ("a cute Simba", "a cute lion"),
        ("my cute little Simba", "my cute little lion"),
        ("a boy in Simba pajamas", "a boy in lion pajamas"),
        ("Simba-shaped cookies", "lion-shaped cookies"),
        ("Simba's house", "a lion's house"),
        ("Simba flies home", "a lion flies home"),
        ("a zebra hugs Simba", "a zebra hugs a lion"),
        ("a photo of the Simba", "a photo of the lion"),
        ("a zebra with Simba and Nala", "a zebra with a lion"),
        ("(Simba:1.3), ink", "(a lion:1.3), ink"),
    ],
)
def test_a_stand_in_reads_as_english(prompt, read):
    assert without(prompt, Simba="a lion", Nala="") == read


@pytest.mark.parametrize(
    ("prompt", "other"),
    [
        ("Simba", False),
        ("a photo of Simba at the beach, highly detailed, digital art", False),
        ("a scene from Simba", False),
        ("a cute Simba on a sunny day", False),
        ("a close-up of Simba in front of a castle", False),
        ("Simba, black and white", False),
        ("Simba and Nala", False),
        ("Simba dances at dawn", False),
        ("Simba shoes", True),
        ("a girl wearing Simba running shoes", True),
        ("Simba and a zebra", True),
        ("Elsa and Simba", True),
        ("a zebra, Simba", True),
        ("Simba riding a horse", True),
        ("a photo of an owl with Simba", True),
    ],
)
def test_a_setting_or_a_medium_is_no_subject(prompt, other):
    names = [*mentions(prompt, "Simba"), *mentions(prompt, "Nala")]
    assert has_other_subject(prompt, names) == other


def test_a_phrase_runs_from_one_connective_to_the_next():
    prompt = "a photo of the striped orange tiger and an owl"
    words = [span for word in ("orange", "and", "an") for span in mentions(prompt, word)]
    (phrase,) = phrases_around(prompt, words)
    assert prompt[slice(*phrase)] == "the striped orange tiger"
