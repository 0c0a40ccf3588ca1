import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from automed import InputError
from automed.workflows.refit import refit
from automed.workflows.report import explain_held_out

pytestmark = pytest.mark.slow

FEATURES = [f"f{number}" for number in range(8)]
SMALL = {"space": {"classifier": "lda"}, "trials": 1, "site": "hospital", "id": "case"}


@pytest.fixture(scope="module")
def cohort():
    """Only f0 tells the diagnosis, and each hospital's scanner shifts it by far more."""
    random, site = np.random.default_rng(0), np.arange(180) % 3
    ill = random.integers(2, size=180)
    values = random.normal(size=(180, 8)) + 2 * ill[:, None] * (np.arange(8) == 0)
    values = values * (1 + site[:, None]) + random.normal(scale=8, size=(3, 8))[site]
    return pd.DataFrame(values, columns=FEATURES).assign(
        case=[f"C{number:03}" for number in random.permutation(180)],
        hospital=site + 1,
        age=random.normal(50, 9, 180),
        diagnosis=ill,
    )


@pytest.fixture(scope="module")
def retest(cohort, tmp_path_factory):
    """Thirty cases again, in another order and spelling, with f7 as noise; and the first ones."""
    random, path = np.random.default_rng(1), tmp_path_factory.mktemp("retest") / "again.csv"
    again = cohort[:30].sample(frac=1, random_state=0)
    again[FEATURES] += random.normal(scale=0.2, size=(30, 8))
    again = again.assign(f7=random.normal(scale=8, size=30), case=again["case"].str.lower())
    pd.concat([again, cohort])[["case", *FEATURES]].to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def result(search, cohort, retest):
    options = {"harmonise": "combat", "preserve": "age", "retest": retest, "view": "few=f0,f1"}
    return search(cohort, **SMALL | options | {"space": "signature", "trials": 3})


def test_a_signal_within_sites_survives_and_one_threshold_serves_all_sites(result):
    summary = result.folder.summary
    assert summary.features == 9
    assert summary.estimate["roc_auc"].value > 0.85
    assert summary.estimate["accuracy"].value > 0.78
    assert summary.comparisons[-1].estimate["accuracy"].value > 0.78


def test_the_printed_adjustments_and_formula_give_the_models_risk(result, cohort):
    formula = result.folder.summary.signature
    adjustments = pd.read_csv(result.path / "harmonisation.csv").set_index(["column", "site"])
    score = formula.intercepts[0]
    for term in formula.terms:
        values = cohort[term.column]
        if term.column != "age":
            own = adjustments.loc[term.column].loc[cohort["hospital"]].reset_index()
            values = values * own["slope"] + own["offset"] + cohort["age"] * own["times [age]"]
        score += term.coefficients[0] * (values - term.mean) / term.deviation
    for model in (result.model, refit(result.folder)):
        np.testing.assert_allclose(model.predict_proba(cohort)[:, 1], 1 / (1 + np.exp(-score)))
    assert "harmonisation.csv" in "".join(formula.lines())


def test_the_model_needs_the_site_and_warns_of_a_new_one(result, cohort):
    with pytest.raises(InputError, match="lacks columns that the model needs: hospital"):
        result.model.predict(cohort.drop(columns="hospital"))
    new = result.model.predict_table(cohort[:2].assign(hospital=[1, 9]))
    assert new["warning"].tolist() == ["", "a category not seen in training: hospital"]


def test_the_report_and_methods_say_what_was_done(result):
    report = result.folder.report_path.read_text(encoding="utf-8")
    for text in ("left out 1 with an intraclass", "30 rows were measured again", "preserving age"):
        assert text in report
    assert result.folder.outputs.table("selected").loc[["f7", "hospital"]].sum(axis=None) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda again: again.drop(columns="case"), "needs the column 'case'"),
        (lambda again: again[["case"]], "none of the numeric features"),
        (lambda again: again[25:], "new measurements of 5 training rows"),
    ],
)
def test_a_retest_that_cannot_be_used_is_refused(search, cohort, retest, tmp_path, change, message):
    change(pd.read_csv(retest)).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=message):
        search(cohort, retest=tmp_path / "bad.csv", **SMALL)


def test_a_time_to_event_takes_the_same_steps(search, cohort, retest):
    months = np.random.default_rng(2).exponential(np.where(cohort["diagnosis"], 3, 30))
    table = cohort.assign(months=months.clip(0.01, 40), diagnosis=1 * (months < 40))
    options = {"duration": "months", "harmonise": "combat", "retest": retest, "permutations": 2}
    result = search(table, **SMALL | options | {"space": {"classifier": "cox"}})
    summary = result.folder.summary
    assert summary.estimate["c_index"].low > 0.55
    assert summary.permutations.p == pytest.approx(1 / 3)


def test_shap_values_give_nothing_to_a_site_that_was_harmonised_away(result):
    explained = explain_held_out(result.folder, np.arange(30), lambda *_: None)
    assert not explained.values[:, explained.features.columns == "hospital"].any()
    risks = result.predictions["probability"][:30]
    assert expit(explained.scores[:, 0]) == pytest.approx(risks.to_numpy(), abs=1e-6)


def test_a_row_with_a_retest_can_be_explained_twice(result):
    """``automed report`` explains the waterfall's patient beside a sample that may have them."""
    explained = explain_held_out(result.folder, np.array([0, 1, 0]), lambda *_: None)
    np.testing.assert_array_equal(explained.scores[0], explained.scores[2])
