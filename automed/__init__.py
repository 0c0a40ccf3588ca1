"""AutoML for medical diagnosis studies. For research: it is not a medical device."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automed.errors import InputError
    from automed.model.estimators import FittedClassifier, FittedRegressor, FittedSurvival
    from automed.model.predictor import Predictor
    from automed.questions import OpenQuestions
    from automed.tuning.estimator import AutoMedClassifier, AutoMedRegressor, AutoMedSurvival
    from automed.workflows.finetune import finetune
    from automed.workflows.result import SearchResult
    from automed.workflows.search import search

__version__ = "0.3.0"
__all__ = [
    "AutoMedClassifier",
    "AutoMedRegressor",
    "AutoMedSurvival",
    "FittedClassifier",
    "FittedRegressor",
    "FittedSurvival",
    "InputError",
    "OpenQuestions",
    "Predictor",
    "SearchResult",
    "finetune",
    "search",
]

# Loaded on first use, so that `automed --help` does not wait for scikit-learn.
_PUBLIC = {
    "AutoMedClassifier": "automed.tuning.estimator:AutoMedClassifier",
    "AutoMedRegressor": "automed.tuning.estimator:AutoMedRegressor",
    "AutoMedSurvival": "automed.tuning.estimator:AutoMedSurvival",
    "FittedClassifier": "automed.model.estimators:FittedClassifier",
    "FittedRegressor": "automed.model.estimators:FittedRegressor",
    "FittedSurvival": "automed.model.estimators:FittedSurvival",
    "InputError": "automed.errors:InputError",
    "OpenQuestions": "automed.questions:OpenQuestions",
    "Predictor": "automed.model.predictor:Predictor",
    "SearchResult": "automed.workflows.result:SearchResult",
    "finetune": "automed.workflows.finetune:finetune",
    "search": "automed.workflows.search:search",
    "selection": "automed.selection",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'automed' has no attribute {name!r}")
    return resolve_name(_PUBLIC[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC})
