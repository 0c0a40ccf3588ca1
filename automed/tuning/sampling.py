"""Optuna's side of a search: samplers, what a trial asks for, and past trials as a study."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from automed.outcomes.metric import Metric
from automed.steps.recipe import ALL_COLUMNS, IMPUTER
from automed.steps.registry import META_LEARNERS, STEPS
from automed.tuning.space import Range, Rule, Space, tuned_settings
from automed.tuning.trial import PIPELINE, STACK, Trial

KIND = "kind"  # The parameter that says whether a trial is a pipeline or a stack.

optuna.logging.set_verbosity(optuna.logging.WARNING)


class FrequencySampler(optuna.samplers.RandomSampler):
    """Random, with components as often as the space's ``frequency`` says."""

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(seed)
        self._space = space
        self._random = np.random.default_rng(seed)

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if param_name not in STEPS:
            return super().sample_independent(study, trial, param_name, param_distribution)
        assert isinstance(param_distribution, CategoricalDistribution)
        choices = self._space.choices(param_name).values()
        bounds = np.cumsum([settings.get("frequency", 1) for settings in choices])
        return param_distribution.choices[bounds.searchsorted(self._random.random() * bounds[-1])]


def tpe_sampler(seed: int) -> optuna.samplers.TPESampler:
    """It needs no random start: the study's listed trials are its first evidence.

    References
    ----------
    Bergstra, Bardenet, Bengio and Kégl, "Algorithms for hyper-parameter optimization", NeurIPS
    2011.
    """
    return optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=1, multivariate=False, constant_liar=True
    )


def suggest(
    trial: optuna.Trial, space: Space, feature_sets: list[str], imputers: list[str]
) -> dict[str, Any]:
    """A pipeline's parameters, with the fixed settings of its components."""
    params: dict[str, Any] = {}
    if feature_sets:
        params["feature_set"] = _suggest(trial, "feature_set", [*feature_sets, ALL_COLUMNS])
    if imputers:
        params[IMPUTER] = _suggest(trial, IMPUTER, imputers)
    for step in STEPS:
        name = params[step] = _suggest(trial, step, list(space.choices(step)))
        for key, setting in tuned_settings(name, space.choices(step)[name]).items():
            params[key] = _suggest(trial, key, setting)
    return params


def suggest_rule(trial: optuna.Trial, space: Space, listed: Rule | None) -> Rule:
    """A stack's meta-learner and members' rule. A ``listed`` one was enqueued for this trial."""
    settings = _rule_settings(space)
    if listed is None:
        return Rule(**{name: _suggest(trial, name, each) for name, each in settings.items()})
    for name in listed.params.keys() & settings.keys():  # So that Optuna learns from it.
        _suggest(trial, name, settings[name])
    return listed


def distributions(space: Space, feature_sets: list[str]) -> dict[str, BaseDistribution]:
    """Every parameter that a trial of this space can ask for."""
    settings = _rule_settings(space) | {"feature_set": [*feature_sets, ALL_COLUMNS]}
    settings[IMPUTER] = space.imputer
    for step in STEPS:
        settings[step] = list(space.choices(step))
        for name, own in space.choices(step).items():
            settings |= tuned_settings(name, own)
    return {
        name: _distribution(setting)
        for name, setting in settings.items()
        if isinstance(setting, list | Range)
    }


def _rule_settings(space: Space) -> dict[str, Any]:
    """The space's meta-learners, and ranges wide enough for all of its listed stacks."""
    settings: dict[str, Any] = {"meta": list(dict.fromkeys(rule.meta for rule in space.stacks))}
    for name, ends in {"share": (0.05, 1.0), "per_family": (1, 8), "tolerance": (0.5, 3.0)}.items():
        values = [*ends, *(rule.params.get(name, ends[0]) for rule in space.stacks)]
        settings[name] = Range(low=min(values), high=max(values), log=True)
    return settings


def _distribution(setting: list | Range) -> BaseDistribution:
    if isinstance(setting, list):
        return CategoricalDistribution(setting)
    if isinstance(setting.low, int) and isinstance(setting.high, int):
        return IntDistribution(setting.low, setting.high, log=setting.log)
    return FloatDistribution(setting.low, setting.high, log=setting.log)


def _suggest(trial: optuna.Trial, name: str, setting: Any) -> Any:
    if isinstance(setting, list):
        return trial.suggest_categorical(name, setting)
    if not isinstance(setting, Range):
        return setting
    if isinstance(setting.low, int) and isinstance(setting.high, int):
        return trial.suggest_int(name, setting.low, setting.high, log=setting.log)
    return trial.suggest_float(name, setting.low, setting.high, log=setting.log)


def optuna_study(trials: Iterable[Trial], space: Space, metric: Metric) -> optuna.Study:
    """One study's trials under their own numbers. Those that time cut off are failed ones."""
    by_number = {trial.number: trial for trial in trials}
    sets = {trial.params.get("feature_set", ALL_COLUMNS) for trial in by_number.values()}
    known = distributions(space, sorted(sets - {ALL_COLUMNS}))
    known[KIND] = CategoricalDistribution([PIPELINE, STACK])
    known["meta"] = CategoricalDistribution(list(META_LEARNERS))
    study = optuna.create_study(
        direction="maximize" if metric.higher_is_better else "minimize",
        sampler=tpe_sampler(seed=0),
    )
    for number in range(max(by_number) + 1):
        if number in by_number:
            study.add_trial(_frozen(by_number[number], known, metric))
        else:
            study.add_trial(optuna.create_trial(state=TrialState.FAIL))
    return study


def _frozen(trial: Trial, known: dict, metric: Metric) -> FrozenTrial:
    given = trial.params | {KIND: trial.kind}
    params = {name: value for name, value in given.items() if name in known}
    is_scored = math.isfinite(trial.score)
    frozen = optuna.create_trial(
        state=TrialState.COMPLETE if is_scored else TrialState.FAIL,
        value=metric.sign * trial.score if is_scored else None,
        params=params,
        distributions={name: known[name] for name in params},
        user_attrs={"description": trial.description, "note": trial.error or trial.note},
    )
    frozen.datetime_start = datetime.fromtimestamp(trial.finished - trial.seconds)
    frozen.datetime_complete = datetime.fromtimestamp(trial.finished)
    return frozen
