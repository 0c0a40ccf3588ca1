"""Where in a file's rows the column names and the data are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automed.tables.cells import MISSING, UNKNOWN
from automed.tables.names import match_names

_NUMBER = re.compile(r"[<>≤≥]?=?\s*[-+−]?(?:[.,]?\d[\d.,\s]*(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average|[合总]计|平均值?", re.IGNORECASE)
_MOST_HEADER_ROWS = 5


@dataclass(frozen=True)
class Layout:
    """Positions among the rows that hold anything."""

    header: int | None
    first_data: int


class TopRows:
    """The first rows of a table, as a matrix of text with "" for an empty cell."""

    def __init__(self, cells: np.ndarray, wanted: Sequence[str] = ()) -> None:
        self.cells, self.wanted = cells, wanted
        self.filled = cells != ""
        kinds = np.vectorize(_kind, otypes=[int])(cells)
        self.number, self.word = kinds == 1, kinds == 2

    def layout(self) -> Layout:
        widths, start = self.filled.sum(axis=1), self._comments()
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
        count = marked.index(False) if False in marked else 0
        if not count or count + 1 == len(marked):
            return max(count - 1, 0)
        plain = not (self.number[count].any() or self._like_below(count).any())
        certain = count > 1 or self._words_above_numbers(count).any()
        return count if plain and certain else count - 1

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
        """Whether a row has many different words, as units and names do and data rows do not."""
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
        """How good a header a row is: its wanted names, then its distinct names, merged and not."""
        merged = np.where(self.filled[row], self.cells[row], self.cells[max(row - 1, first)])
        return [len(match_names(self.wanted, merged))] + [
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
    return 1 if is_number(cell) else 2
