"""Search spaces: YAML files that say what a study may try. docs/search-spaces.md has the format."""

import inspect
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    model_validator,
)

from automed.errors import InputError
from automed.steps.boosters import can_load
from automed.steps.recipe import Step
from automed.steps.registry import COMPONENTS, parameters

BUILT_IN = Path(__file__).parents[1] / "search_spaces"
if not BUILT_IN.is_dir():  # A checkout keeps the folder beside the package, a wheel inside it.
    BUILT_IN = Path(__file__).parents[2] / "search_spaces"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _number(value: Any) -> Any:
    """YAML 1.1 reads 1e-3 as text."""
    try:
        return float(value) if isinstance(value, str) and value[:1] in "+-.0123456789" else value
    except ValueError:
        return value


class Range(_Strict):
    """Whole numbers if both ends are whole."""

    low: Annotated[int | float, BeforeValidator(_number)]
    high: Annotated[int | float, BeforeValidator(_number)]
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 with log")
        return self


def _form(value: Any) -> str:
    return {dict: "[range]", Range: "[range]", list: "[list]"}.get(type(value), "[value]")


Value = Annotated[bool | int | float | str | None, BeforeValidator(_number)]
Setting = Annotated[
    Annotated[Range, Tag("[range]")]
    | Annotated[list[Value], Field(min_length=1), Tag("[list]")]
    | Annotated[Value, Tag("[value]")],
    Discriminator(_form),
]


def _by_name(choices: Any) -> Any:
    """Allow ``[a, b]`` and ``a:`` for components without settings."""
    if isinstance(choices, str | list):
        return {str(name): {} for name in ([choices] if isinstance(choices, str) else choices)}
    if isinstance(choices, dict):
        return {name: settings or {} for name, settings in choices.items()}
    return choices


Choices = Annotated[dict[str, dict[str, Setting]], Field(min_length=1), BeforeValidator(_by_name)]
MetaLearner = Literal["mean", "logistic", "random_forest", "svm", "tree"]


class Rule(_Strict):
    """A stack: the best ``share`` of the pipelines, at most ``per_family`` of each classifier."""

    share: float = Field(0.5, gt=0, le=1)
    per_family: int = Field(8, ge=1)
    meta: MetaLearner = "mean"


class Space(_Strict):
    trials: int = Field(50, ge=1)
    folds: int = Field(5, ge=2)
    sampler: Literal["random", "tpe"] = "random"
    order: list[str] = ["fences", "selector", "scaler", "resampler"]
    fences: Choices = {"none": {}}
    selector: Choices = {"none": {}}
    scaler: Choices = {"standard": {}}
    resampler: Choices = {"none": {}}
    classifier: Choices
    portfolio: list[dict[str, Value]] = []
    stacks: list[Rule] = Field([Rule()], min_length=1)

    def choices(self, kind: str) -> dict[str, dict[str, Any]]:
        return getattr(self, kind)

    def largest_subset(self, selector: str) -> int:
        sizes = extremes(self.selector.get(selector, {}).get("k"))
        return max((size for size in sizes if size), default=0)

    def adapted(self, n_rows: int) -> Self:
        """Without the components that cannot load, or that would be too slow on so many rows."""
        kept = {}
        for kind in COMPONENTS:
            choices = self.choices(kind)
            kept[kind] = {
                name: settings
                for name, settings in choices.items()
                if name == "none" or _can_run(Step(kind, name, settings), n_rows)
            }
            if not kept[kind]:
                raise InputError(
                    f"No {kind} of this search space ({', '.join(choices)}) can run here on "
                    f"{n_rows:,} rows. Add another; docs/search-spaces.md lists their limits."
                )
        portfolio = [
            entry
            for entry in self.portfolio
            if all(entry[kind] in kept[kind] for kind in kept if kind in entry)
        ]
        return self.model_copy(update=kept | {"portfolio": portfolio})


def _can_run(step: Step, n_rows: int) -> bool:
    component = step.component
    if n_rows > component.max_rows:
        logging.getLogger(__name__).info("%s is skipped on %d rows.", component.title, n_rows)
        return False
    return component.library is None or can_load(component.library)


def extremes(setting: Any) -> list[Any]:
    """The ends of a range, or every value that can be chosen."""
    if isinstance(setting, Range):
        return [setting.low, setting.high]
    return setting if isinstance(setting, list) else [setting]


def load_space(source: str | Path | Space) -> Space:
    """A built-in space by name, or a YAML file."""
    if isinstance(source, Space):
        return source
    names = sorted(path.stem for path in BUILT_IN.glob("*.yaml"))
    path = BUILT_IN / f"{source}.yaml" if source in names else Path(source)
    if not path.is_file():
        raise InputError(f"No search space {source}. Give a YAML file or {', '.join(names)}.")
    try:
        space = Space.model_validate(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError.from_validation(path, error) from None
    for key, mistake in _mistakes(space):
        raise InputError(f"{path}: {key}: {mistake}.")
    return space


def _mistakes(space: Space) -> Iterator[tuple[str, str]]:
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


def _is_in_space(space: Space, key: str, value: Any) -> bool:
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
