"""Search spaces: YAML files that say what a study may try. docs/search-spaces.md has the format."""

import logging
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
)

from automed.errors import InputError
from automed.steps.boosters import can_load
from automed.steps.recipe import Step
from automed.steps.registry import COMPONENTS
from automed.tuning.settings import Range, Setting, Strict, Value, extremes
from automed.tuning.space_checks import mistakes

BUILT_IN = Path(__file__).parents[1] / "search_spaces"
if not BUILT_IN.is_dir():  # A checkout keeps the folder beside the package, a wheel inside it.
    BUILT_IN = Path(__file__).parents[2] / "search_spaces"


def _by_name(choices: Any) -> Any:
    """Allow ``[a, b]`` and ``a:`` for components without settings."""
    if isinstance(choices, str | list):
        return {str(name): {} for name in ([choices] if isinstance(choices, str) else choices)}
    if isinstance(choices, dict):
        return {name: settings or {} for name, settings in choices.items()}
    return choices


Choices = Annotated[dict[str, dict[str, Setting]], Field(min_length=1), BeforeValidator(_by_name)]
MetaLearner = Literal["mean", "logistic", "random_forest", "svm", "tree"]


class Rule(Strict):
    """A stack: the best ``share`` of the pipelines, at most ``per_family`` of each classifier."""

    share: float = Field(default=0.5, gt=0, le=1)
    per_family: int = Field(default=8, ge=1)
    meta: MetaLearner = "mean"


class Space(Strict):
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

    def adapted(self, n_rows: int, n_columns: float = math.inf) -> Self:
        """Without what cannot load or would be too slow, and with subsets that fit the table."""
        kept = {}
        for kind in COMPONENTS:
            choices = self.choices(kind)
            kept[kind] = {
                name: _narrowed(settings, n_columns) if kind == "selector" else settings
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


def _narrowed(settings: dict[str, Any], n_columns: float) -> dict[str, Any]:
    sizes = settings.get("k")
    if not isinstance(sizes, Range) or sizes.high <= n_columns:
        return settings
    low = min(sizes.low, math.ceil(n_columns / 2))
    return settings | {"k": Range(low=low, high=n_columns, log=sizes.log)}


def _can_run(step: Step, n_rows: int) -> bool:
    component = step.component
    if n_rows > component.max_rows:
        logging.getLogger(__name__).info("%s is skipped on %d rows.", component.title, n_rows)
        return False
    return component.library is None or can_load(component.library)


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
    for key, mistake in mistakes(space):
        raise InputError(f"{path}: {key}: {mistake}.")
    return space
