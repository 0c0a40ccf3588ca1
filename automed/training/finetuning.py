"""One fine-tuning: the search for policies, if any, and then the training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from automed.imaging.feature_set import backbone_source
from automed.imaging.networks.crops import SIDE
from automed.imaging.networks.embedding import TunedNetwork, frozen
from automed.imaging.networks.hub import backbone_folder, run_apart
from automed.options import Training
from automed.training.policy import POLICIES_JOINED, Augment, Policy, best_joined, manual, unchanged
from automed.training.policy_search import Proxy, search_policies
from automed.training.task import BATCH, PATIENCE, Epoch, Trained, TrainingTask, best_of
from automed.tuning.trial import Trial, TrialLog

Advance = Callable[[str, float, float, str], None]  # Stage, done, total and a note.


@dataclass(frozen=True)
class Finetuning:
    """One fine-tuning. It keeps its checkpoint in the folder ``work``."""

    task: TrainingTask
    training: Training
    work: Path
    log: TrialLog
    advance: Advance

    def run(self, choose_policies_on: np.ndarray | None = None) -> Trained:
        """Train. ``choose_policies_on`` replaces the validation rows, to repeat a paper's leak."""
        task = self.task
        training = self.training
        work = self.work
        job = partial(_finetune, task, training, work, list(self.log), choose_policies_on)
        epochs, policy = run_apart(job, self.log.append, self.advance)
        return Trained(TunedNetwork.read(work / "network"), epochs, policy, training)


def _finetune(
    task: TrainingTask,
    training: Training,
    work: Path,
    logged: list[Trial],
    choose_on: np.ndarray | None,
    record: Callable[[Trial], None],
    advance: Advance,
) -> tuple[list[Epoch], Policy | None]:
    from automed.training import loop  # These import torch.
    from automed.training.loop import Network

    def show_epoch(done: list[Epoch], share: float) -> None:
        best = ""
        if done:
            best = f", best validation loss {best_of(done).validation_loss:.3f}"
        advance("Training", len(done) + share, training.epochs, f"epoch {len(done) + 1}{best}")

    backbone = backbone_folder(str(backbone_source(training.backbone)))
    policy = None
    if training.augment == "auto":
        proxy = Proxy(frozen(backbone), task, task.validation)
        trials = []
        count = training.policies
        known = {trial.number for trial in logged}
        for trial in search_policies(proxy, training.sampler, count, task.seed, logged):
            if trial.number not in known:
                record(trial)
            trials.append(trial)
            advance("Searching policies", len(trials), count, f"{len(trials):,} policies")
        if choose_on is None:
            policy = best_joined(trials, lambda trial: trial.score)
        else:
            other = Proxy(frozen(backbone), task, choose_on)
            policy = best_joined(trials, lambda trial: other(Policy.of(trial.params)))
    augment: Augment = policy or (manual if training.augment == "manual" else unchanged)
    network = Network(backbone, task.labels[task.train].max() + 1, training.learning_rate)
    return loop.train(network, task, augment, training.epochs, work, show_epoch), policy


def training_methods(training: Training, metric: str) -> list[str]:
    """Sentences for Methods. ``metric`` is the title of the one that ranked any policies."""
    joined = min(POLICIES_JOINED, training.policies)
    samplers = {
        "tpe": "Optuna's TPE sampler",
        "random": "random sampling",
        "ppo": "a recurrent controller trained by PPO",
    }
    augmentations = {
        "none": "Images were not augmented.",
        "manual": "Each training image was drawn as one of 12 flipped, turned or zoomed versions.",
        "auto": (
            f"Training images were augmented by AutoAugment (Cubuk et al., 2019): of "
            f"{training.policies:,} policies from "
            f"{samplers[training.sampler]}, the best {joined} were joined. "
            f"Each was scored by the validation {metric} of a logistic regression that "
            "learned from the frozen network's embeddings of augmented training images."
        ),
    }
    return [
        f"All layers of {backbone_source(training.backbone)} were fine-tuned at {SIDE} pixels with "
        f"AdamW (rate {training.learning_rate:g}, batches of up to {BATCH}) for at most "
        f"{training.epochs} epochs, stopping after {PATIENCE} without a lower validation loss.",
        augmentations[training.augment],
    ]
