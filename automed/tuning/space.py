"""Search spaces: what a study may try. docs/reference/search-spaces.md has the format."""

import logging
import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from automed.errors import InputError
from automed.outcomes import USUAL_KIND
from automed.steps.pipeline import SamplesStep
from automed.steps.recipe import (
    IMPUTER,
    ORDER,
    Choice,
    Params,
    choice_of,
    make_importable,
    pickled_text,
)
from automed.steps.registry import COMPONENTS, META_LEARNERS, STEPS
from automed.steps.trees import can_load


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _number(value: Any) -> Any:
    """YAML 1.1 reads 1e-3 as text."""
    try:
        if isinstance(value, str) and value[:1] in "+-.0123456789":
            return float(value)
        return value
    except ValueError:
        return value


class Range(Strict):
    """Whole numbers if both ends are whole."""

    low: Annotated[int | float, BeforeValidator(_number)]
    high: Annotated[int | float, BeforeValidator(_number)]
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 with log")
        return self

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


def _form(value: Any) -> str:
    if isinstance(value, dict | Range):
        return "[range]"
    if isinstance(value, list):
        return "[list]"
    return "[value]"


Value = Annotated[bool | int | float | str | None, BeforeValidator(_number)]
Setting = Annotated[
    Annotated[Range, Tag("[range]")]
    | Annotated[list[Value], Field(min_length=1), Tag("[list]")]
    | Annotated[Value, Tag("[value]")],
    Discriminator(_form),
]


def extremes(setting: Any) -> list[Any]:
    """The ends of a range, or every value that can be chosen."""
    if isinstance(setting, Range):
        return [setting.low, setting.high]
    if isinstance(setting, list):
        return setting
    return [setting]


def tuned_settings(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """A component's settings under the keys that a trial has for them."""
    own = {key: value for key, value in settings.items() if key not in ("frequency", "object")}
    return {f"{name}.{key}": value for key, value in own.items()}


def _by_name(choices: Any) -> Any:
    """Allow ``[a, b]`` and ``a:`` for components without settings, and estimator objects."""
    if isinstance(choices, str) or hasattr(choices, "fit"):
        choices = [choices]
    if isinstance(choices, list | tuple):
        listed = choices
        choices = {}
        for each in listed:
            if hasattr(each, "fit"):
                name = type(each).__name__
            else:
                name = str(each)
            if name in choices and hasattr(each, "fit"):
                name += f"_{len(choices) + 1}"
            if hasattr(each, "fit"):
                choices[name] = each
            else:
                choices[name] = {}
    if isinstance(choices, dict):
        return dict(_named(name, settings) for name, settings in choices.items())
    return choices


def _named(name: Any, settings: Any) -> tuple[Any, Any]:
    if hasattr(settings, "fit"):
        settings = {"object": settings}
    if not (isinstance(settings, dict) and hasattr(settings.get("object"), "fit")):
        return name, settings or {}
    if isinstance(settings["object"], type):
        raise ValueError(f"give {name} as an object, {settings['object'].__name__}(), not a class")
    if any(name in components for components in COMPONENTS.values()):
        name = f"own_{name}"
    return name, settings | {"object": pickled_text(settings["object"])}


def _in_full(entry: dict[str, Any]) -> dict[str, Any]:
    """In a portfolio, a setting without a component's name is the classifier's."""
    if "classifier" not in entry:
        return entry
    return {
        key
        if key in (*STEPS, ORDER, IMPUTER) or "." in key
        else f"{entry['classifier']}.{key}": value
        for key, value in entry.items()
    }


def _meta_learner(name: str) -> str:
    if name not in META_LEARNERS:
        raise ValueError(f"choose from {', '.join(META_LEARNERS)}")
    return name


Choices = Annotated[dict[str, dict[str, Setting]], Field(min_length=1), BeforeValidator(_by_name)]
Entry = Annotated[dict[str, Value], AfterValidator(_in_full)]  # A pipeline, or a part of one.


class Rule(Strict):
    """A stack: the best ``share`` of the pipelines, at most ``per_family`` of each classifier.

    With a ``tolerance``, members are weighted by the evidence for them: a lower one favours
    the best more sharply. With ``meta="best"`` the stack is the best pipeline alone. With
    ``classifiers``, names that spaces separate, it takes only pipelines that have one of those.
    With ``row_free``, it takes none whose classifier holds training rows, if there is any other.
    """

    share: float = Field(default=0.5, gt=0, le=1)
    per_family: int = Field(default=8, ge=1)
    meta: Annotated[str, AfterValidator(_meta_learner)] = "mean"
    tolerance: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    classifiers: str | None = None
    row_free: bool | None = None

    @property
    def is_row_free(self) -> bool:
        return bool(self.row_free) and not META_LEARNERS[self.meta].holds_rows

    @property
    def required(self) -> set[str]:
        """The classifiers without which there is no such stack."""
        return set((self.classifiers or "").split())

    @property
    def params(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


WEIGHTED_MEAN = Rule(share=0.75, per_family=10, tolerance=1.0)


class Space(Strict):
    """``signature`` makes the model a printed formula. ``folder`` holds the user's own modules."""

    trials: int = Field(50, ge=1)
    folds: int = Field(5, ge=2)
    sampler: str = "tpe"  # A stored search may name one that no longer exists.
    sampled_share: float = Field(0, ge=0, lt=1)
    order: list[str] = list(STEPS)[:-1]
    imputer: list[Literal["median", "regression"]] = Field(["median"], min_length=1)
    fences: Choices = {"none": {}}
    selector: Choices = {"none": {}}
    scaler: Choices = {"standard": {}}
    resampler: Choices = {"none": {}}
    classifier: Choices
    portfolio: list[Entry] = []
    fixed: dict[str, Value] = {}
    named: dict[str, Entry] = {}
    members: list[Entry] = []
    stacks: list[Rule] = Field([WEIGHTED_MEAN], min_length=1)
    drawn_stacks: int = Field(0, ge=0)
    row_free: bool = False
    comparison: bool = True
    with_resamplers: list[str] = []
    signature: bool = False
    folder: str | None = None

    def choices(self, step: str) -> dict[str, dict[str, Any]]:
        return getattr(self, step)

    def choice(self, params: Params, step: str) -> Choice:
        """As ``choice_of``, with any estimator object, which is too large to repeat in trials."""
        choice = choice_of(params, step)
        if given := self.choices(step).get(choice.name, {}).get("object"):
            return Choice(step, choice.name, {**choice.settings, "object": given})
        return choice

    @property
    def n_stacks(self) -> int:
        return len(self.stacks) + self.drawn_stacks

    @property
    def imports(self) -> list[str]:
        every = (settings for step in STEPS for settings in self.choices(step).values())
        return [str(settings["import"]) for settings in every if "import" in settings]

    @property
    def samples_steps(self) -> list[type[SamplesStep]]:
        """The classes of the user's own steps that need more than the features and labels."""
        make_importable(self.folder)
        every = (Choice(step, *each) for step in STEPS for each in self.choices(step).items())
        classes = [choice.own_class for choice in every]
        return [c for c in classes if isinstance(c, type) and issubclass(c, SamplesStep)]

    @property
    def needs_sites(self) -> bool:
        return any(step.needs_sites for step in self.samples_steps)

    def with_most_features(self, most: int) -> Self:
        """The space with every selector keeping from 1 to ``most`` terms."""
        sizes = {"k": Range(low=1, high=most)}
        selectors = {name: settings | sizes for name, settings in self.selector.items()}
        return self.model_copy(update={"selector": selectors})

    def largest_subset(self, selector: str) -> int:
        sizes = extremes(self.selector.get(selector, {}).get("k"))
        return max((size for size in sizes if size), default=0)

    def adapted(self, n_rows: int, n_columns: float = math.inf, outcome: str = USUAL_KIND) -> Self:
        """The space for this table and outcome.

        Components that cannot load, are too slow or cannot learn the outcome are removed. Subset
        sizes are limited to the number of columns.
        """
        kept: dict[str, Any] = {}
        for step in STEPS:
            choices = self.choices(step)
            kept[step] = {
                name: _narrowed(settings, n_columns) if step == "selector" else settings
                for name, settings in choices.items()
                if name == "none" or _can_run(Choice(step, name, settings), n_rows, outcome)
            }
            if not kept[step]:
                _check_any_learns(step, choices, outcome)
                raise InputError(
                    f"No {step} of this search space ({', '.join(choices)}) can run here on "
                    f"{n_rows:,} rows. Add another; the manual lists their limits."
                )
        return self.model_copy(update=kept)._without_lost_components(n_columns, outcome)

    def _without_lost_components(self, n_columns: float, outcome: str) -> Self:
        """The space with only those listed pipelines and stacks whose components it still has."""

        def is_whole(entry: dict[str, Any]) -> bool:
            return all(entry[step] in self.choices(step) for step in STEPS if step in entry)

        def narrowed(entry: dict[str, Any], most: float = math.inf) -> dict[str, Any]:
            return {key: _within(self.selector, key, value, most) for key, value in entry.items()}

        members = [narrowed(entry) for entry in self.members if is_whole(entry)]
        stacks = [
            rule
            for rule in self.stacks
            if META_LEARNERS[rule.meta].learns(outcome) and rule.required <= set(self.classifier)
        ]
        named = {
            name: narrowed(entry)
            for name, entry in self.named.items()
            if is_whole(entry) and ("meta" not in entry or len(members) == len(self.members))
        }
        changes = {
            "portfolio": [narrowed(entry) for entry in self.portfolio if is_whole(entry)],
            # Selectors that all kept every column could not be told apart.
            "fixed": narrowed(self.fixed, most=(n_columns + 1) / 2),
            "named": named,
            "members": members,
            "stacks": stacks or [WEIGHTED_MEAN],
            "with_resamplers": [name for name in self.with_resamplers if name in self.classifier],
        }
        # A key that is set again would count as one that the user gave.
        changed = {key: value for key, value in changes.items() if value != getattr(self, key)}
        return self.model_copy(update=changed)


def _check_any_learns(step: str, choices: dict[str, dict[str, Any]], outcome: str) -> None:
    if not any(Choice(step, *each).component.learns(outcome) for each in choices.items()):
        able = [name for name, each in COMPONENTS[step].items() if each.learns(outcome)]
        raise InputError(
            f"No {step} of this search space ({', '.join(choices)}) can learn {outcome}. "
            f"Choose from {', '.join(able) or 'none'}."
        )


def _narrowed(settings: dict[str, Any], n_columns: float) -> dict[str, Any]:
    sizes = settings.get("k")
    if not isinstance(sizes, Range) or sizes.high <= n_columns:
        return settings
    low = min(sizes.low, math.ceil(n_columns / 2))
    return settings | {"k": Range(low=low, high=n_columns, log=sizes.log)}


def _within(selectors: dict[str, Any], key: str, value: Any, most: float) -> Any:
    """A listed value. A subset size is kept within its narrowed range, and if it can, ``most``."""
    name, _, setting = key.partition(".")
    sizes = selectors.get(name, {}).get("k")
    if setting == "k" and isinstance(sizes, Range):
        return int(max(sizes.low, min(value, sizes.high, most)))
    return value


def _can_run(choice: Choice, n_rows: int, outcome: str) -> bool:
    component = choice.component
    if not component.learns(outcome):
        return False
    if n_rows > component.max_rows:
        logging.getLogger(__name__).info("%s is skipped on %d rows.", component.title, n_rows)
        return False
    return component.library is None or can_load(component.library)
