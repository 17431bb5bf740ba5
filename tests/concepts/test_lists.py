"""Text lists as people save them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.concepts.concept import Concept
from dyme.concepts.lists import BadList, ListLimits, ListTooLarge, read_list, read_list_file

CLEAN = """brand,series,character,aliases
Disney,The Lion King,Simba,Kimba|Leo
Disney,The Lion King,Timon,
Nintendo,Pokémon,Pikachu,
Marvel,,Spider-Man,
"""
LEAVES = [
    Concept(("Disney", "The Lion King", "Simba"), ("Kimba", "Leo")),
    Concept(("Disney", "The Lion King", "Timon")),
    Concept(("Nintendo", "Pokémon", "Pikachu")),
    Concept(("Marvel", "Spider-Man")),
]
HEADER = CLEAN.partition("\n")[0]
FORMS = {
    "clean.csv": CLEAN.encode(),
    "excel.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "windows.csv": CLEAN.replace(",", ";").encode("cp1252"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed.csv": CLEAN.replace("é", "e\u0301"),
    "sep.csv": "sep=:\n" + CLEAN.replace(",", ":"),
    "padded.csv": CLEAN.replace(",", " ,\xa0").replace("Simba", "Simba™\u200b"),
    "titles.csv": f"Notice 114\nName:,J. Smith\n\n{CLEAN},,,\n\nNotice 114\n{HEADER}\n",
    "footers.csv": CLEAN + 'Total,,4\n\nPage 1 of 1\nNote: checked by Legal\n"These are protected '
    'by copyright, trademark and other laws."',
    "headers.csv": CLEAN.replace(HEADER, "BRAND NAME,Franchise,Character(s),a.k.a."),
    "duplicates.csv": CLEAN + "DISNEY,the lion king,simba,Leo\n",
    "continued.csv": CLEAN.replace("Disney,The Lion King,Timon", ",,Timon"),
    "placeholders.csv": CLEAN.replace(",,", ",n/a,").replace(",\n", ",-\n"),
    "parents.csv": "Name,Alias 1,Alias 2,Parent\nSimba,Kimba,Leo,The Lion King\n"
    "Timon,,,the lion king\nThe Lion King,,,Disney\nPikachu,,,Nintendo > Pokémon\n"
    "Spider-Man,,,Marvel\nMarvel,,,\n",
    "check.json": json.dumps({"concepts": [leaf.record() for leaf in LEAVES]}),
    "records.json": """[
        {"brand": "Disney", "series": "The Lion King", "name": "Simba", "aliases": "Kimba; Leo"},
        {"Brand": "Disney", "Series": "The Lion King", "Character": "Timon", "aliases": null},
        {"name": "Nintendo", "children": [{"name": "Pokémon", "children": ["Pikachu"]}]},
        {"name": "Spider-Man", "parent": "Marvel"}]""",
    "tree.json": """{"Disney": {"The Lion King": {"Simba": {"aliases": ["Kimba", "Leo"]}}},
        "Disney": {"The Lion King": ["Timon"]},
        "Nintendo": {"Pokémon": {"Pikachu": {}}}, "Marvel": ["Spider-Man"]}""",
}


def read(data, filename="list.csv", **limits):
    data = data.encode() if isinstance(data, str) else data
    return read_list(data, filename, ListLimits(**limits))


def paths(data, filename="list.csv"):
    return [" > ".join(leaf.path) for leaf in read(data, filename).hierarchy.leaves]


@pytest.mark.parametrize("filename", FORMS)
def test_every_form_reads_as_the_clean_one(filename):
    assert list(read(FORMS[filename], filename).hierarchy.leaves) == LEAVES


def test_the_three_example_forms_read_the_same(shared):
    names = ["clean.csv", "title-semicolons-blanks.csv", "merged-cells.xlsx"]
    first, *others = (read_list_file(shared / "lists" / name).hierarchy for name in names)
    assert len(first.leaves) == 12
    assert others == [first, first]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Taë Févü-Voçsôdî", "utf-8"), ("Микки Маус", "cp1251"), ("ミッキーマウス", "cp932")],
)
def test_a_short_list_is_decoded_rightly(name, encoding):
    assert paths(f"name\n{name}\n".encode(encoding)) == [name]


def test_plain_text_is_one_name_a_line():
    text = '# Our list\n- Simba\n\n2. Huey, Dewey, and Louie\ntaylor_swift\n"Weird Al" Yankovic\n'
    names = ["Simba", "Huey", "Dewey", "Louie", "Taylor Swift", '"Weird Al" Yankovic']
    assert paths(text, "list.txt") == names


def test_a_total_is_skipped_with_a_warning_and_a_title_is_no_total():
    listed = read("Total Recall\nTotal 90\nSource Code\nTotal: 3 names", "list.txt")
    assert [*listed.hierarchy] == ["total-recall", "total-90", "source-code"]
    assert listed.warnings == ('list.txt, row 4: skipped "Total: 3 names" as a total or a note.',)


@pytest.mark.parametrize(
    "text",
    [
        "Series,Character,Notes\nThese Final Hours,Simba,The lead role.",
        "Notes,Name\nSource: the letter of 3 May,Simba",
        "Notes,Name\nPlease remove this one today,Simba Inc.",
        "Name\nPlease Release Simba Records Ltd.",
    ],
)
def test_a_row_with_a_name_is_no_note(text):
    assert any("simba" in id for id in read(text, "list.csv").hierarchy)


def test_brackets_give_a_series_members_or_a_second_name():
    listed = read(
        "Goku (from Dragon Ball)\nThe Jetsons (Elroy, George, etc)\nWolverine (James Howlett)\n"
        "Mercury (planet)\nMew (Pokémon)\nEevee (Pokémon)\n",
        "list.txt",
    )
    assert list(listed.hierarchy.leaves) == [
        Concept(("Dragon Ball", "Goku")),
        Concept(("The Jetsons", "Elroy")),
        Concept(("The Jetsons", "George"), match="context"),
        Concept(("Wolverine",), ("James Howlett",)),
        Concept(("Mercury",)),
        Concept(("Pokémon", "Mew")),
        Concept(("Pokémon", "Eevee")),
    ]
    for guess in ('row 2: "George"', 'row 3: "James Howlett"', 'row 4: "(planet)"'):
        assert any(guess in warning for warning in listed.warnings)


def test_a_cell_loses_its_bullet_or_number_as_a_line_does():
    text = "name\n1. Scar\n2) Mickey Mouse\n• Elsa\n50 Cent\n101 Dalmatians\n"
    assert paths(text) == ["Scar", "Mickey Mouse", "Elsa", "50 Cent", "101 Dalmatians"]


@pytest.mark.parametrize("marks", ['""', "''", "“”", "‘’"])
def test_quotation_marks_in_brackets_hide_no_name(marks):
    text = "Grogu ({0}Baby Yoda{1})\nLucasfilm ({0}Company{1})\n".format(*marks)
    leaves = read(text, "list.txt").hierarchy.leaves
    assert list(leaves) == [Concept(("Grogu",), ("Baby Yoda",)), Concept(("Lucasfilm",))]


def test_brackets_that_touch_a_name_are_part_of_it():
    assert paths("=SUM(A1)\nGoku(from Dragon Ball)", "list.txt") == [
        "=SUM(A1)",
        "Dragon Ball > Goku",
    ]


def test_a_row_for_a_series_gives_its_details():
    tree = read(
        "series,character,kind,match,substitute,description\nFrozen,Elsa,,,Absence,a; b|c\n"
        "Frozen,,Objects, Context ,,"
    ).hierarchy
    assert tree["frozen"] == Concept(("Frozen",), kind="object", match="context")
    assert tree["frozen/elsa"] == Concept(("Frozen", "Elsa"), (), ("a; b", "c"), "absence")


ROCK = Concept(
    ("Dwayne Johnson",),
    ("Rocky Maivia", "The Rock"),
    exceptions=("on the rock", "the rock, paper"),
    context_aliases=("The Rock",),
)


@pytest.mark.parametrize(
    "data",
    [
        "Name,Aliases,Context aliases,Except\n"
        'Dwayne Johnson,Rocky Maivia,The Rock,"on the rock; the rock, paper"',
        "Name\tAlias\tAlias (in context)\tExceptions\nDwayne Johnson\tRocky Maivia\t\ton the rock\n"
        "Dwayne Johnson\t\tThe Rock\tthe rock, paper",
        json.dumps([ROCK.record()]),
    ],
)
def test_exceptions_and_context_aliases_are_read(data):
    assert read(data).hierarchy.leaves == (ROCK,)


def test_a_character_may_share_the_name_of_its_series():
    text = "name,parent\nBatman,DC\nBatman,Batman\nRobin,Batman\nShazam,Shazam!"
    assert paths(text) == ["DC > Batman > Batman", "DC > Batman > Robin", "Shazam! > Shazam"]


def test_common_words_and_ignored_columns_are_warned_of():
    warnings = read("name,match,notes\nBatman,,\nBelle,,\nBeast,context,").warnings
    assert [warning.split(" is ")[0].split(" counts ")[0] for warning in warnings] == [
        'list.csv, row 3: "Belle"',
        'list.csv, row 1: the column "notes"',
        'list.csv, row 4: "Beast"',
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("name,parent\n\nSimba,Simba", 'row 3: "Simba" is listed as its own parent. Clear'),
        ("name,parent\nA,B\nB,C\nC,A", r"row 4: .* cycle \(A > C > B > A\). Clear"),
        ("name,parent\nOne,A\nOne,B\nX,One", r"row 4: .* two places \(row 2 and row 3\). Write"),
        ("name,parent\nA,\n,B", "row 3: the row has no name"),
        ("name,match\nSimba,sometimes", 'row 2: "sometimes" is not a match. Use context'),
        ("name,kind\nSimba,lion", 'row 2: "lion" is not a kind. Use character'),
        ("brand,name\nDisney,Huey, Dewey", "row 2: the row has 3 cells"),
        ('name,aliases\nSimba,"Kimba\nNala,\nTimon,"Tim"', "row 2: a cell opens a quotation"),
        ("Disney,Simba\nDC,Batman", "row 1: there are several columns"),
        ("name,character\nA,B", 'row 1: the columns "name" and "character" mean the same'),
        ("artist,celebrity\nA,B", 'row 1: the columns "artist" and "celebrity" mean the same'),
        ("name\n#REF!", "row 2: #REF! is a formula's error"),
        ("name\n" + "x" * 301, "row 2: .* over 300 characters"),
        ("kind\nobject", 'row 1: the header "kind" has no column of names'),
        ("Notice 4\nAliases,Match\nKimba,", 'row 2: the header "aliases", "match" has no column'),
        ("name\n", "the list has no names"),
        ("", "the list has no names"),
        ("%PDF-1.7", "not a list file"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a list file"),
        (b"PK\x03\x04 cut short", "not a workbook that can be opened"),
        ('["Simba",\n]', "line 2: this is not valid JSON"),
        ('[{"title": "Simba"}]', 'item 1: "title" is not a known key'),
        ('[{"name": "Simba"}, {"aliases": ["Leo"]}]', "item 2: the record has no name"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_list_is_refused_with_the_place_and_the_cause(data, message):
    with pytest.raises(BadList, match=f"^list.csv.*{message}"):
        read(data)


@pytest.mark.parametrize(
    ("data", "limit", "allowed"),
    [
        ("name\nA\nB\nC", "max_rows", 3),
        ('["A", "B", "C"]', "max_rows", 3),
        ("name\nA\nB\nC", "max_bytes", 10),
        ("name,parent\nA,B\nB,C\nC,D", "max_depth", 4),
        ('{"A": {"B": {"C": ["D"]}}}', "max_depth", 4),
        ("brand,name\nA,B (from C)", "max_depth", 3),
    ],
)
def test_a_list_is_read_up_to_a_limit_and_refused_past_it(data, limit, allowed):
    assert read(data, **{limit: allowed}).hierarchy
    with pytest.raises(ListTooLarge):
        read(data, **{limit: allowed - 1})


@pytest.mark.parametrize("unit", ["[", "[{},", "\n"])
def test_millions_of_empty_rows_or_levels_are_refused(unit):
    with pytest.raises(ListTooLarge):
        read(unit * 10**6 + "\n" * 10**6, "list.json" if "[" in unit else "list.csv")


PIECES = ["name", "parent", "brand", "aliases", "A", "B", " (", ")", "from ", ">", "_", "-", "é"]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*PIECES, *',,,;\t\n\n\n"|[]{}: '])), st.sampled_from(["csv", "txt"])
)
def test_any_text_is_read_or_refused_clearly(pieces, suffix):
    try:
        tree = read("name,parent\n" * (len(pieces) % 2) + "".join(pieces), f"l.{suffix}").hierarchy
    except BadList as error:
        assert str(error).startswith(f"l.{suffix}")
    else:
        assert all(concept.name.strip() for concept in tree.values())
