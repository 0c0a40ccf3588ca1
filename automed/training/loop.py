"""Training with early stopping. A stopped run resumes from its last checkpoint."""

import copy
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from automed.errors import InputError
from automed.files import write_bytes
from automed.imaging.networks.device import running
from automed.outcomes.class_metrics import METRICS
from automed.outcomes.class_models import Calibration
from automed.outcomes.classes import class_predictions
from automed.training.images import batches
from automed.training.network import Network
from automed.training.operations import RandomSource
from automed.training.policy import Augment
from automed.training.settings import BATCH, PATIENCE, Epoch, best_of
from automed.training.task import TrainingTask

_MOST_USUAL = 500
_TRAINING_PER_SAVING = 20  # Checkpoints take at most a twentieth of the time.
_EPOCH, _USUAL = 3, 4

Progress = Callable[[list[Epoch], float], None]  # The finished epochs, and the share of the next.


def train(
    network: Network,
    task: TrainingTask,
    augment: Augment,
    most: int,
    work: Path,
    progress: Progress,
) -> list[Epoch]:
    """Write the network of the best epoch to ``work/network``."""
    checkpoint, next_save = work / "checkpoint.pt", 0.0
    epochs, best = _resume(network, checkpoint)
    with running(task.jobs):
        while len(epochs) < most and not _has_stalled(epochs):
            epochs.append(_epoch(network, task, augment, epochs, progress))
            if best_of(epochs) is epochs[-1]:
                best = copy.deepcopy(network.state_dict())
            if (started := time.monotonic()) >= next_save:
                _save(network, checkpoint, epochs, best)
                next_save = started + _TRAINING_PER_SAVING * (time.monotonic() - started)
        network.load_state_dict(best)
        usual = task.random(_USUAL).permutation(task.train)[:_MOST_USUAL]
        network.save(work / "network", _plain(task, usual))
    return epochs


def _has_stalled(epochs: list[Epoch]) -> bool:
    return bool(epochs) and len(epochs) - best_of(epochs).epoch >= PATIENCE


def _epoch(
    network: Network, task: TrainingTask, augment: Augment, before: list[Epoch], progress: Progress
) -> Epoch:
    """Train one epoch. Its seed depends only on its number, so resuming changes nothing."""
    started, random = time.time(), task.random(_EPOCH, len(before))
    torch.manual_seed(random.integers(2**31))
    chance = RandomSource(random, lambda: task.crops[random.choice(task.train)])
    order = batches(random.permutation(task.train), BATCH)
    steps = (
        ([augment(task.crops[row], chance) for row in rows], task.labels[rows]) for rows in order
    )
    losses = []
    for loss in network.learn(steps):
        losses.append(loss)
        progress(before, len(losses) / len(order))
    probabilities = network.probabilities(_plain(task, task.validation))
    if not np.isfinite(probabilities).all():
        raise InputError("The training diverged. Give a lower --learning-rate.")
    labels = task.labels[task.validation]
    # A network becomes overconfident while its ranking still improves. Calibration corrects that.
    calibrated = Calibration.fit(probabilities, labels).apply(probabilities)
    return Epoch(
        epoch=len(before) + 1,
        training_loss=torch.stack(losses).mean().item(),
        validation_loss=float(-np.log(calibrated[np.arange(len(labels)), labels]).mean()),
        validation_score=float(
            METRICS[task.metric].score(class_predictions(labels, calibrated))[0]
        ),
        seconds=time.time() - started,
    )


def _plain(task: TrainingTask, rows: np.ndarray) -> Iterator[list[np.ndarray]]:
    return ([task.crops[row] for row in batch] for batch in batches(rows, BATCH))


def _save(network: Network, path: Path, epochs: list[Epoch], best: dict[str, Any]) -> None:
    state = {"weights": network.state_dict(), "optimiser": network.optimiser.state_dict()}
    content = io.BytesIO()  # torch would report a full disk as another error.
    torch.save(state | {"epochs": [vars(epoch) for epoch in epochs], "best": best}, content)
    write_bytes(path, content.getvalue())


def _resume(network: Network, path: Path) -> tuple[list[Epoch], dict[str, Any]]:
    if not path.is_file():
        return [], {}
    state = torch.load(path, map_location="cpu", weights_only=True)
    network.load_state_dict(state["weights"])
    network.optimiser.load_state_dict(state["optimiser"])
    return [Epoch(**epoch) for epoch in state["epochs"]], state["best"]
