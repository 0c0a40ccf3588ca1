"""Codes that stand for a missing value, such as -999."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.tables.cells import as_text, mapped, spelling_key
from automed.tables.names import listing, match_names
from automed.tables.numbers import plain_numbers

_MOST_CODES = 3  # At one end of a column, as 997, 998 and 999.
_USUAL = r"-\d+|([789])\1*[6-9]?(\.9+)?"


def without_codes(table: pd.DataFrame, codes: Iterable[str]) -> pd.DataFrame:
    """The table with each code set to missing. ``COLUMN=VALUE`` applies to one column only."""
    for code in codes:
        column, _, value = code.rpartition("=")
        names = list(match_names([column.strip()], table.columns).values() if column else table)
        table = table.assign(**_blanked(table[names], _key(value)))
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
def check_no_codes(features: pd.DataFrame, source: str) -> None:
    """Stop at a value that recurs far outside the rest of its column."""
    numbers = features.select_dtypes("number")
    matrix = numbers.to_numpy(dtype=float)
    ends = [np.fmin.reduce(matrix), np.fmax.reduce(matrix)]
    ends = [np.where((end != 0) & (end == end.round(2)), end, np.nan) for end in ends]
    recurs = np.any([(matrix == end).sum(axis=0) > 1 for end in ends], axis=0)
    found = {numbers.columns[at]: _codes_in(matrix[:, at]) for at in np.flatnonzero(recurs)}
    found = {name: values for name, values in found.items() if values}
    if not found:
        return
    flags: dict[str, None] = {}
    for name, values in found.items():
        for value in values:
            holders = numbers.columns[(matrix == value).any(axis=0)]
            is_ordinary = any(value not in found.get(other, []) for other in holders)
            flags[f'--missing "{name}={value:g}"' if is_ordinary else f"--missing={value:g}"] = None
    causes = (
        f"'{name}' has {listing(f'{value:g}' for value in values)} in "
        f"{numbers[name].isin(values).sum():,} rows"
        for name, values in found.items()
    )
    raise InputError(
        f"In {source}, some values recur far outside the rest of their column: "
        f"{listing(causes, 8)}. If they stand for a missing value, use {' '.join(flags)}. If they "
        f'are real, use --keep "{",".join(found)}".'
    )


def _codes_in(column: np.ndarray) -> list[float]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    # -999 and 999 in one column would hide each other, so try both ends together.
    for low, high in sorted(np.ndindex(_MOST_CODES + 1, _MOST_CODES + 1), key=sum, reverse=True):
        outside = np.r_[:low, len(values) - high : len(values)]
        rest = values[low : len(values) - high]
        if not len(outside) or len(values) < low + high + 2 or counts[outside].min() < 2:
            continue
        gaps = np.maximum(rest[0] - values[outside], values[outside] - rest[-1]) / np.ptp(rest)
        if 2 * counts[outside].sum() < 1.5 * counts.sum() and all(
            _is_code(value, gap, rest) for value, gap in zip(values[outside], gaps, strict=True)
        ):
            return values[outside].tolist()
    return []


def _is_code(value: float, gap: float, rest: np.ndarray) -> bool:
    """``gap`` is its distance from the other values, in widths of their range."""
    is_usual = bool(re.fullmatch(_USUAL, f"{value:g}"))
    # After categories coded 1, 2, 3, a 9 often means missing.
    is_list = rest[0] <= 1 and not (rest % 1).any()
    is_usual &= abs(value) > 9 or value < 0 or is_list
    # A measurement such as BMI is never -1.
    if is_usual and value < 0 <= rest[0] and len(rest) > 10:
        is_nines = set(f"{-value:g}") == {"9"} and value < -9
        return is_nines or bool(rest[0] - value > 3 * np.diff(rest[:6]).max())
    return bool(gap >= 2 if is_usual else gap >= 10 and value % 1 == 0 != value and len(rest) > 2)
