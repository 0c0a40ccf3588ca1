"""Six features of how a texture looks, after Tamura, Mori and Yamawaki."""

import numpy as np
from scipy import ndimage

from automed.imaging.radiomics.arithmetic import Features, ratio
from automed.imaging.radiomics.gradients import sobel
from automed.imaging.radiomics.intensity import moments

_WINDOWS = (1, 2, 4, 8, 16, 32)
_LINE_STEP = 4


def tamura_features(image: np.ndarray) -> Features:
    image = (image - image.min()) * (255 / (np.ptp(image) or 1))
    whole = _basic(image)
    quarters = [q for half in np.array_split(image, 2) for q in np.array_split(half, 2, axis=1)]
    parts = np.array([list(_basic(quarter).values()) for quarter in quarters])
    return whole | {
        "regularity": 1 - ratio(parts.std(axis=0), np.abs(parts).mean(axis=0)).mean(),
        "roughness": whole["coarseness"] + whole["contrast"],
    }


def _basic(image: np.ndarray) -> Features:
    values = moments(image)
    down, across = sobel(image)
    gradient = across + 1j * down
    strength = np.abs(gradient)
    edges = strength > strength.mean() / 2
    heading = np.where(edges, ratio(gradient, strength), 0)
    return {
        "coarseness": _coarseness(image),
        "directionality": ratio(np.abs((heading**2).sum()), edges.sum()),
        "contrast": np.sqrt(values["var"]) / (values["kurt"] + 3) ** 0.25,
        "line_likeness": _line_likeness(heading),
    }


def _coarseness(image: np.ndarray) -> float:
    """The mean side of the adjacent windows that differ most at each pixel."""
    strongest, best = np.zeros(image.shape), np.ones(image.shape)
    for side in _WINDOWS:
        means = ndimage.uniform_filter(image, side)
        means = np.pad(means, (side // 2, side - side // 2), mode="symmetric")
        height, width = (slice(side // 2, side // 2 + length) for length in image.shape)
        down = np.abs(means[side:, width] - means[:-side, width])
        across = np.abs(means[height, side:] - means[height, :-side])
        difference = np.maximum(down, across)
        best[difference >= np.maximum(strongest - 1e-6, 1e-6)] = side  # A tie takes the larger.
        strongest = np.maximum(strongest, difference)
    return best.mean()


def _line_likeness(heading: np.ndarray) -> np.ndarray:
    """How well an edge keeps its direction a few pixels further along it."""
    rows, columns = np.nonzero(heading)
    here = heading[rows, columns]
    step = np.round(here * 1j * _LINE_STEP) + _LINE_STEP * (1 + 1j)
    there = np.pad(heading, _LINE_STEP)[
        rows + step.imag.astype(int), columns + step.real.astype(int)
    ]
    return ratio(((here * there.conj()) ** 2).real.sum(), np.count_nonzero(there))
