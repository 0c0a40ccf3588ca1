"""Numbers such as -999 that stand for a missing value: finding them, and taking them out."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from automed.questions import Question
from automed.tables.cells import as_text, mapped, spelling_key
from automed.tables.names import listing, match_names, rejoined
from automed.tables.numbers import plain_numbers

_MOST_CODES = 6  # At one end of a column, as a registry's 990 to 999.
_USUAL = re.compile(r"-\d+|([789])\1*[6-9]?(\.9+)?|9+\d|9+8+")
_NINES = re.compile(r"-?99+")

_MOST_CODED = 0.75  # Of a column's rows. With more, the code is its usual value.
# How far outside a code must lie, in widths of the range: one like -99, and any other.
_USUAL_GAP = 2
_UNUSUAL_GAP = 10
_MEASUREMENT_LEVELS = 10  # With fewer values, -1 may be a grade.
# A negative code lies so many times further below than the lowest values lie from each other.
_STEPS_BELOW = 3
_LOWEST_VALUES = 6
_CODED_TO_TAIL = 4  # A long tail hides the gap, so one value is set aside for so many coded rows.
_NAMED = 8


def without_codes(table: pd.DataFrame, codes: Iterable[str]) -> pd.DataFrame:
    """The table with each code set to missing. ``COLUMN=VALUE`` applies to one column only.

    >>> without_codes(pd.DataFrame({"a": [1, 98, 99]}), ["a=98|99"]).count().tolist()
    [1]
    """
    for code in rejoined(codes, table.columns):
        column, _, value = code.rpartition("=")
        names = list(match_names([column.strip()], table.columns).values() if column else table)
        for each in value.split("|"):
            table = table.assign(**_blanked(table[names], _key(each)))
    return table


def _blanked(table: pd.DataFrame, key: str) -> dict[str, pd.Series]:
    numbers, texts = plain_numbers(table)
    is_code = numbers == pd.to_numeric(key, errors="coerce")
    for at in texts:
        is_code[:, at] = mapped(as_text(table.iloc[:, at]), _key).to_pandas() == key
    hit = np.flatnonzero(is_code.any(axis=0))
    return {table.columns[at]: table.iloc[:, at].mask(is_code[:, at]) for at in hit}


def _key(text: str) -> str:
    return spelling_key(text.strip().replace("−", "-").replace(",", "."))


@np.errstate(over="ignore", invalid="ignore")
def code_questions(features: pd.DataFrame, source: str) -> Iterator[Question]:
    """Ask about the values that recur far outside the rest of their column."""
    numbers = features.select_dtypes("number")
    matrix = numbers.to_numpy(dtype=float)
    # Among many columns, some have two equal outliers by chance.
    fewest = 2 + int(np.log10(max(matrix.shape[1], 1)))
    ends = [np.fmin.reduce(matrix), np.fmax.reduce(matrix)]
    ends = [np.where((end != 0) & (end == end.round(2)), end, np.nan) for end in ends]
    recurs = np.any([(matrix == end).sum(axis=0) > 1 for end in ends], axis=0)
    recurs |= np.isin(ends[1], [99, 999, 9999])  # The last of several codes may occur only once.
    found = {numbers.columns[at]: _codes_in(matrix[:, at], fewest) for at in np.flatnonzero(recurs)}
    found = {name: values for name, values in found.items() if values}
    if not found:
        return
    # One code for all columns is shorter to type, but only -999 and the like is never a real value.
    everywhere = {
        value
        for value in set().union(*found.values())
        if value < 0
        and _NINES.fullmatch(_text(value))
        and all(value in found.get(n, []) for n in numbers.columns[(matrix == value).any(axis=0)])
    }
    codes = [_text(value) for value in sorted(everywhere)]
    for name, values in found.items():
        if own := [_text(value) for value in values if value not in everywhere]:
            codes.append(f"{name}={'|'.join(own)}")
    causes = listing((_described(numbers[name], values) for name, values in found.items()), _NAMED)
    yield Question(
        f"In {source}, some values recur far outside the rest of their column, as codes for a "
        f"missing value do: {causes}.",
        {"missing": codes},
        f'If they are real, use --keep "{",".join(found)}".',
    )


def _text(value: float) -> str:
    return f"{value:.15g}"


def _described(column: pd.Series, codes: list[float]) -> str:
    is_coded = column.isin(codes)
    rest = column[~is_coded]
    return (
        f"'{column.name}' has {listing(map(_text, codes), _NAMED)} in {is_coded.sum():,} rows "
        f"(the others run from {rest.min():g} to {rest.max():g})"
    )


def _codes_in(column: np.ndarray, fewest: int) -> list[float]:
    ordered = np.sort(column[~np.isnan(column)])
    values, counts = np.unique(ordered, return_counts=True)
    is_usual = np.array([bool(_USUAL.fullmatch(_text(value))) for value in values[-_MOST_CODES:]])
    may_be_code = counts > 1
    may_be_code[-_MOST_CODES:] |= is_usual & (values[-_MOST_CODES:] > 9)
    most_low, most_high = (
        np.argmin(np.r_[each[:_MOST_CODES], False]) for each in (may_be_code, may_be_code[::-1])
    )
    # -999 and 999 in one column would hide each other, so try both ends together.
    for low, high in sorted(np.ndindex(most_low + 1, most_high + 1), key=sum, reverse=True):
        outside = np.r_[:low, len(values) - high : len(values)]
        if not len(outside) or len(values) < low + high + 2:
            continue
        codes = values[outside]
        rows = counts[outside]
        has_nines = any(_NINES.fullmatch(_text(code)) for code in codes)
        if rows.sum() >= _MOST_CODED * len(ordered) or rows.max() < (2 if has_nines else fewest):
            continue
        if sum(not _USUAL.fullmatch(_text(code)) for code in codes) > 1:
            continue  # Such as the numbers of another region's hospitals.
        rest = ordered[~np.isin(ordered, codes)]
        tail = counts[len(values) - high :].sum() // _CODED_TO_TAIL
        if all(_is_code(code, rest, tail) for code in codes):
            return codes.tolist()
    return []


def _is_code(value: float, others: np.ndarray, tail: int) -> bool:
    """``others`` are the column's other cells in order, of which the last ``tail`` may be rare."""
    rest = np.unique(others)
    gap = max(rest[0] - value, value - rest[-1]) / np.ptp(rest)
    # After categories coded 1, 2, 3, a 9 often means missing.
    is_list = rest[0] <= 1 and not (rest % 1).any()
    is_one_digit = 0 <= value <= 9
    if not _USUAL.fullmatch(_text(value)) or (is_one_digit and not is_list):
        is_whole = value != 0 and value % 1 == 0
        return bool(gap >= _UNUSUAL_GAP and is_whole and len(rest) > 2)
    # A measurement such as BMI is never -1.
    if value < 0 <= rest[0] and len(rest) > _MEASUREMENT_LEVELS:
        usual_step = np.diff(rest[:_LOWEST_VALUES]).max()
        return bool(_NINES.fullmatch(_text(value)) or rest[0] - value > _STEPS_BELOW * usual_step)
    if _text(value).startswith("9") and not is_one_digit:
        top = max(others[-1 - min(tail, len(others) // _CODED_TO_TAIL)], rest[1])
        gap = max(gap, (value - top) / max(top - rest[0], top))
    return bool(gap >= _USUAL_GAP)
