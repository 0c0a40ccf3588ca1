"""Numbers as people write them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automed.tables.cells import UNKNOWN, arrow_text, as_text, matches

# How a column is read where its cells alone do not say. "loose" takes the number out of "<0.01"
# or "12 mm", and other text as missing. An "amount" has "none" for 0.
Style = Literal["decimal comma", "thousands comma", "thousands point", "loose", "amount", "date"]
# How a cell like 1,234 is read, by the file's decimal mark.
DECIMAL_STYLES: dict[str | None, Style] = {
    "point": "thousands comma",
    "comma": "thousands point",
}

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_UNDECIDED = r"^[-+]?[1-9]\d{{0,2}}\{0}\d{{3}}$"
_WITH_COMMA = r"^[-+]?[\d.]*,[\d.,]+(e[-+]?\d+)?$"
_AMOUNT = r"^(?:[<>≤≥~≈]=?)?\s*([-+]?[\d.,]*\d(?:e[-+]?\d+)?)\s*(?:[\pL%°+].{0,11})?$"
_NOTHING = r"^(none|nil|无)$"
_LEAST_OF_AN_AMOUNT = 0.2  # As a share of the largest. An amount can be next to nothing.
_NO_NUMBER = pa.array(
    sorted(
        UNKNOWN | {"none", "nd", "n.d.", "n.a.", "not done", "null", "nan", "无", "未查", "未测"}
    )
    + [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")]
    + ["-", "--", "---", "—", "–", ".", "/", "?"],
    pa.large_string(),
)


@dataclass(frozen=True)
class Parsed:
    """One column read as numbers. ``odd`` marks the cells that hold something else."""

    cells: pa.Array
    values: np.ndarray
    odd: np.ndarray
    style: Style | None
    undecided: np.ndarray  # Cells like 1,234, where nothing in the column says what the mark is.

    def example(self, among: np.ndarray, rows: pd.Index) -> str:
        first = int(np.argmax(among))
        return f"'{self.cells[first].as_py()}' in row {rows[first]}"


def plain_numbers(table: pd.DataFrame) -> tuple[np.ndarray, list[int]]:
    """The fast path: a matrix of the table, and the positions of the columns left as NaN."""
    matrix = np.full(table.shape, np.nan, order="F")
    typed = np.array([dtype.kind in "iufb" for dtype in table.dtypes], dtype=bool)
    matrix[:, typed] = _finite(table.iloc[:, typed].to_numpy(dtype=float, na_value=np.nan))
    others = []
    texts = table.iloc[:, ~typed]
    texts.attrs = {}  # pandas would copy them for every column.
    for position, (_, column) in zip(np.flatnonzero(~typed), texts.items(), strict=True):
        try:
            matrix[:, position] = _floats(arrow_text(column))
        except pa.ArrowInvalid:
            others.append(int(position))
    return matrix, others


def parse(column: pd.Series, style: Style | None = None) -> Parsed:
    """Read a column that the fast path could not. ``style`` is how it was read in training."""
    cells = as_text(column)
    if style == "date":
        return _parse_dates(cells)
    if style != "thousands point" and (quick := _only_decimal_commas(cells)):
        return quick
    text = _tidy(cells)
    if style == "amount":
        text = pc.replace_substring_regex(text, _NOTHING, "0")
    if style == "loose":
        text = pc.replace_substring_regex(text, _AMOUNT, r"\1")
    found, undecided = _separators(text, style)
    text = _with_points(text, found)
    number = matches(text, _PLAIN)
    values = _floats(pc.if_else(number, text, pa.scalar(None, text.type)))
    gap = pc.or_(text.is_null(), pc.is_in(text, _NO_NUMBER)).to_numpy(zero_copy_only=False)
    return Parsed(cells, values, ~number & ~gap, found, undecided)


def none_is_zero(column: Parsed) -> bool:
    """Whether "none" is an amount of nothing here, and not a value that nobody knew.

    Python writes a missing value as None, so that spelling needs a count that lacks its 0.

    >>> [none_is_zero(parse(pd.Series(["none", *rest]))) for rest in (["1", "4"], ["61", "74"])]
    [True, False]
    """
    says_none = matches(column.cells, _NOTHING)
    values = np.unique(column.values[~np.isnan(column.values)])
    if not says_none.any() or len(values) < 2 or values[0] < 0:
        return False
    is_count = values[0] <= 1 and not (values % 1).any()
    if pc.any(pc.equal(column.cells, "None")).as_py():
        return bool(is_count and values[0] == 1 and len(values) > 2)
    if values[0] == 0:
        return bool(is_count and len(values) > 2)
    return bool(is_count or values[0] <= _LEAST_OF_AN_AMOUNT * values[-1])


def undecided_cells(parsed: Mapping[str, Parsed], rows: pd.Index) -> dict[str, str]:
    """By column, a cell like 1,234 if no column has decimal commas, or like 1.234 beside 5,6."""
    commas = uses_decimal_commas(parsed.values())
    return {
        name: column.example(column.undecided, rows)
        for name, column in parsed.items()
        if column.undecided.any() and (column.style or not commas)
    }


def uses_decimal_commas(columns: Collection[Parsed]) -> bool:
    return any(column.style in ("decimal comma", "thousands point") for column in columns)


def thousands_points(cells: pa.Array) -> np.ndarray:
    """The cells like 1.234, if the column holds only these and whole numbers below 1,000."""
    marked = matches(cells, _UNDECIDED.format("."))
    whole = matches(cells, r"^[-+]?\d{1,3}$")
    only_these = (marked | whole).sum() == len(cells) - cells.null_count
    if only_these:
        return marked
    return np.zeros_like(marked)


def separator_doubt(name: str, example: str, source: str) -> str:
    return (
        f"{source}, column '{name}': {example} could have a decimal mark or a thousands separator."
    )


def _only_decimal_commas(cells: pa.Array) -> Parsed | None:
    """A short cut, since a European file may have thousands of such columns."""
    if pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    try:
        values = _floats(pc.replace_substring(cells, ",", "."))
    except pa.ArrowInvalid:
        return None
    none = np.zeros(len(cells), dtype=bool)
    certain = matches(cells, r",(\d\d?|\d{4,})$").any()
    if not certain:
        return None
    return Parsed(cells, values, none, "decimal comma", none)


def _separators(text: pa.Array, trained: Style | None) -> tuple[Style | None, np.ndarray]:
    """What a column's commas and points are, and the cells that leave it open."""
    commas = matches(text, _WITH_COMMA)
    points = matches(text, r"^[-+]?[\d,]*\.\d")
    none = np.zeros_like(commas)
    if points.any() and matches(text, _GROUPED.format(".", ","))[points].all():
        if trained == "thousands point" or matches(text, r"\d\.\d{3}[.,]\d").any():
            return "thousands point", none
        if commas.any():
            return "decimal comma", points
    if not commas.any():
        return None, none
    if not matches(text, _UNDECIDED.format(","))[commas].all():
        grouped = matches(text, _GROUPED.format(",", "."))[commas].all()
        return ("thousands comma" if grouped else "decimal comma"), none
    if trained in (None, "loose", "amount"):
        return None, commas
    return trained, none


def _tidy(cells: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in (
        ("−", "-"),
        (r"(\d)[ '’](\d{3})\b", r"\1\2"),
        (r"(\d)[ '’](\d{3})\b", r"\1\2"),  # Again for millions: matches cannot overlap.
        ("^true$", "1"),
        ("^false$", "0"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _with_points(text: pa.Array, style: Style | None) -> pa.Array:
    if style == "thousands comma":
        return pc.replace_substring(text, ",", "")
    if style == "thousands point":
        text = pc.if_else(matches(text, r"\d\.\d"), pc.replace_substring(text, ".", ""), text)
    return pc.replace_substring(text, ",", ".")


def _parse_dates(cells: pa.Array) -> Parsed:
    """Days since 1970. Only year-first dates are read, since 01/02/2024 has two meanings."""
    text = pd.Series(cells.to_pandas()).str.replace("/", "-")
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    days = ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    odd = np.isnan(days) & text.notna().to_numpy()
    return Parsed(cells, days, odd, "date", np.zeros_like(odd))


def _floats(cells: pa.Array) -> np.ndarray:
    return _finite(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.nan, values)
