from dataclasses import replace

import numpy as np
import pytest

from automed.errors import InputError
from automed.imaging.networks.crops import SIDE
from automed.imaging.networks.embedding import frozen
from automed.options import Training
from automed.training import loop
from automed.training.finetuning import Finetuning
from automed.training.policy import Policy, PolicyStep, unchanged
from automed.training.policy_search import Proxy
from automed.training.task import PATIENCE, CropFile, TrainingTask, best_of

pytestmark = pytest.mark.slow


class Stop(Exception):
    pass


@pytest.fixture
def task(tmp_path):
    """The file ends before the test rows, so reading one of them would fail."""
    labels = np.arange(40) % 2
    pixels = np.random.default_rng(0).integers(0, 150, (28, SIDE, SIDE, 3), dtype=np.uint8)
    pixels += (100 * labels[:28]).astype(np.uint8)[:, None, None, None]
    pixels.tofile(tmp_path / "crops")
    crops = CropFile(tmp_path / "crops")
    return TrainingTask(crops, labels, np.arange(18), np.arange(18, 28), "roc_auc", 0, 1)


@pytest.fixture
def trained(tiny_backbone, tmp_path):
    def run(task, work, advance=lambda *_: None, **settings):
        training = Training(backbone=f"hf:{tiny_backbone}", **{"learning_rate": 0.01} | settings)
        return Finetuning(task, training, tmp_path / work, [], advance).run()

    return run


def test_training_needs_no_test_row_and_resumes_to_the_same_weights(task, trained, monkeypatch):
    monkeypatch.setattr(loop, "_TRAINING_PER_SAVING", 0)
    settings, notes = {"augment": "auto", "policies": 2, "epochs": 4}, []

    def stop(stage, done, total, note):
        if note.startswith("epoch 3"):
            raise Stop

    whole = trained(task, "whole", **settings)
    with pytest.raises(Stop):
        trained(task, "stopped", stop, **settings)
    resumed = trained(task, "stopped", lambda *told: notes.append(told[3][:7]), **settings)
    assert {note for note in notes if "epoch" in note} == {"epoch 3", "epoch 4"}
    assert resumed.network == whole.network
    assert whole.epochs[-1].training_loss < whole.epochs[0].training_loss


def test_it_stops_early_and_keeps_the_best_epoch(task, trained):
    contrary = replace(task, labels=np.where(np.arange(40) < 18, task.labels, 1 - task.labels))
    stopped = trained(contrary, "stopped", augment="none", epochs=100)
    best = best_of(stopped.epochs).epoch
    assert len(stopped.epochs) == best + PATIENCE
    assert stopped.network == trained(contrary, "short", augment="none", epochs=best).network


def test_divergence_is_an_error_with_a_remedy(task, trained, monkeypatch):
    monkeypatch.setattr("automed.training.loop._HEAD_RATE", float("inf"))
    with pytest.raises(InputError, match="lower --learning-rate"):
        trained(task, "work", epochs=1)


def test_the_proxy_punishes_a_policy_that_destroys_the_signal(task, tiny_backbone):
    proxy = Proxy(frozen(tiny_backbone), replace(task, metric="accuracy"), task.validation)
    assert proxy(unchanged) == proxy(Policy([[PolicyStep("rotate", 5, 1)]])) == 1
    assert proxy(Policy([[PolicyStep("invert", 10, 0)]])) <= 0.5
