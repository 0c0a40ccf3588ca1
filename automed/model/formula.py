"""A signature in the table's own names and units: its formula, ratios and nomogram.

Also the adjustments by which a reader can harmonise a value by hand.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from decimal import ROUND_DOWN, Context

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.kinds import image_features
from automed.data.samples import Encoder
from automed.data.schema import Schema
from automed.facts.estimates import Interval
from automed.facts.formulas import AnyFormula, RiskFormula, Term
from automed.facts.signature import (
    LEAST_RISK,
    RAD_SCORE,
    Adjustment,
    Calculator,
    CalculatorField,
    Covariate,
    Nomogram,
    Ratio,
    Scale,
    SignatureFacts,
    round_step,
    round_ticks,
)
from automed.model.predictor import Predictor
from automed.outcomes.base import LinearForm, Outcome
from automed.statistics.regression import LogRatios
from automed.steps.harmonisation import ComBat
from automed.steps.models import FinalModel, Signature
from automed.tables.names import match_names, rejoined

_FEWEST_ROWS = 5  # A rarer category gets no refitted ratio, as its interval is too wide.
# A nomogram's ticks of risk, in the order in which they are labelled while there is room.
_RISKS = [0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.999]


def formula_of(model: FinalModel, data: Dataset, threshold: float | None) -> AnyFormula | None:
    """``None`` unless the model is a signature."""
    if not isinstance(model, Signature):
        return None
    names = data.features.columns.tolist()
    formula = _formula(model, names, Encoder.of(data.features), data.outcome, threshold)
    summed = rad_score_columns(model, data)
    for term in formula.terms:
        term.in_rad_score = term.column in summed
    return formula


def rad_score_columns(model: FinalModel, data: Dataset) -> list[str]:
    """The image features of a signature that has one score, if there are several."""
    if not isinstance(model, Signature) or model.coefficients.shape[1] > 1:
        return []
    used = set(data.features.columns[model.columns])
    columns = [name for name in image_features(data) if name in used]
    if len(columns) < 2:
        return []
    return columns


def _formula(
    model: Signature, names: list[str], encoder: Encoder, outcome: Outcome, threshold: float | None
) -> AnyFormula:
    terms = []
    for at, (column, code) in enumerate(zip(model.columns, model.levels, strict=True)):
        term = Term(
            column=names[column],
            level=_level(encoder, column, code),
            if_missing=model.fills[at],
            mean=model.means[at],
            deviation=model.deviations[at],
            coefficients=model.coefficients[at].tolist(),
            harmonised=model.harmoniser is not None and column in model.harmoniser.columns_,
        )
        terms.append(term)
    form = LinearForm(model.coefficients, model.intercepts, model.link)
    return outcome.formula(terms, form, threshold)


def _level(encoder: Encoder, column: int, code: float) -> str | None:
    if np.isnan(code):
        return None
    return encoder.levels[column][int(code)]


def calculator_of(predictor: Predictor, model: Signature) -> Calculator:
    """All that a page needs to give the risks of this model, whose learner is ``model``."""
    schema, encoder = predictor.schema, predictor.encoder
    names = schema.columns
    calculator = Calculator(
        fields=[_field(name, schema) for name in predictor.needed],
        formula=_formula(model, names, encoder, predictor.outcome, predictor.threshold),
        estimate=predictor.estimate,
    )
    combat = model.harmoniser
    if combat is None:
        return calculator
    calculator.site = names[combat.site_column_]
    if design := combat.covariates_:
        for column, code, fill in zip(
            design.sources_, design.term_levels, design.fills_, strict=True
        ):
            level = _level(encoder, column, code)
            calculator.covariates.append(
                Covariate(column=names[column], level=level, if_missing=fill)
            )
    used = {term.column for term in calculator.formula.terms}
    for site, column, *numbers in _adjustments(combat, names, encoder).itertuples(index=False):
        if column in used:
            calculator.adjustments.append(Adjustment(site=site, column=column, numbers=numbers))
    return calculator


def _field(name: str, schema: Schema) -> CalculatorField:
    codes = []
    for column, _, values in (code.rpartition("=") for code in rejoined(schema.missing, [name])):
        if not column or match_names([column.strip()], [name]):
            codes += values.split("|")
    if name in schema.categories:
        return CalculatorField(name=name, kind="category", categories=schema.categories[name])
    kind = "date" if schema.styles.get(name) == "date" else "number"
    numbers = pd.to_numeric(pd.Series(codes, dtype=str).str.replace(",", "."), errors="coerce")
    return CalculatorField(
        name=name, kind=kind, range=schema.ranges[name], missing=numbers.dropna().tolist()
    )


def standardised_terms(terms: list[Term], table: pd.DataFrame) -> np.ndarray:
    """The terms by row. Missing values are filled as the model fills them."""
    values = []
    for term in terms:
        cells = table[term.column]
        is_missing = cells.isna()
        if term.level is not None:
            cells = cells.astype("str") == term.level
        numbers = np.where(is_missing, np.nan, cells.to_numpy(float, na_value=np.nan))
        filled = np.where(np.isfinite(numbers), numbers, term.if_missing)
        values.append((filled - term.mean) / term.deviation)
    return np.column_stack(values)


def signature_facts(formula: AnyFormula, data: Dataset, forced: Collection[str]) -> SignatureFacts:
    """Each term's ratio in the model and in a refit, and the nomogram of a formula of one score.

    Parameters
    ----------
    formula : Formula or CoxFormula
    data : Dataset
        The training rows as the model sees them, with every column that the terms were selected
        from.
    forced : collection of str
        The columns that were not selected, whose intervals are ordinary ones.
    """
    free = data.features[data.predictors].drop(columns=list(forced), errors="ignore")
    levels = free.select_dtypes(exclude=["number", "bool"]).nunique()
    candidates = free.shape[1] + int((levels[levels > 2] - 1).sum())
    ratios = list(_ratios(formula.terms, data, forced, candidates))
    facts = SignatureFacts(ratios=ratios, candidates=candidates, nomogram=None)
    if isinstance(formula, RiskFormula) and len(formula.terms[0].coefficients) == 1:
        facts.nomogram = nomogram_of(formula, data.features)
    return facts


def _interval(refitted: LogRatios, coefficients: np.ndarray) -> Interval:
    value, low, high = refitted.effect(coefficients)
    return Interval(value=value, low=low, high=high)


def _ratios(
    terms: list[Term], data: Dataset, forced: Collection[str], candidates: int
) -> Iterator[Ratio]:
    coefficients = np.array([term.coefficients for term in terms]).T
    values = standardised_terms(terms, data.features)
    for regression in data.outcome.regressions(values, coefficients, data.labels, data.groups):
        for term, against, contrast in _contrasts(terms, data):
            is_selected = term.column not in forced
            step = None
            if term.level is None:
                step = round_step(term.deviation, not (data.features[term.column] % 1).any())
            in_model, per_step = regression.refitted.effect(
                regression.coefficients @ contrast * np.r_[1, step or 1]
            )
            ratio = Ratio(
                outcome=regression.title,
                column=term.column,
                level=term.level,
                against=against,
                selected=is_selected,
                sd=None,
                in_model=in_model,
                per_unit=None,
                per_sd=None,
                step=step,
                in_model_per_step=per_step,
                per_step=None,
            )
            logs = np.array(
                regression.refitted.interval(contrast, candidates if is_selected else 1)
            )
            if term.level is None:
                ratio.sd = term.deviation
                ratio.per_unit = _interval(regression.refitted, logs)
                ratio.per_sd = _interval(regression.refitted, logs * term.deviation)
                ratio.per_step = _interval(regression.refitted, logs * step)
            elif data.features[term.column].eq(term.level).sum() >= _FEWEST_ROWS:
                ratio.per_unit = ratio.per_step = _interval(regression.refitted, logs)
            yield ratio


def _contrasts(terms: list[Term], data: Dataset) -> Iterator[tuple[Term, str | None, np.ndarray]]:
    """Each term, what it is compared with, and that step in standardised terms."""
    steps = np.diag([1 / term.deviation for term in terms])
    for term, step in zip(terms, steps, strict=True):
        if term.level is None:
            yield term, None, step
            continue
        places = {each.level: at for at, each in enumerate(terms) if each.column == term.column}
        levels = data.features[term.column].value_counts().index.astype(str)
        if others := [level for level in levels if level not in places]:
            yield term, _one_name_for(others), step
        elif term.level != levels[0]:  # All levels are terms, so the commonest is the reference.
            yield term, levels[0], step - steps[places[levels[0]]]


def nomogram_of(formula: RiskFormula, table: pd.DataFrame) -> Nomogram:
    """The scales of a formula of one score. Beside other columns, the image features share one.

    References
    ----------
    Iasonos et al., "How to build and interpret a nomogram for cancer prognosis", J Clin Oncol
    26:1364-1370, 2008.
    """
    by_column: dict[str, list[Term]] = {}
    for term in formula.terms:
        by_column.setdefault(term.column, []).append(term)
    summed = [column for column, terms in by_column.items() if terms[0].in_rad_score]
    if len(summed) == len(by_column):
        summed = []
    scores: dict[str, dict] = {}  # By scale and tick, what it adds to the score.
    if summed:
        terms = [term for term in formula.terms if term.column in summed]
        values = standardised_terms(terms, table) @ [term.coefficients[0] for term in terms]
        scores[RAD_SCORE] = {tick: tick for tick in round_ticks(values)}
    scores |= {name: _scores(own, table) for name, own in by_column.items() if name not in summed}
    lowest = {name: min(ticks.values()) for name, ticks in scores.items()}
    per_point = max(np.ptp(list(ticks.values())) for ticks in scores.values()) / 100 or 1
    predictors = []
    for name, ticks in scores.items():
        points = [(value, (score - lowest[name]) / per_point) for value, score in ticks.items()]
        predictors.append(Scale(name=name, ticks=points))
    start = sum(lowest.values())
    most_points = sum(max(points for _, points in scale.ticks) for scale in predictors)
    totals = round_ticks(np.r_[0, 1, most_points], 10)
    risks = []
    for at, (least, most) in enumerate(formula.risks_at(start + np.r_[0, totals[-1]] * per_point)):
        between = [risk for risk in _RISKS if least < risk < most]
        marks = np.array([_rounded_down(least), *between, 1 - _rounded_down(1 - most)])
        with np.errstate(divide="ignore"):
            places = (formula.sums_at(marks)[at] - start) / per_point
        if least < LEAST_RISK:  # There, a rounded risk could lie far off the page.
            marks[0], places[0] = least, 0
        if most > 1 - LEAST_RISK:
            marks[-1], places[-1] = most, totals[-1]
        risks.append(list(zip(marks, places, strict=True)))
    return Nomogram(predictors=predictors, totals=totals, risks=risks, summed=summed)


def _rounded_down(risk: float) -> float:
    """To two significant digits."""
    return float(Context(prec=2, rounding=ROUND_DOWN).create_decimal(float(risk)))


def _scores(terms: list[Term], table: pd.DataFrame) -> dict:
    """What one column adds to the score at each of its ticks."""
    name = terms[0].column
    values: list = [term.level for term in terms if term.level is not None]
    if not values:
        values = round_ticks(table[name].dropna().to_numpy(float))
    elif others := sorted(set(table[name].dropna().astype(str)) - set(values)):
        values.append(_one_name_for(others))
    scores = standardised_terms(terms, pd.DataFrame({name: values}))
    return dict(zip(values, scores @ [term.coefficients[0] for term in terms], strict=True))


def _one_name_for(levels: list[str]) -> str:
    if len(levels) == 1:
        return levels[0]
    return "other values"


def harmonised(data: Dataset, combat: ComBat | None) -> Dataset:
    """The training rows as a model with this ComBat step sees them."""
    if combat is None:
        return data
    features = data.features.copy()
    features.iloc[:, combat.columns_] = combat.transform(data.samples())[:, combat.columns_]
    return replace(data, features=features)


def adjustments(combat: ComBat, data: Dataset) -> pd.DataFrame:
    """A harmonised value is ``value * slope + offset``, plus each covariate times its column."""
    return _adjustments(combat, data.features.columns.tolist(), Encoder.of(data.features))


def _adjustments(combat: ComBat, names: list[str], encoder: Encoder) -> pd.DataFrame:
    levels = encoder.levels
    sites = np.array(levels[combat.site_column_], dtype=object)[combat.sites_.astype(int)]
    pull = 1 - 1 / combat.scales_
    numbers = {"slope": 1 - pull, "offset": combat.means_ * pull - combat.shifts_ / combat.scales_}
    if design := combat.covariates_:
        terms = zip(design.sources_, design.term_levels, combat.slopes_, strict=True)
        for column, level, slopes in terms:
            name = names[column]
            if not np.isnan(level):
                name += f" is {levels[column][int(level)]}"
            numbers[f"times [{name}]"] = slopes * pull
    adjusted = [names[column] for column in combat.columns_]
    index = pd.MultiIndex.from_product([sites, adjusted], names=["site", "column"])
    return pd.DataFrame({name: each.ravel() for name, each in numbers.items()}, index).reset_index()
