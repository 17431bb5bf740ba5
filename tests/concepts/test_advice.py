"""Following the advice on a name that is a common word does what the advice says."""

import pytest

from dyme.concepts.lists import read_list
from dyme.concepts.resolver import Resolver

HEADER = "Brand,Series,Character,Aliases,Context aliases,Except,Match\n"
ELSA = "Disney,Frozen,Elsa\n"


def read(rows):
    return read_list((HEADER + rows).encode(), "list.csv")


def invoked(rows, prompt):
    return [m.concept.name for m in Resolver(read(rows).hierarchy).resolve(prompt).concepts]


@pytest.mark.parametrize(
    ("rows", "advice", "followed", "innocent", "meant"),
    [
        (
            ELSA,
            'give "Frozen" a row of its own, in which it is the last name',
            f"{ELSA}Disney,Frozen,,,,,context",
            "a frozen lake",
            "Elsa at home",
        ),
        (
            ELSA,
            "or list the phrases that do not mean it under Except",
            f"{ELSA}Disney,Frozen,,,,frozen lake",
            "a frozen lake",
            "a Frozen poster",
        ),
        (
            "Marvel,,Thanos",
            'give "Marvel" a row',
            "Marvel,,Thanos\nMarvel,,,,,,context",
            "a marvel of engineering",
            "Thanos",
        ),
        (
            "Disney,,Scar",
            'set its Match to "context"',
            "Disney,,Scar,,,,context",
            "a scar",
            "Scar, by Disney",
        ),
        (
            "WWE,,Dwayne Johnson,The Rock",
            "list it under Context aliases",
            "WWE,,Dwayne Johnson,The Rock,The Rock",
            "a zebra on the rock",
            "Dwayne Johnson",
        ),
        (
            ",,Sting",
            "wide, list the phrases",
            ",,Sting,,,bee sting",
            "a bee sting",
            "Sting on stage",
        ),
    ],
)
def test_the_advice_frees_the_everyday_word_and_keeps_the_concept(
    rows, advice, followed, innocent, meant
):
    [warning] = read(rows).warnings
    assert advice in warning
    assert invoked(rows, innocent) == invoked(followed, meant) != []
    assert invoked(followed, innocent) == []


def test_the_same_advice_is_spelt_out_once():
    first, second = read("Zorks,,Anchor\nZorks,,House").warnings
    assert first.startswith('list.csv, row 3: "House"') and "set its Match" in first
    assert second == 'list.csv, row 2: "Anchor" is a common word or name, as "House" is.'
