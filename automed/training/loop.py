"""Training a backbone with a class layer. A stopped run resumes from its last checkpoint."""

import copy
import io
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import nn

from automed.errors import InputError
from automed.files import write_bytes
from automed.imaging.networks.backbone import Backbone, best_device, has_bfloat16, running
from automed.imaging.networks.crops import SIDE
from automed.imaging.networks.embedding import HEAD
from automed.outcomes.class_metrics import METRICS
from automed.outcomes.class_models import Calibration
from automed.outcomes.classes import class_predictions
from automed.statistics.columns import Distance
from automed.training.policy import Augment, RandomSource
from automed.training.task import BATCH, PATIENCE, Epoch, TrainingTask, batches, best_of

_HEAD_RATE = 10  # Times the backbone's learning rate, as the class layer is not pretrained.
_WEIGHT_DECAY = 1e-4

_MOST_USUAL = 500
_TRAINING_PER_SAVING = 20  # Checkpoints take at most a twentieth of the time.
_EPOCH, _USUAL = 3, 4

Progress = Callable[[list[Epoch], float], None]  # The finished epochs, and the share of the next.


class Network(nn.Module):
    def __init__(self, folder: Path, n_classes: int, learning_rate: float) -> None:
        super().__init__()
        self.device = best_device()
        self.backbone = Backbone(folder).eval()
        width = self._embed([np.zeros((SIDE, SIDE, 3), np.uint8)]).shape[1]
        self.head = nn.Linear(width, n_classes, device=self.device)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        groups: list[dict] = [
            {"params": self.backbone.parameters(), "lr": learning_rate},
            {"params": self.head.parameters(), "lr": _HEAD_RATE * learning_rate},
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)

    def learn(
        self, batches: Iterable[tuple[list[np.ndarray], np.ndarray]]
    ) -> Iterator[torch.Tensor]:
        """Take a step for each batch of crops and labels, and give its loss."""
        self.train()
        for crops, labels in batches:
            scores = self.head(self._embed(crops))
            loss = nn.functional.cross_entropy(
                scores, torch.as_tensor(labels).long().to(self.device)
            )
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            yield loss.detach()

    @torch.no_grad()
    def probabilities(self, batches: Iterable[list[np.ndarray]]) -> np.ndarray:
        self.eval()
        scores = torch.cat([self.head(self._embed(crops)) for crops in batches])
        return scores.cpu().double().softmax(dim=1).numpy()

    @torch.no_grad()
    def save(self, folder: Path, usual: Iterable[list[np.ndarray]]) -> None:
        """Save the network. ``usual`` are training crops, against which new images are checked."""
        self.eval()
        embeddings = torch.cat([self._embed(crops, with_middle=True) for crops in usual])
        head = {name: values.cpu().numpy() for name, values in self.head.state_dict().items()}
        head |= vars(Distance.fit(embeddings.cpu().double().numpy()))
        shutil.rmtree(folder, ignore_errors=True)  # A killed run may have left part of it.
        self.backbone.save(folder)
        save_file({name: np.ascontiguousarray(each) for name, each in head.items()}, folder / HEAD)

    def _embed(self, crops: list[np.ndarray], with_middle: bool = False) -> torch.Tensor:
        if not has_bfloat16(self.device):
            return self.backbone(crops, with_middle)
        with torch.autocast(self.device.type, torch.bfloat16):
            return self.backbone(crops, with_middle)


def train(
    network: Network,
    task: TrainingTask,
    augment: Augment,
    most: int,
    work: Path,
    progress: Progress,
) -> list[Epoch]:
    """Write the network of the best epoch to ``work/network``."""
    checkpoint = work / "checkpoint.pt"
    next_save = 0.0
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
    started = time.time()
    random = task.random(_EPOCH, len(before))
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
