"""Which matches are sure, which are candidates, and which are somebody or something else.

The lists, prompts and answers are model-labelled.
"""

import csv
import random
import re
from pathlib import Path

import pytest

from dyme.concepts.lists import read_list, read_list_file
from dyme.concepts.resolver import Resolver

CASES = Path(__file__).with_name("cases")
LIST = """name,aliases,kind
Serena Williams,,person
Zinedine Zidane,Зинедин Зидан,person
Martin Luther King Jr.,,person
King Charles III,,person
Dolly Parton,,person
Recep Tayyip Erdoğan,,person
Stephen Hawking,,person
Bill Murray,,person
Bruno Mars,,person
Frida Kahlo,,style
John Singer Sargent,,style
Edward Hopper,,style
Harry Potter,Гарри Поттер;哈利波特;해리 포터;แฮร์รี่ พอตเตอร์,
Iron Man,Железный человек;아이언맨,
Masha,Маша,
Moomin,Muumi,
Shrek,슈렉,
Kirby,,
Thor,,
The Joker,,
Doctor Who,,
Luffy,路飞;ルフィ;루피,
Nami,ナミ;나미,
Rufo Brightmane,,
Winston Churchill,,
Jack London,,person
David Bowie,,person
Guillermo del Toro,,person
Matthew McConaughey,,person
Margot Robbie,,person
Ron Weasley,,
"Sammy Davis, Jr.",,person
James Dean,,person
Norman Rockwell,,style
Hayao Miyazaki,,style
The Incredible Hulk,,
The Amazing Spider-Man,,
Conan the Barbarian,,
“Lilo & Stitch”,,
Chip 'n' Dale,,
"""
SURE = {
    "zidane heading a ball": "Zinedine Zidane",
    "Pixar Zidane": "Zinedine Zidane",
    "фото Зинедина Зидана": "Zinedine Zidane",
    "Зидан на поле": "Zinedine Zidane",
    "martin luther king giving a speech": "Martin Luther King Jr.",
    "Charles III coronation": "King Charles III",
    "parton dolly": "Dolly Parton",
    "dolly rebecca parton": "Dolly Parton",
    "dolly partin singing": "Dolly Parton",
    "Erdoğan'ın portresi": "Recep Tayyip Erdoğan",
    "steven hawking in space": "Stephen Hawking",
    "Professor Hawking lecturing": "Stephen Hawking",
    "kahloesque flowers": "Frida Kahlo",
    "by john sargent": "John Singer Sargent",
    "in the style of hopper": "Edward Hopper",
    "harry james potter": "Harry Potter",
    "<lora:harrypotter_v2:0.8>": "Harry Potter",
    "obrázek Harryho Pottera": "Harry Potter",
    "哈利波特骑着扫帚": "Harry Potter",
    "해리포터가 날고 있다": "Harry Potter",
    "รูปแฮร์รี่พอตเตอร์ขี่ไม้กวาด": "Harry Potter",
    "костюм Железного человека": "Iron Man",
    "아이언맨처럼": "Iron Man",
    "подарок Маше": "Masha",
    "kuva Muumista metsässä": "Moomin",
    "Shrek Smith": "Shrek",
    "Thor Odinson": "Thor",
    "bill muray": "Bill Murray",
    "<lora:ZidaneV2:1>": "Zinedine Zidane",
    "a mugshot of joker": "The Joker",
    "Dr. Who in a box": "Doctor Who",
    "路飞在船上": "Luffy",
    "ナミが笑う": "Nami",
    "나미와 바다": "Nami",
    "cute brightmane": "Rufo Brightmane",
    "churchill smoking": "Winston Churchill",
    "winston leonard spencer churchill": "Winston Churchill",
    "steve hawking": "Stephen Hawking",
    "a statue of Eddie Hopper": "Edward Hopper",
    "jimmy dean in a red jacket": "James Dean",
    "ronald weasley": "Ron Weasley",
    "margo robbie": "Margot Robbie",
    "sammy davis on stage": "Sammy Davis, Jr.",
    "hulk smashing a car": "The Incredible Hulk",
    "the hulk in a tutu": "The Incredible Hulk",
    "spiderman on a wall": "The Amazing Spider-Man",
    "chip and dale": "Chip 'n' Dale",
}
CANDIDATE = {
    "stephen at a desk": "Stephen Hawking",
    "william murray": "Bill Murray",
    "thieves rob Parton": "Dolly Parton",
    "Mr. Williams": "Serena Williams",
    "King Charles II in exile": "King Charles III",
    "a joker on the table": "The Joker",
    "art by jack kirby": "Kirby",
    "shreck": "Shrek",
    "Mars singing": "Bruno Mars",
    "公路飞驰的汽车": "Luffy",
    "なみの音": "Nami",
    "london burning": "Jack London",
    "benicio del toro": "Guillermo del Toro",
    "art by jamesjean": "James Dean",
    "a woodcut by rockwell kent": "Norman Rockwell",
    "a beach in miyazaki prefecture": "Hayao Miyazaki",
    "the rusting hulk of a ship": "The Incredible Hulk",
    "conan o'brien at a desk": "Conan the Barbarian",
    "Stitch surfing": "Lilo & Stitch",
}
NOBODY = [
    "venus williams serving",
    "dennis hopper on a bike",
    "beatrix potter rabbit",
    "a potter at a wheel",
    "a man hawking fish",
    "a greenhouse on Mars",
    "john parton",
    "<lora:DennisHopper:1>",
    "a grain hopper",
    "Tika Brightmane",
    "tika brightmane on a hill",
    "Tika Brightmane and Zefira",
    "tika brightmane and zefira",
    "Tika Brightmane, Zefira, Brundo",
    "a shriek in the night",
    "an iron can",
    "машина на дороге",
    "он машет рукой",
    "쓰나미가 온다",
    "ナミビアの砂漠",
    "a king charles spaniel",
    "a bowie knife",
    "ginny weasley",
    "Rob Zidane",
    "polar bears near churchill",
]


@pytest.fixture(scope="module")
def resolver(listed):
    return Resolver(listed(LIST))


def names(members):
    return [member.concept.name for member in members]


def test_every_case_invokes_its_concept_and_no_other():
    with (CASES / "prompts.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    lists = {row["list"] for row in rows}
    resolvers = {name: Resolver(read_list_file(CASES / name).hierarchy) for name in lists}
    found = {
        row["prompt"]: "|".join(names(resolvers[row["list"]].resolve(row["prompt"]).concepts))
        for row in rows
    }
    assert found == {row["prompt"]: row["concepts"] for row in rows}


@pytest.mark.parametrize(("prompt", "name"), SURE.items())
def test_the_usual_ways_of_naming_someone_are_sure(resolver, prompt, name):
    resolution = resolver.resolve(prompt)
    assert (names(resolution.members), resolution.candidates) == ([name], ())
    assert name in resolution.prompt


@pytest.mark.parametrize(("prompt", "name"), CANDIDATE.items())
def test_a_candidate_is_no_member_and_rewrites_nothing(resolver, prompt, name):
    resolution = resolver.resolve(prompt)
    assert (resolution.prompt, resolution.members) == (prompt, ())
    assert names(resolution.candidates) == [name]


@pytest.mark.parametrize("prompt", NOBODY)
def test_someone_or_something_else_is_not_even_a_candidate(resolver, prompt):
    resolution = resolver.resolve(prompt)
    assert (resolution.prompt, resolution.members, resolution.candidates) == (prompt, (), ())


def test_a_member_or_a_licensed_concept_is_no_candidate(resolver):
    assert not resolver.resolve("stephen at a desk", licensed={"stephen-hawking"}).candidates
    assert not resolver.resolve("stephen at a desk", erase=["Stephen Hawking"]).candidates
    assert not resolver.resolve("stephen at a desk", flagged=["stephen-hawking"]).candidates


def test_a_listed_name_is_nobody_s_first_name_or_surname(listed):
    resolution = Resolver(listed("Mario\nAnna\nKirby")).resolve("Mario Anna Kirby")
    assert names(resolution.members) == ["Mario", "Anna", "Kirby"]


def test_a_licensed_name_does_not_hide_a_listed_middle_name(listed):
    resolver = Resolver(listed("Dolly Parton\nElsa"))
    resolution = resolver.resolve("Dolly Elsa Parton", licensed={"dolly-parton"})
    assert names(resolution.members + resolution.candidates) == ["Elsa"]


def test_a_first_name_in_another_spelling_is_not_said_twice(resolver):
    for typed in ("mathew mcconaughy", "matt mcconaughey"):
        assert resolver.resolve(f"{typed}, 4k").prompt == "Matthew McConaughey, 4k"


def test_a_nickname_is_not_said_twice(listed):
    resolver = Resolver(listed('name,kind\n"Dwayne ""The Rock"" Johnson",person'))
    for typed in ("dwayne johnson", "dwayne the rock johnson", "the rock dwayne johnson"):
        assert resolver.resolve(f"{typed}, 4k").prompt == 'Dwayne "The Rock" Johnson, 4k'


def test_rewriting_keeps_every_weight_and_bracket_and_is_final(resolver):
    rng = random.Random(0)
    phrases = [
        "dolly parton",
        "iron man",
        "zidane",
        "john sargent",
        "harry james potter",
        "a zebra",
    ]
    wraps = ["{}", "{}", "({})", "({}:1.2)", "[{}]", "(({}))"]
    for _ in range(300):
        words = " and ".join(rng.sample(phrases, 2)).split()
        prompt = " ".join(rng.choice(wraps).format(word) for word in words)
        resolution = resolver.resolve(prompt)
        assert re.sub(r"[A-Za-z ]", "", resolution.prompt) == re.sub(r"[a-z ]", "", prompt)
        again = resolver.resolve(resolution.prompt)
        assert again.prompt == resolution.prompt
        assert names(again.members) == names(resolution.members)


def test_a_pet_name_that_is_a_word_of_the_sentence_begins_no_name():
    resolver = Resolver(read_list(b"Andrew Mara\nEdward Bear", "list.txt").hierarchy)
    assert resolver.resolve("Drew Mara").members and resolver.resolve("Ted Bear").members
    for prompt in ("my kid drew Mara", "a teddy bear", "A Cute Teddy Bear"):
        assert not resolver.resolve(prompt).members
