"""Cells as text: what counts as missing, and which spellings mean the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

# "None" and "-" are absent on purpose: they are real answers in a column of categories.
MISSING = frozenset(
    {"", "?", "？", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "null"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "\\N"}
    | {"[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]"}
)
UNKNOWN = frozenset(
    {"na", "n.a", "n/a", "unknown", "unk", "missing", "not available", "未知", "不详", "缺失"}
)
_MISSING = pa.array(sorted(MISSING), pa.large_string())
_PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff\x1a"
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0+)?")


def trimmed(cells: pa.Array) -> pa.Array:
    """Without padding, and without the apostrophe that keeps a spreadsheet from running text."""
    cells = pc.utf8_trim(cells, _PADDING)
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    unguarded = pc.replace_substring_regex(cells, r"^'(?:\s+|([=+\-@]))", r"\1")
    return pc.if_else(pc.match_substring_regex(cells, r"^'[-+][\d.]+'$"), cells, unguarded)


def with_gaps(cells: pa.Array) -> pa.Array:
    """The cells with null for each spelling of a missing value."""
    return pc.if_else(pc.is_in(cells, _MISSING), pa.scalar(None, cells.type), cells)


def as_text(column: pd.Series) -> pa.Array:
    """A column of any type as clean text."""
    cells = arrow_text(column)
    if pd.api.types.is_float_dtype(column):
        # One gap turns a column of whole numbers, such as ids, into floats.
        cells = pc.replace_substring_regex(cells, r"\.0$", "")
    return with_gaps(trimmed(cells))


def arrow_text(column: pd.Series) -> pa.Array:
    cells = pa.array((column if column.dtype == TEXT else column.astype(TEXT)).array)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def pandas_text(cells: pa.Array) -> pd.api.extensions.ExtensionArray:
    return pd.arrays.ArrowStringArray(cells, dtype=TEXT)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells hold the pattern, in any letter case. Missing ones do not."""
    found = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def spelling_key(text: str) -> str:
    """A label, category or id in a normalised spelling.

    >>> spelling_key("Malignant."), spelling_key("007"), spelling_key("'1'"), spelling_key("2.0")
    ('malignant', '7', '1', '2')
    """
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    key = key.strip("'\"").rstrip(".。") or key
    whole = _WHOLE.fullmatch(key)
    return whole[1] + whole[2] if whole else key


def mapped(cells: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Apply a function once to each distinct text."""
    coded = cells.dictionary_encode()
    changed = [change(text) for text in coded.dictionary.to_pylist()]
    return pa.array(changed, pa.large_string()).take(coded.indices)


def tally(cells: pa.Array) -> Counter[str]:
    counts = pc.value_counts(cells.drop_null())
    return Counter(dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True)))


def usual_spellings(cells: pa.Array) -> dict[str, str]:
    """The most common spelling for each spelling key."""
    usual: dict[str, str] = {}
    for text, _ in sorted(tally(cells).items(), key=lambda item: (-item[1], item[0])):
        usual.setdefault(spelling_key(text), text)
    return usual


def codes(cells: pa.Array) -> np.ndarray:
    """A number for each distinct text, and -1 for missing."""
    return cells.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
