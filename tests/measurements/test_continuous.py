"""Whole searches of a measurement, in this process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

import automed
from automed.facts.estimates import WINNER
from automed.observer import Observer
from automed.serving.history import ModelHistory
from automed.web.guard import ServerSettings
from automed.web.messages import PatientInput
from automed.web.service import Service
from automed.workflows.report import report

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(search, measured):
    return search(measured(), test=measured(300, 1), view="clinical=noise")


def test_scikit_learns_checks():
    results = check_estimator(automed.AutoMedRegressor("quick", n_trials=2), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_many_numbers_are_a_measurement_whose_r2_is_that_of_the_predictions(result):
    table = result.predictions
    claim = result.estimate["r2"]
    assert claim.value == pytest.approx(r2_score(table["observed"], table["prediction"]))
    assert 0.4 < claim.low < 2 / 3 < claim.high
    assert result.summary.test.estimate["coverage"].value == pytest.approx(0.9, abs=0.05)


def test_the_model_holds_no_row_and_predicts_as_in_the_test(result, measured):
    model = pickle.loads((result.path / "model.pkl").read_bytes())
    columns = ["prediction", "low", "high"]
    predicted = model.predict_table(measured(300, 1))[columns]
    np.testing.assert_allclose(predicted, result.test_predictions[columns])
    assert model.rows_held == 0
    with pytest.raises(automed.InputError, match="no probabilities"):
        model.predict_proba(measured())


def test_the_report_shows_agreement_and_speaks_of_no_classes(result):
    report(result.path, Observer())
    page = result.folder.report_path.read_text("utf-8").partition("<h2>Reporting checklists")[0]
    assert "Bland-Altman plot" in page
    assert "Observed against predicted" in page
    for word in ("AUC", "Sensitivity", "Odds ratio"):
        assert word not in page


def test_the_page_gives_the_interval_and_drivers_that_add_up(result, measured):
    row = measured()[:1]
    expected = result.model.predict_table(row).iloc[0]
    service = Service(ModelHistory(result.path), ServerSettings())
    read = service.read(PatientInput(values=row.iloc[0].to_dict()))
    assert read.interval == pytest.approx((expected["low"], expected["high"]))
    effects = sum(each.effect for each in read.drivers) + read.other_effects
    assert read.base + effects == pytest.approx(expected["prediction"])


def test_a_signatures_formula_is_the_model(search, measured):
    result = search(measured(), space="signature", max_features=2)
    formula = result.summary.formulas[WINNER]
    new = measured(40, 2)
    terms = (t.coefficients[0] * (new[t.column] - t.mean) / t.deviation for t in formula.terms)
    np.testing.assert_allclose(formula.intercept + sum(terms), result.model.predict(new))


def test_small_units_keep_their_digits(search, measured):
    result = search(measured().eval("egfr = egfr / 1e6"))
    assert result.estimate["r2"].value > 0.5
    assert float(str(result.estimate["rmse"]).split()[0]) == pytest.approx(1e-5, rel=0.2)


def test_a_near_copy_of_the_target_stops_the_run(search, measured):
    table = measured()
    noisy = np.log(table["egfr"] + np.random.default_rng(0).normal(0, 0.5, len(table)))
    with pytest.raises(automed.InputError, match="kidney"):
        search(table.assign(kidney=noisy))


def test_a_limit_among_the_measurements_is_asked_about(search, measured):
    table = measured().astype({"egfr": str})
    table.loc[:2, "egfr"] = ">90"
    with pytest.raises(automed.InputError, match=">90"):
        search(table)


def test_a_slip_in_the_target_is_asked_about_and_a_long_tail_is_not(search, measured):
    table = measured()
    skewed = table.assign(egfr=np.exp(table["egfr"] / 12))
    assert search(skewed, dry_run=True).rows == len(table)
    table.loc[7, "egfr"] = 700
    with pytest.raises(automed.OpenQuestions) as stop:
        search(table, dry_run=True)
    assert search(table, dry_run=True, **stop.value.answers).rows == len(table) - 1


def test_an_amount_that_is_never_negative_is_never_predicted_so(search, measured):
    table = search(measured().eval("egfr = (egfr - 70).clip(0)")).predictions
    assert table["prediction"].min() == table["low"].min() == 0
    assert (table["low"] <= table["prediction"]).all() and (
        table["prediction"] < table["high"]
    ).all()


def test_the_42_telemonitored_patients_are_kept_apart(search, shared_data):
    table = pd.read_csv(shared_data / "continuous" / "parkinsons_telemonitoring.csv.gz")
    result = search(table, target="total_UPDRS", trials=1, folds=2)
    assert result.summary.groups == 42
    assert result.estimate["r2"].value < 0.3
