"""Every component, and a user's own step of each kind, goes from a search to a working pickle."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import TomekLinks
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MinMaxScaler, PowerTransformer

import automed
from automed.reporting.charts import Chart
from automed.steps.pipeline import SamplesStep
from automed.steps.registry import COMPONENTS, META_LEARNERS, PREPARATIONS
from automed.workflows.export import export

pytestmark = pytest.mark.slow

OUTCOMES = {
    "classes": {"target": "diagnosis"},
    "survival": {"target": "died", "duration": "months"},
    "continuous": {"target": "months"},
    "ordinal": {"target": "grade", "outcome": "ordinal"},
}
PLAIN = {
    "classes": "logistic",
    "survival": "cox",
    "continuous": "ridge_regression",
    "ordinal": "proportional_odds",
}


class SiteCentring(SamplesStep):
    """Subtracts each site's mean. A new site's rows stay as they are."""

    def fit(self, samples):
        self.means_ = {s: samples.X[samples.sites == s].mean(axis=0) for s in set(samples.sites)}
        return self

    def transform(self, samples):
        assert samples.labels is None
        zeros = np.zeros(samples.X.shape[1])
        return samples.X - [self.means_.get(site, zeros) for site in samples.sites]


class RetestAgreement(SamplesStep):
    """Keeps the three columns that the retests reproduce best."""

    needs_sites = False

    def fit(self, samples):
        errors = np.nanmean(np.abs(samples.retests[:, 0] - samples.X), axis=0)
        self.kept_ = np.argsort(errors, kind="stable")[:3]
        return self

    def transform(self, samples):
        return samples.X[:, self.kept_]


def imported(step):
    return {"mine": {"import": f"{__name__}:{step.__name__}"}}


def outcomes_of(component):
    return [kind for kind in OUTCOMES if component.learns(kind)]


def cases():
    """The outcome, the space and further options."""
    for step, components in COMPONENTS.items():
        for name, component in components.items():
            for kind in outcomes_of(component):
                yield pytest.param(kind, {step: name}, {}, id=f"{kind}-{step}-{name}")
    for name, component in META_LEARNERS.items():
        for kind in outcomes_of(component):
            space = {"selector": ["anova", "none"], "stacks": [{"meta": name, "share": 1}]}
            yield pytest.param(kind, space, {"trials": 4}, id=f"{kind}-meta-{name}")
    for kind in OUTCOMES:
        yield pytest.param(kind, {"imputer": ["regression"]}, {}, id=f"{kind}-regression")
    own = {
        "fences": {"fences": [PowerTransformer()]},
        "scaler": {"scaler": [MinMaxScaler()]},
        "selector": {"selector": [SelectKBest(k=3)]},
        "new-columns": {"selector": [PCA(2)]},
        "resampler": {"resampler": [TomekLinks()]},
        "classifier": {"classifier": [GaussianNB()]},
        "sites": {"scaler": imported(SiteCentring)},
        "sites-in-a-selector": {"selector": imported(SiteCentring)},
    }
    for name, space in own.items():
        yield pytest.param("classes", space, {}, id=f"own-{name}")
    yield pytest.param("survival", {"classifier": [Ridge()]}, {}, id="own-regressor")
    yield pytest.param("classes", own["new-columns"], {"force": "age"}, id="own-beside-forced")
    yield pytest.param("classes", own["sites"], {"harmonise": "combat"}, id="own-after-combat")
    retested = {"retest": "retest.csv"}
    yield pytest.param(
        "classes", {"selector": imported(RetestAgreement)}, retested, id="own-retests"
    )


def patients(rows, seed, n_noise=3):
    random = np.random.default_rng(seed)
    ill = np.arange(rows) % 3 == 0
    site = np.arange(rows) // 3 % 2
    size = random.normal(size=rows) + 1.5 * ill + site
    months = random.exponential(20 * np.exp(-size))
    noise = pd.DataFrame(random.normal(size=(rows, n_noise))).add_prefix("lab_")
    return noise.assign(
        case=[f"C{1000 * seed + row:04}" for row in range(rows)],
        hospital=np.array(["north", "south"])[site],
        size=size,
        age=np.where(random.random(rows) < 0.1, np.nan, random.normal(60, 9, rows)),
        side=random.choice(["left", "right"], rows),
        diagnosis=np.where(ill, "malignant", "benign"),
        months=months.clip(0.01, 30),
        died=1 * (months < 30),
        grade=np.digitize(months, [2, 10]),
    )


@pytest.fixture
def search(in_process, tmp_path, monkeypatch):
    monkeypatch.setattr(Chart, "svg", "<svg/>")  # Drawing would take longer than the search.

    def search(kind, space, n_noise=3, **options):
        others = {"diagnosis", "died", "months", "grade"} - set(OUTCOMES[kind].values())
        train, test = (patients(*each, n_noise).drop(columns=others) for each in ((72, 0), (30, 1)))
        if n_noise > 3:
            train.loc[:50, "lab_0"] = np.nan
        test.to_csv("test.csv", index=False)
        again = train.iloc[:40, : n_noise + 4].drop(columns="hospital").set_index("case")
        (again + np.random.default_rng(2).normal(0, 0.1, again.shape)).to_csv("retest.csv")
        small = {"id": "case", "site": "hospital", "test": "test.csv", "trials": 1, "folds": 2}
        space = {"classifier": PLAIN[kind], "folds": 2} | space
        return automed.search(train, space=space, **OUTCOMES[kind] | small | options), test

    with in_process(tmp_path):
        yield search


def assert_pickle_predicts_as_the_search_did(result, test):
    assert set(result.trials["state"]) == {"complete"}
    stored = pickle.loads(result.folder.model_path.read_bytes())
    scored = result.test_predictions
    for model in (stored, export(str(result.path), Path("again.pkl"), anew=True)):
        predicted = model.predict_table(test[model.needed])
        figure = predicted.columns[0]
        assert predicted[figure].nunique() > 1
        np.testing.assert_allclose(predicted[figure], scored[figure], atol=1e-6)
        alone = model.predict_table(test[model.needed][:1])
        assert alone[figure].item() == pytest.approx(scored[figure][0], abs=1e-5)


@pytest.mark.parametrize(("kind", "space", "options"), list(cases()))
def test_a_step_goes_from_the_search_to_the_pickle(search, kind, space, options):
    assert_pickle_predicts_as_the_search_did(*search(kind, space, **options))


@pytest.mark.parametrize("kind", OUTCOMES)
def test_so_do_the_preparation_steps_and_each_is_in_methods(search, kind):
    result, test = search(kind, {}, n_noise=3100, harmonise="combat", retest="retest.csv")
    assert_pickle_predicts_as_the_search_did(result, test)
    (pipeline,) = result.model.learner.pipelines
    fitted = {f"{type(step).__module__}:{type(step).__name__}" for step in pipeline.transformers}
    assert fitted >= {each.path for each in PREPARATIONS.values() if each.name != "regression"}
    page = result.folder.report_path.read_text("utf-8")
    for words in ("more than half", "ICC(2,1)", "by ComBat", "were filled", "3,000 features with"):
        assert words in page


def test_a_model_whose_step_needs_sites_asks_for_them_and_uses_them(search):
    result, test = search("classes", {"scaler": imported(SiteCentring)})
    with pytest.raises(automed.InputError, match="hospital"):
        result.model.predict(test.drop(columns="hospital"))
    swapped = test.assign(hospital=test["hospital"].map({"north": "south", "south": "north"}))
    assert (result.model.predict_proba(swapped) != result.model.predict_proba(test)).all()
    assert result.summary.features == 6  # The site is not one.


def test_a_step_that_needs_sites_says_so_where_there_are_none(in_process, tmp_path):
    table = patients(72, 0).drop(columns=["hospital", "died", "months"])
    space = {"scaler": imported(SiteCentring), "classifier": "lda"}
    with in_process(tmp_path), pytest.raises(automed.InputError, match="needs each row's site"):
        automed.search(table, target="diagnosis", space=space)


def test_new_columns_are_not_reported_as_selected_features(search):
    result, _ = search("classes", {"selector": [PCA(2)]})
    assert "No fold&#39;s model selected features" in result.folder.report_path.read_text("utf-8")


def test_a_step_whose_code_has_gone_is_named(search, monkeypatch):
    result, _ = search("classes", {"scaler": imported(SiteCentring)})
    monkeypatch.delitem(globals(), "SiteCentring")
    with pytest.raises(automed.InputError, match="SiteCentring cannot be imported"):
        export(str(result.path), Path("again.pkl"))
