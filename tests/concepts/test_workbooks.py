import io
import zipfile

import pytest
from openpyxl import Workbook

from dyme.concepts.lists import BadList, ListLimits, ListTooLarge, read_list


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


def test_an_error_names_the_sheet_and_the_row_that_excel_shows():
    book = workbook(
        One=[["name"], ["Simba"]], Two=[[], [None, "name", "kind"], [], [None, "A", "x"]]
    )
    with pytest.raises(BadList, match=r'list\.xlsx, sheet "Two", row 4'):
        read_list(saved(book), "list.xlsx")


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
