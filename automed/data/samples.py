"""Rows as numbers, with everything that a step of a pipeline may need to know about them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

UNKNOWN_SITE = "unknown"


@dataclass(frozen=True)
class Samples:
    """A feature matrix. Rows to be predicted have no labels, so no step can see a held-out one.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_columns)
    labels : ndarray of shape (n_rows,)
        As the outcome defines them.
    groups : ndarray of shape (n_rows,)
        Each row's patient. After a resampler adds rows, this and the next two are None.
    sites : ndarray of shape (n_rows,)
        Each row's site, by name.
    retests : ndarray of shape (n_rows, n_repeats, n_columns)
        Repeated measurements; all NaN where a row has no such repeat.
    categorical : tuple of int
        The columns whose numbers stand for categories.
    forced : tuple of int or None
        The columns that no step may drop. None once a step has mixed them into new columns.
    candidates : ndarray of int or None
        The columns that a model may still learn from, if not all.
    site_column : int or None
        The column that holds the site, if a step needs it at prediction.
    adjusted, preserved : tuple of int
        For harmonising: the columns to adjust, and those whose effect to keep.
    completions : ndarray of int, shape (n_rows,)
        In a finished model: which of its completions fills each row's gaps.
    """

    X: np.ndarray
    labels: np.ndarray = None  # type: ignore[assignment]
    groups: np.ndarray = None  # type: ignore[assignment]
    sites: np.ndarray | None = None
    retests: np.ndarray | None = None
    categorical: tuple[int, ...] = ()
    forced: tuple[int, ...] | None = ()
    candidates: np.ndarray | None = None
    site_column: int | None = None
    adjusted: tuple[int, ...] = ()
    preserved: tuple[int, ...] = ()
    completions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.X)

    @property
    def candidate_columns(self) -> np.ndarray:
        if self.candidates is None:
            return np.arange(self.X.shape[1])
        return self.candidates

    def take(self, rows: np.ndarray | slice) -> Self:
        taken: dict[str, Any] = {}
        for name in ("X", "labels", "groups", "sites", "retests"):
            if (by_row := getattr(self, name)) is not None:
                taken[name] = by_row[rows]
        return replace(self, **taken)

    def unlabelled(self) -> "Samples":
        """What is known of these rows when they are predicted."""
        return Samples(self.X, sites=self.sites, completions=self.completions)

    def only(self, columns: tuple[int, ...]) -> Self:
        """The same rows with the columns at these positions, which include any site's."""
        places = {column: at for at, column in enumerate(columns)}

        def moved(positions: tuple[int, ...] | None) -> tuple[int, ...]:
            return tuple(sorted(places[each] for each in positions or () if each in places))

        narrowed = replace(
            self,
            X=self.X.take(columns, axis=1),
            categorical=moved(self.categorical),
            forced=moved(self.forced),
            adjusted=moved(self.adjusted),
            preserved=moved(self.preserved),
        )
        if self.retests is not None:
            narrowed = replace(narrowed, retests=self.retests.take(columns, axis=2))
        if self.site_column is not None:
            narrowed = replace(narrowed, site_column=places[self.site_column])
        return narrowed


@dataclass(frozen=True)
class Encoder:
    """Numbers the categories of text columns. The numbers are only codes, so nothing leaks."""

    levels: dict[int, list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        text = [at for at, dtype in enumerate(table.dtypes) if not is_numeric_dtype(dtype)]
        return cls({at: sorted(table.iloc[:, at].astype("str").dropna().unique()) for at in text})

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """A float matrix with NaN for missing or infinite cells, and -1 for a new category."""
        numeric = np.setdiff1d(np.arange(table.shape[1]), list(self.levels))
        matrix = np.empty(table.shape)
        # Taking is slow if it is wide.
        if self.levels:
            numbers = table.iloc[:, numeric]
        else:
            numbers = table
        matrix[:, numeric] = numbers.to_numpy(dtype=float, na_value=np.nan)
        for at, levels in self.levels.items():
            cells = table.iloc[:, at].astype("str")
            matrix[:, at] = np.where(cells.isna(), np.nan, pd.Index(levels).get_indexer(cells))
        matrix[np.isinf(matrix)] = np.nan
        return matrix
