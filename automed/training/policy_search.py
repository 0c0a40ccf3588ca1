"""The search for policies, as an Optuna study of a fast stand-in for training.

The child model is a linear layer on the frozen backbone, at half the side. It learns from a sample
of augmented training images, and is scored on unaugmented images of other patients.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from PIL import Image
from threadpoolctl import threadpool_limits

from automed.imaging.networks.hub import Embedder
from automed.outcomes.class_metrics import METRICS
from automed.outcomes.classes import class_predictions
from automed.training.policy import (
    MAGNITUDES,
    OPERATIONS,
    PROBABILITIES,
    Augment,
    Policy,
    RandomSource,
    step_names,
)
from automed.training.task import TrainingTask, batches, linear_probe
from automed.tuning.trial import POLICY, Trial, TrialLog

_DRAWS_OF_A_ROW = 2
_MOST_DRAWS = _MOST_SCORED = 1000
_BATCH = 32
_SAMPLING, _AUGMENTING = 1, 2

_STEP = {
    "operation": CategoricalDistribution(list(OPERATIONS)),
    "probability": IntDistribution(0, PROBABILITIES - 1),
    "magnitude": IntDistribution(0, MAGNITUDES - 1),
}
SPACE: dict[str, BaseDistribution] = {
    f"{name}.{field}": values
    for names in step_names()
    for name in names
    for field, values in _STEP.items()
}


class Proxy:
    def __init__(self, backbone: Embedder, task: TrainingTask, scored: np.ndarray) -> None:
        self._backbone = backbone
        self._task = task
        self._train = self._sample(np.tile(task.train, _DRAWS_OF_A_ROW), _MOST_DRAWS)
        self._scored = self._sample(scored, _MOST_SCORED)
        self._scored_embeddings = self._embedded(self._scored, None)

    def __call__(self, augment: Augment) -> float:
        task = self._task
        embeddings = self._embedded(self._train, augment)
        with threadpool_limits(1):
            child = linear_probe(embeddings, task.labels[self._train])
            probabilities = child.predict_proba(self._scored_embeddings)
        predictions = class_predictions(task.labels[self._scored], probabilities)
        return float(METRICS[task.metric].score(predictions)[0])

    def _sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        """At most ``most`` rows, stratified by class, with at least one row of each."""
        shuffled = self._task.random(_SAMPLING).permutation(rows)
        by_class = shuffled[np.argsort(self._task.labels[shuffled], kind="stable")]
        firsts = np.unique(self._task.labels[by_class], return_index=True)[1]
        return by_class[np.union1d(np.linspace(0, len(rows) - 1, most).round().astype(int), firsts)]

    def _embedded(self, rows: np.ndarray, augment: Augment | None) -> np.ndarray:
        def embed(numbered: tuple[int, np.ndarray]) -> np.ndarray:
            # Every policy gets the same random draws, which makes their scores comparable.
            random = self._task.random(_AUGMENTING, numbered[0])
            chance = RandomSource(random, lambda: self._small(random.choice(self._task.train)))
            crops = [self._small(row) for row in numbered[1]]
            return self._backbone.embed([augment(c, chance) for c in crops] if augment else crops)

        with ThreadPoolExecutor(self._task.jobs) as pool:
            return np.vstack(list(pool.map(embed, enumerate(batches(rows, _BATCH)))))

    def _small(self, row: int) -> np.ndarray:
        return np.asarray(Image.fromarray(self._task.crops[row]).reduce(2))


optuna.logging.set_verbosity(optuna.logging.WARNING)


def search_policies(
    reward: Callable[[Policy], float], sampler: str, count: int, seed: int, log: TrialLog
) -> Iterator[Trial]:
    """Yield each policy's trial. A resumed search takes the scores that the log already has."""
    logged = {trial.number: trial for trial in log if trial.study == POLICY}
    study = optuna.create_study(direction="maximize", sampler=_sampler(sampler, seed))
    for number in range(count):
        asked = study.ask(SPACE)
        if (trial := logged.get(number)) is None:
            started = time.time()
            score = reward(Policy.of(asked.params))
            trial = Trial(
                POLICY,
                number,
                asked.params,
                time.time() - started,
                time.time(),
                [score],
                kind=POLICY,
            )
            log.append(trial)
        study.tell(asked, trial.score)
        yield trial


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    if name == "ppo":
        from automed.training.controller import ControllerSampler

        return ControllerSampler(SPACE, seed)
    if name == "tpe":
        return optuna.samplers.TPESampler(seed=seed, multivariate=False, constant_liar=False)
    return optuna.samplers.RandomSampler(seed)
