"""The columns a model was trained on, and how to bring new rows into that form."""

import unicodedata
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.errors import InputError
from automed.tables import numbers
from automed.tables.cells import as_text, mapped, pandas_text, spelling_key, tally
from automed.tables.codes import without_codes
from automed.tables.names import listing, match_names, unique_names

_TEXTS_SHOWN = 3
_COLUMNS_SHOWN = 20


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
        for name, example in numbers.undecided_cells(parsed, table.index).items():
            raise InputError(
                f"{numbers.separator_doubt(name, example, source)} Write the column without "
                "thousands separators, or save the table as xlsx."
            )
        return matrix


def feature_frame(matrix: np.ndarray, texts: dict[str, pa.Array], order: list[str]) -> pd.DataFrame:
    """Text columns, and one block of floats for the other names in ``order``."""
    frame = pd.DataFrame(matrix, columns=[name for name in order if name not in texts], copy=False)
    if not texts:
        return frame
    words = pd.DataFrame({name: pandas_text(cells) for name, cells in texts.items()}, copy=False)
    return pd.concat([frame, words], axis=1)[order]


def blanked_cells(raw: pd.DataFrame, features: pd.DataFrame) -> dict[str, dict[str, int]]:
    """By feature, what stood in the cells that were not empty and yet have no value.

    >>> raw = pd.DataFrame({"a": ["1", "n.d.", None]})
    >>> blanked_cells(raw, pd.DataFrame({"a": [1, None, None]}))
    {'a': {'n.d.': 1}}
    """
    is_missing = features.isna()
    found = match_names(features.columns[is_missing.any()].tolist(), raw.columns)
    is_blanked = is_missing[list(found)].to_numpy(bool) & raw[
        list(found.values())
    ].notna().to_numpy(bool)
    blanked = {}
    for name, rows in zip(found, is_blanked.T, strict=True):
        if rows.any() and (texts := tally(as_text(raw[found[name]][rows]))):
            blanked[name] = dict(texts.most_common())
    return blanked


def blanked_text(blanked: dict[str, dict[str, int]], source: str, with_texts: bool = True) -> str:
    """
    >>> blanked_text({"bmi": {"-99": 3, "n.d.": 1}}, "a.csv")
    "Words and codes in a.csv that were read as missing: bmi 4 ('-99', 'n.d.')."
    """
    columns = []
    for name, texts in sorted(blanked.items(), key=lambda item: -sum(item[1].values())):
        columns.append(f"{name} {sum(texts.values()):,}")
        if with_texts:
            columns[-1] += f" ({listing(map(repr, texts), _TEXTS_SHOWN)})"
    counts = listing(columns, _COLUMNS_SHOWN)
    return f"Words and codes in {source} that were read as missing: {counts}."


def _respelled(cells: pa.Array, known: list[str]) -> pa.Array:
    exact = set(known)
    usual = {spelling_key(text): text for text in known}

    def respell(text: str) -> str:
        if text in exact:
            return text
        return usual.setdefault(spelling_key(text), unicodedata.normalize("NFC", text))

    return mapped(cells, respell)
