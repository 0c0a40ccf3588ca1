"""The columns a model was trained on, and how to bring new rows into that form."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.errors import InputError
from automed.tables import numbers
from automed.tables.cells import as_text, mapped, pandas_text, spelling_key, tally
from automed.tables.names import listing, match_names, unique_names
from automed.tables.numbers import plain_numbers

_MOST_CODES = 3  # At one end of a column, as 997, 998 and 999.
_USUAL = r"-\d+|([789])\1*[6-9]?(\.9+)?"

_MOST_CODED = 0.75  # Of a column's rows. With more, the code is its usual value.
# How far outside a code must lie, in widths of the range: one like -99, and any other.
_USUAL_GAP = 2
_UNUSUAL_GAP = 10
_MEASUREMENT_LEVELS = 10  # With fewer values, -1 may be a grade.
# A negative code lies so many times further below than the lowest values lie from each other.
_STEPS_BELOW = 3
_LOWEST_VALUES = 6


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
        if counts[outside].sum() < _MOST_CODED * counts.sum() and all(
            _is_code(value, gap, rest) for value, gap in zip(values[outside], gaps, strict=True)
        ):
            return values[outside].tolist()
    return []


def _is_code(value: float, gap: float, rest: np.ndarray) -> bool:
    """``gap`` is its distance from the other values, in widths of their range."""
    # After categories coded 1, 2, 3, a 9 often means missing.
    is_list = rest[0] <= 1 and not (rest % 1).any()
    is_one_digit = 0 <= value <= 9
    if not re.fullmatch(_USUAL, f"{value:g}") or (is_one_digit and not is_list):
        is_whole = value != 0 and value % 1 == 0
        return bool(gap >= _UNUSUAL_GAP and is_whole and len(rest) > 2)
    # A measurement such as BMI is never -1.
    if value < 0 <= rest[0] and len(rest) > _MEASUREMENT_LEVELS:
        is_nines = re.fullmatch("-99+", f"{value:g}")
        usual_step = np.diff(rest[:_LOWEST_VALUES]).max()
        return bool(is_nines or rest[0] - value > _STEPS_BELOW * usual_step)
    return bool(gap >= _USUAL_GAP)


@dataclass(frozen=True)
class Schema:
    """Plain lists and dicts only, so that it opens under any version of pandas.

    >>> schema = Schema.learn(pd.DataFrame({"size": [1.0, 2.0], "side": ["Left", "Right"]}))
    >>> schema.conform(pd.DataFrame({"side": ["left "], "size": ["1,5"], "other": [0]}))
       size  side
    0   1.5  Left
    """

    columns: list[str]
    categories: dict[str, list[str]]
    ranges: dict[str, list[float]]
    styles: dict[str, numbers.Style] = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # As --missing gave them.

    @classmethod
    def learn(
        cls,
        features: pd.DataFrame,
        styles: dict[str, numbers.Style] | None = None,
        missing: tuple[str, ...] = (),
    ) -> Self:
        names = [str(name) for name in features.columns]
        numeric = np.array([dtype.kind in "iufb" for dtype in features.dtypes], dtype=bool)
        values = features.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
        ends = np.column_stack([np.fmin.reduce(values), np.fmax.reduce(values)]).tolist()
        categories = {
            names[position]: sorted(tally(as_text(features.iloc[:, position])))
            for position in np.flatnonzero(~numeric)
        }
        ranges = dict(zip((name for name in names if name not in categories), ends, strict=True))
        return cls(names, categories, ranges, dict(styles or {}), missing)

    def only(self, columns: list[str]) -> Self:
        def among(by_column: dict) -> dict:
            return {name: by_column[name] for name in columns if name in by_column}

        parts = among(self.categories), among(self.ranges), among(self.styles)
        return type(self)(columns, *parts, self.missing)

    def conform(
        self, raw: pd.DataFrame, source: str = "the table", needed: list[str] | None = None
    ) -> pd.DataFrame:
        """The training columns of ``raw``, converted as in training, indexed from 0.

        If only some are ``needed``, the others may be absent.
        """
        raw = without_codes(raw.set_axis(unique_names(raw.columns), axis=1), self.missing)
        found = match_names(self.columns, raw.columns)
        if missing := [name for name in needed or self.columns if name not in found]:
            raise InputError(
                f"{source} lacks columns that the model needs: {listing(missing, 10)}. "
                "Add them; a cell may be empty where the value is unknown."
            )
        if absent := [name for name in self.columns if name not in found]:
            raw = raw.reindex(columns=[*raw.columns, *absent])
            found = found | {n: n for n in absent}
        numeric = list(self.ranges)
        table = raw[[found[name] for name in numeric]].set_axis(numeric, axis=1)
        texts = {
            name: _respelled(as_text(raw[found[name]]), known)
            for name, known in self.categories.items()
        }
        return feature_frame(self._numbers(table, source), texts, self.columns)

    def far(self, features: pd.DataFrame) -> np.ndarray:
        """Which numbers lie outside the training range by more than its width."""
        low, high = np.array(list(self.ranges.values())).reshape(-1, 2).T
        values = features[list(self.ranges)].to_numpy(dtype=float)
        return (values < low - (high - low)) | (values > high + (high - low))

    def unusual(self, features: pd.DataFrame) -> list[str]:
        """For each row, the columns that are far outside."""
        names = np.array(list(self.ranges), dtype=object)
        far = self.far(features)
        flags = [""] * len(features)
        for row in np.flatnonzero(far.any(axis=1)):
            flags[row] = f"far outside the training range: {listing(names[far[row]])}"
        return flags

    def unknown(
        self, features: pd.DataFrame, needed: list[str], most_gaps: float | None = None
    ) -> list[list[str]]:
        """For each row, what the model cannot use: new categories, and too many gaps.

        Without ``most_gaps``, half of the ``needed`` values may be missing.
        """
        new: dict[int, list[str]] = {}
        for name, known in self.categories.items():
            for row in np.flatnonzero(features[name].notna() & ~features[name].isin(known)):
                new.setdefault(int(row), []).append(name)
        reasons: list[list[str]] = [[] for _ in range(len(features))]
        for position, names in new.items():
            reasons[position].append(f"a category not seen in training: {listing(names)}")
        gaps = features[needed].isna().to_numpy().sum(axis=1)
        if most_gaps is None:
            usual = len(needed) / 2
        else:
            usual = min(most_gaps, len(needed) - 1)
        for row in np.flatnonzero(gaps > usual):
            reasons[row].append(f"{gaps[row]:,} of its {len(needed):,} values are missing")
        return reasons

    def _numbers(self, table: pd.DataFrame, source: str) -> np.ndarray:
        matrix, others = numbers.plain_numbers(table)
        parsed = {}
        # In these, text that looks like a plain number is not one.
        others += [
            table.columns.get_loc(name)
            for name, style in self.styles.items()
            if style == "date" or (style == "thousands point" and table[name].dtype.kind == "O")
        ]
        for position in sorted(set(others)):
            name = table.columns[position]
            style = self.styles.get(name)
            column = parsed[name] = numbers.parse(table[name], style)
            if column.odd.any() and style != "loose":
                wanted = "a number"
                if style == "date":
                    wanted = "a date like 2024-01-31"
                raise InputError(
                    f"{source}, column '{name}': {column.example(column.odd, table.index)} is not "
                    f"{wanted}, as the column was in training. Correct or empty the cell."
                )
            matrix[:, position] = column.values
        numbers.check_separators(parsed, table.index, source)
        return matrix


def feature_frame(matrix: np.ndarray, texts: dict[str, pa.Array], order: list[str]) -> pd.DataFrame:
    """Text columns, and one block of floats for the other names in ``order``."""
    frame = pd.DataFrame(matrix, columns=[name for name in order if name not in texts], copy=False)
    if not texts:
        return frame
    words = pd.DataFrame({name: pandas_text(cells) for name, cells in texts.items()}, copy=False)
    return pd.concat([frame, words], axis=1)[order]


def _respelled(cells: pa.Array, known: list[str]) -> pa.Array:
    exact = set(known)
    usual = {spelling_key(text): text for text in known}

    def respell(text: str) -> str:
        if text in exact:
            return text
        return usual.setdefault(spelling_key(text), unicodedata.normalize("NFC", text))

    return mapped(cells, respell)
