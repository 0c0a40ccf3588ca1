"""A model as data: one NumPy archive, whose entry ``model`` is JSON that refers to its arrays.

A part is stored under its name in ``KINDS``, so its class may move. The part's attributes are the
format: one that is renamed, or gets another meaning, needs an upgrade in ``predictor.restore``.
Only a part that is not built in, such as a user's own step, is pickled.
"""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import cloudpickle
import numpy as np

from automed.outcomes.class_models import LinearClassifier
from automed.renamed import unpickled
from automed.steps.tree_growing import Trees

_PLACES = {
    "data.schema": "Schema",
    "data.samples": "Encoder",
    "imaging.extractor": "Extractor",
    "imaging.networks.embedding": "TunedExtractor TunedNetwork",
    "outcomes.class_models": "Calibration Classifier LinearClassifier LogOdds Logistic OddsUpdate",
    "outcomes.continuous_models": "OwnUnits PredictionIntervals Regressor TargetScale",
    "outcomes.ordinal_models": "GradeRisks GradeScorer",
    "outcomes.survival_models": "AbsoluteRisks HazardUpdate LogHazards RiskScorer",
    "steps.classifiers": "LinearDiscriminant NaiveBayes NearestNeighbours SupportVectors",
    "steps.harmonisation": "ComBat",
    "steps.hazards": (
        "BoostedCox ElasticNetCox ExtraSurvivalTrees KernelHazards RidgeCox SurvivalForest "
        "XGBoostCox"
    ),
    "steps.imputation": "Imputation RegressionImputation",
    "steps.kernels": "Curves KernelRidge",
    "steps.models": "CalibratedColumns Combiner Ensemble Recalibrated Signature",
    "steps.pipeline": "Pipeline",
    "steps.preparation": "AnovaScreen Beside Columns ICCFilter MissingFilter SiteColumn",
    "steps.regressors": (
        "BoostedRegression ElasticNet ExtraRegressionTrees KernelRegressor LightGBMRegression "
        "ProportionalOddsRegression RegressionForest Ridge SupportVectorRegression "
        "XGBoostRegression"
    ),
    "steps.scaling": "QuantileScaler RobustScaler StandardScaler TukeyFences",
    "steps.trees": (
        "AdaBoost DecisionTree ExtraTrees GradientBoosting LightGBM RandomForest XGBoost"
    ),
}
KINDS = {name: f"automed.{at}:{name}" for at, names in _PLACES.items() for name in names.split()}
_PICKLE = "pickle"


def to_bytes(fields: dict[str, Any]) -> bytes:
    writer = _Writer()
    content = {"fields": writer.value(fields), "parts": writer.parts}
    text = np.frombuffer(json.dumps(content).encode("ascii"), np.uint8)
    np.savez_compressed(file := io.BytesIO(), *writer.arrays, model=text, allow_pickle=False)
    return file.getvalue()


def from_bytes(content: bytes) -> tuple[dict[str, Any], bool]:
    """The fields, and whether any part of them was a pickle."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        stored = json.loads(archive["model"].tobytes())
        reader = _Reader([archive[f"arr_{at}"] for at in range(len(archive.files) - 1)])
    for kind, state in stored["parts"]:
        reader.add_part(kind, state)
    return reader.value(stored["fields"]), any(kind == _PICKLE for kind, _ in stored["parts"])


@dataclass
class _Writer:
    """What several pipelines share is stored once. A part comes after those that it holds."""

    arrays: list[np.ndarray] = field(default_factory=list)
    parts: list[tuple[str, Any]] = field(default_factory=list)
    _seen: dict[int, tuple[Any, Any]] = field(default_factory=dict)  # It keeps each id in use.

    def value(self, value: Any) -> Any:
        """As JSON. Whatever JSON lacks is an object with one key, which says what it is."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is list:
            return [self.value(each) for each in value]
        if type(value) is tuple:
            return {"tuple": self.value(list(value))}
        if type(value) is dict:
            return {"dict": [[self.value(key), self.value(each)] for key, each in value.items()]}
        if isinstance(value, slice):
            return {"slice": [value.start, value.stop, value.step]}
        if isinstance(value, Trees):
            return {"trees": self.value(list(value))}
        if isinstance(value, bytes):
            return {"bytes": self.value(np.frombuffer(value, np.uint8))}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._added(value)
        return self._seen[id(value)][1]

    def _added(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        kind, state = _as_part(value)
        self.parts.append((kind, self.value(state)))
        return {"part": len(self.parts) - 1}


def _as_part(value: Any) -> tuple[str, Any]:
    """The boosters' own formats are ones that their later releases read."""
    library, name = type(value).__module__.partition(".")[0], type(value).__name__
    if (library, name) == ("sklearn", "LogisticRegression"):
        return _as_part(LinearClassifier(value.coef_, value.intercept_))
    if (library, name) == ("xgboost", "Booster"):
        return library, bytes(value.save_raw("ubj"))
    if (library, name) == ("lightgbm", "Booster"):
        return library, value.model_to_string()
    if KINDS.get(name) != f"{type(value).__module__}:{name}":
        return _PICKLE, cloudpickle.dumps(value)
    if name == "TunedNetwork":  # Without the network that it may have loaded.
        return name, {"files": value.files}
    return name, vars(value)


@dataclass
class _Reader:
    arrays: list[np.ndarray]
    parts: list[Any] = field(default_factory=list)

    def value(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.value(each) for each in stored]
        if not isinstance(stored, dict):
            return stored
        ((form, content),) = stored.items()
        forms: dict[str, Callable] = {
            "tuple": tuple,
            "dict": dict,
            "slice": lambda ends: slice(*ends),
            "trees": Trees._make,
            "bytes": np.ndarray.tobytes,
            "array": self.arrays.__getitem__,
            "part": self.parts.__getitem__,
        }
        return forms[form](self.value(content))

    def add_part(self, kind: str, stored: Any) -> None:
        state = self.value(stored)
        if kind == _PICKLE:
            part = unpickled(state)
        elif kind == "xgboost":
            part = resolve_name("xgboost:Booster")({"nthread": 1}, model_file=bytearray(state))
        elif kind == "lightgbm":
            part = resolve_name("lightgbm:Booster")(model_str=state)
        else:
            part = object.__new__(resolve_name(KINDS[kind]))
            vars(part).update(state)
        self.parts.append(part)
