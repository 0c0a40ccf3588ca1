"""Whole searches of a time to event, in this process."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, logrank
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import automed
from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.reporting.leaderboard import board_table, boards
from automed.statistics.regression import group_hazard_ratio
from automed.statistics.survival import follow_up, incidence
from automed.steps.registry import COMPONENTS
from automed.workflows.compare import compare
from automed.workflows.export import export

pytestmark = pytest.mark.slow

LEARNERS = [name for name, each in COMPONENTS["classifier"].items() if each.learns("survival")]
SELECTORS = [name for name, each in COMPONENTS["selector"].items() if each.learns("survival")]
SMALL = {"classifier": ["cox"], "folds": 3}


@pytest.fixture(scope="module")
def search(tmp_path_factory, in_process):
    def run(table, **options):
        small = {"target": "status", "duration": "months", "space": SMALL, "trials": 2, "folds": 3}
        return automed.search(table, **small | options)

    with in_process(tmp_path_factory.mktemp("work")):
        yield run


@pytest.fixture(scope="module")
def table(simulated):
    return simulated().assign(hospital=["north", "south"] * 80)


@pytest.fixture(scope="module")
def result(search, table, simulated):
    simulated(80, seed=1).to_csv("other.csv", index=False)
    compared = {"view": "clinical=weight,noise", "comparator": "stage", "site": "hospital"}
    return search(table, horizon=[12, 36], test="other.csv", **compared)


@pytest.fixture(scope="module")
def competing(search, simulated):
    table = simulated(300, competing=0.03)
    return table, search(table, positive=1, horizon=24, space="signature", max_features=3)


def test_the_headline_is_harrells_c_within_each_fold(search, simulated):
    result = search(simulated())
    summary = json.loads((result.path / "summary.json").read_text(encoding="utf-8"))
    folds = [
        concordance_index_censored(fold["event"] == 1, fold["time"], fold["risk_score"])[0]
        for _, fold in result.predictions.groupby("fold")
    ]
    claim = summary["estimate"]["c_index"]
    assert claim["value"] == pytest.approx(np.mean(folds))
    assert 0.6 < claim["low"] < claim["value"] < claim["high"]
    assert np.ptp(result.predictions.query("event == 1").groupby("fold").size()) <= 1


def test_the_default_space_compares_its_selectors_and_learners(search, table):
    result = search(table, space="default")
    rankings = result.summary.methods.rankings
    assert {step: len(each.standings) for step, each in rankings.items()} == {
        "selector": 8,
        "classifier": 7,
        "meta": 2,
    }
    assert set(result.comparison["metric"]) == {"c_index"}
    assert result.comparison["value"].median() > 0.65


def test_every_metric_has_an_interval_beside_ridge_cox_views_and_a_stage(result):
    summary = result.summary
    for estimate in (summary.estimate, summary.baseline, summary.test.estimate):
        assert len(estimate) == 14 and all(e.low < e.value < e.high for e in estimate.values())
    others = {each.key: each for each in summary.comparisons}
    assert others["view:clinical"].lead.sign == others["comparator:stage"].lead.sign == 1
    stage = others["comparator:stage"].estimate
    assert stage["c_index"].value > 0.52 and stage["auc_12"] and stage["brier_12"] is None
    assert summary.site_effect.within_sites and list(summary.sites) == ["north", "south"]


def test_the_report_has_risk_groups_and_each_horizons_curves(result, competing):
    page = (result.path / "report.html").read_text(encoding="utf-8")
    for name in ("risk-groups", "calibration-12", "decision-curve-36"):
        assert f'id="{name}"' in page and f'id="test-{name}"' in page
    for text in ("Kaplan-Meier curves", "At risk", "log-rank p < 0.001", "median follow-up"):
        assert text in page.replace("&lt;", "<")
    assert "positive class" not in page and "Platt" not in page
    assert "Cumulative incidence" in (competing[1].path / "report.html").read_text(encoding="utf-8")
    assert "C-index" in repr(result) and "Brier at 36" in result._repr_html_()


def test_risk_groups_are_tested_as_the_references_do(result):
    groups = result.folder.details.test.of_outcome.risk_groups
    tested = result.folder.outputs.held_out(test=True)[WINNER]
    labels = tested.labels
    # The cut is the training rows', and so not the test cohort's own median.
    high = (result.test_predictions["risk_score"] >= result.model.threshold).to_numpy()
    sides = [
        CensoredData.right_censored(labels["time"][at], ~labels["event"][at])
        for at in (high, ~high)
    ]
    assert groups.p == pytest.approx(logrank(*sides).pvalue)
    reference = CoxPHSurvivalAnalysis(ties="efron").fit(high[:, None], labels[["event", "time"]])
    assert groups.hazard_ratio.value == pytest.approx(np.exp(reference.coef_[0]))
    assert group_hazard_ratio(labels, labels["time"] < 3, 1) is None


def test_the_model_gives_the_score_and_each_horizons_risk(result, table, tmp_path):
    model = pickle.loads((result.path / "model.pkl").read_bytes())
    new = table.drop(columns=["status", "months"])
    rows = model.predict_table(new)
    assert list(rows) == ["risk_score", "risk_12", "risk_36", "risk_group", "warning"]
    assert (rows["risk_12"] < rows["risk_36"]).all()
    assert model.predict(new) == pytest.approx(rows["risk_score"])
    assert model.predict_proba(new) == pytest.approx(rows[["risk_12", "risk_36"]].to_numpy())
    assert result.estimator.score(new, Surv.from_dataframe("status", "months", table)) > 0.7
    again = export(str(result.path), tmp_path / "model.pkl")
    assert again.predict(new) == pytest.approx(rows["risk_score"])


def test_the_printed_cox_formula_is_the_model(competing):
    table, result = competing
    formula, rows = result.summary.signature, result.model.predict_table(table)
    score = formula.intercept
    for term in formula.terms:
        value = table[term.column] if term.level is None else table[term.column] == term.level
        score += term.coefficients[0] * (value - term.mean) / term.deviation
    risk = 1 - np.exp(-formula.hazards["24"] * np.exp(formula.power * score))
    assert rows["risk_score"].to_numpy() == pytest.approx(score)
    assert rows["risk_24"].to_numpy() == pytest.approx(risk)
    labels = follow_up(table["status"] == 1, table["months"], table["status"] == 2)
    assert risk.mean() == pytest.approx(incidence(labels).at(24), abs=0.02)
    ratios = pd.read_csv(result.path / "signature.csv").set_index("column")["hazard_ratio"]
    assert 2.2 < ratios["marker"] < 3.4  # The truth is e.


def test_a_stopped_search_goes_on_to_the_same_result(search, table):
    whole = search(table, horizon=24)
    expected, log = whole.predictions, whole.path / "record" / "trials.jsonl"
    (whole.path / "summary.json").unlink()
    log.write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    pd.testing.assert_frame_equal(search(table, horizon=24).predictions, expected)


def test_another_horizon_is_another_search_of_the_same_rows(search, table, result):
    other = search(table, horizon=12)
    assert other.path != result.path and search(table, horizon=12).path == other.path
    (contrast,) = compare(result.path, other.path)
    assert list(contrast.values) == ["c_index", "auc_12", "brier_12"]
    board = board_table(boards([result.folder, other.folder]))
    assert board["dataset"].nunique() == 1 and board["c_index"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": "0.3"}, "does not apply with"),
        ({"metric": "roc_auc"}, "Use c_index, uno_c, auc_12"),
        ({"space": {"classifier": ["svm"]}}, "can learn survival. Choose from cox"),
    ],
)
def test_an_option_for_classes_is_refused(search, table, options, message):
    with pytest.raises(InputError, match=message):
        search(table, horizon=12, **options)


@pytest.fixture(scope="module")
def arrays(simulated):
    table = simulated(800)
    noise = np.random.default_rng(5).normal(size=(800, 8))
    X = np.hstack([noise, table[["marker"]]])
    return X, Surv.from_dataframe("status", "months", table)


@pytest.mark.parametrize("learner", [*LEARNERS, Ridge(), CoxPHSurvivalAnalysis()], ids=str)
def test_every_learner_ranks_new_patients(arrays, learner):
    X, y = arrays
    model = automed.AutoMedSurvival({"classifier": [learner], "folds": 2}, n_trials=1)
    assert model.fit(X[:140], y[:140]).score(X[140:], y[140:]) > 0.65


@pytest.mark.parametrize("name", SELECTORS)
def test_every_selector_finds_the_marker(arrays, name):
    settings = {} if name == "bpso" else {"k": 1}
    assert 8 in COMPONENTS["selector"][name].make(settings, 0).fit(*arrays).selected_


def test_the_estimator_cross_validates_and_checks_its_input(arrays):
    X, y = arrays
    model = automed.AutoMedSurvival(SMALL, n_trials=1)
    assert cross_val_score(model, X, y, cv=2).min() > 0.68
    with pytest.raises(InputError, match="structured array"):
        model.fit(X, y["months"])
    with pytest.raises(InputError, match="is a classifier"):
        automed.AutoMedSurvival({"classifier": [LogisticRegression()]}, n_trials=1).fit(X, y)


def test_an_estimate_from_32_events_is_not_called_unstable(in_process, tmp_path):
    """Nearly all have the event, so the folds' strata are the early and the late half."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(36, 2)), columns=["marker", "noise"])
    table = table.assign(months=random.exponential(20, 36), died=1 * (np.arange(36) >= 4))
    with in_process(tmp_path):
        options = {"space": "quick", "trials": 1, "folds": 2}
        result = automed.search(table, target="died", duration="months", **options)
        assert not result.summary.unstable
        assert "fewer than 20" not in result.folder.report_path.read_text("utf-8")


def test_what_hastens_only_the_competing_event_lowers_the_risk(search):
    random = np.random.default_rng(0)
    age = random.normal(size=600)
    ends = random.exponential([np.full(600, 60), np.full(600, 30), 20 * np.exp(-1.5 * age)])
    table = pd.DataFrame({"age": age, "status": ends.argmin(axis=0), "months": ends.min(axis=0)})
    result = search(table, positive=1, horizon=24)
    young, old = result.model.predict_proba({"age": [-1, 1.5]})[:, 0]
    assert young > 2 * old
    assert result.estimate["auc_24"].low > 0.6
