"""Every component that a search space can name. A new one is one entry here."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Component:
    """``max_rows`` keeps it out of searches in which it would be too slow."""

    title: str
    path: str
    fixed: Mapping[str, Any] = field(default_factory=dict)
    max_rows: float = float("inf")
    library: str | None = None
    uses_groups: bool = False

    def make(self, settings: Mapping[str, Any], seed: int) -> Any:
        seeded = {"random_state": seed} if "random_state" in parameters(self.path) else {}
        return resolve_name(self.path)(**(seeded | dict(self.fixed) | dict(settings)))


@cache
def parameters(path: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(resolve_name(path)).parameters


def _resampler(method: str, title: str, max_rows: float = float("inf")) -> Component:
    return Component(title, "automed.steps.resampling:Resampler", {"method": method}, max_rows)


_SCALING, _SELECTION = "automed.steps.scaling:", "automed.selection:"
_CLASSIFIERS, _TREES = "automed.steps.classifiers:", "automed.steps.trees:"

COMPONENTS: dict[str, dict[str, Component]] = {
    "fences": {"tukey": Component("Tukey fences", _SCALING + "TukeyFences")},
    "selector": {
        "lasso": Component("Lasso", _SELECTION + "LassoSelector"),
        "sfs": Component("SFS", _SELECTION + "ForwardSelector", uses_groups=True),
        "bpso": Component("BPSO", _SELECTION + "BPSOSelector", uses_groups=True),
        "relief": Component("ReliefF", _SELECTION + "ReliefSelector", uses_groups=True),
        "mrmr": Component("mRMR", _SELECTION + "MRMRSelector"),
        "anova": Component("ANOVA", _SELECTION + "AnovaSelector"),
    },
    "scaler": {
        "standard": Component("standard scaling", _SCALING + "StandardScaler"),
        "robust": Component("robust scaling", _SCALING + "RobustScaler"),
        "quantile": Component("quantile-normal scaling", _SCALING + "QuantileScaler"),
    },
    "resampler": {
        "class_weights": Component("class weights", "automed.steps.resampling:ClassWeights"),
        "over": _resampler("over", "random oversampling"),
        "under": _resampler("under", "random undersampling"),
        "smote": _resampler("smote", "SMOTE", 20_000),
        "borderline_smote": _resampler("borderline_smote", "Borderline-SMOTE", 10_000),
        "adasyn": _resampler("adasyn", "ADASYN", 10_000),
        "smote_tomek": _resampler("smote_tomek", "SMOTE-Tomek", 3000),
        "smote_enn": _resampler("smote_enn", "SMOTE-ENN", 3000),
    },
    "classifier": {
        "logistic": Component("logistic regression", "sklearn.linear_model:LogisticRegression"),
        "svm": Component("SVM", _CLASSIFIERS + "SupportVectors", max_rows=3000),
        "knn": Component("KNN", _CLASSIFIERS + "NearestNeighbours", max_rows=6000),
        "naive_bayes": Component("naive Bayes", _CLASSIFIERS + "NaiveBayes"),
        "lda": Component("LDA", _CLASSIFIERS + "LinearDiscriminant"),
        "tree": Component("decision tree", _TREES + "DecisionTree"),
        "random_forest": Component("random forest", _TREES + "RandomForest"),
        "extra_trees": Component("extra trees", _TREES + "ExtraTrees"),
        "adaboost": Component("AdaBoost", _TREES + "AdaBoost"),
        "gbdt": Component("GBDT", _TREES + "GradientBoosting"),
        "xgboost": Component("XGBoost", "automed.steps.boosters:XGBoost", library="xgboost"),
        "lightgbm": Component("LightGBM", "automed.steps.boosters:LightGBM", library="lightgbm"),
    },
}

META_TITLES = {
    "mean": "mean",
    "logistic": "logistic-regression stack",
    "random_forest": "random-forest stack",
    "svm": "SVM stack",
    "tree": "decision-tree stack",
}
