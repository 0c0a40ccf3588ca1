"""The data of one fine-tuning, and its result."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from automed.facts.search import FINAL
from automed.imaging.measuring import BATCH, named
from automed.imaging.networks.tuned import TunedNetwork
from automed.options import Training
from automed.processes import in_order
from automed.training.images import CropFile, batches
from automed.training.policy import Policy
from automed.training.settings import Epoch, best_of
from automed.tuning.trial import NETWORK, Trial

_MOST_DEVIATIONS = 5


@dataclass(frozen=True)
class TrainingTask:
    """What a network learns from. ``train`` and ``validation`` index ``crops`` and ``labels``."""

    crops: CropFile
    labels: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    metric: str
    seed: int
    jobs: int

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def outputs(self, network: TunedNetwork, rows: np.ndarray) -> pd.DataFrame:
        """The network's outputs for these rows, as the exported model will compute them."""

        def run(batch: np.ndarray) -> list[dict[str, float]]:
            return network.outputs([self.crops[row] for row in batch])

        with ThreadPoolExecutor(self.jobs) as pool:
            results = in_order(pool, run, batches(rows, BATCH), self.jobs + 1)
            return pd.DataFrame(named(network.features, one) for batch in results for one in batch)


@dataclass(frozen=True)
class Trained:
    network: TunedNetwork
    epochs: list[Epoch]
    policy: Policy | None
    training: Training

    @property
    def trial(self) -> Trial:
        """The network as a trial, with the validation score of the epoch that was kept."""
        params = self.training.model_dump(include={"backbone", "augment", "learning_rate"})
        best, seconds = best_of(self.epochs), sum(epoch.seconds for epoch in self.epochs)
        scores, note = [best.validation_score], f"epoch {best.epoch} of {len(self.epochs)}"
        return Trial(FINAL, 0, params, seconds, time.time(), scores, note=note, kind=NETWORK)


def linear_probe(embeddings: np.ndarray, labels: np.ndarray) -> Pipeline:
    """Logistic regression, with a penalty that grows with the embedding's width."""
    learner = LogisticRegression(C=8 / embeddings.shape[1], max_iter=500)
    # A channel that is almost constant in training can be far outside its range in a new image.
    clipped = FunctionTransformer(lambda scaled: scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
    return make_pipeline(StandardScaler(), clipped, learner).fit(embeddings, labels)
