from datetime import datetime

import openpyxl
import pytest
import xlwt

from automed.tables.reading import read_table, read_upload

NAMES = ["patient", "size", "density", "label"]
VISITS = [[f"P{row // 3}", row + 0.5, row % 5, "ab"[row // 3 % 2]] for row in range(12)]


def cells(table):
    return [table.columns.tolist(), *table.fillna("").to_numpy().tolist()]


def as_text(rows):
    return [[str(value) for value in row] for row in rows]


def save_xlsx(path, sheets, merges=(), hidden_rows=(), hidden=(), active=0):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for top, bottom, left, right in merges:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for row in hidden_rows:
        sheet.row_dimensions[row + 1].hidden = True
    book.active = active
    book.save(path)


def save_xls(path, sheets, merges=(), hidden_rows=(), hidden=(), active=0):
    book = xlwt.Workbook()
    for at, (name, rows) in enumerate(sheets.items()):
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility, sheet.sheet_visible = int(name in hidden), at == active
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                style = "yyyy-mm-dd" if isinstance(value, datetime) else "General"
                sheet.write(number, column, value, xlwt.easyxf(num_format_str=style))
    for merge in merges:
        sheet.merge(*merge)
    for row in hidden_rows:
        sheet.row(row).hidden = True
    book.save(path)


@pytest.fixture(params=["xlsx", "xls"])
def workbook(request, tmp_path):
    def workbook(sheets, **settings):
        path = tmp_path / f"cohort.{request.param}"
        {"xlsx": save_xlsx, "xls": save_xls}[request.param](path, sheets, **settings)
        return path

    return workbook


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([NAMES], []),
        ([["Study of 2024"], [], NAMES], [(0, 1, 0, 3)]),
        (
            [["patient", "Imaging", None, "label"], [None, "size", "density"]],
            [(0, 1, 0, 0), (0, 0, 1, 2), (0, 1, 3, 3)],
        ),
        (
            [["patient", "Imaging", None, "label"], [None, "CT", "MRI"], [None, *NAMES[1:3]]],
            [(0, 2, 0, 0), (0, 0, 1, 2), (0, 2, 3, 3)],
        ),
    ],
)
def test_a_merged_cell_gives_its_value_to_all_its_rows(workbook, top, merged):
    patients = [(r, r + 2, c, c) for r in range(len(top), len(top) + 12, 3) for c in (0, 3)]
    table = read_table(workbook({"Data": top + VISITS}, merges=merged + patients), wanted=["size"])
    assert cells(table) == as_text([NAMES, *VISITS])
    assert table.index[0] == len(top) + 1


def test_cells_read_as_they_are_shown(workbook):
    rows = [NAMES, ["007", 5.0, datetime(2024, 1, 31), True], ["8", 0.25, None, False]]
    assert cells(read_table(workbook({"Data": rows})))[1:] == [
        ["007", "5", "2024-01-31 00:00:00", "True"],
        ["8", "0.25", "", "False"],
    ]


def test_the_sheet_is_visible_and_has_the_wanted_columns(workbook):
    codebook = [["name", "meaning", "unit"], *([f"v{n}", "text", "mm"] for n in range(9))]
    sheets = {"Old": [NAMES, *VISITS[:7]], "Codes": codebook, "Data": [NAMES, *VISITS]}
    path = workbook(sheets | {"New": [NAMES, VISITS[0]]}, hidden=["Old"], active=3)
    assert len(read_table(path)) == 9
    assert len(read_table(path, wanted=["label"])) == 12
    assert len(read_table(path, "old")) == 7
    new = read_upload(path.read_bytes(), "The file", ["size", "density"])
    assert len(new) == 1
    assert "sheet 'New'" in new.attrs["notes"][0]


def test_hidden_rows_are_read_and_named(workbook):
    table = read_table(workbook({"Data": [NAMES, *VISITS]}, hidden_rows=[2, 5, 40]))
    assert len(table) == 12
    assert "hidden or filtered out, but were still read: 3, 6." in table.attrs["notes"][0]


def test_formulas_without_values_are_named(tmp_path):
    save_xlsx(tmp_path / "a.xlsx", {"Data": [NAMES, *VISITS, ["P9", "=B2*2", 1, "a"]]})
    table = read_table(tmp_path / "a.xlsx")
    assert table["size"].isna().sum() == 1
    assert "without their values: B14." in table.attrs["notes"][0]


@pytest.mark.parametrize("text", [" ", "x"])
def test_a_stray_far_cell_adds_no_rows_or_columns(tmp_path, text):
    book = openpyxl.Workbook()
    for row in [NAMES, *VISITS]:
        book.active.append(row)
    book.active["XFD1048576"] = text
    book.save(tmp_path / "a.xlsx")
    assert cells(read_table(tmp_path / "a.xlsx")) == as_text([NAMES, *VISITS])
