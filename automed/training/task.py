"""The data, constants and result of one fine-tuning. This module does not need torch."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from automed.errors import InputError
from automed.facts.search import FINAL
from automed.files import replacing
from automed.imaging.loading import load_region
from automed.imaging.measuring import BATCH as PREDICTION_BATCH
from automed.imaging.measuring import named
from automed.imaging.networks.crops import SIDE, crop
from automed.imaging.networks.embedding import TunedNetwork
from automed.imaging.rows import ManifestRow, row_faults
from automed.options import Training
from automed.processes import in_order
from automed.training.policy import Policy
from automed.tuning.trial import NETWORK, Trial

BATCH = 16
PATIENCE = 6  # Epochs without a better validation loss.

_BYTES = SIDE * SIDE * 3

_MOST_DEVIATIONS = 5


@dataclass(frozen=True)
class Epoch:
    """One epoch's figures. The validation loss is that of calibrated probabilities."""

    epoch: int
    training_loss: float
    validation_loss: float
    validation_score: float
    seconds: float


def best_of(epochs: list[Epoch]) -> Epoch:
    return min(epochs, key=lambda epoch: epoch.validation_loss)


@dataclass(frozen=True)
class CropFile:
    path: Path

    def write(self, rows: Sequence[ManifestRow], jobs: int) -> Iterator[int]:
        """Crop and store every row, and yield how many are done."""
        with (
            replacing(self.path) as temporary,
            temporary.open("wb") as file,
            ThreadPoolExecutor(jobs) as pool,
        ):
            for done, pixels in enumerate(in_order(pool, _crop, rows, 2 * jobs), 1):
                file.write(pixels.tobytes())
                yield done

    def __getitem__(self, row: int) -> np.ndarray:
        pixels = np.fromfile(self.path, np.uint8, _BYTES, offset=int(row) * _BYTES)
        return pixels.reshape(SIDE, SIDE, 3)


def _crop(row: ManifestRow) -> np.ndarray:
    try:
        with row_faults():
            return crop(load_region(row.image_input()))
    except InputError as error:
        raise InputError(f"{row.file} has changed since it was first read. {error}") from None


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of nearly equal size, since a tiny last batch harms batch normalisation."""
    return np.array_split(rows, -(-len(rows) // size))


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
            results = in_order(pool, run, batches(rows, PREDICTION_BATCH), self.jobs + 1)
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
        best = best_of(self.epochs)
        seconds = sum(epoch.seconds for epoch in self.epochs)
        scores = [best.validation_score]
        note = f"epoch {best.epoch} of {len(self.epochs)}"
        return Trial(FINAL, 0, params, seconds, time.time(), scores, note=note, kind=NETWORK)


def linear_probe(embeddings: np.ndarray, labels: np.ndarray) -> Pipeline:
    """Logistic regression, with a penalty that grows with the embedding's width."""
    learner = LogisticRegression(C=8 / embeddings.shape[1], max_iter=500)
    # A channel that is almost constant in training can be far outside its range in a new image.
    clipped = FunctionTransformer(lambda scaled: scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
    return make_pipeline(StandardScaler(), clipped, learner).fit(embeddings, labels)
