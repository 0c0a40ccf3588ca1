"""A pipeline in plain data: which component fills each step, and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from automed.steps.registry import COMPONENTS, Component

# Flat, as Optuna and MLflow hold it: {"classifier": "svm", "svm.C": 2.0, "selector": "none"}.
Params = Mapping[str, Any]
ALL_COLUMNS = "all columns"


@dataclass(frozen=True)
class Step:
    kind: str
    name: str
    settings: Mapping[str, Any]

    @property
    def component(self) -> Component:
        if "import" in self.settings:
            return Component(self.name, self.settings["import"])
        return COMPONENTS[self.kind][self.name]

    @property
    def key(self) -> str:
        return f"{self.name}{sorted(self.settings.items())}"

    def make(self, seed: int) -> Any:
        settings = {name: value for name, value in self.settings.items() if name != "import"}
        return self.component.make(settings, seed)


def step_of(params: Params, kind: str) -> Step:
    name = params.get(kind, "none")
    prefix = f"{name}."
    settings = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
    return Step(kind, name, settings)


def describe(params: Params) -> str:
    """The pipeline in words.

    >>> describe({"selector": "lasso", "lasso.k": 8, "resampler": "smote", "classifier": "svm"})
    'Lasso (8) + SMOTE + SVM'
    """
    words = []
    for step in (step_of(params, kind) for kind in COMPONENTS):
        if step.name != "none":
            size = f" ({step.settings['k']})" if step.settings.get("k") else ""
            words.append(step.component.title + size)
    view = params.get("view", ALL_COLUMNS)
    return " + ".join(words) + ("" if view == ALL_COLUMNS else f", on {view}")
