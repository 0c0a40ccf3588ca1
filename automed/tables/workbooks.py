"""The sheets of xlsx and xls workbooks, read cell by cell so that empty space costs nothing."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from automed.errors import InputError
from automed.tables import limits
from automed.tables.grid import Merge
from automed.tables.names import listing

# openpyxl's streaming reader gives values only, so the rest is looked up in the sheet's XML.
_MERGE = re.compile(rb"""mergeCell\s+ref=["'](\w+:\w+)""")
_HIDDEN_ROW = re.compile(rb"""row\s(?=[^>]*\bhidden=["'][1t])[^>]*?\br=["'](\d+)""")
_FORMULA = re.compile(
    rb"""c r="(\w+)"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"""
)


@dataclass(frozen=True)
class Cells:
    """A sheet's rows that hold anything, by their numbers, without its empty columns."""

    rows: list[tuple[int, list[str]]]
    merges: list[Merge]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sheet:
    name: str
    hidden: bool
    active: bool
    read: Callable[[], Cells]


def sheets_of(content: bytes, source: str) -> list[Sheet]:
    return (_xlsx_sheets if content.startswith(b"PK") else _xls_sheets)(content, source)


def candidates(sheets: list[Sheet], name: str | None, source: str) -> list[Sheet]:
    """The sheet of that name, or else the visible ones."""
    if name is None:
        return [sheet for sheet in sheets if not sheet.hidden] or sheets
    if named := [sheet for sheet in sheets if sheet.name.strip().lower() == name.strip().lower()]:
        return named
    names = ", ".join(sheet.name for sheet in sheets)
    raise InputError(f"{source} has no sheet '{name}' (--sheet), only {names}.")


def _xlsx_sheets(content: bytes, source: str) -> list[Sheet]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_size(sum(part.file_size for part in archive.infolist()), source)
    book = openpyxl.load_workbook(
        io.BytesIO(content), read_only=True, data_only=True, keep_links=False
    )
    return [
        Sheet(
            sheet.title,
            sheet.sheet_state != "visible",
            sheet is book.active,
            partial(_xlsx_cells, sheet, source),
        )
        for sheet in book.worksheets
    ]


def _xlsx_cells(sheet: Any, source: str) -> Cells:
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as file:
        xml = file.read()
    ranges = [range_boundaries(found.decode()) for found in _MERGE.findall(xml)]
    merges = [Merge(top, bottom, left - 1) for left, top, _, bottom in ranges]
    hidden = map(int, _HIDDEN_ROW.findall(xml) if b"hidden=" in xml else [])
    sheet.reset_dimensions()  # The stated size reaches to the last stray cell.
    cells = _compact(sheet.iter_rows(values_only=True), merges, hidden, source)
    if unknown := _formulas_without_values(xml):
        cells.notes.append(
            f"Formulas of {source} that were saved without their values: {listing(unknown)}. "
            "Open the file in a spreadsheet and save it again."
        )
    return cells


def _formulas_without_values(xml: bytes) -> list[str]:
    """A program that writes formulas and cannot calculate them leaves no value, or 0 in all."""
    formulas = _FORMULA.findall(xml) if b"f>" in xml else []
    all_zero = len(formulas) > 9 and all(value == b"0" for *_, value in formulas)
    return [
        place.decode()
        for place, attributes, value in formulas
        if all_zero or not (value or b't="str"' in attributes)
    ]


def _xls_sheets(content: bytes, source: str) -> list[Sheet]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    # xlrd's "sheet_visible" is the sheet that is in front.
    return [
        Sheet(
            sheet.name,
            bool(sheet.visibility),
            bool(sheet.sheet_visible),
            partial(_xls_cells, sheet, source),
        )
        for sheet in book.sheets()
    ]


def _xls_cells(sheet: Any, source: str) -> Cells:
    import xlrd

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_958_466:  # The year 9999.
            moment = xlrd.xldate_as_datetime(cell.value, sheet.book.datemode)
            return moment if cell.value >= 1 else moment.time()
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    merges = [Merge(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]
    hidden = [row + 1 for row, about in sheet.rowinfo_map.items() if about.hidden]
    return _compact(([*map(value, row)] for row in sheet.get_rows()), merges, hidden, source)


def _compact(
    rows: Iterable[Sequence[object]], merges: list[Merge], hidden: Iterable[int], source: str
) -> Cells:
    texts: dict[int, list[str]] = {}
    used: set[int] = set()
    for number, values in enumerate(rows, 1):
        if values and any(row := [*map(_text, values)]):
            filled = [at for at, text in enumerate(row) if text]
            texts[number] = row[: filled[-1] + 1]
            used.update(filled)
            limits.check_shape(len(texts) - 1, len(used), source)
    place = {column: at for at, column in enumerate(sorted(used))}
    cells = Cells(
        [(n, [row[at] if at < len(row) else "" for at in place]) for n, row in texts.items()],
        [merge._replace(column=place[merge.column]) for merge in merges if merge.column in place],
    )
    if unseen := sorted(texts.keys() & set(hidden)):
        cells.notes.append(
            f"Rows of {source} that are hidden or filtered out, but were still read: "
            f"{listing(unseen)}. Delete those that do not belong."
        )
    return cells


def _text(value: object) -> str:
    if value is None:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
