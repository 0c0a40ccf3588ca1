"""A pipeline in plain data: which component, or which of the user's own steps, fills each place."""

import base64
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.machinery import PathFinder
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from automed.errors import InputError
from automed.renamed import unpickled
from automed.steps.registry import COMPONENTS, PREPARATION, PREPARATIONS, STEPS, Component

# Flat, as Optuna and MLflow hold it: {"classifier": "svm", "svm.C": 2.0, "selector": "none"}.
Params = Mapping[str, Any]
ALL_COLUMNS = "all columns"
IMPUTER, MEDIAN, REGRESSION = "imputer", "median", "regression"  # Only in a table with gaps.
ORDER = "order"  # A pipeline may name the steps before its classifier in an order of its own.


def pickled_text(estimator: Any) -> str:
    """An unfitted copy as text, which a results folder can store and any worker can open."""
    from sklearn.base import clone

    return base64.b64encode(cloudpickle.dumps(clone(estimator, safe=False))).decode("ascii")


def made_from(text: str, settings: Mapping[str, Any], seed: int) -> Any:
    """A new copy with these settings. Any ``random_state`` that was left open gets the seed."""
    estimator = unpickled(base64.b64decode(text))
    own = {}
    if hasattr(estimator, "get_params"):
        own = estimator.get_params()
    seeds = {key: seed for key in own if key.endswith("random_state") and own[key] is None}
    if seeds or settings:
        return estimator.set_params(**(seeds | dict(settings)))
    return estimator


def found_in(folder: str, imports: Iterable[str]) -> list[str]:
    """The top-level modules of these ``module:Class`` paths that lie in the folder."""
    names = {path.partition(":")[0].partition(".")[0] for path in imports} - {""}
    specs = (PathFinder.find_spec(name, [folder]) for name in sorted(names))
    return [spec.name for spec in specs if spec and spec.origin]


def make_importable(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)  # Last, so that no file there can replace a library.


def embed_in_pickles(folder: str | None, imports: Iterable[str]) -> None:
    """Let an exported model carry the folder's classes, so that it opens without their file."""
    make_importable(folder)
    for name in found_in(folder, imports) if folder else []:
        cloudpickle.register_pickle_by_value(import_module(name))


@dataclass(frozen=True)
class Choice:
    """The component that fills a step, by name, with its settings."""

    step: str
    name: str
    settings: Mapping[str, Any]

    @property
    def is_built_in(self) -> bool:
        return self.name in COMPONENTS[self.step]

    @property
    def component(self) -> Component:
        if self.step == PREPARATION:
            return PREPARATIONS[self.name]
        known = COMPONENTS[self.step].get(self.name)
        known = known or Component(self.step, self.name, self.name, None, outcomes=None)
        if "import" in self.settings:
            return replace(known, path=self.settings["import"])
        return known

    @property
    def own_class(self) -> Any:
        """The class of a user's own step, or the function that makes it, if it can be found."""
        if "object" in self.settings:
            return type(made_from(self.settings["object"], {}, 0))
        if "import" in self.settings:
            with suppress(ImportError, AttributeError):  # Its file has gone since the search.
                return resolve_name(self.settings["import"])
        return None

    @property
    def key(self) -> str:
        return f"{self.name}{sorted(self.settings.items())}"

    def make(self, seed: int, **offered: Any) -> Any:
        """A new, unfitted step. What is ``offered`` goes to a class that takes it."""
        settings = {k: v for k, v in self.settings.items() if k not in ("import", "object")}
        if "object" in self.settings:
            return made_from(self.settings["object"], settings, seed)
        if "import" in self.settings and self.own_class is None:
            raise InputError(
                f"The search's own step {self.settings['import']} cannot be imported. Put its file "
                "back beside the search space, or install its package."
            )
        return self.component.make(settings, seed, **offered)


def preparation_step(name: str, **settings: Any) -> Choice:
    return Choice(PREPARATION, name, settings)


def choice_of(params: Params, step: str) -> Choice:
    name = params.get(step, "none")
    prefix = f"{name}."
    settings = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
    return Choice(step, name, settings)


def own_order(params: Params) -> list[str]:
    """The steps before the classifier, if the pipeline gives them an order; else none."""
    return params.get(ORDER, "").split()


def choices_of(params: Params) -> list[Choice]:
    """The steps that a pipeline has."""
    steps = dict.fromkeys([*own_order(params), *STEPS])
    return [choice_of(params, step) for step in steps if params.get(step, "none") != "none"]


def holds_rows(params: Params) -> bool:
    """Whether the pipeline's classifier is a built-in one that holds training rows."""
    known = COMPONENTS["classifier"].get(params["classifier"])
    return known is not None and known.holds_rows


def describe(params: Params, by_name: bool = False) -> str:
    """The pipeline in words or, ``by_name``, as a search space spells its components.

    >>> describe({"selector": "lasso", "lasso.k": 8, "resampler": "smote", "classifier": "svm"})
    'Lasso (8) + SMOTE + SVM'
    """
    words = []
    if params.get(IMPUTER) == REGRESSION:
        words.append(REGRESSION if by_name else PREPARATIONS[REGRESSION].title)
    for choice in choices_of(params):
        word = choice.name if by_name else choice.component.title
        if choice.settings.get("k"):
            word += f" ({choice.settings['k']})"
        words.append(word)
    feature_set = params.get("feature_set", ALL_COLUMNS)
    return " + ".join(words) + ("" if feature_set == ALL_COLUMNS else f", on {feature_set}")
