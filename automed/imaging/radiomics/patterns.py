"""Texture outside IBSI.

- Filter banks: Gabor, Laws, local binary patterns and the local Fourier transform.
- The gradient's histogram, and its co-occurrence with grey level (GGCM).
- Six features of how a texture looks, after Tamura, Mori and Yamawaki.
- The parameters of a Gaussian Markov random field, and of a fractal surface.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft, ndimage
from skimage.feature import local_binary_pattern
from skimage.filters import gabor_kernel

from automed.imaging.radiomics.intensity import Features, discretised, entropy, moments, ratio

GABOR_FREQUENCIES = tuple(0.25 / np.sqrt(2) ** np.arange(5))  # Cycles per pixel.
GABOR_ANGLES = tuple(np.pi * np.arange(8) / 8)
GABOR_REACH = 27  # Half the side of the widest kernel.

_LAWS = {"L": [1, 4, 6, 4, 1], "E": [-1, -2, 0, 2, 1], "S": [-1, 0, 2, 0, -1]}
_CLOCKWISE = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]

_LEVELS = 16

_WINDOWS = (1, 2, 4, 8, 16, 32)
_LINE_STEP = 4

# One of each opposite pair of neighbours, nearest first, as steps down and across.
_NEIGHBOURS = [
    *[(0, 1), (1, 0), (1, 1), (1, -1)],
    *[(0, 2), (2, 0), (1, 2), (1, -2), (2, 1), (2, -1)],
    *[(2, 2), (2, -2)],
]
_PAIRS_BY_ORDER = {2: 4, 4: 10, 5: 12}
_BOXES = np.array([2, 4, 8, 16])


def gabor_magnitudes(image: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Scale, direction and response of each filter, one at a time, from one forward transform."""
    padded = np.pad(image - image.mean(), GABOR_REACH, mode="symmetric").astype(np.float32)
    height, width = (fft.next_fast_len(side) for side in padded.shape)
    spectrum = fft.fft2(padded, (height, width))
    for scale, frequency in enumerate(GABOR_FREQUENCIES):
        for direction, angle in enumerate(GABOR_ANGLES):
            down, across = _gabor_factors(frequency, angle)
            top, left = (GABOR_REACH + len(factor) // 2 for factor in (down, across))
            rows = fft.ifft(spectrum * fft.fft(down, height)[:, None], axis=0, overwrite_x=True)
            rows = rows[top : top + image.shape[0]] * fft.fft(across, width)
            response = fft.ifft(rows, overwrite_x=True)[:, left : left + image.shape[1]]
            yield scale, direction, np.abs(response)


@cache
def _gabor_factors(frequency: float, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """A kernel with a round envelope is the product of its middle column and its middle row."""
    kernel = gabor_kernel(frequency, angle).astype(np.complex64)
    row, column = kernel.shape[0] // 2, kernel.shape[1] // 2
    return kernel[:, column], kernel[row] / kernel[row, column]


def centre_frequency(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The Gabor bank's frequencies, weighted by the energy that each finds in the region."""
    energy = np.zeros(len(GABOR_FREQUENCIES))
    for scale, _, magnitude in gabor_magnitudes(image):
        energy[scale] += np.mean(magnitude[mask] ** 2)
    return ratio(energy @ GABOR_FREQUENCIES, energy.sum())


def laws_features(image: np.ndarray, mask: np.ndarray) -> Features:
    features: Features = {}
    for down, across in ("LE", "EL", "SL", "EE", "LS"):
        columns = ndimage.correlate1d(image, _LAWS[down], axis=0)
        energy = np.abs(ndimage.correlate1d(columns, _LAWS[across], axis=1)[mask])
        features |= _mean_and_variance(f"{down}{across}".lower(), energy)
    return features


def uniform_pattern_share(image: np.ndarray, mask: np.ndarray) -> float:
    """The share of local binary patterns with at most two changes, over three radii."""
    levels = discretised(image, 256)
    patterns = {8 * r: local_binary_pattern(levels, 8 * r, r, "uniform") for r in (1, 2, 3)}
    return float(np.mean([codes[mask] <= points for points, codes in patterns.items()]))


def local_fourier_features(image: np.ndarray, mask: np.ndarray) -> Features:
    """The 8-point transform of the neighbours around each pixel."""
    padded = np.pad(image, 1, mode="edge")
    rows, columns = np.nonzero(mask)
    around = np.array(
        [padded[rows + 1 + down, columns + 1 + across] for down, across in _CLOCKWISE]
    )
    features: Features = {}
    for number, coefficient in enumerate(fft.fft(around, axis=0)):
        coefficient = coefficient.round(6) + 0.0j  # Else rounding picks between -pi and pi.
        features |= _mean_and_variance(f"magnitude{number}", np.abs(coefficient))
        features |= _mean_and_variance(f"phase{number}", np.angle(coefficient))
    return features


def _mean_and_variance(name: str, values: np.ndarray) -> Features:
    return {f"{name}_mean": values.mean(), f"{name}_var": values.var()}


def sobel(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope down and across, in grey values per pixel."""
    return ndimage.sobel(image, 0) / 8, ndimage.sobel(image, 1) / 8


def mean_gradient(image: np.ndarray) -> float:
    """By central differences, inside the image's border."""
    down = image[2:, 1:-1] - image[:-2, 1:-1]
    across = image[1:-1, 2:] - image[1:-1, :-2]
    return float(np.sqrt(down * down + across * across).mean()) / 2


def gradient_histogram_features(image: np.ndarray, mask: np.ndarray) -> Features:
    slope = np.hypot(*sobel(image))[mask]
    shares = np.bincount(discretised(slope, _LEVELS)) / slope.size
    return {"contrast": np.mean(slope**2), "entropy": entropy(shares), "mean": slope.mean()}


def grey_gradient_features(image: np.ndarray) -> Features:
    greys, slopes = (discretised(a, _LEVELS) - 1 for a in (image, np.hypot(*sobel(image))))
    counts = np.bincount((greys * _LEVELS + slopes).ravel(), minlength=_LEVELS**2)
    joint = counts.reshape(_LEVELS, _LEVELS) / image.size
    level = np.arange(1.0, _LEVELS + 1)
    grey, gradient = joint.sum(axis=1), joint.sum(axis=0)
    grey_offset = level - grey @ level
    gradient_offset = level - gradient @ level
    grey_sd = np.sqrt(grey @ grey_offset**2)
    gradient_sd = np.sqrt(gradient @ gradient_offset**2)
    gaps = (level[:, None] - level) ** 2
    return {
        "small_gradient_dominance": gradient @ level**-2,
        "large_gradient_dominance": gradient @ level**2,
        "grey_nonuniformity": grey @ grey * image.size,
        "gradient_nonuniformity": gradient @ gradient * image.size,
        "energy": (joint**2).sum(),
        "grey_mean": grey @ level,
        "gradient_mean": gradient @ level,
        "grey_sd": grey_sd,
        "gradient_sd": gradient_sd,
        "correlation": ratio(grey_offset @ joint @ gradient_offset, grey_sd * gradient_sd),
        "grey_entropy": entropy(grey),
        "gradient_entropy": entropy(gradient),
        "joint_entropy": entropy(joint),
        "inertia": (joint * gaps).sum(),
        "idm": (joint / (1 + gaps)).sum(),
    }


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
    strongest = np.zeros(image.shape)
    best = np.ones(image.shape)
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


def markov_features(image: np.ndarray) -> Features:
    """Least-squares weights that predict a pixel from the sums of its opposite neighbours."""
    centred = image - image.mean()
    height, width = image.shape

    def shifted(down: int, across: int) -> np.ndarray:
        return centred[2 + down : height - 2 + down, 2 + across : width - 2 + across].ravel()

    sums = np.array(
        [shifted(down, across) + shifted(-down, -across) for down, across in _NEIGHBOURS]
    )
    gram = sums @ sums.T
    target = sums @ shifted(0, 0)
    return {
        f"order{order}_{number}": weight
        for order, pairs in _PAIRS_BY_ORDER.items()
        for number, weight in enumerate(np.linalg.lstsq(gram[:pairs, :pairs], target[:pairs])[0], 1)
    }


def box_dimension(image: np.ndarray, mask: np.ndarray) -> float:
    """Differential box counting: 2 for a smooth surface, and towards 3 for a rough one."""
    height_per_pixel = (np.ptp(image[mask]) or 1) / np.sqrt(np.count_nonzero(mask))
    counts = []
    for side in _BOXES:
        relief = ndimage.morphological_gradient(image, size=side + 1)[mask].mean()
        counts.append((relief / (side * height_per_pixel) + 1) / side**2)
    return -np.polyfit(np.log(_BOXES), np.log(counts), 1)[0]
