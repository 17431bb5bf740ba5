"""Names that are also words: `except` phrases, and names and aliases that need context."""

import pytest

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver

LIST = """series,character,aliases,context aliases,except,match
Frozen,,,,,context
Frozen,Elsa,,,,
Frozen,Olaf,,,,
Fast Five,Dwayne Johnson,,The Rock,,
Fast Five,Dominic Toretto,,,,
Super Mario,Mario,,,,context
Super Mario,Luigi,,,,
Lions,Scar,,,a scar on;battle scar,
Lions,Zazu,,,,context
Lions,Pride,,,,context
Lions,Shadow,,,,context
"""


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("a frozen lake", ""),
        ("Elsa by a lake", "Elsa"),
        ("Elsa from Frozen", "Elsa|Olaf"),
        ("a zebra on the rock", ""),
        ("dwayne johnson", "Dwayne Johnson"),
        ("the rock and Toretto", "Dwayne Johnson|Dominic Toretto"),
        ("mario at a cafe", ""),
        ("mario and luigi", "Mario|Luigi"),
        ("super mario", "Mario|Luigi"),
        ("a scar on a tree", ""),
        ("Battle-Scars", ""),
        ("a battle, Scar roaring", "Scar"),
        ("Scar with a scar on his eye", "Scar"),
        ("a scar only", "Scar"),
        ("a pride in the shadow", ""),
        ("Pride and Shadow", "Pride|Shadow"),
        ("zazu and shadow", "Zazu|Shadow"),
    ],
)
def test_a_name_counts_only_where_its_list_says(listed, prompt, found):
    resolution = Resolver(listed(LIST)).resolve(prompt)
    assert "|".join(member.concept.name for member in resolution.concepts) == found
    assert not resolution.candidates


def test_an_excepted_phrase_stays_as_typed(listed):
    resolution = Resolver(listed(LIST)).resolve("scar with a scar on his eye")
    assert resolution.prompt == "Scar with a scar on his eye"


def test_one_notice_s_exception_does_not_narrow_another(listed):
    merged = Hierarchy.merge([listed("series,character\nLions,Scar"), listed(LIST)])
    assert Resolver(merged).resolve("a scar on a tree").members
