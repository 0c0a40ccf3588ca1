"""From a file's rows of text to a table: its names, its body, and its largest size."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automed.errors import InputError
from automed.tables.cells import MISSING, UNKNOWN, pandas_text, trimmed, with_gaps
from automed.tables.names import listing, match_names, unique_names

MAX_ROWS = 2_000_000  # Above a spreadsheet's last row, up to which exports may be padded.
MAX_COLUMNS = 100_000
MAX_CELLS = 50_000_000
MAX_CLASSES = 50
MAX_BYTES = 1_000_000_000

_NUMBER = re.compile(r"[<>≤≥]?=?\s*[-+−]?(?:[.,]?\d[\d.,\s]*(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average|[合总]计|平均值?", re.IGNORECASE)
_MOST_HEADER_ROWS = 5

_BATCH_CELLS = 200_000


def check_shape(rows: int, columns: int, source: str) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{source} is over the limit of {limit:,} {unit}. Use a part of it.")


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is over the limit of {MAX_BYTES // 10**6:,} MB unpacked. Use a part of it."
        )


@dataclass(frozen=True)
class Layout:
    """Positions among the rows that hold anything."""

    header: int | None
    first_data: int


class TopRows:
    """The first rows of a table, as a matrix of text with "" for an empty cell."""

    def __init__(self, cells: np.ndarray, wanted: Sequence[str] = ()) -> None:
        self.cells = cells
        self.wanted = wanted
        self.filled = cells != ""
        kinds = np.vectorize(_kind, otypes=[int])(cells)
        self.number = kinds == 1
        self.word = kinds == 2

    def layout(self) -> Layout:
        widths = self.filled.sum(axis=1)
        start = self._comments()
        # Titles are narrower than the table.
        first = start + int(np.argmax(widths[start:] > widths[start:].max() / 2))
        last = self._names_under_groups(first)
        if last == first and not self._names_columns(first):
            return Layout(None, start + int(np.argmax(widths[start:] >= min(2, widths.max()))))
        while last + 2 < len(self.cells) and self._continues_header(last + 1):
            last += 1
        # Group names above and units below have repeats or gaps. Column names have neither.
        header = max(range(last, first - 1, -1), key=lambda row: self._merit(row, first))
        return Layout(header, last + 1)

    def _comments(self) -> int:
        """How many first rows start with #. If no names follow, the last of them is the header."""
        marked = [cell.startswith("#") for cell in self.cells[:, 0]]
        count = 0
        if False in marked:
            count = marked.index(False)
        if not count or count + 1 == len(marked):
            return max(count - 1, 0)
        plain = not (self.number[count].any() or self._like_below(count).any())
        certain = count > 1 or self._words_above_numbers(count).any()
        if plain and certain:
            return count
        return count - 1

    def _names_under_groups(self, first: int) -> int:
        """The row of names below several rows of groups, which may be numbered. Else ``first``."""
        for row in range(first + 2, min(first + _MOST_HEADER_ROWS, len(self.cells) - 1)):
            distinct = [len(set(cells)) for cells in self.cells[first : row + 1]]
            is_finest = distinct[-1] > max(distinct[:-1])
            if is_finest and not self.number[row].any() and self._continues_header(row):
                return row
        return first

    def _names_columns(self, row: int) -> bool:
        cells = self.cells[row][self.filled[row]].tolist()
        if cells == [str(position) for position in range(len(cells))]:
            return True
        known = self._seen_below(row).sum()
        if not self.number[row].any():
            return bool(known <= len(cells) / 2 or self._words_above_numbers(row).any())
        # Names may be numbers, such as wavelengths. The target's name then shows the header.
        categorical = [len(set(below)) <= len(below) / 2 for below in self.cells[row + 1 :].T]
        strange = self._words_above_numbers(row) | (self.word[row] & categorical)
        return bool((strange & ~self._seen_below(row)).sum() > known)

    def _continues_header(self, row: int) -> bool:
        """Whether a row has many different words, as units and names do and data rows do not.

        A row of nothing but dashes says that no column has a unit.
        """
        if not "".join(self.cells[row]).strip("-–—"):
            return True
        various = len(set(self.cells[row][self._words_above_numbers(row)]))
        return bool(various > 2 * self.number[row].sum() and not self._like_below(row).any())

    def _like_below(self, row: int) -> np.ndarray:
        """Words that recur below, or do so with other digits, as ids do."""
        shapes = np.vectorize(shape, otypes=[object])(self.cells[row : row + 20])
        numbered = (shapes[1:] == shapes[0]).sum(axis=0) > (len(shapes) - 1) / 2
        return self._seen_below(row) | (self.word[row] & numbered)

    def _words_above_numbers(self, row: int) -> np.ndarray:
        below = slice(row + 1, None)
        return self.word[row] & (self.number[below].sum(axis=0) > self.word[below].sum(axis=0))

    def _seen_below(self, row: int) -> np.ndarray:
        return self.word[row] & (self.cells[row + 1 :] == self.cells[row]).any(axis=0)

    def _merit(self, row: int, first: int) -> list[int]:
        """How good a header a row is: by its wanted names, all its names, and the distinct ones."""
        merged = self.cells[first]
        for lower in range(first + 1, row + 1):
            merged = np.where(self.filled[lower], self.cells[lower], merged)
        return [len(match_names(self.wanted, merged)), int(np.sum(merged != ""))] + [
            len({cell for cell in cells if cell and cell[0] not in "(["})
            for cells in (merged, self.cells[row])
        ]


def is_summary(row: list[str]) -> bool:
    """Whether a row is a spreadsheet's total: that word, and otherwise only numbers."""
    texts = [cell for cell in row if _kind(cell) == 2]
    return len(texts) == 1 and bool(_SUMMARY.fullmatch(texts[0]))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def shape(cell: str) -> str:
    """The text with a 0 for each run of digits, so that P9 and P10 are alike."""
    return re.sub(r"\d+", "0", cell)


def _kind(cell: str) -> int:
    """0 for missing, 1 for a number, 2 for a word."""
    if cell in MISSING or cell.lower() in UNKNOWN or not cell.strip("-–—./"):
        return 0
    if is_number(cell):
        return 1
    return 2


class Merge(NamedTuple):
    """A merged cell: the numbers of its first and last row, and its first column from 0."""

    top: int
    bottom: int
    column: int


class Grid:
    """All cells of a file in one flat array, so that wide tables cost no more than long ones."""

    def __init__(self, rows: Iterable[tuple[int, list[str]]], source: str) -> None:
        self.source = source
        batches = []
        numbers = []
        lengths = []
        batch = list[str]()
        widest = 0
        for number, row in rows:
            if not any(row):
                continue
            numbers.append(number)
            lengths.append(len(row))
            batch += row
            if len(batch) > _BATCH_CELLS or len(row) > widest:
                widest = max(widest, len(row))
                check_shape(len(lengths) - 1, widest, source)
                batches.append(trimmed(pa.array(batch, pa.large_string())))
                batch = []
        check_shape(len(lengths) - 1, widest, source)
        # The last cell is the empty one that pads short rows.
        batches.append(trimmed(pa.array(chain(batch, [""]), pa.large_string())))
        self.cells = pa.concat_arrays(batches)
        self.numbers = np.array(numbers, dtype=np.int64)
        self.lengths = np.array(lengths, dtype=np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.filled = np.zeros((len(lengths), widest), dtype=bool)
        used = pc.not_equal(self.cells, "").to_numpy(zero_copy_only=False)
        self.filled[np.arange(widest) < self.lengths[:, None]] = used[:-1]

    def table(
        self, wanted: Sequence[str] = (), merges: Sequence[Merge] = (), has_header: bool = False
    ) -> pd.DataFrame:
        """The table. Of several header rows, the one with the ``wanted`` names is the header."""
        rows = np.flatnonzero(self.filled.any(axis=1))
        columns = np.flatnonzero(self.filled.any(axis=0))
        if not len(rows):
            raise InputError(f"{self.source} is empty.")
        ends = np.union1d(columns[:100], columns[-100:])
        if has_header:
            layout = Layout(0, 1)
        else:
            layout = TopRows(self._text(rows[:100], ends), wanted).layout()
        if layout.header is None:
            header = rows[:0]
        else:
            header = rows[[layout.header]]
        above = rows[: layout.first_data]
        below = rows[layout.first_data :]
        if not len(below):
            raise InputError(f"{self.source} has column names but no rows of data.")
        body = self._without_footer(below, columns, above)
        self._unmerge(merges, header, body)
        notes = []
        if len(skipped := self.numbers[np.setdiff1d(rows, np.r_[header, body])]):
            notes.append(
                f"Rows of {self.source} skipped as titles, units or totals: {listing(skipped)}."
            )
        columns = np.flatnonzero(self.filled[np.r_[header, body]].any(axis=0))
        self._check_no_long_rows(header, body)
        names = self._names(header, above, columns)
        cells = dict(zip(names, self._columns(body, columns), strict=True))
        table = pd.DataFrame(cells, index=self.numbers[body], copy=False)
        if len(short := self.numbers[body[self.lengths[body] <= columns[-1]]]):
            table.attrs["short_rows"] = short.tolist()
            notes.append(
                f"Rows of {self.source} with too few cells, so that values may be in the wrong "
                f"columns: {listing(short)}."
            )
        table.attrs["notes"] = notes
        return table

    def _unmerge(self, merges: Sequence[Merge], header: np.ndarray, body: np.ndarray) -> None:
        """Give a merged cell's value to all its rows. One above the body reaches only the header.

        This comes after the layout, which knows titles and group names by the gaps beside them.
        """
        if not merges:
            return
        origin = np.arange(len(self.cells))
        for top, bottom, column in merges:
            first, end = np.searchsorted(self.numbers, [top, bottom + 1])
            if first < end and self.numbers[first] == top and self.filled[first, column]:
                rows = np.arange(first, end)
                if first < body[0]:
                    rows = np.intersect1d(rows, header)
                origin[self.starts[rows] + column] = self.starts[first] + column
                self.filled[rows, column] = True
        self.cells = self.cells.take(origin)

    def _take(self, rows: np.ndarray, columns: np.ndarray) -> pa.Array:
        """These cells, column after column."""
        inside = columns[:, None] < self.lengths[rows]
        places = np.where(inside, columns[:, None] + self.starts[rows], len(self.cells) - 1)
        return self.cells.take(places.ravel())

    def _text(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        cells = self._take(rows, columns).to_numpy(zero_copy_only=False)
        return cells.reshape(len(columns), len(rows)).T

    def _columns(self, rows: np.ndarray, columns: np.ndarray) -> list[object]:
        step = max(1, _BATCH_CELLS // len(rows))
        height = len(rows)
        result = list[object]()
        for start in range(0, len(columns), step):
            cells = with_gaps(self._take(rows, columns[start : start + step]))
            result += [pandas_text(cells.slice(at, height)) for at in range(0, len(cells), height)]
        return result

    def _names(self, header: np.ndarray, above: np.ndarray, columns: np.ndarray) -> list[str]:
        if not len(header):
            return [str(column - columns[0]) for column in columns]
        headings = self._text(header, columns)[0]
        # A heading merged over several rows stands in the top one. A title has a row to itself.
        upper = above[above < header[0]][::-1]
        adjoins = self.numbers[header[0]] - self.numbers[upper] <= _MOST_HEADER_ROWS
        groups = self._text(upper[adjoins & (self.filled[upper].sum(axis=1) > 1)], columns)
        for row in groups:
            headings = np.where(headings == "", row, headings)
        # Its groups tell a repeated heading apart. A group's name stands above its first column.
        is_repeated = pd.Series(headings).duplicated(keep=False).to_numpy() & (headings != "")
        for row in pd.DataFrame(groups).replace("", None).ffill(axis=1).fillna("").to_numpy():
            headings = np.where(is_repeated, row + " " + headings, headings)
        return unique_names(headings)

    def _without_footer(
        self, rows: np.ndarray, columns: np.ndarray, above: np.ndarray
    ) -> np.ndarray:
        """Without totals, remarks and stray cells at the end."""
        inside = self.filled[np.r_[above, rows[0]]].any(axis=0)
        while len(rows) > 1 and len(columns) > 2:
            before, last = self._text(rows[-2:], columns)
            remark = self.lengths[rows[-1]] == 1 and shape(last[0]) != shape(before[0])
            stray = not self.filled[rows[-1], inside].any()
            # "average" may also be a category.
            total = is_summary(last.tolist()) and not self._recurs(rows, last, columns)
            if not (remark or stray or total):
                break
            rows = rows[:-1]
        return rows

    def _recurs(self, rows: np.ndarray, last: np.ndarray, columns: np.ndarray) -> bool:
        """Whether the last row's first text stands in earlier rows too."""
        at = next(at for at, cell in enumerate(last) if cell and not is_number(cell))
        return last[at] in self._text(rows[:-1], columns[at : at + 1])

    def _check_no_long_rows(self, header: np.ndarray, body: np.ndarray) -> None:
        """An extra separator moves every later value into the wrong column."""
        if len(header):
            width = self.lengths[header[0]]
        else:
            width = int(np.median(self.lengths[body]))
        if len(long := body[self.filled[body, width:].any(axis=1)]):
            raise InputError(
                f"{self.source}, row {self.numbers[long[0]]} has {self.lengths[long[0]]} cells, "
                f"but the table has {width} columns. Name every column, and put quotation marks "
                "around cells that hold the separator."
            )
