"""Describing the patients and their features: Table 1, the sample size, and what stands out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from automed.assessment.subgroups import Grouping
from automed.data.dataset import Dataset
from automed.data.kinds import is_demographic
from automed.data.samples import Encoder, Samples
from automed.errors import InputError
from automed.facts.cohort import (
    Characteristic,
    CohortSize,
    Count,
    Names,
    Percentage,
    Quartiles,
    SampleSize,
    TableOne,
    significant,
)
from automed.facts.estimates import FEWEST_TO_SHOW
from automed.facts.formulas import AnyFormula
from automed.facts.search import FeatureFacts, LassoPath
from automed.options import Presentation
from automed.statistics.agreement import standardised_difference
from automed.statistics.columns import best_first, indicators, standardised
from automed.statistics.regression import lasso_path_start
from automed.statistics.splits import count_patients
from automed.steps.imputation import Imputation
from automed.tables.cells import TEXT, spelling_key
from automed.tables.levels import in_natural_order
from automed.tables.names import expand
from automed.tables.numbers import parse

_FEATURES_SHOWN = 12
_MOST_LEVELS = 8
_RARE = "(rarer values)"
_NAGELKERKE = (0.15, 0.5)  # Riley et al.'s values for when nothing is known, and for strong tests.
_MOST_ROWS = 3000  # For the order of the features and the Lasso path.
_BY_CATEGORY = 8
_QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9]
_LASSO_STEPS = 20


def check_presentation(given: Presentation, data: Dataset) -> None:
    """Refuse names and columns that the data set does not have, before any slow work."""
    described_columns(given, data)
    Names.of(given, data.classes, "")
    if given.time_unit:
        _check_time_unit(given.time_unit, data.outcome.in_unit(given.time_unit).time_unit)
    for each in given.subgroup:
        Grouping.parse(each, data)


def _check_time_unit(asked: str, possible: str) -> None:
    if not possible:
        raise InputError("--time-unit needs a time to event (--duration). Leave it out.")
    if possible != asked:
        raise InputError(
            f"This search counted the time between its dates in {possible}. For {asked}, search "
            "again with that --time-unit and a new --out."
        )


def described_columns(given: Presentation, data: Dataset) -> list[str]:
    """The columns of ``--describe``, in its order."""
    known = data.column_names
    found = (expand([each], known, "--describe", "The table") for each in given.describe)
    return list(dict.fromkeys(name for names in found for name in known if name in names))


def cohort_size(name: str, data: Dataset) -> CohortSize:
    categories = np.bincount(data.categories, minlength=len(data.classes)).tolist()
    return CohortSize(name=name, rows=len(data), patients=data.n_groups, categories=categories)


def sample_sizes(data: Dataset, signature: AnyFormula | None) -> list[SampleSize]:
    """The patients that a regression on all candidates needs, and one on a signature's terms."""
    features = data.features[data.predictors]
    levels = features.select_dtypes(exclude="number").nunique()
    models = {"All candidate features": features.shape[1] + int((levels - 2).sum())}
    if signature:
        models["The signature's terms alone"] = len(signature.terms)
    sizes = []
    for model, parameters in models.items():
        needed = {}
        for nagelkerke in _NAGELKERKE:
            patients = data.outcome.sample_size(data.labels, data.groups, parameters, nagelkerke)
            if patients is not None:
                needed[nagelkerke] = patients
        if needed:
            events = data.outcome.count_scarce(data.labels, data.groups)
            sizes.append(
                SampleSize(
                    model=model,
                    parameters=parameters,
                    events=events,
                    patients=data.n_groups,
                    needed=needed,
                )
            )
    return sizes


class TableOneMaker:
    """Describes the same columns for several divisions of the rows.

    Parameters
    ----------
    cohorts : mapping of str to Dataset
        Training first.
    given : Presentation
    names : Names
    leading : list of str
        The features in their order of interest.
    complete : bool
        Whether to describe every feature, which can be slow, and not only the chosen columns.
    """

    def __init__(
        self,
        cohorts: Mapping[str, Dataset],
        given: Presentation,
        names: Names,
        leading: list[str],
        complete: bool,
    ) -> None:
        self._training, *self._external = cohorts
        self._names = names
        self._data = data = Dataset.join(list(cohorts.values()))
        self._cohort_of_row = np.repeat(list(cohorts), [len(each) for each in cohorts.values()])
        training = cohorts[self._training]
        chosen = described_columns(given, training) or _usual_columns(training, leading)
        others = [name for name in leading if name not in chosen]
        self.has_more_features = bool(others) and not given.describe
        self._chosen = data.outcome.described_columns(data.labels)
        self._chosen += [variable(data, name) for name in chosen]
        self._others = []
        if complete:
            self._others = [variable(data, name) for name in others]

    def by_cohort(self) -> TableOne | None:
        if not self._external:
            return None
        members = {name: self._cohort_of_row == name for name in [self._training, *self._external]}
        pairs = {f"SMD, {name}": (self._training, name) for name in self._external}
        if len(pairs) == 1:
            pairs = {"SMD": (self._training, self._external[0])}
        labels = np.array(self._names.labels)[self._data.categories]
        outcome = pd.Series(labels, dtype=TEXT, name=self._names.outcome)
        return self._table(members, pairs, [outcome, *self._chosen])

    def training_by_outcome(self) -> TableOne:
        return self._by_outcome(self._cohort_of_row == self._training)

    def test_by_outcome(self) -> TableOne | None:
        if not self._external:
            return None
        return self._by_outcome(self._cohort_of_row != self._training)

    def _by_outcome(self, rows: np.ndarray) -> TableOne:
        titles = self._names.titles
        categories = self._data.categories
        members = {"All": rows}
        members |= {title: rows & (categories == at) for at, title in enumerate(titles)}
        pairs = {}
        if len(titles) == 2:
            pairs["SMD"] = titles[0], titles[1]
        return self._table(members, pairs, self._chosen)

    def _table(
        self,
        members: dict[str, np.ndarray],
        pairs: Mapping[str, tuple[str, str]],
        chosen: list[pd.Series],
    ) -> TableOne:
        patients = [Count(n=count_patients(self._data.groups[at])) for at in members.values()]
        lines = [Characteristic(name="Patients", cells=patients)]
        if self._data.n_groups < len(self._data):
            rows = [Count(n=at.sum()) for at in members.values()]
            lines.append(Characteristic(name="Rows", cells=rows))
        lines += [line for column in chosen for line in _described(column, members, pairs)]
        n_chosen = len(lines)
        lines += [line for column in self._others for line in _described(column, members, pairs)]
        return TableOne(groups=list(members), compared=list(pairs), lines=lines, n_chosen=n_chosen)


def _usual_columns(data: Dataset, leading: list[str]) -> list[str]:
    known = [*leading, *pd.DataFrame(data.carried).columns]
    demographic = [name for name in known if is_demographic(name)]
    return list(dict.fromkeys(demographic + leading))[:_FEATURES_SHOWN]


def variable(data: Dataset, name: str) -> pd.Series:
    """A column as numbers or categories. Rare categories are merged, to protect patients."""
    if name in data.features:
        column = data.features[name]
    else:
        column = pd.DataFrame(data.carried)[name]
    if name not in data.features:
        numbers = parse(column)
        keys = column.map(spelling_key, na_action="ignore")
        column = column.groupby(keys).transform("first")
        if not numbers.odd.any():
            column = pd.Series(numbers.values, name=name)
    if column.dtype.kind == "f":
        if column.nunique() != 2:
            return column
        column = column.map(significant, na_action="ignore")
    patients = pd.Series(data.groups).groupby(column).nunique().nlargest(_MOST_LEVELS)
    is_named = column.isin(patients.index[patients >= FEWEST_TO_SHOW]) | column.isna()
    return column.astype(TEXT).where(is_named, _RARE)


def levels_of(column: pd.Series) -> list[str]:
    """In their natural order, with the pooled rare ones last."""
    return sorted(in_natural_order(column.dropna().unique()), key=lambda level: level == _RARE)


def _described(
    column: pd.Series, members: dict[str, np.ndarray], pairs: Mapping[str, tuple[str, str]]
) -> list[Characteristic]:
    """A line for a number, or one for each category, and one for any missing values."""
    values = column.to_numpy()
    has_value = column.notna().to_numpy()
    parts = [values[rows & has_value] for rows in members.values()]
    lines = []
    if column.dtype.kind == "f":
        lines.append(Characteristic(name=column.name, cells=[_quartiles(part) for part in parts]))
    else:
        for level in levels_of(column):
            shares = [_share(part == level) for part in parts]
            lines.append(Characteristic(name=f"{column.name}: {level}", cells=shares))
    if lines:
        lines[0].differences = [
            standardised_difference(column[members[first]], column[members[second]])
            for first, second in pairs.values()
        ]
    if any((rows & ~has_value).any() for rows in members.values()):
        shares = [_share(~has_value[rows]) for rows in members.values()]
        lines.append(Characteristic(name=f"{column.name}: missing", cells=shares))
    return lines


def _quartiles(values: np.ndarray) -> Quartiles | None:
    if not len(values):
        return None
    median, q1, q3 = np.quantile(values, [0.5, 0.25, 0.75])
    return Quartiles(median=median, q1=q1, q3=q3)


def _share(has: np.ndarray) -> Percentage | None:
    if not len(has):
        return None
    return Percentage(n=has.sum(), percent=100 * has.mean())


def feature_facts(data: Dataset, as_modelled: Dataset, selected: pd.DataFrame) -> FeatureFacts:
    """Which features stand out, on all training rows.

    Parameters
    ----------
    data, as_modelled : Dataset
        The training rows as they were measured, and after the final model's harmonisation.
    selected : DataFrame
        By feature and outer fold, the share of the winner's pipelines that kept it.
    """
    terms, targets, columns, titles = _standardised_terms(as_modelled)
    by_correlation = columns[best_first(np.abs(targets.T @ terms).max(axis=0))]
    leading = list(dict.fromkeys([*by_correlation, *data.predictors]))
    selected = selected.dropna(axis=1)
    if not selected.empty:  # Correlation breaks the ties.
        leading = [leading[at] for at in best_first(selected.loc[leading].mean(axis=1).to_numpy())]

    facts = FeatureFacts(leading=leading, shown=[], by_category=[], lasso_path=None)
    numeric = set(data.features.select_dtypes("number").columns)
    if data.outcome.predicts_categories:
        facts.shown = [name for name in leading if name in numeric][:_BY_CATEGORY]
    if facts.shown:
        shown = data.features[facts.shown]
        scaled = (shown - shown.mean()) / shown.std()
        facts.by_category = [
            scaled[data.categories == category].quantile(_QUANTILES).to_numpy()
            for category in range(len(data.classes))
        ]

    commonest = int((targets > 0).sum(axis=0).argmax())
    penalties, entering, coefficients = lasso_path_start(terms, targets[:, commonest], _LASSO_STEPS)
    if entering:
        facts.lasso_path = LassoPath(
            target=commonest,
            rows=len(terms),
            terms=[titles[term] for term in entering],
            penalties=penalties,
            coefficients=coefficients,
        )
    return facts


def _standardised_terms(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Terms and targets of a sample of the rows, and each term's column and title."""
    encoder = Encoder.of(data.features)
    rows = np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]
    samples = Samples(
        encoder.transform(data.features.iloc[rows]),
        categorical=tuple(encoder.levels),
        candidates=data.features.columns.get_indexer(data.predictors),
    )
    imputation = Imputation().fit(samples)
    columns = data.features.columns.to_numpy()[imputation.sources_]
    titles = list(columns)
    for term, level in enumerate(imputation.levels_, len(columns) - len(imputation.levels_)):
        source = imputation.sources_[term]
        if count_patients(data.groups[rows][samples.X[:, source] == level]) >= FEWEST_TO_SHOW:
            titles[term] += f": {encoder.levels[source][int(level)]}"
        else:
            titles[term] += ": a rare value"
    targets = indicators(data.outcome.selection_target(data.labels[rows]))
    return standardised(imputation.transform(samples)), standardised(targets), columns, titles
