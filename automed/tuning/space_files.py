"""Reading a search space from a file or a dict, and finding its mistakes, each with its key."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.files import WORKING, write_bytes
from automed.options.groups import SAMPLERS, sampler_mistake
from automed.outcomes import USUAL_KIND
from automed.steps.recipe import IMPUTER, MEDIAN, ORDER, Choice, found_in, make_importable
from automed.steps.registry import COMPONENTS, STEPS, parameters
from automed.steps.trees import can_load
from automed.tuning.space import Range, Space, extremes

_METHODS = {
    "classifier": ("predict_proba", "decision_function", "predict"),
    "resampler": ("fit_resample", "balance"),
}
_SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # Ten times as fast.

# A wheel has the folder inside the package, and a checkout beside it.
BUILT_IN_SPACES = Path(__file__).parents[1] / "search_spaces"
if not BUILT_IN_SPACES.is_dir():
    BUILT_IN_SPACES = Path(__file__).parents[2] / "search_spaces"


def load_space(source: str | Path | Mapping[str, Any] | Space, outcome: str = USUAL_KIND) -> Space:
    """A built-in space of this kind of outcome by name, a YAML file, or a dict with its keys."""
    if isinstance(source, Space):
        return source
    if isinstance(source, Mapping):
        return _checked(dict(source), "space")
    built_in = BUILT_IN_SPACES
    if (built_in / outcome).is_dir():
        built_in /= outcome
    names = sorted(path.stem for path in built_in.glob("*.yaml"))
    if source in names:
        path = built_in / f"{source}.yaml"
    else:
        path = Path(source)
    if not path.is_file():
        raise InputError(f"No search space {source}. Give a YAML file or {', '.join(names)}.")
    try:
        return _checked(yaml.load(path.read_bytes(), _SafeLoader), path, str(path.resolve().parent))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None


def as_file(content: Mapping[str, Any]) -> Path:
    """A dict, saved as a space in the working folder, so that a command can repeat its search."""
    fields = load_space(content).model_dump(exclude_unset=True)
    text = yaml.safe_dump(fields, sort_keys=False).encode("utf-8")
    path = WORKING / "spaces" / f"{hashlib.sha256(text).hexdigest()[:12]}.yaml"
    write_bytes(path, text)
    return path


def _checked(content: Any, source: object, folder: str | None = None) -> Space:
    try:
        space = Space.model_validate(content)
    except ValidationError as error:
        raise InputError.from_validation(source, error) from None
    if folder and found_in(folder, space.imports):
        space = space.model_copy(update={"folder": folder})
    make_importable(space.folder)
    for key, mistake in mistakes(space):
        raise InputError(f"{source}: {key}: {mistake}.")
    return space


def mistakes(space: Space) -> Iterator[tuple[str, str]]:
    if space.sampler not in SAMPLERS:
        yield "sampler", sampler_mistake(space.sampler)
    every = [Choice(step, *each) for step in STEPS for each in space.choices(step).items()]
    for choice in every:
        key = f"{choice.step}.{choice.name}"
        frequency = choice.settings.get("frequency", 1)
        if not isinstance(frequency, int | float) or frequency <= 0:
            yield f"{key}.frequency", "give a number above 0"
        if choice.name != "none" and sum(each.name == choice.name for each in every) > 1:
            yield key, "two steps have this name; give each its own"
        yield from ((key + setting, mistake) for setting, mistake in _choice_mistakes(choice))
    yield from (("order", each) for each in _order_mistakes(space.order, space.selector))
    yield from _listed_mistakes(space)
    if space.signature:
        linear = [name for name, each in COMPONENTS["classifier"].items() if each.has_formula]
        allowed = {"fences": ["none"], "scaler": ["standard"], "classifier": linear}
        for step, names in allowed.items():
            if list(space.choices(step)) not in [[name] for name in names]:
                yield step, f"a signature needs {' or '.join(names)} here, and nothing else"
        if space.imputer != [MEDIAN]:
            yield "imputer", "a signature prints one value for each gap, so write [median]"
        if [rule.meta for rule in space.stacks] != ["best"]:
            yield "stacks", "a signature is one pipeline, so write [{meta: best}]"


def _order_mistakes(order: list[str], selectors: dict[str, dict[str, Any]]) -> Iterator[str]:
    if sorted(order) != sorted(set(STEPS) - {"classifier"}):
        yield f"name each of {', '.join(list(STEPS)[:-1])} once"
    elif order.index("resampler") < order.index("selector"):
        for name, settings in selectors.items():
            cross_validates = name == "lasso" and not {"k", "alpha"} & set(settings)
            if cross_validates or Choice("selector", name, settings).component.uses_groups:
                yield f"{name} holds out patients, so it cannot follow the resampler"


def _listed_mistakes(space: Space) -> Iterator[tuple[str, str]]:
    """Whatever a space lists must be made of its own components and settings."""
    entries = {f"portfolio.{number}": entry for number, entry in enumerate(space.portfolio)}
    entries |= {f"members.{number}": entry for number, entry in enumerate(space.members)}
    for name, entry in space.named.items():
        if name.casefold() == WINNER:
            yield f"named.{name}", "that is the name of the search's own model; give another"
        if "meta" not in entry:
            entries[f"named.{name}"] = entry
        elif entry not in [{"meta": rule.meta} for rule in space.stacks]:
            yield f"named.{name}", "a stack has only meta, which must be one of those in stacks"
    for where, entry in (entries | {"fixed": space.fixed}).items():
        for key, value in entry.items():
            if key == ORDER and where != "fixed":
                own = {n: s for n, s in space.selector.items() if n == entry.get("selector", n)}
                for mistake in _order_mistakes(str(value).split(), own):
                    yield f"{where}.{key}", mistake
            elif not _is_in_space(space, key, value):
                yield f"{where}.{key}", f"{value!r} is not in this space, {_allowed(space, key)}"
    classifiers = {"with_resamplers": set(space.with_resamplers)}
    for number, rule in enumerate(space.stacks):
        classifiers[f"stacks.{number}.classifiers"] = rule.required
    for where, names in classifiers.items():
        for name in sorted(names - set(space.classifier)):
            yield where, f"{name!r} is not a classifier of this space"
    if space.stacks[0].required:
        yield "stacks.0.classifiers", "the first stack must be able to take any pipeline"


def _choice_mistakes(choice: Choice) -> Iterator[tuple[str, str]]:
    known = [*COMPONENTS[choice.step], *([] if choice.step == "classifier" else ["none"])]
    names = sorted(set(choice.settings) - {"frequency", "import", "object"})
    if {"import", "object"} & set(choice.settings):
        taken = {name for names in COMPONENTS.values() for name in names} | {"none"}
        if choice.name in taken or "." in choice.name:
            yield ".import", "your own step needs a name of its own, without a full stop"
    elif choice.name not in known:
        yield "", f"unknown {choice.step}; choose from {', '.join(known)}"
    if choice.name == "none":
        yield from ((f".{name}", "none has no settings") for name in names)
        return
    if "object" in choice.settings:
        yield from _object_mistakes(choice, names)
        return
    if choice.component.library and not can_load(choice.component.library):
        return
    try:
        accepted = parameters(choice.component.path)
    except Exception as error:  # The user's module runs here, and may raise anything.
        yield ".import", f"cannot be imported ({error}); write it as package.module:Class"
    takes_anything = any(each.kind is inspect.Parameter.VAR_KEYWORD for each in accepted.values())
    for name in names:
        if name not in accepted and not takes_anything:
            yield f".{name}", f"unknown setting; choose from {', '.join(accepted)}"
        if (
            name in accepted
            and _is_number(accepted[name].default)
            and "import" not in choice.settings
        ):
            values = extremes(choice.settings[name])
            if name != "max_features" and not all(_is_number(v) and v >= 0 for v in values):
                yield f".{name}", "give numbers that are not negative"


def _object_mistakes(choice: Choice, names: list[str]) -> Iterator[tuple[str, str]]:
    try:
        made = Choice(choice.step, choice.name, {"object": choice.settings["object"]}).make(0)
    except Exception:
        yield ".object", "give an estimator, which only a dict in Python can hold"
        return
    methods = _METHODS.get(choice.step, ("transform",))
    if not any(hasattr(made, method) for method in methods):
        yield "", f"a {choice.step} needs the method {methods[0]}"
    accepted = {}
    if hasattr(made, "get_params"):
        accepted = made.get_params()
    for name in sorted(set(names) - set(accepted)):
        yield f".{name}", f"unknown setting; choose from {', '.join(accepted)}"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _setting(space: Space, key: str) -> Any:
    """What the space offers for a step or for a component's setting; None if it has no such key."""
    if key == IMPUTER:
        return space.imputer
    if key in STEPS:
        return list(space.choices(key))
    name, _, setting_name = key.partition(".")
    found = (space.choices(step).get(name, {}).get(setting_name) for step in STEPS)
    return next((setting for setting in found if setting is not None), None)


def _is_in_space(space: Space, key: str, value: Any) -> bool:
    setting = _setting(space, key)
    if isinstance(setting, Range):
        return _is_number(value) and setting.low <= value <= setting.high
    return setting is not None and value in extremes(setting)


def _allowed(space: Space, key: str) -> str:
    setting = _setting(space, key)
    if setting is None:
        return "which does not list that setting for that component"
    if isinstance(setting, Range):
        return f"which allows {setting.low} to {setting.high}"
    return f"which allows {', '.join(map(str, extremes(setting)))}"
