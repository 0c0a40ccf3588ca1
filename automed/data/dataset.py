"""What every input becomes before it is searched: labelled rows with named columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from automed.data.samples import UNKNOWN_SITE, Encoder, Samples
from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.estimates import Label
from automed.outcomes.base import HeldOut, Outcome
from automed.statistics.splits import comparable_sites
from automed.tables.cells import id_keys
from automed.tables.names import match_names

FEWEST_RETESTED = 8
_NEARLY_ALL = 0.95

COHORT = "automed_cohort"  # Carried by the test rows: which external cohort each is from.


@dataclass(frozen=True)
class Retests:
    """``values`` has a line for each repeated measurement, and ``rows`` the row that it repeats."""

    rows: np.ndarray
    values: pd.DataFrame
    min_icc: float

    @classmethod
    def read(
        cls,
        table: pd.DataFrame,
        source: str,
        ids: pd.Series,
        features: pd.DataFrame,
        schema: Schema,
        min_icc: float,
    ) -> Self:
        """The lines of ``table`` that repeat one of the rows with these ``ids`` and features."""
        shared = list(match_names(list(schema.ranges), table.columns))
        if not shared:
            raise InputError(
                f"{source} (--retest) has none of the numeric features. Give it the same columns "
                "as the training table."
            )
        rows = repeated_rows(table, source, ids)
        values = schema.conform(table[rows >= 0], source, shared)[shared]
        rows = rows[rows >= 0]
        again = values.to_numpy()
        first = features[shared].to_numpy()[rows]
        is_equal = (np.isclose(again, first, rtol=1e-6, atol=0) | np.isnan(again)).all(axis=1)
        is_new = ~np.isnan(again).all(axis=1) & ~_first_readings(rows, is_equal)
        if (count := len(np.unique(rows[is_new]))) < FEWEST_RETESTED:
            raise InputError(
                f"{source} (--retest) has new measurements of {count} training rows, matched by "
                f"'{ids.name}', and an ICC needs {FEWEST_RETESTED}. Check its ids, or add rows."
            )
        return cls(rows[is_new], values[is_new].reset_index(drop=True), min_icc)

    def take(self, rows: np.ndarray) -> Self:
        """The retests of the rows at these positions, which may repeat."""
        places = pd.DataFrame({"row": rows, "place": range(len(rows))})
        lines = pd.DataFrame({"row": self.rows, "line": range(len(self.rows))}).merge(places)
        values = self.values.iloc[lines["line"]].reset_index(drop=True)
        return type(self)(lines["place"].to_numpy(), values, self.min_icc)

    def array(self, features: pd.DataFrame) -> np.ndarray:
        """By row, repeat and column of these features, with NaN for what was not repeated."""
        repeats = pd.Series(self.rows).groupby(self.rows).cumcount().to_numpy()
        array = np.full((len(features), repeats.max(initial=0) + 1, features.shape[1]), np.nan)
        array[self.rows, repeats] = self.values.reindex(columns=features.columns).to_numpy(float)
        return array


def _first_readings(rows: np.ndarray, is_equal: np.ndarray) -> np.ndarray:
    """The lines that only list the training table's own values, and would agree with themselves.

    A second reading may well agree exactly. But where every row has such a line, the file lists
    the first readings too.

    >>> _first_readings(np.array([0, 1]), np.array([True, False])).tolist()
    [False, False]
    >>> _first_readings(np.array([0, 0, 1, 1]), np.array([True, True, True, False])).tolist()
    [True, False, True, False]
    """
    is_first = is_equal & ~pd.DataFrame({"row": rows, "equal": is_equal}).duplicated().to_numpy()
    if is_first.sum() >= _NEARLY_ALL * len(np.unique(rows)) and len(set(rows)) < len(rows):
        return is_first
    return np.full(len(rows), is_equal.all())


def repeated_rows(table: pd.DataFrame, source: str, ids: pd.Series) -> np.ndarray:
    """For each line, the position of the row with its id, or -1."""
    column = match_names([str(ids.name)], table.columns).get(str(ids.name))
    if column is None:
        raise InputError(f"{source} (--retest) needs the column '{ids.name}', to match its rows.")
    known = pd.Series(id_keys(ids).to_pylist(), dtype=object).dropna()
    wanted = pd.Series(id_keys(table[column]).to_pylist(), dtype=object)
    shared = known[known.duplicated(keep=False)]
    if len(unclear := shared[shared.isin(wanted)]):
        raise InputError(
            f"Several training rows have '{ids.iloc[unclear.index[0]]}' in '{ids.name}', so it is "
            f"unclear which one {source} repeats. Give --id a column that names each row."
        )
    rows = {key: row for row, key in known.items()}
    return wanted.map(rows).fillna(-1).to_numpy(dtype=int)


@dataclass(frozen=True)
class Harmonisation:
    """The columns to adjust to the site, and those whose effect to preserve."""

    columns: list[str]
    covariates: list[str]


@dataclass(frozen=True)
class Dataset:
    """Labelled rows, ready to learn from.

    ``features`` holds float columns and text columns, both with NaN for missing. ``outcome``
    says what the ``labels`` mean. Rows with the same number in ``groups`` (one patient, or copies)
    never go to different sides of a split. ``feature_sets`` names the columns that each image
    feature set gave. ``carried`` holds, as text, the columns that were read but are not features.
    Where a step needs each new row's site, ``features`` has it in ``site_column``, which no model
    learns from.
    """

    name: str
    features: pd.DataFrame
    labels: np.ndarray
    outcome: Outcome
    ids: np.ndarray
    groups: np.ndarray
    sites: np.ndarray | None = None
    feature_sets: dict[str, list[str]] = field(default_factory=dict)
    carried: pd.DataFrame | None = None
    retests: Retests | None = None
    harmonisation: Harmonisation | None = None
    site_column: str | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> list[Label]:
        """The names of the categories."""
        return self.outcome.names

    @property
    def strata(self) -> np.ndarray:
        return self.outcome.strata(self.labels)

    @property
    def categories(self) -> np.ndarray:
        """Each row's position in ``classes``."""
        return self.outcome.categories(self.labels)

    @property
    def positive(self) -> Label | None:
        return self.outcome.positive

    @property
    def predictors(self) -> list[str]:
        """The columns that a model may learn from."""
        return [name for name in self.features.columns if name != self.site_column]

    @property
    def column_names(self) -> list[str]:
        """The features, and then the carried columns."""
        return [*self.features.columns, *pd.DataFrame(self.carried).columns]

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def compared_sites(self) -> np.ndarray | None:
        """Each row's number among the ``origins``, if patients are ranked within them."""
        return comparable_sites(self.origins, self.strata, self.groups)

    @property
    def origins(self) -> np.ndarray | None:
        """Each row's site. Two external cohorts are different sites, even if neither names one."""
        if self.carried is None or COHORT not in self.carried or self.carried[COHORT].nunique() < 2:
            return self.sites
        if self.sites is None:
            return self.cohort_names
        return self.cohort_names + ": " + self.sites

    @property
    def cohort_names(self) -> np.ndarray:
        """Which external cohort each test row is from. Format 1 had one, without a name."""
        names = pd.DataFrame(self.carried).get(COHORT, ["Test"] * len(self))
        return np.array(names, dtype=object)

    def samples(self, forced: Sequence[str] = ()) -> Samples:
        """The rows as numbers. Names that are not among the features are passed over."""

        def positions(names: Sequence[str]) -> tuple[int, ...]:
            found = self.features.columns.get_indexer(names)
            return tuple(found[found >= 0].tolist())

        encoder = Encoder.of(self.features)
        samples = Samples(
            encoder.transform(self.features),
            self.labels,
            self.groups,
            self.sites,
            categorical=tuple(encoder.levels),
            forced=positions(forced),
        )
        if self.retests:
            samples = replace(samples, retests=self.retests.array(self.features))
        if self.site_column:
            samples = replace(samples, site_column=self.features.columns.get_loc(self.site_column))
        if plan := self.harmonisation:
            samples = replace(
                samples, adjusted=positions(plan.columns), preserved=positions(plan.covariates)
            )
        return samples

    def held_out(
        self, rows: np.ndarray, predicted: np.ndarray, threshold: float | None, fold: int = 1
    ) -> HeldOut:
        """One model's predictions for these rows."""
        sites = self.compared_sites
        if sites is not None:
            sites = sites[rows]
        predictions = self.outcome.predictions(self.labels[rows], predicted, threshold, sites)
        return HeldOut(self.outcome, rows, np.full(len(rows), fold), self.groups[rows], predictions)

    def with_columns(self, names: list[str]) -> Self:
        """The same rows with only these features."""
        sets = {}
        for name, columns in self.feature_sets.items():
            if kept := [column for column in columns if column in names]:
                sets[name] = kept
        return replace(self, features=self.features[names], feature_sets=sets)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """The rows of cohorts that have the same columns and different patients."""
        first = parts[0]
        starts = np.cumsum([0, *map(len, parts[:-1])])
        sites = [
            np.full(len(p), UNKNOWN_SITE, object) if p.sites is None else p.sites for p in parts
        ]
        groups = np.concatenate([p.groups + at for p, at in zip(parts, starts, strict=True)])
        return replace(
            first,
            features=pd.concat([part.features for part in parts], ignore_index=True),
            labels=np.concatenate([part.labels for part in parts]),
            ids=np.concatenate([part.ids for part in parts]),
            groups=pd.factorize(groups)[0],
            sites=None if all(part.sites is None for part in parts) else np.concatenate(sites),
            carried=pd.concat([part.carried for part in parts], ignore_index=True),
        )

    def take(self, rows: np.ndarray) -> Self:
        """The same data set with only the rows at these positions."""
        carried = self.carried  # Without columns it has no rows either, hence reindex.
        if carried is not None:
            carried = carried.reindex(rows).reset_index(drop=True)
        return replace(
            self,
            features=self.features.iloc[rows].reset_index(drop=True),
            labels=self.labels[rows],
            ids=self.ids[rows],
            groups=self.groups[rows],
            sites=None if self.sites is None else self.sites[rows],
            carried=carried,
            retests=self.retests and self.retests.take(rows),
        )
