"""The exported model. ``model.pkl`` names :func:`restore`, so that must stay where it is."""

import hashlib
import pickle
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from automed.data import extracted
from automed.data.samples import Encoder
from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.estimates import Estimate, Label
from automed.files import write_bytes
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import Manifest
from automed.model.stored import from_bytes, to_bytes
from automed.outcomes import stored_outcome
from automed.outcomes.base import Outcome
from automed.outcomes.class_models import Logistic
from automed.renamed import unpickled
from automed.steps.harmonisation import ComBat
from automed.steps.models import Ensemble, FinalModel, Recalibrated, Signature
from automed.tables.names import listing

_LIBRARIES = ("automed", "numpy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu")
MODEL_FORMAT = 4  # Before it, all fields were pickled.
_ANEW = "`automed export RESULTS --refit` fits it again from the search's results folder."
_REFIT = "`automed export RESULTS --out model.pkl` makes it again from the search's results folder."

Rows: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, Any]


def library_versions(names: tuple[str, ...] = _LIBRARIES) -> dict[str, str]:
    versions = {}
    for name in names:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return versions


@dataclass(frozen=True)
class Predictor:
    """An exported model: ``result.model``, or ``model.pkl`` opened with ``pickle.load``.

    It predicts from a raw table, and finds its columns by name. An image model also takes a table
    with the paths of images and masks. It is for research, and is not a medical device.

    Attributes
    ----------
    classes : list
        The classes. With two, the positive one is last.
    threshold : float or None
        With two classes, a row is positive at this risk or more. For a time to event, a row is
        in the high-risk group at this score or more.
    description : str
        The model in words.
    estimate : dict or None
        For each metric, its held-out ``value``, ``low`` and ``high``. None for a trial that was
        picked by hand.
    rows_held : int
        How many training rows it holds. It is 0 for the winner of a built-in general space.
    needed : list of str
        The columns that a table must have.
    estimator : FittedClassifier, FittedRegressor or FittedSurvival
        The model for scikit-learn's tools.
    versions : dict
        The versions of the libraries that made it.

    Examples
    --------
    >>> import automed
    >>> result = automed.search("wdbc", space="quick", trials=2, folds=2, jobs=1)
    >>> from sklearn.datasets import load_breast_cancer
    >>> patient = load_breast_cancer(as_frame=True).data[:1]
    >>> result.model.predict(patient).tolist()
    ['malignant']
    """

    schema: Schema = field(repr=False)
    encoder: Encoder = field(repr=False)
    learner: FinalModel = field(repr=False)
    classes: list[Label]
    threshold: float | None
    description: str
    estimate: dict[str, Any] | None = field(repr=False)
    id_column: str | None = None
    extractor: Extractor | None = None
    versions: dict[str, str] = field(default_factory=library_versions, repr=False)
    outcome_settings: dict[str, Any] = field(default_factory=dict, repr=False)
    rows_held: int = 0
    roles: dict[str, str] = field(default_factory=dict, repr=False)  # Columns, by their option.
    has_fixed_threshold: bool = field(default=False, repr=False)
    time_scale: dict[str, float] = field(default_factory=dict, repr=False)
    rad_score_columns: list[str] = field(default_factory=list, repr=False)

    @property
    def outcome(self) -> Outcome:
        return stored_outcome(self.classes, self.outcome_settings)

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.classes)

    @property
    def estimator(self) -> Any:
        return resolve_name(self.outcome.estimator_class)(self)

    @property
    def needed(self) -> list[str]:
        """The columns that a table must have: of a signature, only those in its formula."""
        columns = self.schema.columns
        return [columns[at] for at in self.learner.needed_columns(len(columns))]

    @property
    def measuring(self) -> Extractor:
        """Its extractor. If it learned sizes in pixels, a file's millimetres are passed over."""
        assert self.extractor is not None
        by_set = extracted.columns_by_set(dict(self.extractor.sets), self.schema.columns)
        in_pixels = any(name.endswith("_px") for names in by_set.values() for name in names)
        return replace(self.extractor, in_pixels=in_pixels)

    def predict_proba(self, table: Rows) -> np.ndarray:
        """Calibrated probabilities, in the order of ``classes``. With two, the positive is last.

        For a time to event, the risk by each horizon, earliest first.

        Parameters
        ----------
        table : DataFrame, Series or dict
            New rows, or one patient. Extra columns, and the order of the columns, do not matter.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_horizons)
        """
        if not self.outcome.gives_probabilities:
            raise InputError("A measurement has no probabilities. Use predict, or predict_table.")
        return self.outcome.risks(self._predicted(table))

    def _predicted(self, table: Rows) -> np.ndarray:
        table = _as_frame(table)
        features = self._conform(table, "The table")
        # An array cannot hold warnings, so the serious ones become one Python warning.
        unknown = self.schema.unknown(features, self.needed, most_gaps=len(self.needed))
        if rows := [at for at, reasons in enumerate(unknown) if reasons]:
            warnings.warn(
                f"Rows that the model cannot fully use: {listing(table.index[rows])} (the first: "
                f"{'; '.join(unknown[rows[0]])}). predict_table gives each row's warning.",
                stacklevel=3,
            )
        return self.predict_features(features)

    def predict(self, table: Rows) -> np.ndarray:
        """The class at the model's threshold. With three or more classes, the most likely.

        For a time to event, the risk score: a higher one means an earlier event. For grades, the
        median one. For a measurement, its expected value.

        Parameters
        ----------
        table : DataFrame, Series or dict
            New rows, or one patient. Extra columns, and the order of the columns, do not matter.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.outcome.answers(self._predicted(table), self.threshold)

    def predict_table(self, table: Rows, source: str = "The table") -> pd.DataFrame:
        """Probability, class and a warning for each row that is unlike the training rows.

        For a time to event, the risk score, each horizon's risk, the risk group and the warning.
        For a measurement, the prediction, the ends of its 90% interval, and the warning.
        A signature of several image features also gives their ``rad_score``.

        Parameters
        ----------
        table : DataFrame, Series or dict
            New rows, or one patient. Extra columns, and the order of the columns, do not matter.
        source : str
            What error messages call the table.

        Returns
        -------
        DataFrame
            With the index of ``table``.
        """
        table = _as_frame(table)
        features = self._conform(table, source)
        columns = self.table_columns(features)
        return pd.DataFrame(columns | {"warning": self.row_warnings(features)}, table.index)

    def row_warnings(self, features: pd.DataFrame) -> list[str]:
        """For each row, the reasons, with semicolons between; empty if there are none."""
        causes = self.schema.unusual(features), self.schema.unknown(features, self.needed)
        return ["; ".join(filter(None, [far, *rest])) for far, rest in zip(*causes, strict=True)]

    def predict_features(self, features: pd.DataFrame) -> np.ndarray:
        """Predictions for rows from ``schema.conform``. No image file is opened."""
        return self.learner.predict(self.encoder.transform(features))

    def predicted_columns(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        predicted = self.predict_features(features)
        predicted_classes = self.outcome.classify(predicted, self.threshold)
        return self.outcome.prediction_columns(predicted, predicted_classes)

    def table_columns(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        columns = self.predicted_columns(features)
        if self.rad_score_columns:
            columns["rad_score"] = self._rad_scores(features)
        return columns

    def _rad_scores(self, features: pd.DataFrame) -> np.ndarray:
        """What a signature's image features add to its score, before any recalibration."""
        signature = self.learner
        while isinstance(signature, Recalibrated):
            signature = signature.model
        assert isinstance(signature, Signature)
        names = np.array(self.schema.columns)[signature.columns]
        is_summed = np.isin(names, self.rad_score_columns)
        terms = signature.terms(self.encoder.transform(features))
        return terms[:, is_summed] @ signature.coefficients[is_summed, 0]

    def save(self, path: Path) -> None:
        write_bytes(path, pickle.dumps(self))

    def check_extraction(self, table: pd.DataFrame, source: str = "The table") -> None:
        """Refuse features that were extracted in another way than those it learned from.

        Parameters
        ----------
        table : DataFrame
            New rows. Only a table from ``automed extract`` says how it was made.
        source : str
            Its name in the message.
        """
        if self.extractor is None or extracted.EXTRACTION not in table:
            return
        for text in table[extracted.EXTRACTION].dropna().unique():
            if not self.extractor.accepts(Extractor.from_json(text)):
                raise InputError(
                    f"{source} holds other feature sets, versions or settings than the model "
                    "learned from. Give automed predict the manifest of the images."
                )

    def _conform(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        if self.extractor and self.extractor.images[0] in table and not self._has_features(table):
            table = _measured(table, self.measuring, source)
        else:
            self.check_extraction(table, source)
        return self.schema.conform(table, source, self.needed)

    def _has_features(self, table: pd.DataFrame) -> bool:
        assert self.extractor is not None
        return all(
            extracted.columns_by_set([name], list(map(str, table)))
            for name, _ in self.extractor.sets
        )

    def __reduce__(self) -> tuple:
        # The hash is checked before the fields are read.
        fields = to_bytes(vars(self))
        return restore, (MODEL_FORMAT, self.versions, hashlib.sha256(fields).hexdigest(), fields)


def _as_frame(rows: Rows) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        return pd.DataFrame([rows]).infer_objects()
    if isinstance(rows, Mapping) and any(map(pd.api.types.is_list_like, rows.values())):
        return pd.DataFrame(rows)
    if isinstance(rows, Mapping):
        return pd.DataFrame([rows])
    raise InputError(
        "Give the model a DataFrame, or one patient as a dict or Series: it finds its columns by "
        "name."
    )


def _measured(table: pd.DataFrame, extractor: Extractor, source: str) -> pd.DataFrame:
    """A table that lists images, by paths from the working folder, with their features."""
    rows = table.set_axis(range(1, len(table) + 1)).rename(columns=str)
    extraction = extract(Manifest(source, rows, Path()), extractor)
    if extraction.failures:
        raise InputError(f"{source}: {extraction.failures[0]}")
    return extraction.table


def plain_estimate(estimate: Estimate | None) -> dict[str, Any] | None:
    return estimate and {name: each and each.model_dump() for name, each in estimate.items()}


def restore(format: int, versions: dict[str, str], digest: str, fields: bytes) -> Predictor:
    """Called by ``pickle.load``."""
    if format > MODEL_FORMAT:
        raise InputError(f"This model needs automed {versions.get('automed')} or later. Upgrade.")
    if hashlib.sha256(fields).hexdigest() != digest:
        raise InputError(f"This model file is damaged. Copy it again, or {_REFIT}")
    here = library_versions()
    changed = ", ".join(
        f"{name} {then} (here: {here[name]})"
        for name, then in versions.items()
        if here.get(name, then) != then and name != "automed"  # It opens its earlier models.
    )
    try:
        predictor, has_pickles = _opened(format, fields)
    except Exception as error:
        made_with = ""
        if changed:
            made_with = f", having been made with {changed}"
        raise InputError(f"This model does not open here{made_with}: {error}. {_REFIT}") from error
    if changed and has_pickles:
        warnings.warn(f"This model was made with {changed}. To be safe, {_ANEW}", stacklevel=2)
    return predictor


def _opened(format: int, fields: bytes) -> tuple[Predictor, bool]:
    """The model, and whether any part of it is a pickle, which other libraries may misread."""
    if format >= MODEL_FORMAT:
        stored, has_pickles = from_bytes(fields)
        return Predictor(**stored), has_pickles
    from automed.model.rows import rows_held  # It loads every learner.

    stored = unpickled(fields)
    if format < 3:
        _upgrade_learner(stored["learner"])
    return Predictor(**stored, rows_held=rows_held(stored["learner"])), True


def load_model(path: Path) -> Predictor:
    """``pickle.load`` with clear errors. A pickle runs code: open only one that you trust."""
    if not path.is_file():
        raise InputError(f"There is no model file or results folder {path}. Check the path.")
    try:
        model = pickle.loads(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception:
        model = None
    if not isinstance(model, Predictor):
        raise InputError(f"{path} is damaged or is not an automed model. {_REFIT}")
    return model


def _upgrade_learner(learner: FinalModel) -> None:
    """Bring the learner of a model of format 1 or 2, as it was unpickled, to today's classes."""
    if isinstance(learner, Signature):
        state = vars(learner)
        state["link"] = state.pop("risks", None) or Logistic(max(len(learner.intercepts), 2))
        if learner.harmoniser:
            state["harmoniser"] = _upgraded_combat(learner.harmoniser)
    if isinstance(learner, Ensemble):
        # ComBat stood beside each pipeline's steps, and was equal in all.
        stored = [vars(pipeline).pop("harmoniser", None) for pipeline in learner.pipelines]
        if stored[0]:
            combat = _upgraded_combat(stored[0])
            for pipeline in learner.pipelines:
                vars(pipeline)["transformers"] = combat, *pipeline.transformers


def _upgraded_combat(stored: ComBat) -> ComBat:
    combat = ComBat()
    vars(combat).update({f"{name}_": value for name, value in vars(stored).items()})
    return combat
