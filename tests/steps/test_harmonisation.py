import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from automed.data.samples import Samples
from automed.steps.harmonisation import ComBat


def fitted(values, sites):
    X = np.c_[sites, values]
    return ComBat().fit(Samples(X, site_column=0, adjusted=tuple(range(1, X.shape[1])))), X


@pytest.mark.parametrize("reference", ["unadjusted", "adjusted"])
def test_it_equals_neurocombat(shared_data, reference, monkeypatch):
    monkeypatch.setattr("automed.steps.harmonisation._MOST_CATEGORIES", 2)  # It has ten rows.
    folder = shared_data / "harmonisation" / "combat-reference"
    given, expected = (pd.read_csv(folder / f"{name}.csv").T for name in ("input", reference))
    X = np.c_[np.arange(10) // 5, np.arange(10) % 2, given]
    preserved = (1,) if reference == "adjusted" else ()
    adjusted = tuple(range(2, X.shape[1]))
    combat = ComBat().fit(Samples(X, site_column=0, adjusted=adjusted, preserved=preserved))
    np.testing.assert_allclose(combat.transform(Samples(X))[:, 2:], expected, atol=1e-4)


def test_held_out_rows_of_23_sites_no_longer_show_their_site(shared_data):
    table = pd.read_csv(shared_data / "harmonisation" / "fcon1000_thickness.csv.gz")
    sites, is_train = pd.factorize(table["site"])[0], np.arange(len(table)) % 4 > 0
    X = np.c_[sites, table.filter(like="thickness")]
    harmonised = fitted(X[is_train, 1:], sites[is_train])[0].transform(Samples(X))

    def accuracy(X):
        model = LinearDiscriminantAnalysis().fit(X[is_train, 1:], sites[is_train])
        return model.score(X[~is_train, 1:], sites[~is_train])

    assert accuracy(harmonised) < np.bincount(sites).max() / len(sites) + 0.05 < 0.6 < accuracy(X)


def test_gaps_grades_and_rows_of_new_or_tiny_sites_are_left_as_they_are():
    random, sites = np.random.default_rng(0), np.r_[np.arange(120) % 2, 2, 2]
    values = random.normal(size=(122, 6)) * (1 + sites[:, None]) + 5 * sites[:, None]
    values[::5, 0], values[:, 5] = np.nan, random.integers(3, size=122) + sites
    combat, X = fitted(values, sites)
    after = pd.DataFrame(combat.transform(Samples(X)))
    assert after[:120].groupby(0).mean().diff().iloc[1, :5].abs().max() < 0.5
    assert (after.isna() == np.isnan(X)).all(axis=None)
    np.testing.assert_array_equal(after[6], X[:, 6])
    for site in (2, -1, np.nan):
        new = np.c_[np.full(122, site), values]
        np.testing.assert_array_equal(combat.transform(Samples(new)), new)
