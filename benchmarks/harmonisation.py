"""What ComBat removes from the 23-site table, and what it leaves."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score

from automed.data.dataset import Dataset, Harmonisation
from automed.data.samples import Samples
from automed.facts.estimates import WINNER
from automed.outcomes.classes import Classes
from automed.statistics.splits import assign_folds, splits_of
from automed.steps.harmonisation import ComBat
from benchmarks.honesty import searched
from benchmarks.tables import DATA


def site_accuracy(values: np.ndarray, sites: np.ndarray, harmonise: bool) -> dict[str, float]:
    """How well two classifiers name the site of held-out rows, as balanced accuracy."""
    X, rows = np.c_[sites, values], np.arange(len(sites))
    adjusted = tuple(range(1, X.shape[1]))
    models = {"LDA": LinearDiscriminantAnalysis(), "trees": ExtraTreesClassifier(random_state=0)}
    named = {name: np.empty_like(sites) for name in models}
    for train, held in splits_of(assign_folds(sites, rows, 3, seed=0)):
        seen = X
        if harmonise:
            combat = ComBat().fit(Samples(X[train], site_column=0, adjusted=adjusted))
            seen = combat.transform(Samples(X))
        for name, model in models.items():
            named[name][held] = model.fit(seen[train, 1:], sites[train]).predict(seen[held, 1:])
    return {name: round(balanced_accuracy_score(sites, each), 3) for name, each in named.items()}


def planted_auc(values: pd.DataFrame, sites: pd.Series, harmonise: bool) -> float:
    """Cases, whose share differs by site, get 0.6 SD more in five columns."""
    random, rows = np.random.default_rng(0), np.arange(len(sites))
    share = random.uniform(0.2, 0.8, sites.nunique())[pd.factorize(sites)[0]]
    labels, features = 1 * (random.random(len(sites)) < share), values.copy()
    features.iloc[:, :5] += (
        0.6 * values.iloc[:, :5].groupby(sites).transform("std") * labels[:, None]
    )
    plan = Harmonisation(list(values), []) if harmonise else None
    features = features.assign(site=sites) if harmonise else features
    data = Dataset(
        "sites",
        features,
        labels,
        Classes([0, 1]),
        rows,
        rows,
        sites.to_numpy(object),
        harmonisation=plan,
        site_column="site" if harmonise else None,
    )
    return round(float(searched(data, "quick", 8, 0).held_out[WINNER].measure("roc_auc")[0]), 3)


def main() -> None:
    table = pd.read_csv(DATA / "harmonisation" / "fcon1000_thickness.csv.gz")
    thicknesses, site = table.filter(like="thickness"), table["site"]
    for harmonise in (False, True):
        accuracy = site_accuracy(thicknesses.to_numpy(), pd.factorize(site)[0], harmonise)
        print(f"{harmonise=}: site {accuracy}, AUC {planted_auc(thicknesses, site, harmonise)}")
