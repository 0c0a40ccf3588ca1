"""A pipeline in plain data: which component fills each step, and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from automed.steps.own import made_from
from automed.steps.registry import COMPONENTS, PREPARATION, PREPARATIONS, STEPS, Component

# Flat, as Optuna and MLflow hold it: {"classifier": "svm", "svm.C": 2.0, "selector": "none"}.
Params = Mapping[str, Any]
ALL_COLUMNS = "all columns"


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
        return replace(known, path=self.settings["import"]) if "import" in self.settings else known

    @property
    def own_class(self) -> Any:
        """The class of a user's own step, or the function that makes it; else ``None``."""
        if "object" in self.settings:
            return type(made_from(self.settings["object"], {}, 0))
        if "import" in self.settings:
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
        return self.component.make(settings, seed, **offered)


def preparation_step(name: str, **settings: Any) -> Choice:
    return Choice(PREPARATION, name, settings)


def choice_of(params: Params, step: str) -> Choice:
    name = params.get(step, "none")
    prefix = f"{name}."
    settings = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
    return Choice(step, name, settings)


def describe(params: Params) -> str:
    """The pipeline in words.

    >>> describe({"selector": "lasso", "lasso.k": 8, "resampler": "smote", "classifier": "svm"})
    'Lasso (8) + SMOTE + SVM'
    """
    words = []
    for choice in (choice_of(params, step) for step in STEPS):
        if choice.name != "none":
            size = f" ({choice.settings['k']})" if choice.settings.get("k") else ""
            words.append(choice.component.title + size)
    feature_set = params.get("feature_set", ALL_COLUMNS)
    return " + ".join(words) + ("" if feature_set == ALL_COLUMNS else f", on {feature_set}")
