"""The pipelines that are written down and not sampled: a study's first ones, and the comparison's.

docs/reference/search-spaces.md gives the rules for users.
"""

import math
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from automed.steps.recipe import ALL_COLUMNS, IMPUTER
from automed.steps.registry import STEPS
from automed.tuning.space import Range, Space, tuned_settings

_MOST_TO_COVER = 2 / 3  # Of a study's pipelines, so that Optuna can still steer.


def at_fixed_settings(space: Space, given: Mapping[str, Any]) -> dict[str, Any]:
    """A whole pipeline, from the steps and settings that are ``given``.

    A step that is not given is left out or, if the space does not allow that, its first choice.
    A setting is the space's ``fixed`` one, or else the middle of its range or first of its list.
    """
    params: dict[str, Any] = {}
    for step in STEPS:
        name = params[step] = given.get(step, plain_choice(space, step))
        for key, setting in tuned_settings(name, space.choices(step)[name]).items():
            params[key] = space.fixed.get(key, _middle(setting))
    return params | dict(given)


def plain_choice(space: Space, step: str) -> str:
    if "none" in space.choices(step):
        return "none"
    return next(iter(space.choices(step)))


def _middle(setting: Any) -> Any:
    if isinstance(setting, list):
        return setting[0]
    if not isinstance(setting, Range):
        return setting
    if setting.log:
        middle = math.sqrt(setting.low * setting.high)
    else:
        middle = (setting.low + setting.high) / 2
    if setting.is_whole:
        return round(middle)
    return min(max(float(f"{middle:.2g}"), setting.low), setting.high)


def listed_pipelines(space: Space, n_trials: int) -> list[dict[str, Any]]:
    """What a study of ``n_trials`` pipelines tries before Optuna chooses any.

    The portfolio comes first, then the named pipelines and the members, and then as few pipelines
    as bring in every component that those lack.
    """
    named = [entry for entry in space.named.values() if "meta" not in entry]
    listed = [*space.portfolio, *_on_all_columns(space, [*named, *space.members])]
    most = max(1, math.floor(n_trials * (1 - space.sampled_share)))
    room = max(1, math.floor(n_trials * _MOST_TO_COVER)) - len(listed)
    return [*listed, *_on_all_columns(space, _covering(space, listed))[: max(0, room)]][:most]


def _on_all_columns(space: Space, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    plainly = {"feature_set": ALL_COLUMNS, IMPUTER: space.imputer[0]}
    return [plainly | at_fixed_settings(space, entry) for entry in entries]


def _covering(space: Space, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each entry has one more component of every step that still has any left to try."""
    untried = []
    for step in STEPS:
        tried = {entry.get(step) for entry in listed}
        if len(space.choices(step)) == 1 and listed:  # Every pipeline has it.
            tried |= set(space.choices(step))
        untried.append([name for name in space.choices(step) if name not in tried])
    return [
        {step: name for step, name in zip(STEPS, names, strict=True) if name}
        for names in zip_longest(*untried)
    ]
