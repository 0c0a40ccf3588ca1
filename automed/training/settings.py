"""A fine-tuning's settings and its epochs, which are read without torch."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

BATCH = 16
PATIENCE = 6  # Epochs without a better validation loss.

Sampler = Literal["tpe", "ppo", "random"]


class Training(BaseModel):
    """The options that decide a fine-tuning's result, as its flags name them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    augment: Literal["none", "manual", "auto"] = "manual"
    backbone: str = "resnet18"
    epochs: int = Field(default=30, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0, lt=1)
    policies: int = Field(default=48, ge=1)
    sampler: Sampler = "tpe"


@dataclass(frozen=True)
class Epoch:
    """The validation loss is that of calibrated probabilities."""

    epoch: int
    training_loss: float
    validation_loss: float
    validation_score: float
    seconds: float


def best_of(epochs: list[Epoch]) -> Epoch:
    return min(epochs, key=lambda epoch: epoch.validation_loss)
