"""Cells as text: what counts as missing, and which spellings of a word or an id mean the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator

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
    {"na", "n.a", "n/a", "unknown", "unk", "missing", "not available", "not reported"}
    | {"未知", "不详", "缺失"}
)
_MISSING = pa.array(sorted(MISSING), pa.large_string())
_PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff\x1a"
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0+)?")

Stem = tuple[int, int | None]  # A slice of an id's parts.

_PLACEHOLDER = re.compile(r"no ?id|none|anon(ymous|ymi[sz]ed)?|tbd|x{2,}|无")
_NO_NUMBER = re.compile(r"-1|-9+")
_PART = re.compile(r"\d+|[^\W\d_]+")
# Letters that end a number (22549AB) belong to it. One letter (12L, 12a) is a side or a visit.
_STEM_PART = re.compile(r"\d+(?:[^\W\d_]{2,}(?![^\W_]))?|[^\W\d_]+")
_MOST_PARTS = 24
_ENOUGH_IDS = 10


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
    if isinstance(cells, pa.ChunkedArray):
        return cells.combine_chunks()
    return cells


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
    if whole:
        return whole[1] + whole[2]
    return key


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


def id_keys(column: pd.Series, stem: Stem | None = None) -> pa.Array:
    """Ids in a normalised spelling, and null for a placeholder.

    >>> id_keys(pd.Series(["P-001", "p 1", "[NOID]", "S01_2"])).to_pylist()
    ['p 1', 'p 1', None, 's 1 2']
    >>> id_keys(pd.Series(["S01_2", "S01"]), stem=(0, 2)).to_pylist()
    ['s 1', 's 1']
    """
    cells = as_text(column)
    keys = mapped(cells, _id_key)
    real = pc.invert(pc.is_in(keys, pa.array([None, *_placeholders(keys)], keys.type)))
    return pc.if_else(real, _stemmed(_parts(cells), stem) if stem else keys, None)


def stems(column: pd.Series, known: np.ndarray) -> Iterator[tuple[Stem, np.ndarray]]:
    """The beginnings, ends and single parts of the ids, each as a key, in the ``known`` rows."""
    parts = _parts(as_text(column))
    lengths = pc.list_value_length(parts).fill_null(0).to_numpy()
    longest = int(lengths.max(initial=0))
    if not 1 < longest <= _MOST_PARTS:
        return
    # A part that is the same in every id tells nothing, and paths hold many.
    places = [at for at in range(longest) if len(pc.unique(_stemmed(parts, (at, at + 1)))) > 1]
    slices: list[Stem] = [(0, at + 1) for at in places[:-1]] + [(at, None) for at in places[1:]]
    slices += [(at, at + 1) for at in places[1:-1]]
    if len(set(lengths[known])) > 1:
        slices += [(0, -1)]
    for stem in slices:
        key = _stemmed(parts, stem).dictionary_encode().indices.fill_null(-1).to_numpy()
        yield stem, np.where(known, key, -1).astype(np.int64)


def _id_key(text: str) -> str | None:
    key = spelling_key(text)
    parts = " ".join(part.lstrip("0") or "0" for part in _PART.findall(key))
    is_none = key in UNKNOWN or parts in UNKNOWN or _NO_NUMBER.fullmatch(key)
    if is_none or not parts or _PLACEHOLDER.fullmatch(parts):
        return None
    return parts


def _placeholders(keys: pa.Array) -> list[str]:
    """Values that mean "no id": a word that recurs among numbers, or a very frequent 0 or 999."""
    counts = tally(keys)
    if len(counts) < _ENOUGH_IDS:
        return []
    words = [key for key in counts if not re.search(r"\d", key)]
    found = []
    if len(words) < len(counts) / 5:
        found = [key for key in words if counts[key] > 1]
    usual = np.quantile(list(counts.values()), 0.9)
    return found + [k for k, n in counts.items() if n > 2 * usual and re.fullmatch("0|9{3,}", k)]


def _parts(cells: pa.Array) -> pa.Array:
    def split(text: str) -> str:
        parts = _STEM_PART.findall(unicodedata.normalize("NFKC", text).casefold())
        return " ".join(part.lstrip("0") or "0" for part in parts)

    return pc.split_pattern(mapped(cells, split), " ")


def _stemmed(parts: pa.Array, stem: Stem) -> pa.Array:
    start, stop = stem
    space = pa.scalar(" ", pa.large_string())
    if stop == -1:
        keys = pc.replace_substring_regex(pc.binary_join(parts, space), r"(\d.*) \S+$", r"\1")
    else:
        keys = pc.binary_join(pc.list_slice(parts, start, stop), space)
    return pc.if_else(pc.equal(keys, ""), None, keys)
