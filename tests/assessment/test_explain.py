from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import shap
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from automed.data.dataset import Dataset
from automed.data.samples import Encoder, Samples
from automed.model.explanation import DriverFinder
from automed.outcomes.classes import Classes
from automed.statistics.shapley import MOST_GROUPS, Explainer, influence, leading_columns
from automed.steps.imputation import Imputation


@pytest.mark.parametrize("n_columns", [3, 30, 300])
def test_a_linear_model_has_the_values_of_the_shap_package(n_columns):
    random = np.random.default_rng(0)
    X = random.lognormal(size=(107, n_columns)) + random.normal(size=(107, 1))
    labels = X[:, 0] - X[:, 1] + random.normal(size=107) > 0
    X[:, 2] = random.integers(3, size=107)
    X[random.random(X.shape) < 0.05] = np.nan
    training, new = X[:97], X[97:]
    prepare = Imputation().fit(Samples(training, categorical=(2,)))
    model = LogisticRegression(C=0.1).fit(prepare.transform(Samples(training)), labels[:97])

    def score(rows):
        return model.decision_function(prepare.transform(Samples(rows)))[:, None]

    groups = leading_columns(influence(score, training))
    ours = Explainer(score, training, [2], groups, is_linear=True).explain(new)
    theirs = shap.LinearExplainer(model, prepare.transform(Samples(training)))(
        prepare.transform(Samples(new))
    )
    by_column = theirs.values @ (prepare.sources_[:, None] == np.arange(n_columns))
    own = np.concatenate(groups)
    assert len(own) == min(n_columns, MOST_GROUPS)
    np.testing.assert_allclose(ours.values[:, :, 0], by_column[:, own], atol=1e-9)
    np.testing.assert_allclose(ours.others[:, 0], np.delete(by_column, own, 1).sum(1), atol=1e-9)
    np.testing.assert_allclose(ours.base[:, 0], theirs.base_values)


def curved(X):
    return np.c_[np.tanh(X[:, 0] + X[:, 1]) + X[:, 1] * X[:, 2], X[:, 0] ** 2]


def test_a_curved_model_is_near_the_definition_and_adds_up_exactly():
    X = np.random.default_rng(0).normal(size=(200, 4))
    explainer = Explainer(curved, X, [], list(np.arange(4)[:, None]))
    ours, exact = explainer.explain(X[:10]), np.zeros((10, 4, 2))
    for row, values in zip(X, exact, strict=False):
        for order in permutations(range(4)):
            means = [
                curved(np.where(np.isin(range(4), order[:n]), row, X)).mean(0) for n in range(5)
            ]
            values[list(order)] += np.diff(means, axis=0) / 24
    assert np.linalg.norm(ours.values - exact) < 0.1 * np.linalg.norm(exact)
    assert not ours.values[:, 3].any()
    np.testing.assert_allclose(ours.base + ours.values.sum(axis=1), curved(X[:10]))
    np.testing.assert_allclose(explainer.explain(X[3:4]).values[0], ours.values[3])


def test_one_feature_has_the_whole_difference():
    X = np.arange(64.0)[:, None]
    values, *_ = Explainer(lambda rows: 2 * rows, X, [], [np.array([0])]).explain(X[:1])
    assert values.item() == pytest.approx(-63)


def test_among_a_thousand_features_an_interaction_is_found():
    X = np.random.default_rng(0).normal(size=(200, 1000))
    strengths = influence(lambda rows: rows[:, [700]] * rows[:, [800]] + rows[:, [900]], X)
    assert set(np.concatenate(leading_columns(strengths)[:3])) == {700, 800, 900}


def test_drivers_have_related_features_together_and_their_place_in_the_cohort():
    random, rows = np.random.default_rng(0), np.arange(400)
    size = random.normal(size=400) + rows % 2
    table = pd.DataFrame(
        {name: size + random.normal(scale=0.1, size=400) for name in ("width", "height")}
        | {name: random.normal(size=400) for name in ("age", "unused")}
        | {"side": random.choice(["left", "right"], 400, p=[0.7, 0.3])}
    )

    def risk(X):
        X = np.where(np.isnan(X), [0, 0, 1, 0, 0.3], X)
        return expit(X @ [[0.5], [0.5], [-0.3], [0], [0.5]])

    data = Dataset("made up", table, rows % 2, Classes(["well", "ill"]), rows, rows)
    row = pd.DataFrame([[2.0, 2.0, np.nan, 3.0, "right"]], columns=table.columns)
    found = DriverFinder(risk, Encoder.of(table).transform, data, is_linear=True).of(row)
    size, *others = found.drivers
    assert {size.feature, *size.companions} == {"width", "height"}
    assert size.percentile == pytest.approx(100 * (table[size.feature] < 2).mean())
    assert size.ranges["ill"][2] == pytest.approx(table[size.feature][1::2].median())
    described = {each.feature: (each.value, each.effect > 0) for each in others}
    assert described == {"side": ("right", True), "age": (None, False)}
    effects = sum(each.effect for each in found.drivers) + found.other_effects
    assert found.base + effects == pytest.approx(expit(2.2))
    assert abs(found.other_effects) < 0.001
