"""Figures that a plausible shortcut gets wrong, each against a value that is known otherwise."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import automed
from automed import InputError
from automed.assessment.clinical import clinical_ratios
from automed.assessment.scoring import site_effect
from automed.data.kinds import clinical_columns, image_features
from automed.data.loading import load_cohort
from automed.facts.estimates import Difference
from automed.options import Presentation, TableOptions
from automed.statistics.calibration import Events, calibration_curve
from automed.statistics.regression import FLAT, cox_ratios
from automed.statistics.survival import censoring_weights, follow_up, incidence_band
from automed.workflows.compare import compare

pytestmark = pytest.mark.slow

SMALL = {"target": "y", "space": "quick", "trials": 2, "folds": 3}


@pytest.fixture(autouse=True)
def _here(tmp_path, in_process):
    with in_process(tmp_path):
        yield


def cohort(seed, rows=120):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)).round(5)).add_prefix("rad_")
    table["age"] = random.normal(60, 10, rows).round()
    table["stage"] = random.choice(["III", "I", "II"], rows)
    risk = table["rad_0"] + (table["age"] - 60) / 10
    return table.assign(y=(risk + random.logistic(size=rows) > 0) * 1)


def tied_times(rows=200):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 2))
    event, end = np.ceil(random.exponential(4 * np.exp(-X[:, 0]))), random.integers(1, 8, rows)
    return X, follow_up(event <= end, np.minimum(event, end))


def saved(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return [Path(f"{name}.csv") for name in tables]


def test_hazard_ratios_have_efrons_ties():
    X, labels = tied_times()
    y = Surv.from_arrays(labels["event"], labels["time"])
    ours = cox_ratios(X, labels, np.arange(len(X)), FLAT)
    efron, breslow = (CoxPHSurvivalAnalysis(ties=t).fit(X, y).coef_ for t in ("efron", "breslow"))
    assert ours.values == pytest.approx(efron, abs=1e-5)
    assert abs(efron[0] - breslow[0]) > 0.05


def test_the_band_of_a_curve_is_greenwoods():
    _, labels = tied_times()
    times, _, (low, high) = kaplan_meier_estimator(
        labels["event"], labels["time"], conf_type="log-log"
    )
    ours = incidence_band(labels)
    assert 1 - ours[1].at(times) == pytest.approx(low, abs=1e-6)
    assert 1 - ours[0].at(times) == pytest.approx(high, abs=1e-6)


def test_censoring_at_the_time_of_an_event_does_not_weight_it():
    labels = follow_up([1, 0, 1, 0], [1, 1, 2, 3])
    assert censoring_weights(labels, 2).tolist() == pytest.approx([1, 0, 1.5, 1.5])


def test_a_limit_just_below_zero_keeps_its_sign():
    assert "to -0.0004)" in str(Difference(value=-0.02, low=-0.04, high=-0.0004, p=0.046))


def test_one_patient_does_not_spike_a_calibration_curve():
    risks = np.r_[np.linspace(0.02, 0.2, 59), 0.9]
    cases = np.r_[np.arange(59) % 10 == 0, True]
    curve = calibration_curve(Events(cases, risks, np.ones(60)), np.arange(60), 1)
    assert curve.shares.max() < 0.3


def test_the_site_alone_is_at_chance_in_many_small_sites():
    values = []
    for seed in range(12):
        table = cohort(seed, 200).assign(centre=[f"c{row % 20}" for row in range(200)])
        data = load_cohort(table, TableOptions(target="y", site="centre")).train
        scored = data.held_out(np.arange(200), np.full((200, 2), 0.5), 0.5)
        values.append(site_effect(data, scored).site_alone.value)
    assert np.mean(values) == pytest.approx(0.5, abs=0.04)


def test_a_patient_cannot_be_in_two_test_cohorts():
    first = cohort(1)
    tests = saved(first=first, second=pd.concat([cohort(2), first[:7]]))
    with pytest.raises(InputError, match=r"second\.csv has copies of first\.csv rows"):
        load_cohort(cohort(0), TableOptions(target="y", test=tests))


@pytest.mark.parametrize(("factor", "is_refused"), [(30.4, True), (1 / 12, True), (2, False)])
def test_follow_up_in_another_unit_is_refused(factor, is_refused):
    times = np.random.default_rng(0).uniform(1, 60, 120).round(1)
    tests = saved(later=cohort(1).assign(months=times[::-1] * factor))
    options = TableOptions(target="y", duration="months", test=tests)
    train = cohort(0).assign(months=times)
    if is_refused:
        with pytest.raises(InputError, match=r"'months' seems to be in another unit in later\.csv"):
            load_cohort(train, options)
        options = options.model_copy(update={"keep": ("months",)})
    assert len(load_cohort(train, options).test) == 120


def test_combat_leaves_clinical_and_forced_columns_unless_they_are_named():
    table = cohort(0).assign(
        centre=["a", "b"] * 60, bmi=np.random.default_rng(0).normal(25, 4, 120)
    )
    loaded = load_cohort(table, TableOptions(target="y", site="centre"))
    assert loaded.harmonised((), (), ["rad_3"]).train.harmonisation.columns == [
        f"rad_{number}" for number in range(3)
    ]
    assert loaded.harmonised((), ["bmi"]).train.harmonisation.columns == ["bmi"]
    clinical = load_cohort(table.filter(regex="^[^r]"), TableOptions(target="y", site="centre"))
    with pytest.raises(InputError, match="--adjust"):
        clinical.harmonised(())


def test_columns_are_told_apart_by_their_names_and_digits():
    random = np.random.default_rng(0)
    table = cohort(0).assign(
        **{f"lab_{name}": random.normal(5, 1, 120).round(1) for name in "abcd"},
        **{f"thickness {name}": random.normal(5, 1, 120).round(4) for name in "abcd"},
        original_shape_Sphericity=random.random(120),
    )
    data = load_cohort(table, TableOptions(target="y")).train
    assert clinical_columns(data) == ["age", "stage", "lab_a", "lab_b", "lab_c", "lab_d"]
    assert image_features(data)[-1] == "original_shape_Sphericity"


def test_second_readings_that_agree_exactly_count():
    table = cohort(0).assign(code=[f"k{row}x" for row in range(120)], grade=np.arange(120) % 5)
    again = table[["code", "grade"]].assign(grade=table["grade"] + (table.index % 6 == 0))
    (retest,) = saved(again=again)
    result = automed.search(table, id="code", retest=str(retest), **SMALL)
    assert result.folder.details.preparation.reliability.icc[0] == pytest.approx(0.96, abs=0.01)


def test_sorted_tables_without_ids_are_paired_only_if_their_columns_agree():
    first, strangers = (cohort(seed).assign(y=np.arange(120) // 60) for seed in (0, 1))
    one, fewer, other = (
        automed.search(table, **SMALL, **options).path
        for table, options in ((first, {}), (first, {"drop": "rad_*"}), (strangers, {}))
    )
    assert compare(one, fewer)[0].patients == 120
    with pytest.raises(InputError, match="cannot be paired"):
        compare(one, other)


def test_clinical_ratios_are_those_of_ordinary_regressions():
    table = cohort(0, 300)
    table.loc[:9, "age"] = np.nan
    found = clinical_ratios(load_cohort(table, TableOptions(target="y")).train, Presentation(), [])
    assert [(each.level, each.against, each.step, each.rows) for each in found.ratios] == [
        (None, None, 10, 290),
        ("II", "I", None, 300),
        ("III", "I", None, 300),
    ]

    def ratios(rows, columns):
        X = pd.get_dummies(rows[columns].assign(age=rows["age"] / 10)[columns], drop_first=True)
        return np.exp(LogisticRegression(C=np.inf, tol=1e-10).fit(X, rows["y"]).coef_[0])

    adjusted = [each.adjusted.value for each in found.ratios]
    assert adjusted == pytest.approx(ratios(table.dropna(), ["age", "stage"]), rel=1e-3)
    alone = [each.alone.value for each in found.ratios[1:]]
    assert alone == pytest.approx(ratios(table, ["stage"]), rel=1e-3)


def test_a_fully_forced_model_names_no_selector():
    options = SMALL | {"space": "signature", "force": "age,stage"}
    result = automed.search(cohort(0)[["age", "stage", "y"]], **options)
    assert result.summary.winner == "standard scaling + logistic regression"
    assert "feature selection" not in result.folder.report_path.read_text("utf-8")
