import io
import re
import zipfile
from pathlib import Path

import pytest
from openpyxl import Workbook

from dyme.concepts.lists import BadList, ListLimits, ListTooLarge, read_list, read_list_file


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_merged_cells_fill_their_rows_and_numbers_stay_whole():
    book = workbook(
        List=[
            ["Brand", "Series", "Character", "Kind"],
            ["Disney", 101, "Pongo", "object"],
            ["Disney", None, "Perdita", None],
            ["Disney", None, "Goofy", None],
        ]
    )
    book["List"].merge_cells("B2:B3")
    book["List"].merge_cells("D2:D3")
    leaves = read_list(saved(book), "list.xlsx").hierarchy.leaves
    assert [(leaf.path, leaf.kind) for leaf in leaves] == [
        (("Disney", "101", "Pongo"), "object"),
        (("Disney", "101", "Perdita"), "object"),
        (("Disney", "Goofy"), "character"),
    ]


def test_every_sheet_with_a_header_is_read_and_the_others_are_reported():
    book = workbook(
        Cover=[["Please see overleaf"]],
        One=[["name"], ["Simba"]],
        Two=[["name"], ["Yoda"]],
        Draft=[["name"], ["Nala"]],
    )
    book["Draft"].sheet_state = "hidden"
    listed = read_list(saved(book), "list.xlsx")
    assert list(listed.hierarchy) == ["simba", "yoda"]
    assert [warning.split('"')[1] for warning in listed.warnings] == ["Draft", "Cover"]


def test_a_sheet_of_contacts_beside_the_list_is_pointed_out():
    book = workbook(List=[["Character"], ["Simba"]], Contacts=[["Name", "Phone"], ["Ann Voss", 5]])
    assert 'from the sheets "List", "Contacts"' in read_list(saved(book), "list.xlsx").warnings[0]


def test_an_error_names_the_sheet_and_the_row_that_excel_shows():
    book = workbook(
        One=[["name"], ["Simba"]], Two=[[], [None, "name", "kind"], [], [None, "A", "x"]]
    )
    with pytest.raises(BadList, match=r'list\.xlsx, sheet "Two", row 4'):
        read_list(saved(book), "list.xlsx")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("=Cast!A1", "a formula with no stored value"), ("#N/A", "#N/A is a formula")],
)
def test_a_formula_that_gives_no_name_does_not_take_down_the_series(cell, cause):
    book = workbook(List=[["Series", "Character"], ["Frozen", "Elsa"], ["Cars", cell]])
    with pytest.raises(BadList, match=f"row 3: .*{cause}"):
        read_list(saved(book), "list.xlsx")


def test_the_old_format_hides_an_error_so_a_row_with_no_name_is_remarked_on():
    listed = read_list_file(Path(__file__).with_name("cases") / "error.xls")  # #N/A is in B3
    assert 'row 3: the row lists "Moana" itself' in listed.warnings[-1]


def test_a_formula_is_read_by_its_stored_value_and_only_remarked_on_outside_the_names():
    rows = [["Name", "Aliases", "Notes"], ["=Cast!A1", "=Cast!B1", "=TODAY()"], ["=Cast!A2"]]
    stored = {b"A2": b"Elsa", b"A3": b""}
    source = zipfile.ZipFile(io.BytesIO(saved(workbook(List=rows))))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member in source.namelist():
            xml = source.read(member)
            for cell, value in stored.items():
                worked_out = b'<c r="%s" t="str"><f>X1</f><v>%s</v></c>' % (cell, value)
                xml = re.sub(b'<c r="%s"><f>.*?</c>' % cell, worked_out, xml)
            archive.writestr(member, xml)
    listed = read_list(file.getvalue(), "list.xlsx")
    assert [(leaf.name, leaf.aliases) for leaf in listed.hierarchy.leaves] == [("Elsa", ())]
    assert "row 2: the cell is a formula with no stored value" in listed.warnings[-1]


def test_a_workbook_that_unpacks_past_the_limit_is_refused():
    file = io.BytesIO(saved(workbook(One=[["name"], ["Simba"]])))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**24)
    with pytest.raises(ListTooLarge, match="unpacks"):
        read_list(file.getvalue(), "list.xlsx", ListLimits(max_bytes=2**20))


def test_a_tiny_workbook_of_billions_of_empty_cells_is_refused():
    book = workbook(One=[["name"], ["Simba"]])
    book["One"]["XFD1048576"] = "far away"
    with pytest.raises(ListTooLarge, match="unpacks"):
        read_list(saved(book), "list.xlsx")


def test_another_kind_of_archive_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(BadList, match="not a workbook"):
        read_list(file.getvalue(), "notice.docx")
