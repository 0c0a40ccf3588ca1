"""Mistakes in a search space that its form does not show. Each comes with its key."""

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from automed.steps.boosters import can_load
from automed.steps.recipe import Step
from automed.steps.registry import COMPONENTS, parameters
from automed.tuning.settings import Range, extremes

if TYPE_CHECKING:
    from automed.tuning.space import Space


def mistakes(space: "Space") -> Iterator[tuple[str, str]]:
    if sorted(space.order) != sorted(set(COMPONENTS) - {"classifier"}):
        yield "order", "name each of fences, selector, scaler and resampler once"
    for kind in COMPONENTS:
        for name, settings in space.choices(kind).items():
            frequency = settings.get("frequency", 1)
            if not isinstance(frequency, int | float) or frequency <= 0:
                yield f"{kind}.{name}.frequency", "give a number above 0"
            for key, mistake in _step_mistakes(Step(kind, name, settings)):
                yield f"{kind}.{name}{key}", mistake
    if space.order.index("resampler") < space.order.index("selector"):
        for name in set(space.selector) - {"none"}:
            settings = space.selector[name]
            cross_validates = name == "lasso" and not {"k", "alpha"} & set(settings)
            if cross_validates or COMPONENTS["selector"][name].uses_groups:
                yield "order", f"{name} holds out patients, so it cannot follow the resampler"
    for number, entry in enumerate(space.portfolio):
        for key, value in entry.items():
            if not _is_in_space(space, key, value):
                yield f"portfolio.{number}.{key}", f"{value!r} is not in this space"


def _step_mistakes(step: Step) -> Iterator[tuple[str, str]]:
    known = [*COMPONENTS[step.kind], *([] if step.kind == "classifier" else ["none"])]
    if "import" in step.settings:
        taken = {name for names in COMPONENTS.values() for name in names} | {"none"}
        if step.kind != "classifier" or step.name in taken:
            yield ".import", "only a classifier with a name of its own can be imported"
    elif step.name not in known:
        yield "", f"unknown {step.kind}; choose from {', '.join(known)}"
    names = sorted(set(step.settings) - {"frequency", "import"})
    if step.name == "none":
        yield from ((f".{name}", "none has no settings") for name in names)
        return
    if step.component.library and not can_load(step.component.library):
        return
    try:
        accepted = parameters(step.component.path)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        yield ".import", f"cannot be imported ({error}); write it as package.module:Class"
    takes_anything = any(each.kind is inspect.Parameter.VAR_KEYWORD for each in accepted.values())
    for name in names:
        if name not in accepted and not takes_anything:
            yield f".{name}", f"unknown setting; choose from {', '.join(accepted)}"
        if (
            name in accepted
            and _is_number(accepted[name].default)
            and "import" not in step.settings
        ):
            values = extremes(step.settings[name])
            if name != "max_features" and not all(_is_number(v) and v >= 0 for v in values):
                yield f".{name}", "give numbers that are not negative"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_in_space(space: "Space", key: str, value: Any) -> bool:
    if key in COMPONENTS:
        return value in space.choices(key)
    name, _, setting_name = key.partition(".")
    for kind in COMPONENTS:
        setting = space.choices(kind).get(name, {}).get(setting_name)
        if isinstance(setting, Range):
            return _is_number(value) and setting.low <= value <= setting.high
        if setting is not None:
            return value in extremes(setting)
    return False
