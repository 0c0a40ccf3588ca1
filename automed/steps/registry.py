"""Every component that a search space can name. A new one is one entry here."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any

PREPARATION = "preparation"  # The steps that every pipeline begins with, as the data need them.
# The searched steps of a pipeline, in their usual order, with their titles.
STEPS = {
    "fences": "outlier handling",
    "selector": "feature selection",
    "scaler": "scaling",
    "resampler": "class balancing",
    "classifier": "classifier",
}


@dataclass(frozen=True)
class Component:
    """One way to fill a step of a pipeline.

    Attributes
    ----------
    path
        ``module:Class``, imported on first use.
    fixed
        Settings that it always gets.
    outcomes
        The kinds of outcome that it can learn; ``None`` for any.
    max_rows
        A search of more rows leaves it out, as too slow. A meta-learner gets a sample instead.
    library
        An optional library without which it is left out.
    uses_groups
        Whether it holds out patients, which it cannot do after a resampler has added rows.
    has_formula
        Whether it is the linear learner of a signature.
    holds_rows
        Whether, once fitted, it holds training rows or something else for single patients.
    note
        A sentence for Methods, where it differs from the method that its title names.
    """

    step: str
    name: str
    title: str
    path: str | None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    outcomes: tuple[str, ...] | None = ("classes",)
    max_rows: float = math.inf
    library: str | None = None
    uses_groups: bool = False
    has_formula: bool = False
    holds_rows: bool = False
    note: str | None = None

    def learns(self, outcome: str) -> bool:
        return self.outcomes is None or outcome in self.outcomes

    def make(self, settings: Mapping[str, Any], seed: int, **offered: Any) -> Any:
        """A new instance. The seed and what else is ``offered`` go to a class that takes them."""
        assert self.path is not None
        offered["random_state"] = seed
        taken = {name: value for name, value in offered.items() if name in parameters(self.path)}
        return resolve_name(self.path)(**(taken | dict(self.fixed) | dict(settings)))


@cache
def parameters(path: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(resolve_name(path)).parameters


def _scaling(step: str, name: str, title: str, class_name: str) -> Component:
    return Component(step, name, title, f"automed.steps.scaling:{class_name}", outcomes=None)


def _preparation(name: str, title: str, path: str) -> Component:
    return Component(PREPARATION, name, title, f"automed.steps.{path}", outcomes=None)


def _selector(name: str, title: str, class_name: str, **facts: Any) -> Component:
    path = f"automed.selection:{class_name}"
    return Component("selector", name, title, path, outcomes=None, **facts)


def _resampler(name: str, title: str, **facts: Any) -> Component:
    path = "automed.steps.resampling:Resampler"
    return Component("resampler", name, title, path, {"method": name}, **facts)


def _classifier(name: str, title: str, path: str, **facts: Any) -> Component:
    return Component("classifier", name, title, f"automed.steps.{path}", **facts)


def _kernel_ridge(kernel: str) -> Component:
    name = f"{kernel.lower()}_kernel"
    title = f"{kernel} kernel ridge"
    fixed = {"kernel": kernel.lower()}
    return _classifier(name, title, "kernels:KernelRidge", fixed=fixed, note=_KERNEL_NOTE)


def _hazards(name: str, title: str, class_name: str, **facts: Any) -> Component:
    return _classifier(name, title, f"hazards:{class_name}", outcomes=("survival",), **facts)


def _regressor(name: str, title: str, class_name: str, **facts: Any) -> Component:
    facts.setdefault("outcomes", _NUMBERS)
    return _classifier(name, title, f"regressors:{class_name}", **facts)


def _regression_stack(name: str, title: str, class_name: str, **fixed: Any) -> Component:
    return Component("meta", name, title, f"automed.steps.regressors:{class_name}", fixed, _NUMBERS)


def _meta(name: str, title: str, path: str, **fixed: Any) -> Component:
    return Component("meta", name, title, f"automed.steps.{path}", fixed)


_NUMBERS = ("continuous", "ordinal")
_KNN_NOTE = (
    "KNN weighted each vote by inverse distance, let rows tied with the last neighbour vote too, "
    "and used at most half of the rows as neighbours."
)
_KERNEL_NOTE = (
    "Kernel ridge regressed the outcome by least squares, with features weighted evenly, by their "
    "correlation with it, or against their redundancy."
)
_LASSO_COX = "automed.selection.lasso:LassoCoxSelector"
_HAZARDS_NOTE = "Kernel ridge regressed the martingale residuals by weighted least squares."
_FOREST_NOTE = (
    "Forests were of relative-risk trees, whose leaves hold observed over expected events."
)
_BAYES_NOTE = (
    "Naive Bayes was Gaussian, with each feature's variance smoothed by a share of its own, and "
    "with the log-likelihood divided by the square root of the number of features."
)

_REGISTERED = [
    _preparation("site", "the site's column", "preparation:SiteColumn"),
    _preparation("missing", "missing-value filter", "preparation:MissingFilter"),
    _preparation("icc", "ICC filter", "preparation:ICCFilter"),
    _preparation("combat", "ComBat", "harmonisation:ComBat"),
    _preparation("imputation", "imputation", "imputation:Imputation"),
    _preparation("regression", "regression imputation", "imputation:RegressionImputation"),
    _preparation("screen", "ANOVA screen", "preparation:AnovaScreen"),
    _scaling("fences", "tukey", "Tukey fences", "TukeyFences"),
    _selector("lasso", "Lasso", "LassoSelector"),
    Component("selector", "lasso_cox", "Lasso-Cox", _LASSO_COX, outcomes=("survival",)),
    _selector("sfs", "SFS", "ForwardSelector", uses_groups=True),
    _selector("bpso", "BPSO", "BPSOSelector", uses_groups=True),
    _selector("relief", "ReliefF", "ReliefSelector", uses_groups=True),
    _selector("mrmr", "mRMR", "MRMRSelector"),
    _selector("anova", "ANOVA", "AnovaSelector"),
    _scaling("scaler", "standard", "standard scaling", "StandardScaler"),
    _scaling("scaler", "robust", "robust scaling", "RobustScaler"),
    _scaling("scaler", "quantile", "quantile-normal scaling", "QuantileScaler"),
    Component(
        "resampler", "class_weights", "class weights", "automed.steps.resampling:ClassWeights"
    ),
    _resampler("over", "random oversampling"),
    _resampler("under", "random undersampling"),
    _resampler("smote", "SMOTE", max_rows=20_000),
    _resampler("borderline_smote", "Borderline-SMOTE", max_rows=10_000),
    _resampler("adasyn", "ADASYN", max_rows=10_000),
    _resampler("smote_tomek", "SMOTE-Tomek", max_rows=3000),
    _resampler("smote_enn", "SMOTE-ENN", max_rows=3000),
    Component(
        "classifier",
        "logistic",
        "logistic regression",
        "sklearn.linear_model:LogisticRegression",
        has_formula=True,
    ),
    _kernel_ridge("linear"),
    _kernel_ridge("additive"),
    _kernel_ridge("Laplacian"),
    _kernel_ridge("Gaussian"),
    _classifier("svm", "SVM", "classifiers:SupportVectors", max_rows=3000, holds_rows=True),
    _classifier(
        "knn",
        "KNN",
        "classifiers:NearestNeighbours",
        max_rows=6000,
        holds_rows=True,
        note=_KNN_NOTE,
    ),
    _classifier("naive_bayes", "naive Bayes", "classifiers:NaiveBayes", note=_BAYES_NOTE),
    _classifier("lda", "LDA", "classifiers:LinearDiscriminant"),
    _classifier("tree", "decision tree", "trees:DecisionTree"),
    _classifier("random_forest", "random forest", "trees:RandomForest"),
    _classifier("extra_trees", "extra trees", "trees:ExtraTrees"),
    _classifier("adaboost", "AdaBoost", "trees:AdaBoost"),
    _classifier("gbdt", "GBDT", "trees:GradientBoosting"),
    _classifier("xgboost", "XGBoost", "trees:XGBoost", library="xgboost"),
    _classifier("lightgbm", "LightGBM", "trees:LightGBM", library="lightgbm"),
    _hazards("cox", "ridge Cox", "RidgeCox", has_formula=True),
    _hazards("elastic_cox", "elastic-net Cox", "ElasticNetCox"),
    _hazards("kernel_hazards", "kernel ridge", "KernelHazards", note=_HAZARDS_NOTE),
    _hazards("survival_forest", "survival forest", "SurvivalForest", note=_FOREST_NOTE),
    _hazards("extra_survival_trees", "extra trees", "ExtraSurvivalTrees", note=_FOREST_NOTE),
    _hazards("boosted_cox", "boosted Cox", "BoostedCox"),
    _hazards("xgboost_cox", "XGBoost Cox", "XGBoostCox", library="xgboost"),
    _regressor("ridge_regression", "ridge regression", "Ridge", has_formula=True),
    _regressor("elastic_regression", "elastic net", "ElasticNet"),
    _regressor(
        "proportional_odds",
        "proportional odds",
        "ProportionalOddsRegression",
        outcomes=("ordinal",),
        has_formula=True,
    ),
    _regressor("kernel_regression", "kernel ridge", "KernelRegressor", note=_KERNEL_NOTE),
    _regressor("svm_regression", "SVR", "SupportVectorRegression", max_rows=3000, holds_rows=True),
    _regressor("regression_forest", "random forest", "RegressionForest"),
    _regressor("extra_regression_trees", "extra trees", "ExtraRegressionTrees"),
    _regressor("boosted_regression", "GBDT", "BoostedRegression"),
    _regressor("xgboost_regression", "XGBoost", "XGBoostRegression", library="xgboost"),
    _regressor("lightgbm_regression", "LightGBM", "LightGBMRegression", library="lightgbm"),
    _regression_stack("ridge", "ridge stack", "Ridge", penalty=10),
    _regression_stack(
        "regression_forest",
        "random-forest stack",
        "RegressionForest",
        n_estimators=50,
        min_samples_leaf=10,
    ),
    Component("meta", "mean", "mean", None, outcomes=None),
    Component("meta", "best", "best pipeline", None, outcomes=None),
    Component(
        "meta", "cox", "Cox stack", "automed.steps.hazards:RidgeCox", {"penalty": 10}, ("survival",)
    ),
    _meta("logistic", "logistic-regression stack", "models:logistic_meta_learner"),
    _meta(
        "random_forest",
        "random-forest stack",
        "trees:RandomForest",
        n_estimators=50,
        min_samples_leaf=5,
    ),
    Component(
        "meta",
        "svm",
        "SVM stack",
        "automed.steps.classifiers:SupportVectors",
        {"gamma": 0.3},
        max_rows=2000,
        holds_rows=True,
    ),
    _meta("tree", "decision-tree stack", "trees:DecisionTree", max_depth=3, min_samples_leaf=5),
]

COMPONENTS = {step: {c.name: c for c in _REGISTERED if c.step == step} for step in STEPS}
PREPARATIONS = {c.name: c for c in _REGISTERED if c.step == PREPARATION}
META_LEARNERS = {c.name: c for c in _REGISTERED if c.step == "meta"}
