"""The three ways to augment: not at all, by the paper's fixed list, or by a policy.

References
----------
Cubuk et al., "AutoAugment: learning augmentation strategies from data", CVPR 2019, for the 16
operations and their ranges.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from automed.tuning.trial import Trial

_GREY = (128, 128, 128)
_SHEAR, _SHIFT, _DEGREES, _CUTOUT, _PAIRING = 0.3, 150 / 331, 30, 60 / 331, 0.4

SUB_POLICIES, STEPS, MAGNITUDES, PROBABILITIES = 5, 2, 10, 11
POLICIES_JOINED = 5
_ZOOM = 1.2


@dataclass(frozen=True)
class RandomSource:
    """Random numbers, and random training images to pair with."""

    random: np.random.Generator
    other_image: Callable[[], np.ndarray]

    def signed(self, value: float) -> float:
        if self.random.random() < 0.5:
            return value
        return -value


# The number is the strength, from 0 to 1.
Operation = Callable[[Image.Image, float, RandomSource], Image.Image]


def affine(
    image: Image.Image, linear: np.ndarray, shift: tuple[float, float] = (0, 0)
) -> Image.Image:
    """``linear`` takes the result's pixels to the source's, about the centre."""
    size = np.array(image.size)
    offset = size / 2 - linear @ size / 2 + size * shift
    matrix = np.column_stack([linear, offset]).ravel().tolist()
    return image.transform(
        image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=_GREY
    )


def _shear(axis: int) -> Operation:
    def shear(image: Image.Image, strength: float, chance: RandomSource) -> Image.Image:
        return affine(
            image, np.eye(2) + np.eye(2, k=1 - 2 * axis) * chance.signed(_SHEAR * strength)
        )

    return shear


def _translate(axis: int) -> Operation:
    def translate(image: Image.Image, strength: float, chance: RandomSource) -> Image.Image:
        shift = chance.signed(_SHIFT * strength)
        return affine(image, np.eye(2), (0, shift) if axis else (shift, 0))

    return translate


def _rotate(image: Image.Image, strength: float, chance: RandomSource) -> Image.Image:
    degrees = chance.signed(_DEGREES * strength)
    return image.rotate(degrees, Image.Resampling.BILINEAR, fillcolor=_GREY)


def _enhance(kind: type) -> Operation:
    return lambda image, strength, chance: kind(image).enhance(1 + chance.signed(0.9 * strength))


def _cutout(image: Image.Image, strength: float, chance: RandomSource) -> Image.Image:
    side = round(_CUTOUT * strength * image.width)
    left, top = (chance.random.integers(image.size) - side // 2).tolist()
    cut = image.copy()
    cut.paste(_GREY, (left, top, left + side, top + side))
    return cut


def _pair(image: Image.Image, strength: float, chance: RandomSource) -> Image.Image:
    return Image.blend(image, Image.fromarray(chance.other_image()), _PAIRING * strength)


OPERATIONS: dict[str, Operation] = {
    "shear x": _shear(0),
    "shear y": _shear(1),
    "translate x": _translate(0),
    "translate y": _translate(1),
    "rotate": _rotate,
    "auto-contrast": lambda image, *_: ImageOps.autocontrast(image),
    "invert": lambda image, *_: ImageOps.invert(image),
    "equalise": lambda image, *_: ImageOps.equalize(image),
    "solarise": lambda image, strength, _: ImageOps.solarize(image, round(256 * (1 - strength))),
    "posterise": lambda image, strength, _: ImageOps.posterize(image, round(8 - 4 * strength)),
    "contrast": _enhance(ImageEnhance.Contrast),
    "colour": _enhance(ImageEnhance.Color),
    "brightness": _enhance(ImageEnhance.Brightness),
    "sharpness": _enhance(ImageEnhance.Sharpness),
    "cutout": _cutout,
    "sample pairing": _pair,
}

Augment = Callable[[np.ndarray, RandomSource], np.ndarray]


def unchanged(pixels: np.ndarray, chance: RandomSource) -> np.ndarray:
    return pixels


def manual(pixels: np.ndarray, chance: RandomSource) -> np.ndarray:
    """One of 12 versions: as it is, two flips and three turns, each at two scales."""
    pose, zoomed = divmod(int(chance.random.integers(12)), 2)
    if pose < 4:
        pixels = np.rot90(pixels, pose)
    else:
        pixels = np.flip(pixels, pose - 4)
    if zoomed:
        return np.asarray(affine(Image.fromarray(pixels), np.eye(2) / _ZOOM))
    return pixels


class PolicyStep(NamedTuple):
    operation: str
    probability: int  # In tenths.
    magnitude: int


def step_names() -> list[list[str]]:
    """What a policy's parameters start with: for each sub-policy, one name a step."""
    return [[f"sub{s + 1}.step{at + 1}" for at in range(STEPS)] for s in range(SUB_POLICIES)]


@dataclass(frozen=True)
class Policy:
    """Each image gets one random sub-policy, and each step of it with that step's probability."""

    sub_policies: Sequence[Sequence[PolicyStep]]

    @classmethod
    def of(cls, *policies: Mapping[str, Any]) -> Self:
        """A policy from the parameters of one trial, or the joined policies of several trials."""
        return cls(
            [
                [
                    PolicyStep(*(params[f"{name}.{field}"] for field in PolicyStep._fields))
                    for name in names
                ]
                for params in policies
                for names in step_names()
            ]
        )

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        steps = table.assign(probability=(table["probability"] * 10).round().astype(int))
        return cls(
            [
                [PolicyStep(*row) for row in own[list(PolicyStep._fields)].itertuples(index=False)]
                for _, own in steps.groupby("sub_policy")
            ]
        )

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"sub_policy": number} | step._asdict() | {"probability": step.probability / 10}
            for number, steps in enumerate(self.sub_policies, 1)
            for step in steps
        )

    def __call__(self, pixels: np.ndarray, chance: RandomSource) -> np.ndarray:
        steps = self.sub_policies[int(chance.random.integers(len(self.sub_policies)))]
        taken = [step for step in steps if chance.random.integers(10) < step.probability]
        return applied(taken, pixels, chance)


def applied(steps: Iterable[PolicyStep], pixels: np.ndarray, chance: RandomSource) -> np.ndarray:
    image = Image.fromarray(pixels)
    for step in steps:
        image = OPERATIONS[step.operation](image, step.magnitude / (MAGNITUDES - 1), chance)
    return np.asarray(image)


def best_joined(trials: Sequence[Trial], score: Callable[[Trial], float]) -> Policy:
    best = sorted(trials, key=lambda trial: -score(trial))[:POLICIES_JOINED]
    return Policy.of(*(trial.params for trial in best))
