"""What a report is made of. A plain string is a paragraph; all text is escaped when shown."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.facts.estimates import p_text
from automed.reporting.charts import Chart

LETTERS_ACROSS = 118  # In the small type of a wide table, on a printed page.
_LONGEST_WORD = 30
_MOST_KEYS = 3  # Leading columns of words, which together name a row.
_LETTERS_OF_WORDS = 16  # What a column of words needs, as they wrap.


@dataclass(frozen=True)
class Figure:
    """A chart with its caption. ``name`` is used for its files.

    A ``minor`` one goes into the supplement. The report gives it its ``label``, such as Figure S2.
    """

    name: str
    caption: str
    chart: Chart
    minor: bool = False
    label: str = ""


@dataclass(frozen=True)
class Table:
    """The page shows the first ``shown`` rows, and the CSV file has them all.

    ``cells`` holds numbers and objects such as ``Interval``, never their text, so that the CSV
    file has numbers. ``heading`` stands above the table, and ``caption`` explains it below.
    ``minor`` and ``label`` are as for a figure.
    """

    name: str
    caption: str
    cells: pd.DataFrame
    shown: int | None = None
    heading: str = ""
    minor: bool = False
    label: str = ""

    def panels(self) -> list["Panel"]:
        """The shown rows, in as many tables as fit a page. Each repeats the rows' names."""
        shown = self.cells[: self.shown].astype(object).to_numpy()
        rows = [[Cell(as_shown(cell), isinstance(cell, str)) for cell in row] for row in shown]
        names = list(map(str, self.cells.columns))
        widths = [_width(name, [row[at] for row in rows]) for at, name in enumerate(names)]
        are_words = [all(row[at].is_words for row in rows) for at in range(len(names))]
        n_keys = max(len(list(takewhile(bool, are_words[:_MOST_KEYS]))), 1)
        parts = _parts_that_fit(widths, n_keys)
        return [
            Panel(
                [names[at] for at in part],
                [[row[at] for at in part] for row in rows],
                [widths[at] for at in part],
            )
            for part in parts
        ]


class Cell(NamedTuple):
    """Words may wrap, and a number may not."""

    text: str
    is_words: bool


class Panel(NamedTuple):
    """``widths`` has the letters that each column needs."""

    names: list[str]
    rows: list[list[Cell]]
    widths: list[int]


def _parts_that_fit(widths: list[int], n_keys: int) -> list[list[int]]:
    """The columns of each of the fewest panels, which share them about equally."""
    keys = list(range(n_keys))
    others = np.arange(n_keys, len(widths))
    room = LETTERS_ACROSS - sum(widths[:n_keys])
    parts = [others]
    while len(parts) < len(others) and any(sum(widths[at] for at in p) > room for p in parts):
        parts = np.array_split(others, len(parts) + 1)
    return [keys + part.tolist() for part in parts]


def _width(name: str, cells: list[Cell]) -> int:
    """A heading is bold, and so wider."""
    needs = [round(1.2 * _longest_word(name))]
    for text, is_words in cells:
        if is_words:
            needs.append(max(min(len(text), _LETTERS_OF_WORDS), _longest_word(text)))
        else:
            needs.append(len(text) - len(re.findall(r"[ .,()\[\]-]", text)) // 2)  # Narrow ones.
    return max(needs) + 3


def _longest_word(text: str) -> int:
    return min(max(map(len, re.split(r"[\s-]", text))), _LONGEST_WORD)


@dataclass(frozen=True)
class Callout:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Listing:
    lines: list[str]


@dataclass(frozen=True)
class Heading:
    title: str


@dataclass(frozen=True)
class Hint:
    """Advice on using automed. It is on the page, and not in the manuscript."""

    advice: str


Block = str | Figure | Table | Callout | Listing | Heading | Hint


@dataclass(frozen=True)
class Shown:
    """A number with its own wording in the report, such as ``Shown(0.0004, "< 0.001")``."""

    value: Any
    text: str

    def __str__(self) -> str:
        return self.text


def shown_p(p: float) -> Shown:
    """For a column whose heading says that it holds p-values."""
    return Shown(p, p_text(p).removeprefix("p ").removeprefix("= "))


def as_shown(cell: Any) -> str:
    """
    >>> from automed.facts.cohort import Percentage
    >>> [as_shown(each) for each in (1234, 0.12345, None, np.nan, Percentage(n=3, percent=12.5))]
    ['1,234', '0.123', '-', '-', '3 (12%)']
    """
    if cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell)):
        return "-"
    if isinstance(cell, int | np.integer) and not isinstance(cell, bool):
        return f"{cell:,}"
    if isinstance(cell, float | np.floating):
        return f"{cell:z.3f}"
    return str(cell)


def as_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """The table with a column for each part of a cell, such as the ends of an interval.

    >>> from automed.facts.cohort import Percentage
    >>> as_numbers(pd.DataFrame({"ill": [Percentage(n=3, percent=30), 10]})).to_dict("list")
    {'ill n': [3, None], 'ill percent': [30, None], 'ill': [None, 10]}
    """
    columns = []
    for name, column in cells.reset_index(drop=True).items():
        if column.dtype != object:
            columns.append(column.to_frame())
            continue
        parts = pd.DataFrame([_parts(cell) for cell in column], dtype=object)
        if not parts.shape[1]:
            parts = parts.assign(value=None)
        names = [name if part == "value" else f"{name} {part}" for part in parts.columns]
        columns.append(parts.where(parts.notna(), None).set_axis(names, axis=1))
    return pd.concat(columns, axis=1)


def _parts(cell: Any) -> dict[str, Any]:
    if isinstance(cell, Shown):
        cell = cell.value
    if not isinstance(cell, BaseModel):
        if cell is None or cell == "":
            return {}
        return {"value": cell}
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in cell
    }
