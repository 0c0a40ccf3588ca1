"""Each format as rows of cells: text files, workbooks, and those that a library reads."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.tables.cells import as_text
from automed.tables.grid import MAX_BYTES, Merge, check_shape, check_size, is_number
from automed.tables.names import listing

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)

_MOST_STRAY = 0.1  # Of a labelled column's rows, those with an unlabelled code between the labels.
# By display format, what Stata and SPSS count from, and in which steps.
_DATE_FORMATS: dict[str, tuple[str, Any, float]] = {
    r"%-?t?d": ("1960", "D", 1),
    r"%-?t[cC]": ("1960", "ms", 1),
    r"%-?tw": ("1960", "D", 365.25 / 52),
    r"%-?tm": ("1960", "M", 1),
    r"%-?tq": ("1960", "M", 3),
    r"%-?th": ("1960", "M", 6),
    r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": ("1582-10-14", "s", 1),
    r"TIME": ("1970", "s", 1),
}

# openpyxl's streaming reader gives values only, so the rest is looked up in the sheet's XML.
_MERGE = re.compile(rb"""mergeCell\s+ref=["'](\w+:\w+)""")
_HIDDEN_ROW = re.compile(rb"""row\s(?=[^>]*\bhidden=["'][1t])[^>]*?\br=["'](\d+)""")
_FORMULA = re.compile(
    rb"""c r="(\w+)"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"""
)


def unpacked(path: Path) -> bytes:
    check_size(path.stat().st_size, path.name)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as packed:
        # Seeking measures the content without holding it.
        check_size(packed.seek(MAX_BYTES + 1), path.name)
        packed.seek(0)
        return packed.read()


def text_lines(content: bytes, source: str, notes: list[str]) -> Iterator[str]:
    # A rough count first, so that far too large a table is refused before it is parsed.
    rows = content.count(b"\n")
    cells = max(content.count(mark) for mark in b",;\t")
    check_shape(rows - 1, cells // max(rows, content.count(b"\r"), 1), source)
    # A table is not prose: test only its start, allow symbols, and prefer UTF-8.
    found = charset_normalizer.from_bytes(content, steps=1, threshold=1, cp_isolation=_ENCODINGS)
    decoding = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if decoding is None:
        raise InputError(
            f"{source} is not a table, or its text has an encoding that automed does not read. "
            'Save it as "CSV UTF-8" or xlsx.'
        )
    if not decoding.encoding.startswith("utf") and not content.isascii():
        notes.append(
            f"{source} is not UTF-8, so its encoding was guessed ({decoding.encoding}). If letters "
            'look wrong, save it as "CSV UTF-8" or xlsx.'
        )
    lines = io.TextIOWrapper(io.BytesIO(content), encoding=decoding.encoding, newline="")
    return chain([lines.readline().lstrip("\ufeff")], lines)


def delimited_rows(lines: Iterator[str], source: str) -> Iterator[list[str]]:
    """Rows split at the separator that gives the first lines the most even width."""
    head = list(islice(lines, 100))
    sample = ([line for line in head if line.strip() and not line.startswith("#")] or head)[:40]
    bare = _bare(sample)
    # Spaces also occur inside names, so they are a separator only between numbers.
    spaced = sum(any(map(is_number, line.split())) for line in bare) >= len(bare) / 2
    # In a tie the comma comes last, since it also occurs inside numbers.
    separator = max("\t;|, " if spaced else "\t;|,", key=lambda mark: _evenness(bare, mark))
    if separator in "\t " and _lacks_first_name(bare, separator):
        head[head.index(sample[0])] = f'""{separator}{sample[0].lstrip(" ")}'
    rows = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in rows:
            yield row
            done += 1
    except csv.Error as error:
        raise InputError(
            f"{source}, row {done + 1}: a quotation mark is out of place ({error}). "
            "Close or remove it."
        ) from error


def _bare(lines: list[str]) -> list[str]:
    """The lines without quoted text or padding, which would confuse the count of separators."""
    text = re.sub(r'"[^"]*"', lambda quoted: f"x{quoted.start()}", "".join(lines))
    text = re.sub(r"([,;])\t", r"\1", re.sub(" +", " ", text))
    for mark in "\t;|,":
        text = text.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    return [line.strip(" ") for line in text.splitlines()]


def _evenness(lines: list[str], separator: str) -> int:
    widths = Counter(line.count(separator) for line in lines)
    return max((count for width, count in widths.items() if width), default=0)


def _lacks_first_name(lines: list[str], separator: str) -> bool:
    """R writes no heading above its row names, so its header is one cell short."""
    if len(lines) < 2 or not (width := lines[0].count(separator)):
        return False
    rows = lines[1:]
    longer = all(row.count(separator) == width + 1 for row in rows)
    distinct = len({row.partition(separator)[0] for row in rows}) == len(rows)
    return longer and distinct and not all(row.endswith(separator) for row in rows)


def arff_rows(lines: Iterator[str], source: str) -> Iterator[list[str]]:
    """The attribute names where ``@data`` stands, so that rows keep their line numbers."""
    names = []
    for line in lines:
        if line.strip().lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line.strip()):
            names.append(attribute[1] or attribute[2] or attribute[3])
        yield []
    yield names
    for line in lines:
        if line.lstrip().startswith("{"):
            raise InputError(f"{source} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
        quote = "'"
        if re.search(r'(^|,)\s*"', line):
            quote = '"'
        cells = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
        if line.lstrip().startswith("%"):
            yield []
        else:
            yield next(cells)


def typed_table(content: bytes, source: str) -> pd.DataFrame | None:
    """A Parquet, SPSS or Stata file, whose columns have types. None for any other."""
    if content.startswith(b"PAR1"):
        return _parquet(content, source)
    if content.startswith((b"$FL2", b"$FL3")):
        return _labelled_table("read_sav", content, source)
    if not _STATA.match(content):
        return None
    return _labelled_table("read_dta", content, source)


def _parquet(content: bytes, source: str) -> pd.DataFrame:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(content))
    about = file.metadata
    check_shape(about.num_rows, about.num_columns, source)
    parts = map(about.row_group, range(about.num_row_groups))
    check_size(sum(part.total_byte_size for part in parts), source)
    return file.read().to_pandas()


def _labelled_table(reader: str, content: bytes, source: str) -> pd.DataFrame:
    """Values declared as missing are missing, dates are dates, and codes become their labels."""
    import pyreadstat

    read = getattr(pyreadstat, reader)
    about = read(io.BytesIO(content), metadataonly=True)[1]
    check_shape(about.number_rows or 0, about.number_columns, source)
    table = read(io.BytesIO(content), disable_datetime_conversion=True)[0]
    for name, display in about.original_variable_types.items():
        if table[name].dtype.kind in "iuf":
            table[name] = _as_dates(table[name], display or "")
    for name, labels in about.variable_value_labels.items():
        if _are_categories(table[name].dropna(), list(labels)):
            table[name] = table[name].map(labels).fillna(as_text(table[name]).to_pandas())
    return table


def _as_dates(counts: pd.Series, display: str) -> pd.Series:
    """The column as moments, if its display format is one of a date."""
    for pattern, (first, unit, step) in _DATE_FORMATS.items():
        if re.match(pattern, display):
            steps = (counts * step).fillna(0).to_numpy().astype(np.int64)
            moments = (np.datetime64(first, unit) + steps).astype("datetime64[s]")
            return pd.Series(moments).where(counts.notna())
    return counts


def _are_categories(codes: pd.Series, labelled: list[object]) -> bool:
    """Whether the labels name the values. A few stray codes do not change that.

    A scale may have labels only at its ends, and a measurement only for its missing values.
    """
    stray = codes[~codes.isin(labelled)]
    if stray.empty:
        return True
    if stray.nunique() >= len(labelled) or len(stray) >= len(codes) / 2:
        return False
    is_between = stray.between(min(labelled), max(labelled))  # type: ignore[type-var]
    return bool(is_between.sum() <= _MOST_STRAY * len(codes))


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
        check_size(sum(part.file_size for part in archive.infolist()), source)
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
    formulas = []
    if b"f>" in xml:
        formulas = _FORMULA.findall(xml)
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
            if cell.value >= 1:
                return moment
            return moment.time()
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return None
        return cell.value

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
            check_shape(len(texts) - 1, len(used), source)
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
