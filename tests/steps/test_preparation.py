import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from scipy.stats import norm, rankdata
from sklearn import preprocessing
from sklearn.datasets import make_classification

from automed.data.samples import Encoder, Samples
from automed.statistics.columns import quantiles
from automed.steps import scaling
from automed.steps.imputation import Imputation
from automed.steps.registry import COMPONENTS
from automed.steps.resampling import Resampler, balance

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 5)), RANDOM.normal(size=(30, 5))


def test_quantiles_equal_numpys():
    gappy, shares = np.where(X > 1, np.nan, X), np.array([0, 0.3, 0.5, 1])
    np.testing.assert_allclose(quantiles(gappy, shares), np.nanquantile(gappy, shares, axis=0))


def test_only_training_rows_decide_fills_categories_and_constants():
    table = pd.DataFrame(
        {
            "size": [1, 2, 9, np.nan, 100, np.inf],
            "side": ["L", "L", "R", None, "both", "R"],
            "flat": [0, 0, 0, 0, 5, 5],
        }
    )
    encoder = Encoder.of(table)
    matrix = encoder.transform(table)
    prepared = (
        Imputation().fit(Samples(matrix[:4], categorical=(1,))).transform(Samples(matrix[3:]))
    )
    np.testing.assert_allclose(prepared, [[2, 1 / 3], [100, 0], [2, 1]])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (scaling.StandardScaler(), preprocessing.StandardScaler()),
        (scaling.RobustScaler(), preprocessing.RobustScaler(unit_variance=True)),
    ],
)
def test_scalers_equal_scikit_learns(ours, theirs):
    np.testing.assert_allclose(ours.fit(X, None).transform(NEW), theirs.fit(X).transform(NEW), 1e-4)


def test_quantile_scaling_makes_a_skewed_column_normal_and_keeps_ties_together():
    skewed = np.column_stack([np.exp(3 * X[:, 0]), np.arange(60) % 2])
    scaled = scaling.QuantileScaler().fit(skewed, None).transform(skewed)
    expected = norm.ppf((rankdata(skewed[:, 0]) - 0.5) / 60)
    assert np.corrcoef(scaled[:, 0], expected)[0, 1] > 0.98
    assert (rankdata(scaled[:, 0]) == rankdata(expected)).all()
    np.testing.assert_allclose(np.unique(scaled[:, 1]), norm.ppf([0.25, 0.75]), atol=0.01)


def test_quantile_scaling_keeps_a_share_between_its_two_values():
    symptom = (np.arange(100) < 20).astype(float)[:, None]
    scaler = scaling.QuantileScaler().fit(symptom, None)
    mean = scaler.transform(symptom).mean()
    assert scaler.transform(np.array([[0.2]])).item() == pytest.approx(mean)


def test_fences_move_outliers_drop_no_row_and_spare_a_rare_symptom():
    train = np.column_stack([np.arange(101.0), np.arange(101) > 95])
    fenced = (
        scaling.TukeyFences().fit(train, None).transform(np.array([[1e6, 1], [-1e6, 0], [7, 1]]))
    )
    assert fenced.tolist() == [[150, 1], [-50, 0], [7, 1]]


@pytest.mark.parametrize("name", sorted(set(COMPONENTS["resampler"]) - {"class_weights"}))
@pytest.mark.parametrize("minority", [1, 2, 4, 29, 30])
def test_resamplers_keep_every_class_however_small(name, minority):
    labels = (np.arange(60) < minority).astype(int)
    balanced = Resampler(name).balance(X, labels)
    assert np.bincount(balanced.y, minlength=2).min() >= min(3, minority)
    assert len(balanced.X) == len(balanced.y)


REFERENCES = {
    "over": RandomOverSampler,
    "under": RandomUnderSampler,
    "smote": SMOTE,
    "borderline_smote": BorderlineSMOTE,
    "adasyn": ADASYN,
    "smote_tomek": SMOTETomek,
    "smote_enn": SMOTEENN,
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.3, 0.7], [0.2, 0.55, 0.25]])
def test_resamplers_give_the_rows_of_imbalanced_learn(name, shares):
    X, y = make_classification(
        200, 8, n_informative=4, n_classes=len(shares), weights=shares, flip_y=0.1, random_state=1
    )
    rows, labels = REFERENCES[name](random_state=3).fit_resample(X, y)
    balanced = Resampler(name, random_state=3).balance(X, y)
    assert balanced.note is None
    assert len(labels) != len(y)
    np.testing.assert_array_equal(balanced.y, labels)
    np.testing.assert_allclose(balanced.X, rows)


def test_a_resampler_says_when_it_gave_way():
    assert Resampler("smote").balance(X, np.arange(60) < 1).note.endswith("random oversampling")
    assert Resampler("smote").balance(X, np.arange(60) < 3).note is None


@pytest.mark.parametrize("method", ["smote", "borderline_smote", "adasyn", "smote_tomek"])
def test_made_up_rows_have_only_real_categories(method):
    random, y = np.random.default_rng(0), 1 * (np.arange(90) < 20)
    categories = np.c_[np.eye(3)[random.integers(3, size=90)], random.integers(1, 5, size=90)]
    X = np.c_[categories * 0.7 - 0.2, random.normal(size=(90, 2))]
    balanced, _, note = balance(Resampler(method), Samples(X, y))
    assert note is None
    assert {*map(tuple, balanced.X[:, :4])} <= {*map(tuple, X[:, :4])}
    assert np.sum(~np.isin(balanced.X[:, 4], X[:, 4])) > 30
