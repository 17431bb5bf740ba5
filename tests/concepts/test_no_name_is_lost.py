"""Cells as lawyers write them: each name is read, or the row is remarked on or refused."""

import csv
import io
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import BadList, read_list
from dyme.concepts.resolver import Resolver


def read(*rows):
    csv.writer(file := io.StringIO()).writerows([r] if isinstance(r, str) else r for r in rows)
    return read_list(file.getvalue().encode(), "list.csv")


def names(listed):
    return [leaf.name for leaf in listed.hierarchy.leaves]


def remarks(listed, row):
    return " ".join(warning for warning in listed.warnings if f"row {row}: " in warning)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Anna, Olaf, and Kristoff", "Anna|Olaf|Kristoff"),
        ("Woody & Buzz", "Woody|Buzz"),
        ("(1) Simba; (2) Nala; and (3) Zazu", "Simba|Nala|Zazu"),
        ("(500) Days of Summer; and Zazu", "(500) Days of Summer|Zazu"),
        ("Bugs Bunny / Daffy Duck", "Bugs Bunny|Daffy Duck"),
        ("Timon/Pumbaa", "Timon|Pumbaa"),
        ("- Mickey Mouse\r\n- Goofy", "Mickey Mouse|Goofy"),
        ("Simba; Nala, Zazu, etc.", "Simba|Nala|Zazu"),
        ("皮卡丘、伊布，喵喵", "皮卡丘|伊布|喵喵"),
        ("Sammy Davis, Jr., Dean Martin", "Sammy Davis, Jr.|Dean Martin"),
        ("Storm, Wolverine (Logan Howlett)", "Storm|Wolverine"),
        ("Batman and the Joker", "Batman and the Joker|Batman"),
        ("Tom and Jerry", "Tom and Jerry|Tom|Jerry"),
        ("All characters, including but not limited to Smurfette and Hefty", "Smurfette|Hefty"),
        ("AC/DC", "AC/DC"),
    ],
)
def test_several_names_in_a_cell_are_read_apart_and_the_row_says_how(cell, expected):
    listed = read(["Series", "Character", "Kind"], ["Saga", cell, "Toy"])
    assert [(c.path, c.kind) for c in listed.hierarchy.leaves] == [
        (("Saga", name), "object") for name in expected.split("|")
    ]
    assert " is read as " in remarks(listed, 2)


@pytest.mark.parametrize(
    ("cell", "kind", "expected"),
    [
        ("Mario, Luigi", "", "Mario|Luigi"),
        ("Calvin and Hobbes", "", "Calvin and Hobbes|Calvin|Hobbes"),
        ("Fred and George Weasley", "", "Fred and George Weasley|Fred Weasley|George Weasley"),
        ("Anna and Elsa (from Frozen)", "", "Anna|Elsa"),
        ("Mr. & Mrs. Potato Head", "", "Mr. & Mrs. Potato Head|Mrs. Potato Head"),
        ("Elmer and the Road Runner", "", "Elmer and the Road Runner|Elmer|the Road Runner"),
        ("Anna and Elsa", "", "Anna and Elsa|Anna|Elsa"),
        ("Cow and Chicken", "", "Cow and Chicken"),
        ("The Ren and Stimpy Show", "", "The Ren and Stimpy Show"),
        ("Swift, Taylor", "", "Swift, Taylor"),
        ("Picasso, Pablo", "Artist", "Picasso, Pablo"),
        ("Taylor Swift, Tom Hanks", "Celebrity", "Taylor Swift|Tom Hanks"),
    ],
)
def test_a_pair_that_may_be_one_name_is_kept_whole_too(cell, kind, expected):
    listed = read(["Name", "Kind"], [cell, kind])
    assert names(listed) == expected.split("|")
    assert " is read as " in remarks(listed, 2)


def test_quotation_marks_keep_a_cell_one_name():
    listed = read(["Name", "Aliases"], ["“Earth, Wind & Fire”", '"E, W & F"'], ["20,000 Leagues"])
    assert names(listed) == ["Earth, Wind & Fire", "20,000 Leagues"]
    assert listed.hierarchy.leaves[0].aliases == ("E, W & F",)
    assert listed.warnings == ()


def test_the_limit_on_a_name_is_not_a_limit_on_its_cell():
    cast = [f"Zork{number}" for number in range(100)]
    assert names(read("Name", ", ".join(cast))) == cast


def test_a_series_is_never_split_and_several_names_in_its_cell_are_its_aliases():
    tree = read(
        ["Brand", "Series", "Character"],
        ["Disney/Pixar", "Lilo & Stitch", "Stitch"],
        ["", "Calvin and Hobbes", ""],
    ).hierarchy
    assert [(c.name, c.aliases) for c in tree.values()] == [
        ("Disney/Pixar", ("Disney", "Pixar")),
        ("Lilo & Stitch", ()),
        ("Stitch", ()),
        ("Calvin and Hobbes", ()),
    ]


@pytest.mark.parametrize("separator", [", ", "/", " / ", "、", "；", "，", "\n", ", or "])
def test_aliases_are_split_however_they_are_separated(separator):
    listed = read(["Name", "Aliases"], ["Elsa", separator.join(["Queen Elsa", "エルサ"])])
    assert listed.hierarchy["elsa"].aliases == ("Queen Elsa", "エルサ")


def test_brackets_after_an_alias_do_not_hide_it():
    [mickey] = read(
        ["Name", "Aliases"], ["Mickey Mouse", "Topolino (Italian); The Mouse (context)"]
    ).hierarchy.leaves
    assert mickey.aliases == ("Topolino (Italian)", "Topolino", "The Mouse")
    assert mickey.context_aliases == ("The Mouse",)


@pytest.mark.parametrize(
    ("name", "anywhere", "in_context"),
    [
        ('Dwayne "The Rock" Johnson', ["Dwayne Johnson", "The Rock"], []),
        ("Earvin ‘Magic’ Johnson", ["Earvin Johnson", "Magic Johnson"], ["Magic"]),
        ("Onika Maraj p/k/a Nicki Minaj", ["Onika Maraj", "Nicki Minaj"], []),
        ("The Estate of Michael Jackson", ["Michael Jackson"], []),
        ("Marshall Mathers a.k.a. Eminem", ["Marshall Mathers", "Eminem"], []),
        ("Nintendo Co., Ltd.", ["Nintendo"], []),
        ("The Pokémon Company", ["Pokémon"], []),
        ("Disney Enterprises, Inc.", ["Disney Enterprises", "Disney"], []),
        ("LEGO A/S", ["LEGO"], []),
        ("Ravensburger AG", ["Ravensburger"], []),
        ("任天堂株式会社", ["任天堂"], []),
        ("Monsters, Inc.", [], ["Monsters"]),
        ("Guns 'n' Roses", [], []),
    ],
)
def test_a_nickname_or_a_company_is_also_known_by_its_short_form(name, anywhere, in_context):
    for listed in (read("Name", name), read(["Brand", "Name"], [name, "Zork"])):
        [root] = listed.hierarchy.roots
        assert (root.name, set(root.aliases)) == (name, {*anywhere, *in_context})
        assert root.context_aliases == tuple(in_context)
        assert all(f'"{alias}"' in remarks(listed, 2) for alias in root.aliases)


def test_a_guessed_alias_overrides_nothing_that_a_row_says():
    tree = read(
        ["Series", "Character", "Aliases", "Context aliases", "Match"],
        ["Monsters, Inc.", "Sulley"],
        ["Monsters, Inc.", "", "Monsters", "", "context"],
        ["-", 'Dwayne "The Rock" Johnson', "", "The Rock"],
    ).hierarchy
    assert (tree["monsters-inc"].match, tree["monsters-inc"].context_aliases) == ("context", ())
    assert tree["dwayne-the-rock-johnson"].context_aliases == ("The Rock",)


@pytest.mark.parametrize("error", ["#N/A", "#NV", "#¡REF!", "#SPILL!", "Err:502"])
def test_a_formulas_error_is_refused_as_a_name_and_remarked_on_elsewhere(error):
    with pytest.raises(BadList, match=r"row 2: .* is a formula's error"):
        read(["Series", "Character"], ["Frozen", error])
    listed = read(["Name", "Aliases"], ["Elsa", error])
    assert listed.hierarchy["elsa"].aliases == ()
    assert error in remarks(listed, 2)


@pytest.mark.parametrize(
    ("row", "remark"),
    [
        (["Cars", "TBD"], 'lists "Cars" itself'),
        (["Cars", "All characters"], 'lists "Cars" itself'),
        (["Cars", "=VLOOKUP(A2)"], "looks like a formula"),
        (["Cars", "<script>Mater</script>"], "markup"),
        (["Cars", "", "Mater"], "has aliases and no name"),
        (["", "", "Mater"], "has no name"),
        (["Cars", "Mater", "", "Sally"], '"Sally" is ignored'),
    ],
)
def test_a_row_that_may_have_lost_its_name_is_remarked_on(row, remark):
    listed = read(["Series", "Character", "Aliases", ""], ["Frozen", "Elsa"], row)
    assert remark in remarks(listed, 3)


def test_a_json_record_with_aliases_and_no_name_is_remarked_on():
    listed = read_list(b'[{"brand": "Disney", "name": null, "aliases": ["Kimba"]}]', "list.json")
    assert "has aliases and no name" in listed.warnings[1]


def test_a_row_of_empty_cells_above_a_single_column_is_passed_over():
    assert names(read("Notice 4", ["", ""], "Name", "Simba")) == ["Simba"]


def test_a_row_that_equals_the_title_is_a_name_unless_it_heads_a_new_page():
    assert names(read("Shrek", "Name", "Shrek", "Fiona", "Shrek")) == ["Shrek", "Fiona"]
    assert names(read("Notice 4", "Name", "Shrek", "Notice 4", "Name", "Puss")) == ["Shrek", "Puss"]


@pytest.mark.parametrize(
    "rows",
    [
        [["Mara Quill", "potter", "London"], ["Ilsa Verrow", "artist", "Studio"]],
        [["Ilsa Verrow", "artist"], ["Oren Paskell", "potter"]],
    ],
)
def test_a_row_that_only_looks_like_a_header_is_not_taken_for_one(rows):
    with pytest.raises(BadList, match="row 1: there are several columns, and no header"):
        read(*rows)


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [
        ([["Mara Quill", "painter"], ["Ilsa Verrow", "artist"]], ["style", "style"]),
        ([["Simba", "Character"], ["Lightsaber", "Object"]], ["character", "object"]),
    ],
)
def test_names_and_their_kinds_need_no_header(rows, kinds):
    listed = read(*rows)
    assert names(listed) == [name for name, _ in rows]
    assert [leaf.kind for leaf in listed.hierarchy.leaves] == kinds
    assert "read as Name and Kind" in listed.warnings[0]
    assert "looks like a heading" in remarks(read("Spring report", *rows), 1)


def test_an_exhibit_has_longer_headers_and_ditto_marks():
    listed = read(
        ["Copyright Owner", "Title of Work", "Protected Character", "Aliases"],
        ["Aardman", "Shaun the Sheep", "Bitzer", "none"],
        ['"', "〃", "Timmy"],
        ["Ditto", "Chicken Run", "Fowler"],
    )
    assert [(leaf.path, leaf.aliases) for leaf in listed.hierarchy.leaves] == [
        (("Aardman", "Shaun the Sheep", "Bitzer"), ()),
        (("Aardman", "Shaun the Sheep", "Timmy"), ()),
        (("Aardman", "Chicken Run", "Fowler"), ()),
    ]


def test_a_title_is_the_series_only_left_of_the_characters():
    def path(*rows):
        return read(*rows).hierarchy.leaves[0].path

    assert path(["No.", "Title", "Character name"], ["1", "Frozen", "Elsa"]) == ("Frozen", "Elsa")
    assert path(["Character", "Title"], ["Elsa", "Queen"]) == ("Elsa",)
    assert path(["Title", "Name"], ["Dr", "Ilsa Verrow"]) == ("Ilsa Verrow",)
    assert path(["Title", "Film", "Character"], ["Queen", "Frozen", "Elsa"]) == ("Frozen", "Elsa")


@pytest.mark.parametrize(
    "cells",
    [
        ["Simba,", "Nala, and", "Zazu"],
        ["Simba;", "Nala; and", "Zazu"],
        ["(a) Simba;", "b) Nala; and", "(iii) Zazu"],
    ],
)
def test_a_sentence_that_was_cut_into_rows_leaves_nothing_on_the_names(cells):
    listed = read("Name", *cells)
    assert (names(listed), listed.warnings) == (["Simba", "Nala", "Zazu"], ())


def test_a_name_is_never_a_ditto_mark():
    assert names(read("Name", "Pikachu", "Ditto")) == ["Pikachu", "Ditto"]


def test_a_tags_series_may_have_several_words():
    tags = [
        "amber_(genshin_impact)",
        "klee_(genshin_impact)",
        "rey (star wars)",
        "finn (star wars)",
    ]
    resolver = Resolver(read(*tags).hierarchy)
    for prompt, expected in {
        "an amber necklace": [],
        "1girl, amber_(genshin_impact)": ["genshin-impact/amber", "genshin-impact/klee"],
        "a star wars poster": ["star-wars/rey", "star-wars/finn"],
    }.items():
        assert {m.concept.id for m in resolver.resolve(prompt).concepts} <= set(expected)
        assert bool(resolver.resolve(prompt).concepts) == bool(expected)


def test_a_name_that_looks_like_a_header_hides_no_name_of_its_column():
    assert names(read("Megatron", "Brand", "Yoda")) == ["Megatron", "Brand", "Yoda"]
    assert names(read("Simba", "Nala", "Artist", "Yoda")) == ["Simba", "Nala", "Artist", "Yoda"]
    assert names(read("person", "bicycle")) == ["person", "bicycle"]


@pytest.mark.parametrize("heading", ["Disney characters", "Schedule A", "Pixar:"])
def test_a_heading_above_a_single_column_is_remarked_on(heading):
    listed = read(heading, "Simba")
    assert "looks like a heading" in remarks(listed, 1)
    assert "Simba" in names(listed)


@pytest.mark.parametrize(
    "header",
    [
        ["Rights Holder", "Property / Franchise", "Character(s)", "Also known as", "Kind"],
        ["Licensor", "Show", "Talent", "Nicknames", "Type"],
        ["Copyright owner", "Film", "Full name", "Alternative names", "Category"],
    ],
)
def test_the_usual_headers_and_kinds_are_known(header):
    listed = read(["Claimant:", "Zorg"], header, ["Zorg", "Zarg", "Zed Zim", "Zimmy", "Celebrity"])
    assert [leaf.record() for leaf in listed.hierarchy.leaves] == [
        {"path": ["Zorg", "Zarg", "Zed Zim"], "aliases": ["Zimmy"], "kind": "person"}
    ]


def test_a_type_that_is_no_kind_does_not_refuse_the_list():
    assert "is not a kind" in remarks(read(["Name", "Type"], ["Pikachu", "Electric"]), 2)


def test_lower_case_brackets_that_rows_share_are_a_series():
    tree = read(
        "Name", "red_(pokemon)", "eevee_(pokemon)", "Ceres (planet)", "Eris (planet)"
    ).hierarchy
    assert {id: concept.match for id, concept in tree.items()} == {
        "pokemon": "named",
        "pokemon/red": "context",
        "pokemon/eevee": "named",
        "planet": "context",
        "planet/ceres": "named",
        "planet/eris": "named",
    }


def test_the_warning_for_a_file_that_is_not_unicode_shows_a_name_as_it_was_read():
    [warning] = read_list("name\nSimba\nPokémon\n".encode("cp1252"), "list.csv").warnings
    assert '"Pokémon"' in warning


def test_an_exception_that_cancels_a_name_is_remarked_on():
    assert "never counts" in remarks(read(["Name", "Except"], ["Zork", "zork"]), 2)


def test_a_stored_notice_keeps_the_concepts_that_it_was_read_as():
    records = [{"path": ["Anna, Olaf"], "aliases": ["Queen Elsa, Snow Queen"]}]
    assert Hierarchy.from_records(records).to_records() == records


def test_many_rows_for_one_concept_take_work_in_proportion():
    def calls(rows):
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        sys.setprofile(tally)
        try:
            tree = read(["Name", "Alias"], *(["Zork", f"zork{n}x"] for n in range(rows))).hierarchy
            Resolver(Hierarchy.merge([tree, tree]))
        finally:
            sys.setprofile(None)
        assert len(tree["zork"].aliases) == rows
        return count

    calls(10)
    assert calls(600) < 2.2 * calls(300)


PIECES = ["Zork", "Tom", "the", "Inc.", ", ", " and ", "/", ";", "\n", " ", '"', " (", ")", "from "]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=3, max_size=3))
def test_any_cells_give_names_that_are_clean_or_a_clear_refusal(cells):
    try:
        tree = read(["Series", "Character", "Aliases"], cells).hierarchy
    except BadList as error:
        assert "no name" in str(error)
        return
    for concept in tree.values():
        assert all(name and name == name.strip() for name in (concept.name, *concept.aliases))
        assert set(concept.context_aliases) <= set(concept.aliases)


def test_the_records_of_a_list_read_back_as_the_same_concepts():
    leaves = read(
        ["Brand", "Name", "Aliases"],
        ["Sega, Inc.", "“Sam, Max and Flint”", "“Tyler, the Creator”"],
        ["-", "Calvin and Hobbes"],
    ).hierarchy.leaves
    records = json.dumps([leaf.record() for leaf in leaves]).encode()
    assert read_list(records, "list.json").hierarchy.leaves == leaves
